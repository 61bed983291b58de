//! GitHub API work on the calling thread, as fast as the limits allow and never into them.
//!
//! ```no_run
//! use ghpace_blocking::{Client, http::Request};
//!
//! let client = Client::from_env()?;
//! for repository in ["web", "api"] {
//!     let request = Request::post(format!("/repos/acme/{repository}/labels")).body(r#"{"name":"bug"}"#)?;
//!     println!("{repository}: {}", client.send(request)?.status());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To keep a `ureq::Agent` that you already have, pass it to [`Builder::transport`].
//!
//! The features `memory`, `sqlite` and `redis` turn on the [`Store`]s of those names, and `app`
//! turns on `AppCredentials`, for GitHub Apps.
//!
//! What is hidden from this documentation is for ghpace's own crates, and may change in any release.

#[cfg(feature = "app")]
mod app;
mod body;
mod builder;
mod client;
mod drive;
mod heartbeat;
mod hooks;
mod last_usage;
mod transport;

#[cfg(feature = "app")]
pub use ghpace_core::App;
pub use ghpace_core::{
    Account, ApiUrl, BoxError, BudgetStatus, CallOptions, Config, Countdown, Counted, Error,
    ErrorKind, Exceeded, Fault, LearntCeiling, Limit, Limits, Outcome, Priority, Receipt, Report,
    Source, Status, Summary, Token, Wait, WriteWatch, http,
};
pub use ghpace_store::Store;

#[cfg(feature = "app")]
pub use crate::app::AppCredentials;
pub use crate::body::Body;
pub use crate::builder::{Builder, find_token};
pub use crate::client::Client;
pub use crate::hooks::{Clock, Credentials};
pub use crate::transport::Transport;
