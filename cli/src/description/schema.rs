//! The shape of a JSON value, in the terms of OpenAPI 3.0.

use serde::Deserialize;
use serde_json::{Number, Value};

use super::REST;

/// A JSON type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names are JSON's")]
pub enum Type {
    Array,
    Boolean,
    Integer,
    Number,
    Object,
    String,
}

/// The shape of a value. Call [`Self::resolved`] before you read any field but `reference`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Schema {
    /// The name of the schema that this stands for, such as `simple-user`. All else is then empty.
    /// References can form cycles.
    #[serde(rename = "$ref")]
    pub reference: Option<String>,
    /// Often absent beside `one_of`, `any_of` and `all_of`, and sometimes beside `properties`.
    #[serde(rename = "type")]
    pub kind: Option<Type>,
    /// Such as `date-time`, `uri` or `int64`.
    pub format: Option<String>,
    /// Whether it may be null.
    pub nullable: bool,
    /// The only values allowed, if there are any here. Null may be among them.
    #[serde(rename = "enum")]
    pub values: Vec<Value>,
    /// What GitHub takes when it is left out.
    pub default: Option<Value>,
    /// An object's fields, in the description's order.
    pub properties: Vec<(String, Schema)>,
    /// The fields that must be there. A name may be described by an enclosing schema, or by none.
    pub required: Vec<String>,
    /// The shape of fields that `properties` does not name.
    pub additional_properties: Option<Box<Schema>>,
    /// Whether fields that `properties` does not name are refused.
    pub closed: bool,
    /// The shape of an array's items.
    pub items: Option<Box<Schema>>,
    /// Shapes of which it has one. GitHub's alternatives often overlap.
    pub one_of: Vec<Schema>,
    /// Shapes of which it has at least one.
    pub any_of: Vec<Schema>,
    /// Shapes of which it has all.
    pub all_of: Vec<Schema>,
    /// The least number.
    pub minimum: Option<Number>,
    /// The greatest number.
    pub maximum: Option<Number>,
    /// The fewest characters.
    pub min_length: Option<usize>,
    /// The most characters.
    pub max_length: Option<usize>,
    /// The fewest items.
    pub min_items: Option<usize>,
    /// The most items.
    pub max_items: Option<usize>,
}

impl Schema {
    /// The schema that the description calls `name`, such as `issue` or `full-repository`.
    pub fn named(name: &str) -> Option<&'static Self> {
        REST.schemas.get(name)?.get()
    }

    /// The schema that this refers to, or itself.
    pub fn resolved(&self) -> &Self {
        match self.reference.as_deref().and_then(Self::named) {
            Some(target) => target.resolved(),
            None => self,
        }
    }

    /// The shape of the field `name`, if `properties` has it.
    pub fn property(&self, name: &str) -> Option<&Self> {
        let mut properties = self.properties.iter();
        properties.find_map(|(key, schema)| (key == name).then_some(schema))
    }
}
