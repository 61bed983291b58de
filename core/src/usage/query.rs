//! A GraphQL request's name, repository and cost. Its body is parsed only when one of them is needed.

use std::collections::BTreeMap;

use apollo_parser::{Lexer, Token, TokenKind};
use serde::Deserialize;
use serde_json::Value;

use crate::revalidate::is_name;
use crate::tag::Tag;

pub(super) const UNNAMED: &str = "GraphQL";
/// A larger body is a mutation that carries files, and is not copied for the sake of its name.
const MAX_BODY_BYTES: usize = 256 << 10;
/// GitHub charges a point for this many connections.
const CONNECTIONS_PER_POINT: u64 = 100;
const MAX_PAGE_SIZE: u64 = 100;
/// Fragments that nest deeper than this are not counted, which also ends a cycle.
const MAX_FRAGMENT_DEPTH: usize = 16;

pub(crate) struct Query(Box<[u8]>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Envelope {
    query: String,
    operation_name: Option<String>,
    variables: Value,
}

/// An operation or a fragment.
#[derive(Default)]
struct Definition<'a> {
    /// What precedes its selection: its keyword and its name come first.
    words: Vec<&'a str>,
    /// How many connections GitHub reads for it, if every page is full.
    connections: u64,
    /// The fragments that it spreads, each with how many objects it applies to.
    spreads: Vec<(&'a str, u64)>,
    repository: Option<String>,
}

impl Query {
    pub(crate) fn of(body: &[u8]) -> Option<Self> {
        (body.len() <= MAX_BODY_BYTES).then(|| Self(body.into()))
    }

    pub(super) fn tag(&self) -> Tag {
        Tag(crc32fast::hash(&self.0))
    }

    /// Its endpoint, and the repository that it names, if any.
    pub(super) fn names(&self) -> (String, Option<String>) {
        let envelope = self.envelope();
        let definitions = envelope.definitions();
        let operation = envelope.chosen(&definitions);
        let name = operation.and_then(|it| match it.words[..] {
            ["query" | "mutation" | "subscription", name] => Some(name),
            _ => None,
        });
        (
            name.map_or(UNNAMED.into(), |name| format!("{UNNAMED} {name}")),
            operation.and_then(|it| it.repository.clone()),
        )
    }

    /// Its points, by the rule that GitHub documents.
    pub(crate) fn cost(&self) -> u32 {
        let envelope = self.envelope();
        let definitions = envelope.definitions();
        let with_spreads = |definition: &Definition<'_>, fragments: &BTreeMap<&str, u64>| {
            let spreads = definition.spreads.iter();
            spreads.fold(definition.connections, |sum, (name, objects)| {
                let each = fragments.get(name).copied().unwrap_or_default();
                sum.saturating_add(each.saturating_mul(*objects))
            })
        };
        let mut fragments = BTreeMap::new();
        for _ in 0..MAX_FRAGMENT_DEPTH {
            let named = definitions.iter().filter(|it| it.is_fragment());
            let sized =
                named.filter_map(|it| Some((*it.words.get(1)?, with_spreads(it, &fragments))));
            fragments = sized.collect();
        }
        let operation = envelope.chosen(&definitions);
        let connections = operation.map_or(0, |it| with_spreads(it, &fragments));
        let points = connections.saturating_add(CONNECTIONS_PER_POINT / 2) / CONNECTIONS_PER_POINT;
        u32::try_from(points).unwrap_or(u32::MAX).max(1)
    }

    fn envelope(&self) -> Envelope {
        serde_json::from_slice(&self.0).unwrap_or_default()
    }
}

impl Definition<'_> {
    fn is_fragment(&self) -> bool {
        self.words.first() == Some(&"fragment")
    }
}

impl Envelope {
    fn chosen<'a, 'd>(&self, definitions: &'a [Definition<'d>]) -> Option<&'a Definition<'d>> {
        let operations = definitions.iter().filter(|it| !it.is_fragment());
        operations.min_by_key(|it| it.words.get(1).copied() != self.operation_name.as_deref())
    }

    fn definitions(&self) -> Vec<Definition<'_>> {
        use TokenKind::{Comma, Comment, Eof, Whitespace};
        let tokens = Lexer::new(&self.query).map_while(Result::ok);
        let mut tokens =
            tokens.filter(|token| !matches!(token.kind(), Whitespace | Comment | Comma | Eof));
        let (mut definitions, mut current) = (Vec::new(), Definition::default());
        // For each selection that is open, how many objects it applies to.
        let mut objects: Vec<u64> = Vec::new();
        let (mut previous, mut page_size, mut defaults) = ("", 1, Vec::new());
        while let Some(token) = tokens.next() {
            let parents = objects.last().copied().unwrap_or(1);
            match token.kind() {
                TokenKind::LParen => {
                    let inside = tokens.by_ref();
                    let arguments = Vec::from_iter(inside.take_while(|it| it.data() != ")"));
                    if objects.is_empty() {
                        defaults = arguments;
                        continue;
                    }
                    let value = |name| self.argument(name, &arguments, &defaults);
                    if let Some(size) = value("first").or_else(|| value("last")) {
                        current.connections = current.connections.saturating_add(parents);
                        page_size = size.parse().unwrap_or(MAX_PAGE_SIZE).min(MAX_PAGE_SIZE);
                    }
                    if previous == "repository" && current.repository.is_none() {
                        // Any other text is a part of the body, and is not to be kept.
                        let part = |name| value(name).filter(|it| is_name(it));
                        let named = part("owner").zip(part("name"));
                        current.repository = named.map(|(owner, name)| format!("{owner}/{name}"));
                    }
                }
                TokenKind::LCurly => {
                    objects.push(parents.saturating_mul(std::mem::replace(&mut page_size, 1)));
                }
                TokenKind::RCurly => {
                    objects.pop();
                    if objects.is_empty() {
                        definitions.push(std::mem::take(&mut current));
                    }
                }
                TokenKind::Name if objects.is_empty() && previous != "@" => {
                    current.words.push(token.data());
                }
                TokenKind::Name if previous == "..." && token.data() != "on" => {
                    current.spreads.push((token.data(), parents));
                }
                _ => {}
            }
            previous = token.data();
        }
        definitions
    }

    /// The string or the number that `arguments` give `name`, in place or through a variable.
    /// `declared` are the operation's variables, with their defaults.
    fn argument(
        &self,
        name: &str,
        arguments: &[Token<'_>],
        declared: &[Token<'_>],
    ) -> Option<String> {
        let literal = |token: &Token<'_>| match token.kind() {
            TokenKind::Int => Some(token.data().to_owned()),
            TokenKind::StringValue => Some(token.data().trim_matches('"').to_owned()),
            _ => None,
        };
        let variable = match value_of(name, arguments)? {
            [dollar, variable, ..] if dollar.kind() == TokenKind::Dollar => variable.data(),
            value => return literal(value.first()?),
        };
        match self.variables.get(variable) {
            Some(Value::String(text)) => Some(text.clone()),
            Some(Value::Number(number)) => Some(number.to_string()),
            Some(_) => None,
            None => {
                let rest = value_of(variable, declared)?.iter();
                let mut declaration = rest.take_while(|it| it.kind() != TokenKind::Dollar);
                declaration.find_map(literal)
            }
        }
    }
}

/// The tokens that follow `name:`.
fn value_of<'a, 't>(name: &str, tokens: &'a [Token<'t>]) -> Option<&'a [Token<'t>]> {
    let is_it = |pair: &[Token<'_>]| pair[0].data() == name && pair[1].kind() == TokenKind::Colon;
    tokens.get(tokens.windows(2).position(is_it)? + 2..)
}
