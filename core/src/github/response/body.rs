//! What the body of a refusal, of a GraphQL answer or of `/rate_limit` says.

use std::collections::{BTreeMap, BTreeSet};

use http::HeaderMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::headers::reading_of;
use crate::github::lag::{Missing, slug};
use crate::github::request::Profile;
use crate::github::routes::Route;
use crate::ledger::Reading;

const SECONDARY_PHRASES: &[&str] = &["secondary rate limit", "abuse detection", "too quickly"];
const PRIMARY_PHRASES: &[&str] = &["rate limit exceeded", "rate limit already exceeded"];

/// GraphQL's way of saying 500: a 200, with an error of one of these types or in these words.
const FAULT_TYPES: &[&str] = &[
    "INTERNAL",
    "RESOURCE_LIMITS_EXCEEDED",
    "SERVICE_UNAVAILABLE",
    "TIMEOUT",
];
const FAULT_PHRASES: &[&str] = &["something went wrong", "respond to your request in time"];
const TIMEOUT_PHRASES: &[&str] = &["respond to your request in time", "result of a timeout"];

/// These pass by themselves, whoever made the write that GitHub is catching up with.
const PASSING_PHRASES: &[&str] = &[
    "base branch was modified",
    "could not resolve to a node",
    "merge already in progress",
];
/// These are about a branch or a commit, which a request often names outside its path.
const GIT_PHRASES: &[&str] = &[
    "base does not exist",
    "but expected",
    "head branch was modified",
    "head does not exist",
    "is not a valid blob",
    "is not a valid tree",
    "no commit found",
    "no commits between",
    "no ref found",
    "not mergeable",
    "object does not exist",
    "reference cannot be updated",
    "reference update failed",
    "repository is empty",
    "sha can't be blank",
    "sha does not exist",
];
const MISSING_PHRASES: &[&str] = &["could not resolve", "does not exist", "not found"];
const ISSUE_WORDS: &[&str] = &["issue", "pull request", "pullrequest"];

/// `/rate_limit` lists many more. Those are learnt when they are used, which keeps the ledger small.
const SURVEYED: &[&str] = &["core", "graphql", "search", "code_search"];

/// Only GitHub's own words are searched: `message` and `errors`, never a user's content.
#[derive(Debug, Default)]
pub(super) struct ErrorBody {
    pub(super) says_primary: bool,
    pub(super) says_secondary: bool,
    pub(super) errors_say_secondary: bool,
    pub(super) has_errors: bool,
    /// Whether GitHub may have carried out some of the request in spite of the errors.
    pub(super) may_have_run: bool,
    pub(super) has_data: bool,
    /// An error is GitHub's own fault, and may not come again.
    pub(super) says_fault: bool,
    pub(super) says_timeout: bool,
    pub(super) says_overloaded: bool,
    /// It is a message of GitHub's, and not just a status.
    pub(super) has_message: bool,
    /// What all its errors say is missing.
    pub(super) missing: Option<Missing>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    message: Value,
    errors: Value,
    /// It is there, if only as null, once GitHub has begun to run a GraphQL document.
    #[serde(deserialize_with = "present")]
    data: Option<Fields>,
}

type Fields = BTreeMap<String, Option<IgnoredAny>>;

fn present<'de, D: Deserializer<'de>>(data: D) -> Result<Option<Fields>, D::Error> {
    Ok(Some(Option::deserialize(data)?.unwrap_or_default()))
}

impl ErrorBody {
    pub(super) fn read(profile: &Profile, body: &[u8], is_graphql_answer: bool) -> Self {
        let document = serde_json::from_slice(body).unwrap_or_else(|_| {
            // A proxy or an old server may refuse in plain text. A GraphQL answer that does not
            // parse is one too large to read whole, and its text is users' content.
            let text = if is_graphql_answer {
                "".into()
            } else {
                String::from_utf8_lossy(body)
            };
            Document {
                message: text.into(),
                ..Document::default()
            }
        });
        let errors = match &document.errors {
            Value::Null => &[],
            Value::Array(errors) => errors.as_slice(),
            error => std::slice::from_ref(error),
        };
        // An error such as NOT_FOUND quotes what the user asked for, which may be any phrase.
        let own_errors = || {
            errors
                .iter()
                .filter(|error| !is(&error["type"], &["NOT_FOUND"]))
        };
        let errors_say_secondary = own_errors().any(|error| {
            is(&error["code"], &["abuse"])
                || mentions(error, SECONDARY_PHRASES)
                || mentions(&error["message"], SECONDARY_PHRASES)
        });
        let is_fault = own_errors().any(|error| {
            is(&error["type"], FAULT_TYPES) || mentions(&error["message"], FAULT_PHRASES)
        });
        // An error within a mutation's result comes after its work, and can null all of that result.
        // A document that fails validation has long paths too, but no `data`.
        let is_within_result = errors.iter().any(|error| !error["path"][1].is_null());
        let fields = document.data.as_ref();
        let has_data = fields.is_some_and(|fields| fields.values().any(Option::is_some));
        let is_too_heavy = |error: &Value| is(&error["type"], &["RESOURCE_LIMITS_EXCEEDED"]);
        let missing: Option<Vec<_>> = match errors {
            [] => missing_in(&document.message).map(|missing| vec![missing]),
            errors => errors.iter().map(missing_in).collect(),
        };
        let missing = missing
            .and_then(|all| all.into_iter().max())
            .filter(|_| fields.is_some() || !is_within_result);
        // Mutations run in turn, so one that has no error of its own may have run.
        let failed = BTreeSet::from_iter(errors.iter().filter_map(|it| it["path"][0].as_str()));
        let has_begun = missing.is_some() || (fields.is_some() && !failed.is_empty());
        let another_may_have_run = has_begun && failed.len().max(1) < profile.mutations;
        let may_shed_load = profile.route.is_some_and(Route::may_shed_load);
        let says_secondary = errors_say_secondary || mentions(&document.message, SECONDARY_PHRASES);
        Self {
            has_data,
            has_message: body.trim_ascii_start().starts_with(b"{") && document.message.is_string(),
            says_fault: is_fault && !errors.iter().any(is_too_heavy),
            says_timeout: own_errors().any(|error| {
                is(&error["type"], &["TIMEOUT"]) || mentions(&error["message"], TIMEOUT_PHRASES)
            }),
            says_overloaded: mentions(&document.message, &["server load"])
                || (may_shed_load && !says_secondary && !mentions(&document.message, &["limit"])),
            missing,
            says_primary: mentions(&document.message, PRIMARY_PHRASES)
                || errors
                    .iter()
                    .any(|error| is(&error["type"], &["RATE_LIMITED", "RATE_LIMIT"])),
            says_secondary,
            errors_say_secondary,
            has_errors: !errors.is_empty(),
            may_have_run: is_fault
                || has_data
                || another_may_have_run
                || (fields.is_some() && is_within_result),
        }
    }
}

/// `error` is a message, or an object that may have one.
fn missing_in(error: &Value) -> Option<Missing> {
    let says = |phrases| mentions(error, phrases) || mentions(&error["message"], phrases);
    let is_bad_ref = is(&error["code"], &["invalid"])
        && is(
            &error["field"],
            &["base", "head", "head_sha", "target_commitish"],
        );
    let message = error.as_str().or(error["message"].as_str());
    let message = message.unwrap_or_default().to_ascii_lowercase();
    let branch = (message.strip_prefix("branch ")).and_then(|it| it.strip_suffix(" not found"));
    let name = branch.or(message.split('\'').nth(1));
    Some(match name {
        _ if says(PASSING_PHRASES) => Missing::ForNow,
        _ if says(GIT_PHRASES) || is_bad_ref => Missing::Git,
        _ if message == "not found" || is(&error["code"], &["missing"]) => Missing::InPath,
        _ if !says(MISSING_PHRASES) => return None,
        Some(name) => Missing::Named(slug(name)),
        None if says(ISSUE_WORDS) => Missing::Issue,
        None => Missing::AtEndOfPath,
    })
}

fn is(value: &Value, words: &[&str]) -> bool {
    value
        .as_str()
        .is_some_and(|text| words.iter().any(|word| text.eq_ignore_ascii_case(word)))
}

fn mentions(value: &Value, phrases: &[&str]) -> bool {
    let text = value.as_str().unwrap_or_default().to_ascii_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The budgets in an answer from `/rate_limit`.
pub(super) fn survey(body: &[u8], headers: &HeaderMap) -> Vec<(String, Reading)> {
    let document: Value = serde_json::from_slice(body).unwrap_or_default();
    let read = |resource: &'static str| {
        let budget = &document["resources"][resource];
        let count = |name: &str| u32::try_from(budget[name].as_u64()?).ok();
        Some((
            resource.into(),
            reading_of(
                count("limit")?,
                count("remaining")?,
                budget["reset"].as_u64()?,
                headers,
            )?,
        ))
    };
    SURVEYED.iter().copied().filter_map(read).collect()
}
