//! What a request is, as far as GitHub's limits care.

mod endpoint;
mod graphql;
pub(crate) mod redirect;

use http::{Method, request};
use serde::{Deserialize, Serialize};

use crate::tag::Tag;
use crate::{ApiUrl, CallOptions, Payload};

/// Which queue a request joins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Class {
    Read,
    Write,
    /// A write that may take minutes, and so must not hold up the others.
    Upload,
}

impl Class {
    pub(crate) fn is_write(self) -> bool {
        self != Self::Read
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Profile {
    pub(crate) class: Class,
    /// The endpoint with its names and numbers taken out.
    pub(crate) endpoint: Tag,
    /// A guess at the primary budget, until an answer names it. `/rate_limit` draws on none.
    pub(crate) resource: Option<&'static str>,
    /// How many things it creates that notify people.
    pub(crate) notifications: u32,
    /// For GraphQL, what the document selects.
    pub(crate) selection: Option<Tag>,
    /// Whether doing it twice is harmless, by its nature or on the caller's word.
    pub(crate) repeatable: bool,
    /// The repository that it is about, if its path names one.
    pub(crate) repository: Option<Tag>,
}

impl Profile {
    pub(crate) fn of(api: &ApiUrl, head: &request::Parts, body: Payload<'_>) -> Self {
        let path = api.endpoint_of(head.uri.path()).to_ascii_lowercase();
        let segments: Vec<_> = path
            .split('/')
            .filter(|segment| !segment.is_empty())
            .collect();
        let template = endpoint::template(&segments);
        let is_post = head.method == Method::POST;
        let rest = Self {
            class: match template.as_slice() {
                _ if head.method.is_safe() => Class::Read,
                ["repos", _, "releases", _, "assets"] => Class::Upload,
                _ => Class::Write,
            },
            endpoint: Tag::of([head.method.as_str()].iter().chain(&template)),
            resource: match segments.as_slice() {
                ["rate_limit"] => None,
                ["graphql"] => Some("graphql"),
                ["search", "code"] => Some("code_search"),
                ["search", ..] => Some("search"),
                _ => Some("core"),
            },
            notifications: u32::from(endpoint::notifies(&head.method, &template)),
            selection: (segments == ["graphql"]).then_some(Tag(0)),
            repeatable: head.method.is_idempotent()
                || head
                    .extensions
                    .get()
                    .is_some_and(|options: &CallOptions| options.repeatable),
            repository: match segments.as_slice() {
                ["repos", owner, name, ..] => Some(Tag::of([owner, name])),
                _ => None,
            },
        };
        if !(is_post && rest.is_graphql()) {
            return rest;
        }
        let operation = graphql::operation(body);
        Self {
            class: if operation.is_mutation {
                Class::Write
            } else {
                Class::Read
            },
            notifications: operation.notifications,
            selection: Some(operation.selection),
            repeatable: rest.repeatable || !operation.is_mutation,
            ..rest
        }
    }

    pub(crate) fn is_graphql(&self) -> bool {
        self.selection.is_some()
    }
}
