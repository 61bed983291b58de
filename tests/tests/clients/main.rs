//! Other people's clients under our limiter, against the sandbox.

mod environment;
mod octocrab;
mod octocrab_models;
mod rehearsal;
mod reqwest;
mod ureq;
