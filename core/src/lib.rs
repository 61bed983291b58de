//! Every decision about GitHub's API limits, with no IO, clock, thread or ambient randomness.
//!
//! Most programs want a driver instead: `ghpace-tokio` or `ghpace-blocking`. This crate is for
//! writing another. Events and elapsed time go into a [`Call`], and [`Command`]s come out:
//!
//! ```
//! use std::time::Duration;
//! use ghpace_core::{Capabilities, Command, Config, Event, Pacer, Payload};
//!
//! let pacer = Pacer::new(Config::default(), Capabilities::default(), 7);
//! let (head, ()) = http::Request::delete("/repos/acme/web/labels/bug").body(())?.into_parts();
//! let mut call = pacer.begin(head, Payload::Bytes(b""));
//!
//! // A GitHub that refuses once, and a clock that moves only in sleep.
//! let refusal = http::Response::builder().status(429).header("retry-after", "30");
//! let mut answers = vec![http::Response::builder().status(204), refusal];
//! let (mut now, mut event) = (Duration::ZERO, Event::Ready);
//! let status = loop {
//!     event = match call.step(now, event) {
//!         Command::Send(_) => Event::Head(answers.pop().unwrap().body(())?.into_parts().0),
//!         Command::Read { .. } => Event::Body { bytes: "".into(), complete: true },
//!         Command::Sleep(span) => {
//!             now += span.unwrap();
//!             Event::Ready
//!         }
//!         Command::Tick(_) | Command::Authorize | Command::Store(_) => unreachable!("not asked for"),
//!         Command::Done(answer) => break answer.into_response(|_, _| ()).status(),
//!         Command::Fail(error) => return Err(error.into()),
//!     };
//! };
//! assert_eq!((status.as_u16(), now.as_secs()), (204, 30));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The same seed, events and times always give the same commands.
//!
//! What is hidden from this documentation is for ghpace's own crates, and may change in any release.

mod cache;
mod call;
mod config;
mod engine;
mod error;
mod github;
mod ledger;
mod limits;
mod options;
mod pacer;
mod protocol;
mod queue;
mod reconcile;
mod report;
mod revalidate;
#[cfg(feature = "scenarios")]
pub mod scenarios;
mod sharing;
mod tag;
mod time;
#[doc(hidden)]
pub mod unstable;
mod usage;

pub use http;

pub use crate::call::Call;
pub use crate::call::watch::WriteWatch;
pub use crate::config::{Capabilities, Config};
pub use crate::engine::run::Summary;
pub use crate::error::{BoxError, Error, ErrorKind, Exceeded};
pub use crate::github::api_url::ApiUrl;
#[cfg(feature = "app")]
pub use crate::github::app::{App, AppStep};
pub use crate::github::pages::Pager;
pub use crate::github::token::{Account, Token};
pub use crate::limits::Limits;
pub use crate::options::{CallOptions, Priority};
pub use crate::pacer::Pacer;
pub use crate::protocol::{Answer, BodyOverride, Command, Event, Fault, Payload};
pub use crate::report::countdown::Countdown;
pub use crate::report::receipt::{Outcome, Receipt, Source};
pub use crate::report::status::{BudgetStatus, Counted, LearntCeiling, Status};
pub use crate::report::{Limit, Report, Wait};
pub use crate::sharing::op::{Access, Slot, StoreOp};
