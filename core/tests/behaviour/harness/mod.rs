//! The harness: a driver, a GitHub and a store, all in virtual time.

pub mod by_hand;
mod configs;
mod driver;
mod replies;
mod requests;
mod results;
mod store;
mod time;

pub use ghpace_core::unstable::{CallOptionsExt, PacerExt};

pub use self::configs::*;
pub use self::driver::*;
pub use self::replies::*;
pub use self::requests::*;
pub use self::results::*;
pub use self::time::*;
