//! GitHub API work on tokio, as fast as the limits allow and never into them.
//!
//! [`Client`] is ready to use. [`PaceLayer`] gives the same to a tower stack that you already have.
//!
//! ```no_run
//! use ghpace_tokio::{Client, http::Request};
//!
//! # async fn label() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::from_env()?;
//! for repository in ["web", "api"] {
//!     let request = Request::post(format!("/repos/acme/{repository}/labels")).body(r#"{"name":"bug"}"#)?;
//!     println!("{repository}: {}", client.send(request).await?.status());
//! }
//! # Ok(()) }
//! ```
//!
//! The features `memory`, `sqlite` and `redis` turn on the [`Store`]s of those names, and `app`
//! turns on `AppCredentials`, for GitHub Apps. `reqwest` turns on `Client::reqwest`, which puts a
//! reqwest client under the limiter; for octocrab, see [`Client`].
//!
//! What is hidden from this documentation is for ghpace's own crates, and may change in any release.

#[cfg(feature = "app")]
mod app;
mod body;
mod builder;
mod client;
mod drive;
mod hooks;
mod last_usage;
mod layer;
#[cfg(feature = "reqwest")]
mod middleware;
mod read_limit;
mod shortcut;
mod transport;
#[doc(hidden)]
pub mod unstable;

#[cfg(feature = "app")]
pub use ghpace_core::App;
pub use ghpace_core::{
    Account, ApiUrl, BoxError, BudgetStatus, CallOptions, Config, Countdown, Counted, Error,
    ErrorKind, Exceeded, LearntCeiling, Limit, Limits, Outcome, Priority, Receipt, Report, Source,
    Status, Summary, Token, Wait, WriteWatch, http,
};
pub use ghpace_store::Store;

#[cfg(feature = "app")]
pub use crate::app::AppCredentials;
pub use crate::body::Body;
pub use crate::builder::{Builder, find_token};
pub use crate::client::Client;
pub use crate::hooks::{Clock, Credentials, NotSent};
pub use crate::layer::{Pace, PaceLayer};
