//! GitHub's GraphQL schema. It is unpacked for the first query, and each type is parsed when it is
//! first needed: a query uses a few of some 1,700.
//!
//! A type is named by its signature, such as `[Label!]!`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use apollo_parser::Parser;
use apollo_parser::cst::{self, CstNode};
use serde_json::Value;

use super::input::constant;
use super::introspection;
use crate::description::graphql_schema;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Scalar,
    Object,
    Interface,
    Union,
    Enum,
    InputObject,
}

pub(super) struct Definition {
    pub name: &'static str,
    pub kind: Kind,
    source: &'static str,
    members: OnceLock<Vec<Member>>,
}

/// A field, an argument, a field of an input, or a value of an enum.
#[derive(Default)]
pub(super) struct Member {
    pub name: String,
    pub signature: String,
    pub arguments: Vec<Member>,
    pub default: Option<Value>,
    pub is_deprecated: bool,
}

static DEFINITIONS: LazyLock<BTreeMap<&'static str, Definition>> = LazyLock::new(|| {
    let source: &'static str = (graphql_schema() + introspection::TYPES).leak();
    let mut starts = Vec::new();
    let mut offset = 0;
    for line in source.split_inclusive('\n') {
        if let Some(kind) = line
            .split_once(' ')
            .and_then(|(keyword, _)| kind_of(keyword))
        {
            starts.push((offset, kind));
        }
        offset += line.len();
    }
    let ends = starts
        .iter()
        .skip(1)
        .map(|(start, _)| *start)
        .chain([offset]);
    let definitions = starts.iter().zip(ends).filter_map(|(&(start, kind), end)| {
        let source = &source[start..end];
        let name = words(source).nth(1)?;
        Some((
            name,
            Definition {
                name,
                kind,
                source,
                members: OnceLock::new(),
            },
        ))
    });
    definitions.collect()
});

fn kind_of(keyword: &str) -> Option<Kind> {
    Some(match keyword {
        "scalar" => Kind::Scalar,
        "type" => Kind::Object,
        "interface" => Kind::Interface,
        "union" => Kind::Union,
        "enum" => Kind::Enum,
        "input" => Kind::InputObject,
        _ => return None,
    })
}

fn words(source: &str) -> impl Iterator<Item = &str> {
    source
        .split(|it: char| !it.is_alphanumeric() && it != '_')
        .filter(|it| !it.is_empty())
}

/// The type within a signature's brackets and marks.
pub(super) fn named(signature: &str) -> Option<&'static Definition> {
    DEFINITIONS.get(signature.trim_matches(['[', ']', '!']))
}

pub(super) fn all() -> impl Iterator<Item = &'static Definition> {
    DEFINITIONS.values()
}

pub(super) fn is_required(signature: &str) -> bool {
    signature.ends_with('!')
}

/// The signature of a list's items.
pub(super) fn item_of(signature: &str) -> Option<&str> {
    signature
        .trim_end_matches('!')
        .strip_prefix('[')?
        .strip_suffix(']')
}

impl Definition {
    pub fn is_composite(&self) -> bool {
        matches!(self.kind, Kind::Object | Kind::Interface | Kind::Union)
    }

    /// Whether what comes before its fields has this name: as an interface, or as a union's member.
    fn heading_names(&self, name: &str) -> bool {
        let heading = self.source.split('{').next().unwrap_or_default();
        heading.contains(name) && words(heading).skip(2).any(|word| word == name)
    }

    /// Whether a value of the type `object` is one of this type.
    pub fn includes(&self, object: &Self) -> bool {
        match self.kind {
            Kind::Union => self.heading_names(object.name),
            Kind::Interface => object.kind != Kind::Union && object.heading_names(self.name),
            _ => self.name == object.name,
        }
    }

    pub fn possible_types(&'static self) -> impl Iterator<Item = &'static Self> {
        all().filter(|it| it.kind == Kind::Object && self.includes(it))
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members().iter().find(|member| member.name == name)
    }

    pub fn members(&self) -> &[Member] {
        self.members.get_or_init(|| {
            let document = Parser::new(self.source).parse().document();
            let lists = document
                .syntax()
                .children()
                .flat_map(|definition| definition.children());
            lists
                .flat_map(|list| list.children())
                .filter_map(|node| member(&node))
                .collect()
        })
    }
}

fn member(node: &apollo_parser::SyntaxNode) -> Option<Member> {
    let is_deprecated = |directives: Option<cst::Directives>| {
        let mut directives = directives.into_iter().flat_map(|it| it.directives());
        directives.any(|it| text(it.name()) == "deprecated")
    };
    if let Some(field) = cst::FieldDefinition::cast(node.clone()) {
        let arguments = field
            .arguments_definition()
            .into_iter()
            .flat_map(|it| it.syntax().children());
        return Some(Member {
            name: text(field.name()),
            signature: signature(field.ty()),
            arguments: arguments.filter_map(|node| member(&node)).collect(),
            default: None,
            is_deprecated: is_deprecated(field.directives()),
        });
    }
    if let Some(input) = cst::InputValueDefinition::cast(node.clone()) {
        return Some(Member {
            name: text(input.name()),
            signature: signature(input.ty()),
            default: input
                .default_value()
                .and_then(|it| it.value())
                .map(|it| constant(&it)),
            ..Member::default()
        });
    }
    let value = cst::EnumValueDefinition::cast(node.clone())?;
    Some(Member {
        name: text(value.enum_value()?.name()),
        is_deprecated: is_deprecated(value.directives()),
        ..Member::default()
    })
}

pub(super) fn signature(ty: Option<cst::Type>) -> String {
    match ty {
        Some(cst::Type::NamedType(named)) => text(named.name()),
        Some(cst::Type::ListType(list)) => format!("[{}]", signature(list.ty())),
        Some(cst::Type::NonNullType(required)) => {
            let inner = required.named_type().map(cst::Type::NamedType);
            signature(inner.or(required.list_type().map(cst::Type::ListType))) + "!"
        }
        None => String::new(),
    }
}

pub(super) fn text(name: Option<cst::Name>) -> String {
    name.map(|name| name.text().to_string()).unwrap_or_default()
}
