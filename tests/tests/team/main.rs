//! A team's relay and its members, as processes, against the sandbox.

mod app;
mod callers;
mod dashboard;
mod member;
mod pool;
mod privacy;
mod rig;
mod secrets;
mod serving;
mod shared;
mod usage;
mod webhook;
mod wire;
