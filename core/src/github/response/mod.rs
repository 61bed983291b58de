//! Reads a response: is it a limit, and what does it say about the budgets?

mod body;
mod headers;

use std::time::Duration;

use http::{StatusCode, response};

use self::body::ErrorBody;
pub(crate) use self::headers::{retry_after, text};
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
}

/// `body` is the part of the body that was read: all of it, if it is a refusal's.
pub(crate) fn judge(profile: &Profile, head: &response::Parts, body: &[u8]) -> Judgement {
    let status = head.status;
    let is_graphql_answer = profile.is_graphql() && status.is_success();
    let may_refuse = is_graphql_answer || matches!(status.as_u16(), 403 | 422 | 429);
    let error_body = if may_refuse {
        ErrorBody::read(body, is_graphql_answer)
    } else {
        ErrorBody::default()
    };

    let mut observation = Observation {
        resource: headers::resource(&head.headers)
            .or(profile.resource)
            .map(str::to_owned),
        is_conclusive: status != StatusCode::UNAUTHORIZED && !status.is_server_error(),
        is_server_error: status.is_server_error(),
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
