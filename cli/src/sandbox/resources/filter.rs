//! A list's parameters: which items it has, and in what order.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::Value;

use super::Resources;
use crate::sandbox::documents::Facts;
use crate::sandbox::json::{items, name_in, text};
use crate::sandbox::rejection::Rejection;

const DAY_SECONDS: i64 = 24 * 60 * 60;
const NEWEST_FIRST: [&str; 6] = [
    "issues",
    "pulls",
    "releases",
    "runs",
    "statuses",
    "check-runs",
];

/// A list, one of its parameters, and the fields of which one must have the parameter's value.
const EQUALITIES: [(&str, &str, &[&str]); 12] = [
    ("issues", "creator", &["/user/login"]),
    (
        "issues",
        "milestone",
        &["/milestone/number", "/milestone/title"],
    ),
    ("issues", "head", &["/head/ref"]),
    ("issues", "base", &["/base/ref"]),
    ("pulls", "head", &["/head/ref", "/head/label"]),
    ("pulls", "base", &["/base/ref"]),
    ("runs", "branch", &["/head_branch"]),
    ("runs", "head_sha", &["/head_sha"]),
    ("runs", "event", &["/event"]),
    ("runs", "status", &["/status", "/conclusion"]),
    ("check-runs", "check_name", &["/name"]),
    ("check-runs", "status", &["/status"]),
];

/// Parameters beside those of `EQUALITIES` that `matches` reads.
const OTHERS: [&str; 5] = ["labels", "any_label", "without_labels", "assignee", "words"];

impl Resources<'_> {
    /// Those of `keys` that the list called `kind` shows for `query`, in its order.
    pub(super) fn filter(
        &mut self,
        kind: &str,
        keys: Vec<String>,
        query: &Value,
    ) -> Result<Vec<String>, Rejection> {
        let created = period(query, "created", "")?;
        let updated = [period(query, "updated", "")?, period(query, "since", ">=")?];
        let states = match kind {
            "issues" | "pulls" | "milestones" => query["state"].as_str().unwrap_or("open"),
            _ => "all",
        };
        let equalities = EQUALITIES.iter().filter(|it| it.0 == kind).map(|it| it.1);
        let needs_documents = equalities.chain(OTHERS).any(|name| query[name].is_string());
        let mut kept = Vec::new();
        for key in keys {
            let facts = match (self.data.documents.facts(&key), kind) {
                (Some(facts), _) => facts,
                // Commits are listed from the history, and have no entry of their own.
                (None, "commits") => {
                    kept.push((key, Facts::default()));
                    continue;
                }
                (None, _) => continue,
            };
            let is_kept = states.split(',').any(|state| is_in(state, facts))
                && created.contains(&facts.created)
                && updated.iter().all(|it| it.contains(&facts.updated))
                && (!needs_documents
                    || self
                        .by_key(&key)
                        .is_some_and(|it| matches(kind, &it, facts, query)));
            if is_kept {
                kept.push((key, facts));
            }
        }
        sort(&mut kept, kind, query);
        Ok(kept.into_iter().map(|(key, _)| key).collect())
    }
}

fn is_in(state: &str, facts: Facts) -> bool {
    match state {
        "open" => !facts.closed,
        "closed" => facts.closed,
        "merged" => facts.merged,
        "unmerged" => facts.closed && !facts.merged,
        _ => true,
    }
}

fn matches(kind: &str, document: &Value, facts: Facts, query: &Value) -> bool {
    let mut equalities = EQUALITIES.iter().filter(|it| it.0 == kind);
    let are_equal = equalities.all(|(_, parameter, fields)| {
        let values = fields.iter().filter_map(|field| document.pointer(field));
        let values = values.map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        is_among(&query[parameter], &Vec::from_iter(values))
    });
    let names = |list, field| {
        Vec::from_iter(
            items(&document[list])
                .iter()
                .map(|it| name_in(it, field).to_owned()),
        )
    };
    let labels = names("labels", "name");
    let has = |label: &str| {
        labels
            .iter()
            .any(|it| it.to_lowercase() == label.trim().to_lowercase())
    };
    let listed = |name| text(&query[name]).split(',').filter(|it| !it.is_empty());
    let prose =
        ["title", "body", "name", "description"].map(|it| text(&document[it]).to_lowercase());
    let mut words = text(&query["words"]).lines();
    are_equal
        && is_among(&query["assignee"], &names("assignees", "login"))
        && listed("labels").all(has)
        && (query["any_label"].is_null() || listed("any_label").any(has))
        && !listed("without_labels").any(has)
        // A sample stands for whatever the real GitHub would find.
        && (facts.sample || words.all(|word| prose.iter().any(|it| it.contains(word))))
}

fn is_among(wanted: &Value, values: &[String]) -> bool {
    match wanted.as_str() {
        None => true,
        Some("none") => values.is_empty(),
        Some("*") => !values.is_empty(),
        Some(wanted) => values.iter().any(|it| it.eq_ignore_ascii_case(wanted)),
    }
}

fn sort(kept: &mut [(String, Facts)], kind: &str, query: &Value) {
    let is_newest_first = NEWEST_FIRST.contains(&kind);
    let by = text(&query["sort"]);
    if !is_newest_first && !matches!(by, "created" | "updated") {
        return;
    }
    kept.sort_by_cached_key(|(key, facts)| {
        let number = key.rsplit('/').next().and_then(|it| it.parse::<u64>().ok());
        match by {
            "number" => (0, number),
            "updated" => (facts.updated, number),
            _ => (facts.created, number),
        }
    });
    let default = if is_newest_first { "desc" } else { "asc" };
    if query["direction"].as_str().unwrap_or(default) == "desc" {
        kept.reverse();
    }
}

/// The seconds that a parameter admits. It holds conditions as a search writes them, one to a line.
fn period(
    query: &Value,
    parameter: &str,
    operator: &str,
) -> Result<RangeInclusive<i64>, Rejection> {
    text(&query[parameter])
        .lines()
        .try_fold(i64::MIN..=i64::MAX, |so_far, condition| {
            let (first, last) = bounds(&format!("{operator}{condition}")).ok_or_else(|| {
                let message = format!("\"{condition}\" is not a date or time in ISO 8601 format");
                Rejection::validation("Search", parameter, "invalid", &message)
            })?;
            Ok(first.max(*so_far.start())..=last.min(*so_far.end()))
        })
}

fn bounds(condition: &str) -> Option<(i64, i64)> {
    if let Some((from, to)) = condition.split_once("..") {
        return Some((span(from)?.0, span(to)?.1));
    }
    let time = condition.trim_start_matches(['<', '>', '=']);
    let (first, last) = span(time)?;
    Some(match &condition[..condition.len() - time.len()] {
        "" => (first, last),
        ">=" => (first, i64::MAX),
        ">" => (last.saturating_add(1), i64::MAX),
        "<=" => (i64::MIN, last),
        "<" => (i64::MIN, first.saturating_sub(1)),
        _ => return None,
    })
}

/// The first and last second of a date, a time or `*`. Without an offset it is in UTC.
fn span(time: &str) -> Option<(i64, i64)> {
    let second = |suffix| {
        format!("{time}{suffix}")
            .parse()
            .ok()
            .map(Timestamp::as_second)
    };
    match second("").or_else(|| second("Z")) {
        _ if time == "*" => Some((i64::MIN, i64::MAX)),
        Some(second) => Some((second, second)),
        None => second("T00:00:00Z").map(|first| (first, first + DAY_SECONDS - 1)),
    }
}
