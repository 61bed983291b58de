//! `__schema` and `__type`, by which gh finds out what a server can do.

use serde_json::{Value, json};

use super::schema::{self, Definition, Kind, Member};
use crate::sandbox::json::text;

/// What every GraphQL schema has without saying so. Each definition starts a line.
pub(super) const TYPES: &str = "
scalar Boolean
scalar Float
scalar ID
scalar Int
scalar String
type __Meta { __typename: String! __schema: __Schema! __type(name: String!): __Type }
type __Schema { description: String types: [__Type!]! queryType: __Type! mutationType: __Type
  subscriptionType: __Type directives: [__Directive!]! }
type __Type { kind: __TypeKind! name: String description: String specifiedByURL: String isOneOf: Boolean
  fields(includeDeprecated: Boolean = false): [__Field!] interfaces: [__Type!] possibleTypes: [__Type!]
  enumValues(includeDeprecated: Boolean = false): [__EnumValue!]
  inputFields(includeDeprecated: Boolean = false): [__InputValue!] ofType: __Type }
type __Field { name: String! description: String args(includeDeprecated: Boolean = false): [__InputValue!]!
  type: __Type! isDeprecated: Boolean! deprecationReason: String }
type __InputValue { name: String! description: String type: __Type! defaultValue: String
  isDeprecated: Boolean! deprecationReason: String }
type __EnumValue { name: String! description: String isDeprecated: Boolean! deprecationReason: String }
type __Directive { name: String! description: String locations: [String!]! isRepeatable: Boolean!
  args(includeDeprecated: Boolean = false): [__InputValue!]! }
enum __TypeKind { SCALAR OBJECT INTERFACE UNION ENUM INPUT_OBJECT LIST NON_NULL }
";

/// The type in `TYPES` that holds the fields which no other type lists.
pub(super) const META: &str = "__Meta";

pub(super) fn schema() -> Value {
    let types = schema::all().filter(|it| it.name != META);
    let types = Value::from_iter(types.map(|it| type_of(it.name)));
    json!({"types": types, "queryType": type_of("Query"), "mutationType": type_of("Mutation")})
}

/// A `__Type`, whose fields [`type_field`] gives.
pub(super) fn type_of(signature: &str) -> Value {
    schema::named(signature).map_or(Value::Null, |_| json!({"signature": signature}))
}

pub(super) fn type_field(of: &Value, field: &str, arguments: &Value) -> Value {
    let signature = text(&of["signature"]);
    let wrapped = match signature.strip_suffix('!') {
        Some(inner) => Some(("NON_NULL", inner)),
        None => schema::item_of(signature).map(|item| ("LIST", item)),
    };
    let definition = match (wrapped, field, schema::named(signature)) {
        (Some((kind, _)), "kind", _) => return kind.into(),
        (Some((_, inner)), "ofType", _) => return type_of(inner),
        (None, _, Some(definition)) => definition,
        _ => return Value::Null,
    };
    let types =
        |all: &mut dyn Iterator<Item = &Definition>| all.map(|it| type_of(it.name)).collect();
    match (field, definition.kind) {
        ("name", _) => definition.name.into(),
        ("kind", kind) => kind_name(kind).into(),
        ("fields", Kind::Object | Kind::Interface)
        | ("enumValues", Kind::Enum)
        | ("inputFields", Kind::InputObject) => {
            let members = definition.members().iter();
            let shown =
                members.filter(|it| !it.is_deprecated || arguments["includeDeprecated"] == true);
            shown.map(describe).collect()
        }
        ("interfaces", Kind::Object | Kind::Interface) => types(
            &mut schema::all().filter(|it| it.kind == Kind::Interface && it.includes(definition)),
        ),
        ("possibleTypes", Kind::Interface | Kind::Union) => types(&mut definition.possible_types()),
        _ => Value::Null,
    }
}

fn describe(member: &Member) -> Value {
    json!({
        "name": member.name,
        "type": type_of(&member.signature),
        "args": Value::from_iter(member.arguments.iter().map(describe)),
        "isDeprecated": member.is_deprecated,
    })
}

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Scalar => "SCALAR",
        Kind::Object => "OBJECT",
        Kind::Interface => "INTERFACE",
        Kind::Union => "UNION",
        Kind::Enum => "ENUM",
        Kind::InputObject => "INPUT_OBJECT",
    }
}
