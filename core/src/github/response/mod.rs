//! Reads a response: is it a limit or a passing setback, and what does it say about the budgets?
//!
//! | Answer | Read as |
//! |---|---|
//! | 403 or 429 with nothing remaining; a 403 that says "rate limit exceeded"; GraphQL's `RATE_LIMITED` | A primary limit |
//! | Any other 429, but for server load; a 403 with `Retry-After`; a 403, 422 or GraphQL error that speaks of a secondary limit, abuse or "too quickly" | A secondary limit |
//! | "Base branch was modified", "Merge already in progress", "Could not resolve to a node" | A setback |
//! | A 404, or a 405, 409 or 422 that says that something is missing or has moved | A setback, if a write through ghpace made or moved that thing in the last 10 s |
//! | A 429 for "heavy server load", or one on commits that names no limit | As a 5xx that did nothing. Other requests go on. |
//! | "Something went wrong" from GraphQL, with no data | A 5xx |
//! | A mutation with errors and some data, or an error within its result | In doubt. Several mutations are sent again only if each has an error of its own. |
//! | 303 to a creation, because the thing exists | A success |

mod body;
mod cut_short;
mod headers;
pub(crate) mod json;
mod signed;

use std::time::Duration;

use http::{StatusCode, response};

use self::body::ErrorBody;
pub(crate) use self::cut_short::{cut_short, withheld};
pub(crate) use self::headers::{deprecation, poll_interval, retry_after, text};
pub(crate) use self::signed::holds_signature;
use crate::github::lag::Missing;
use crate::github::request::Profile;
use crate::ledger::{Observation, Refusal};

/// What an answer means.
#[derive(Debug)]
pub(crate) struct Judgement {
    /// What the ledger should learn.
    pub(crate) observation: Observation,
    /// A GraphQL answer has errors, whatever its status.
    pub(crate) has_errors: bool,
    /// A mutation has errors, and yet some or all of it may have happened.
    pub(crate) partly_done: bool,
    pub(crate) setback: Option<Setback>,
}

/// Why the same request may fare better in a moment, other than for a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setback {
    /// A 5xx, or GraphQL's 200 that stands for one.
    Fault,
    /// A GraphQL query took too long.
    Timeout,
    /// The server is too busy for this one request.
    Overloaded,
    /// The result of a read is being computed.
    Computing,
    Missing(Missing),
}

/// `body` is the part of the body that was read: all of it, if it is a refusal's.
pub(crate) fn judge(profile: &Profile, head: &response::Parts, body: &[u8]) -> Judgement {
    let status = head.status;
    let is_graphql_answer = profile.is_graphql() && status.is_success();
    let may_refuse = is_graphql_answer || matches!(status.as_u16(), 403..=405 | 409 | 422 | 429);
    let error_body = if may_refuse {
        ErrorBody::read(profile, body, is_graphql_answer)
    } else {
        ErrorBody::default()
    };

    let setback = setback(profile, status, &error_body);
    let is_fault = matches!(setback, Some(Setback::Fault | Setback::Timeout));
    let mut observation = Observation {
        resource: headers::resource(&head.headers)
            .or(profile.resource)
            .map(str::to_owned),
        is_conclusive: status != StatusCode::UNAUTHORIZED && !is_fault,
        is_server_error: is_fault,
        ..Observation::default()
    };
    if profile.resource.is_none() {
        observation.resource = None;
        observation.survey = body::survey(body, &head.headers);
    } else if status != StatusCode::UNAUTHORIZED {
        // A 401 can carry the anonymous budget, which is not this credential's.
        observation.reading = headers::reading(&head.headers);
    }
    observation.refusal =
        refusal(head, &error_body, is_graphql_answer).map(|(is_primary, hint)| Refusal {
            // No budget stands before `/rate_limit`, so only a pause can keep it from going again.
            is_primary: is_primary && profile.resource.is_some(),
            hint,
        });
    Judgement {
        observation,
        has_errors: is_graphql_answer && error_body.has_errors,
        partly_done: is_graphql_answer
            && profile.class.is_write()
            && error_body.has_errors
            && error_body.may_have_run,
        setback,
    }
}

fn setback(profile: &Profile, status: StatusCode, body: &ErrorBody) -> Option<Setback> {
    let is_read = !profile.class.is_write();
    let is_query = is_read && profile.is_graphql();
    let missing = body.missing.map(Setback::Missing);
    match status.as_u16() {
        502 | 504 if is_query => Some(Setback::Timeout),
        500.. => Some(Setback::Fault),
        202 if is_read => Some(Setback::Computing),
        429 if body.says_overloaded => Some(Setback::Overloaded),
        404 if !body.has_message => Some(Setback::Missing(Missing::InPath)),
        404 | 405 | 409 | 422 => missing,
        200 if body.says_fault && !body.has_data => Some(match is_query && body.says_timeout {
            true => Setback::Timeout,
            false => Setback::Fault,
        }),
        // Beside data, a node that cannot be resolved has most often been deleted.
        200 if body.has_data && body.missing == Some(Missing::ForNow) => {
            Some(Setback::Missing(Missing::Issue))
        }
        200 if body.has_errors => missing,
        _ => None,
    }
}

/// Whether it is the primary limit that refused, and how long GitHub says to wait.
fn refusal(
    head: &response::Parts,
    error_body: &ErrorBody,
    is_graphql_answer: bool,
) -> Option<(bool, Option<Duration>)> {
    let retry_after = retry_after(&head.headers);
    let is_spent = headers::remaining(&head.headers) == Some(0);
    let is_primary = match head.status.as_u16() {
        403 | 429 if is_spent => true,
        429 if error_body.says_overloaded && !error_body.says_secondary => return None,
        403 | 429 if error_body.says_secondary || retry_after.is_some() => false,
        429 => false,
        403 if error_body.says_primary => true,
        422 if error_body.errors_say_secondary => false,
        _ if is_graphql_answer && error_body.says_secondary => false,
        _ if is_graphql_answer && error_body.says_primary => true,
        _ => return None,
    };
    // The reset belongs to the primary window, and says nothing about a secondary limit.
    let reset = headers::until_reset(&head.headers).filter(|_| is_primary);
    Some((is_primary, retry_after.or(reset)))
}
