//! Tells a GraphQL query from a mutation. Whatever is not plainly a query counts as a mutation,
//! because that mistake only costs speed, while the other would resend a write.

use apollo_parser::{Lexer, TokenKind};
use serde::Deserialize;

use crate::Payload;
use crate::github::routes::NOTIFYING_MUTATIONS;
use crate::tag::Tag;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Operation {
    pub(super) is_mutation: bool,
    pub(super) notifications: u32,
    /// The fields at the top of its mutations. A fragment stands there as two, since it may hold several.
    pub(super) mutations: Vec<String>,
    /// A hash of its names and page sizes, which decide its cost.
    pub(super) selection: Tag,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    query: String,
    operation_name: Option<String>,
}

pub(super) fn operation(body: Payload<'_>) -> Operation {
    let envelope = match body {
        Payload::Bytes(bytes) => serde_json::from_slice::<Envelope>(bytes).ok(),
        Payload::Replayable | Payload::Once => None,
    };
    envelope
        .and_then(|envelope| envelope.operation())
        .unwrap_or(Operation {
            is_mutation: true,
            notifications: 0,
            mutations: vec![String::new(); 2],
            selection: Tag(0),
        })
}

impl Envelope {
    fn operation(&self) -> Option<Operation> {
        // The first two words of each definition: its keyword and its name.
        let mut definitions: Vec<Vec<&str>> = Vec::new();
        let (mut depth, mut between_definitions, mut notifications) = (0usize, true, 0u32);
        let (mut previous, mut selection) = ("", Vec::new());
        let (mut mutations, mut is_in_selection) = (Vec::new(), false);
        for token in Lexer::new(&self.query) {
            let token = token.ok()?;
            match token.kind() {
                TokenKind::Whitespace | TokenKind::Comment | TokenKind::Comma | TokenKind::Eof => {
                    continue;
                }
                _ if between_definitions => definitions.push(Vec::new()),
                _ => {}
            }
            between_definitions = false;
            if depth == 0 {
                is_in_selection = token.kind() == TokenKind::LCurly;
            }
            let keyword = definitions.last().and_then(|words| words.first());
            if depth == 1 && is_in_selection && keyword == Some(&"mutation") {
                match token.kind() {
                    TokenKind::Name if previous != "@" => mutations.push(token.data().to_owned()),
                    // What came before was an alias.
                    TokenKind::Colon => drop(mutations.pop()),
                    TokenKind::Spread => mutations.extend([String::new(), String::new()]),
                    _ => {}
                }
            }
            match token.kind() {
                TokenKind::LCurly => depth += 1,
                TokenKind::LParen => {
                    depth += 1;
                    notifications = notifications
                        .saturating_add(NOTIFYING_MUTATIONS.contains(&previous).into());
                }
                TokenKind::RParen => depth = depth.checked_sub(1)?,
                TokenKind::RCurly => {
                    depth = depth.checked_sub(1)?;
                    between_definitions = depth == 0;
                }
                TokenKind::Name if depth == 0 => {
                    definitions
                        .last_mut()
                        .filter(|words| words.len() < 2)
                        .into_iter()
                        .for_each(|words| {
                            words.push(token.data());
                        });
                }
                _ => {}
            }
            let is_page_size = matches!(selection.last(), Some(&"first" | &"last"));
            if token.kind() == TokenKind::Name || (token.kind() == TokenKind::Int && is_page_size) {
                selection.push(token.data());
            }
            previous = token.data();
        }

        definitions.retain(|words| words.first() != Some(&"fragment"));
        let is_chosen = |words: &Vec<&str>| {
            self.operation_name
                .as_deref()
                .is_some_and(|name| words.get(1) == Some(&name))
        };
        if definitions.iter().any(is_chosen) {
            definitions.retain(is_chosen);
        }
        let is_mutation = definitions
            .iter()
            .any(|words| words.first() == Some(&"mutation"));
        Some(Operation {
            is_mutation,
            notifications: if is_mutation { notifications } else { 0 },
            mutations: if is_mutation { mutations } else { Vec::new() },
            selection: Tag::of(selection),
        })
    }
}
