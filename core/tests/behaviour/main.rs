//! The core's behaviour, seen through its public API in virtual time.
#![allow(clippy::unwrap_used, clippy::panic)]

mod accounting;
mod bodies;
mod budgets;
mod caching;
mod classifying;
mod concurrency;
mod freshness;
mod harness;
mod hidden_limits;
mod identities;
mod outages;
mod pacing;
mod properties;
mod races;
mod recovering;
mod redirects;
mod refusals;
mod relaying;
mod retries;
mod sharing;
mod threads;
mod tokens;
mod turns;
mod urls;
mod waiting;
