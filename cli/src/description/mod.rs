//! GitHub's description of its API, without prose: what each REST operation takes and answers, and
//! the GraphQL schema.
//!
//! [`find`] gives a request's route from the core's table, and loads nothing. [`Operation::of`]
//! gives that route's schemas, which are unpacked on its first call and parsed one by one.
//! `.ci/generate-routes.py` writes the data, from the packages that `NOTICE` credits.

mod operation;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io::read_to_string;
use std::sync::{LazyLock, OnceLock};

use flate2::bufread::GzDecoder;
pub use ghpace_core::unstable::routes::{Match, Route, find};
pub use operation::{Body, Operation, Parameter, Response};
pub use schema::{Schema, Type};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'static")]
struct Rest {
    /// By method and template, with a space between them.
    operations: HashMap<&'static str, Lazy<Operation>>,
    schemas: HashMap<&'static str, Lazy<Schema>>,
}

/// JSON that is parsed when it is first needed. A plan needs a few of some thousands.
#[derive(Deserialize)]
#[serde(transparent, bound = "'de: 'static")]
struct Lazy<T> {
    json: &'static RawValue,
    #[serde(skip, default = "OnceLock::new")]
    parsed: OnceLock<Option<Box<T>>>,
}

impl<T: DeserializeOwned> Lazy<T> {
    fn get(&self) -> Option<&T> {
        let parse = || serde_json::from_str(self.json.get()).ok();
        self.parsed.get_or_init(parse).as_deref()
    }
}

// The data is compiled in, and a test holds that all of it loads.
static REST: LazyLock<Rest> = LazyLock::new(|| {
    serde_json::from_str(unpack(include_bytes!("rest.json.gz")).leak()).unwrap_or_default()
});

/// The GraphQL schema, in the schema definition language. Each call unpacks it anew.
pub fn graphql_schema() -> String {
    unpack(include_bytes!("schema.graphql.gz"))
}

fn unpack(gzip: &[u8]) -> String {
    read_to_string(GzDecoder::new(gzip)).unwrap_or_default()
}
