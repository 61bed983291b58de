//! What a request is, as far as GitHub's limits care.

mod graphql;
pub(crate) mod redirect;
#[cfg(test)]
mod tests;

use http::{Method, request};
use serde::{Deserialize, Serialize};

use crate::github::routes::{self, Route};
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
    /// Its row in the table. GraphQL has none, and nor has a route that is newer than the table.
    pub(crate) route: Option<&'static Route>,
    pub(crate) class: Class,
    /// The endpoint with its names and numbers taken out.
    pub(crate) endpoint: Tag,
    /// A guess at the primary budget, until an answer names it. `/rate_limit` draws on none.
    pub(crate) resource: Option<&'static str>,
    /// How many things it creates that notify people.
    pub(crate) notifications: u32,
    /// For GraphQL, how many mutations it runs, one after another.
    pub(crate) mutations: usize,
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
        let route = routes::find(&head.method, &path).map(|found| found.route);
        let endpoint = route.map_or_else(|| routes::guess_endpoint(&path), |it| it.endpoint());
        let is_post = head.method == Method::POST;
        let only_reads = route.map_or(head.method.is_safe(), Route::only_reads);
        // An Enterprise Server may have discussions and comments that github.com has dropped.
        let seems_to_notify =
            is_post && matches!(endpoint[..], [.., "comments" | "replies" | "discussions"]);
        let mut segments = path.split('/').filter(|segment| !segment.is_empty());
        let rest = Self {
            route,
            class: match route {
                _ if only_reads => Class::Read,
                Some(route) if route.is_upload() => Class::Upload,
                _ => Class::Write,
            },
            endpoint: Tag::of([head.method.as_str()].iter().chain(&endpoint)),
            resource: match (route, &endpoint[..]) {
                (Some(route), _) => route.budget(),
                (None, ["graphql"]) => Some("graphql"),
                (None, ["search", ..]) => Some("search"),
                (None, _) => Some("core"),
            },
            notifications: route.map_or(seems_to_notify, Route::notifies).into(),
            mutations: 0,
            selection: (endpoint == ["graphql"]).then_some(Tag(0)),
            repeatable: only_reads
                || head.method.is_idempotent()
                || head
                    .extensions
                    .get()
                    .is_some_and(|options: &CallOptions| options.repeatable),
            repository: match [(); 3].map(|()| segments.next()) {
                [Some("repos"), Some(owner), Some(name)] => Some(Tag::of([owner, name])),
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
            mutations: operation.mutations.len(),
            selection: Some(operation.selection),
            repeatable: rest.repeatable || !operation.is_mutation,
            ..rest
        }
    }

    pub(crate) fn is_graphql(&self) -> bool {
        self.selection.is_some()
    }
}

/// The names of the mutations that a GraphQL request runs.
pub(crate) fn mutations_in(body: Payload<'_>) -> Vec<String> {
    graphql::operation(body).mutations
}
