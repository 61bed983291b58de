//! Reaching every page where a `Link` header is not enough: GraphQL's cursors, and long searches.

pub mod cursor;
mod search;

pub use self::search::{DateRanges, SearchPage};
