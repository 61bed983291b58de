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
//!
//! # Writing a driver
//!
//! A driver is one loop. Make one [`Pacer`] for the process, with a random seed, and
//! [`begin`](Pacer::begin) a call for each request. Pass [`Call::step`] first [`Event::Ready`], and
//! then the outcome of each [`Command`], whose documentation says what to do. Run a store's
//! operations with `Store::execute` from `ghpace-store`, which blocks. `Tick`, `Authorize`, `Store`
//! and a [`BodyOverride`] come only if your [`Capabilities`] ask for them.
//!
//! In the repository, `tests/examples/smol_driver.rs` is a whole driver in under 100 lines. The core
//! is `Send`, and compiles for `wasm32-unknown-unknown`, where it has not been run.
//!
//! - **Decide nothing.** The HTTP client must not retry, follow redirects, or treat a status as an
//!   error. If it asks for compression, it hands over decompressed bytes.
//! - **`Fault::NotSent` needs proof**, such as a failed lookup, connection or handshake, because the
//!   core then resends even a POST. When unsure, say `MaybeSent`.
//! - **Describe the body truly.** Use `Payload::Bytes` whenever you hold it: that is how a GraphQL
//!   query is told from a mutation. A `Replayable` body starts again for each `Send`. A `Once` body
//!   is never resent.
//! - **Heed wake-ups.** A queued call sleeps until the one ahead wakes it. On a thread, use a `Waker`
//!   that unparks it.
//! - **Cancel by dropping the `Call`.** With a store, also run the operation that `call.cancel(now)`
//!   returns, in any order with one that is running. Otherwise other processes wait up to 15 s for
//!   its lease to expire.
//! - **Send heartbeats, if you can.** With a store and `Capabilities::heartbeat`, call
//!   `Pacer::heartbeat` at each `Pacer::heartbeat_interval` during a `Send`, `Read` or `Authorize`,
//!   and run the operation that it returns. Without them, a request that takes over 15 s loses its
//!   lease, and a suspension passes for the server's time.
//!
//! Beyond the loop, these may be of use:
//!
//! | For | Use |
//! |---|---|
//! | the API and the token from the environment | `ApiUrl::discover`, `Token::discover` |
//! | working under `ghpace exec` without pacing twice | `Config::relay_from` |
//! | pages | `Pager` |
//! | sending a query's probes side by side, where they would go in turn | `Call::take_side_requests`, at each `Sleep` |
//! | telling a journal that a write is about to leave | `WriteWatch` |
//! | a status that is fresh from the store | `Pacer::refresh`, `refreshed`, then `status` |
//! | GitHub Apps | `App`, from the `app` feature |
//!
//! Check your driver with the suite in `scenarios`, behind the feature of that name.
//!
//! # Inside the core
//!
//! None of this is public API.
//!
//! | Module | Job |
//! |---|---|
//! | `engine/` | All the state that a process's calls share, as plain data behind one lock. `Pacer` and `Call` are handles to it. |
//! | `call/` | One request's stages, each a type that owns what the call then holds. `effect.rs` alone decides whether a write may have happened. |
//! | `reconcile/` | Looking before and after a write: which read shows it (`intent.rs`), and what follows. Such a call is several requests, which `call/compound.rs` runs in turn. |
//! | `revalidate/` | Serving a GraphQL answer again: the table of fields (`fields.rs`), a query's plan, and the evidence that its probes give. `call/revalidating.rs` runs them. |
//! | `queue/` | Lanes, and who is woken when |
//! | `ledger/` | The arithmetic of limits: whether a request may go (`admit.rs`), in what order (`turns.rs`), and what it spent (`settle.rs`) |
//! | `sharing/` | The log that processes share, and the link to its store |
//! | `cache/` | Which answers are kept, and when one may be used |
//! | `github/` | URLs, tokens, the generated table of routes, what a request draws on, what a response means, pages and Apps |
//! | `usage/` | Who spends the quota, and callers' shares |
//! | `report/` | The countdown, status, usage and receipts |
//! | `unstable/` | What ghpace's other crates need beyond the public API |
//!
//! There is no background task. A driver steps a call until it ends, and whatever is due is done in
//! some call's step.
//!
//! ## One request, from end to end
//!
//! `ghpace api repos/acme/web`, with an older answer in the cache:
//!
//! | Step | Where | Command |
//! |---|---|---|
//! | The request is given its URL and sorted: a read of the `core` budget. | `call/request.rs`, `github/request/` | |
//! | It gets a token. Under `--cache` it would now look for a fresh answer. | `call/preparing.rs` | `Authorize` |
//! | It joins a lane. As the head, it asks the ledger, and sleeps if a limit holds it. | `call/queueing.rs`, `ledger/admit.rs` | `Sleep`, `Tick` |
//! | It claims a lease. One operation appends the claim, reads what others have appended, and loads the cached answer. | `call/sending.rs`, `engine/syncing.rs` | `Store` |
//! | No earlier claim is in the way, so it leaves, with `If-None-Match`. | `call/sending.rs`, `cache/` | `Send` |
//! | The 304 is judged, and its headers are laid over the cached answer. A refusal would go back to the lane. | `call/reply.rs`, `call/answering.rs`, `github/response/` | `Read`, for a body |
//! | The ledger counts it and ends the lease. One operation saves the answer and appends that news. | `ledger/settle.rs`, `call/ending.rs` | `Store`, `Done` |
//!
//! ## Glossary
//!
//! | Word | Meaning |
//! |---|---|
//! | account | Whose primary budgets a token draws on |
//! | answer | The response that a caller gets |
//! | attempt | One sending of a request. A call makes another after a refusal, a failure or a redirect. |
//! | budget | One of GitHub's primary limits, such as `core`. Its *reserve* is the part left unspent, and *quota* is an amount of it. |
//! | call | One request, from its place in line to its answer |
//! | caller | Whoever a request is counted for. At a relay, also one client. |
//! | ceiling | The most that a window may hold |
//! | claim | A lease or a ticket, as the log has it |
//! | demand | What one attempt draws on |
//! | denial | A team's relay declining to serve a read |
//! | endpoint | A route without its names and numbers. Points are counted by it. |
//! | fact | Something that has happened, as the log tells it |
//! | hold | A wait with its limit and its end |
//! | identity | One GitHub user, as named by `--identity`. Each has a ledger. |
//! | in doubt | Of a write: it may have happened. Its outcome is `unknown`. |
//! | lane | A queue of calls, apart by token, budget, caller and priority, and reads apart from writes. Only its *head* asks the ledger. A write stays the head until it is finally answered, so nothing overtakes its retry. |
//! | lease | The claim of an attempt that is in flight |
//! | ledger | All that is known of one identity's limits |
//! | look | A read that shows whether a write is already so |
//! | member | Someone who has joined a team's relay |
//! | operation | A few accesses to the store, made in order: a `StoreOp` |
//! | pacing | Waiting to stay within a minute's limits. It does not count against max-wait. |
//! | pause | The wait after a secondary limit, which holds everything |
//! | probe | A free read that tests whether an outage is over, or whether a GraphQL answer still stands |
//! | refusal | GitHub's answer that a limit was passed. A request that draws one is a *trip*. |
//! | run | One job's account: its max-wait, countdown and summary |
//! | setback | An answer, other than a limit, that may pass in a moment |
//! | settle | Of an attempt: to end its lease and count what it spent. Of a write in doubt: to find that it happened. |
//! | share | The part of an hourly budget that one caller may take |
//! | step | In a plan, one line. In the core, one turn of a call's state machine. |
//! | ticket | The claim of a lane that waits, which is its place in line |
//! | window | What was spent in the last minute or hour |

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
