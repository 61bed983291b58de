//! Connections: which list each one is, and its pages.

use serde_json::{Value, json};

use super::execute::Executor;
use super::fields::{count_states, stored};
use super::operation::Field;
use super::{FieldError, schema};
use crate::sandbox::json::{items, overlay, text};
use crate::sandbox::resources::{Item, MAX_HITS};

const MAX_PAGE: u64 = 100;

pub(super) fn is_connection(signature: &str) -> bool {
    let definition = schema::named(signature).filter(|it| it.name.ends_with("Connection"));
    definition.is_some_and(|it| it.member("pageInfo").is_some())
}

impl Executor<'_> {
    /// A cursor is the count of the items up to and including its own.
    pub(super) fn connection(
        &mut self,
        of: &str,
        object: &Value,
        field: &Field,
        children: &[&Field],
    ) -> Result<Value, FieldError> {
        let arguments = &field.arguments;
        let shows_items = children
            .iter()
            .any(|it| matches!(&*it.name, "nodes" | "edges"));
        let (first, last) = match page_size(field, shows_items)? {
            // gh pages through a search with `last` and `after`, and expects the best hits first.
            (None, last) if field.name == "search" => (last, None),
            sizes => sizes,
        };
        let mut all = self.members(of, object, field)?;
        let total = all.len();
        if field.name == "search" {
            all.truncate(MAX_HITS);
        }
        let position = |name| {
            text(&arguments[name])
                .strip_prefix("cursor-")?
                .parse::<usize>()
                .ok()
        };
        let end = position("before").map_or(all.len(), |it| it.saturating_sub(1).min(all.len()));
        let start = position("after").unwrap_or(0).min(end);
        let end = first.map_or(end, |first| end.min(start + first));
        let start = last.map_or(start, |last| start.max(end.saturating_sub(last)));
        let page = all[start..end].iter().filter(|_| shows_items);
        let mut nodes = Vec::from_iter(page.filter_map(|item| self.resources.show(item)));
        if (of, &*field.name) == ("PullRequest", "commits") {
            nodes = nodes
                .into_iter()
                .map(|commit| json!({"commit": commit}))
                .collect();
        }
        let cursor = |count: usize| (end > start).then(|| format!("cursor-{count}"));
        let edges = nodes
            .iter()
            .zip(start + 1..)
            .filter(|_| children.iter().any(|it| it.name == "edges"));
        let edges =
            Value::from_iter(edges.map(|(node, at)| json!({"cursor": cursor(at), "node": node})));
        let mut connection = json!({
            "totalCount": total,
            "edges": edges,
            "pageInfo": {
                "hasNextPage": end < all.len(),
                "hasPreviousPage": start > 0,
                "startCursor": cursor(start + 1),
                "endCursor": cursor(end),
            },
        });
        connection["nodes"] = nodes.into();
        Ok(match (&*field.name, text(&arguments["type"])) {
            ("search", "REPOSITORY") => overlay(connection, json!({"repositoryCount": total})),
            ("search", "USER") => overlay(connection, json!({"userCount": total})),
            ("search", _) => overlay(connection, json!({"issueCount": total})),
            ("contexts", _) => overlay(connection, context_counts(items(&object["contexts"]))),
            _ => connection,
        })
    }

    fn members(
        &mut self,
        of: &str,
        object: &Value,
        field: &Field,
    ) -> Result<Vec<Item>, FieldError> {
        let arguments = &field.arguments;
        let mut query = list_parameters(of, field);
        let place = self.place_of(object);
        let list = match (of, &*field.name, &place) {
            ("Query", "search", _) => {
                let kind = match text(&arguments["type"]) {
                    "REPOSITORY" => "repositories",
                    "USER" => "users",
                    "DISCUSSION" => return Ok(Vec::new()),
                    _ => "issues",
                };
                query = json!({"q": arguments["query"]});
                self.resources.data.locate(&["search", kind])
            }
            ("User" | "Organization", "repositories", Some(place)) => Some(place.child("repos")),
            ("Repository", "issues" | "labels" | "milestones" | "releases", Some(place)) => {
                Some(place.child(&field.name))
            }
            ("Repository", "pullRequests", Some(place)) => Some(place.child("issues")),
            ("Repository", "refs", Some(place)) => {
                Some(place.child(if arguments["refPrefix"] == "refs/tags/" {
                    "tags"
                } else {
                    "branches"
                }))
            }
            ("Issue" | "PullRequest", "comments", Some(place)) => {
                Some(place.at(&["issues", place.name(), "comments"]))
            }
            ("PullRequest", "commits" | "files" | "reviews", Some(place)) => {
                Some(place.child(&field.name))
            }
            ("PullRequest", "reviewRequests", _) => {
                let request = |it| Item::Document(json!({"requested_reviewer": it}));
                return Ok(items(&object["requested_reviewers"])
                    .iter()
                    .map(request)
                    .collect());
            }
            ("Commit", "history", Some(place)) => {
                query = json!({"sha": place.name()});
                Some(place.parent())
            }
            _ => None,
        };
        Ok(match list {
            Some(list) => self.resources.list(&list, &query)?,
            None => items(&stored(object, &field.name))
                .iter()
                .cloned()
                .map(Item::Document)
                .collect(),
        })
    }
}

fn page_size(
    field: &Field,
    shows_items: bool,
) -> Result<(Option<usize>, Option<usize>), FieldError> {
    let name = &field.name;
    let fail = |kind, message| Err(FieldError { kind, message });
    let size = |side: &str| match field.arguments[side].as_i64().map(u64::try_from) {
        Some(Ok(size @ ..=MAX_PAGE)) => Ok(usize::try_from(size).ok()),
        Some(_) => Err(FieldError {
            kind: "EXCESSIVE_PAGINATION",
            message: format!(
                "Requesting {} records on the `{name}` connection exceeds the `{side}` limit of {MAX_PAGE} records.",
                field.arguments[side]
            ),
        }),
        None => Ok(None),
    };
    match (size("first")?, size("last")?) {
        (None, None) if shows_items => fail(
            "MISSING_PAGINATION_BOUNDARIES",
            format!(
                "You must provide a `first` or `last` value to properly paginate the `{name}` connection."
            ),
        ),
        sizes => Ok(sizes),
    }
}

/// A connection's arguments, as the parameters of the list that it is.
fn list_parameters(of: &str, field: &Field) -> Value {
    let (arguments, filters) = (&field.arguments, &field.arguments["filterBy"]);
    let either = |name: &str| {
        if arguments[name].is_null() {
            &filters[name]
        } else {
            &arguments[name]
        }
    };
    let joined = |list: &Value| {
        let names = Vec::from_iter(items(list).iter().map(text));
        (!names.is_empty()).then(|| names.join(","))
    };
    let is_pull = field.name == "pullRequests";
    // A pull request that was merged is not CLOSED.
    let states = joined(either("states"))
        .unwrap_or("all".into())
        .to_lowercase();
    let order = &arguments["orderBy"];
    json!({
        "is": (of == "Repository").then_some(if is_pull { "pr" } else { "issue" }),
        "state": if is_pull { states.replace("closed", "unmerged") } else { states },
        "any_label": joined(either("labels")),
        "assignee": filters["assignee"],
        "creator": filters["createdBy"],
        "milestone": filters.get("milestoneNumber").unwrap_or(&filters["milestone"]),
        "since": filters["since"],
        "head": arguments["headRefName"],
        "base": arguments["baseRefName"],
        "sort": match text(&order["field"]) {
            _ if field.name == "labels" => "number",
            "CREATED_AT" => "created",
            "UPDATED_AT" => "updated",
            _ => "number",
        },
        "direction": order["direction"].as_str().unwrap_or("asc").to_lowercase(),
    })
}

fn context_counts(contexts: &[Value]) -> Value {
    let (statuses, runs): (Vec<_>, Vec<_>) =
        contexts.iter().partition(|it| it["context"].is_string());
    let by_state = |contexts: &[&Value]| {
        let counts = count_states(contexts.iter().copied()).into_iter();
        Value::from_iter(counts.map(|(state, count)| json!({"state": state, "count": count})))
    };
    json!({
        "checkRunCount": runs.len(),
        "checkRunCountsByState": by_state(&runs),
        "statusContextCount": statuses.len(),
        "statusContextCountsByState": by_state(&statuses),
    })
}
