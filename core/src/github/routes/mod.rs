//! What GitHub's description of its REST API says of each route.
//!
//! The table is static data, searched in place: nothing is parsed or built when a program starts.

mod endpoint;
mod quota;
mod route;
mod search;
mod table;

pub use endpoint::guess_endpoint;
pub use quota::Quota;
pub use route::{PageSizes, Route};
pub use search::{Match, find};
pub use table::NOTIFYING_MUTATIONS;
