//! A stand-in for GitHub that enforces its limits. It shares only the table of routes with the
//! limiter, so that each checks the other.
//!
//! [`Model`] is the whole of its behaviour, with no socket and no clock: a request and the elapsed time
//! go in, a [`Reply`] comes out. [`Sandbox`] serves a model on loopback, and [`Sandbox::model`] reaches
//! it, to seed documents, script faults and read the log.
//!
//! Any token is valid, and `alice.1` and `alice.2` both belong to the user `alice`. Without one, as on
//! GitHub, a caller has 60 requests an hour and cannot write: send [`TOKEN`] if any will do.
//!
//! The web host is under `/_web` and the raw host under `/_raw`; `docs/sandbox.md` has the rest.

mod accounts;
mod apps;
mod conditional;
mod contract;
mod control;
mod dataset;
mod documents;
mod graphql;
mod history;
mod hosts;
mod json;
mod limits;
mod media;
mod model;
mod paging;
mod parsed;
mod path;
mod pretending;
mod rejection;
mod reply;
mod repos;
mod resources;
mod rest;
mod routes;
mod samples;
mod server;
mod setup;
#[cfg(test)]
mod tests;
mod window;

pub use crate::settings::sandbox::SandboxOptions as Options;
pub use history::{Logged, Summary};
pub use model::Model;
pub(crate) use pretending::{
    IgnoresContent, PRETENDED_NUMBERS, is_own_node_id, note_discarded_body,
};
pub use reply::{Action, Reply, Request, Response};
pub use server::Sandbox;

/// A token for callers that have none of their own. Its user is `sandbox`.
pub const TOKEN: &str = "sandbox.1";
