//! Turns what came of a request into a line's result.

use bytes::Bytes;
use ghpace_core::unstable::judge_whole_body;
use ghpace_core::{ApiUrl, Error, ErrorKind, Pager, Receipt};
use ghpace_tokio::Body;
use http::Response;

use super::file::Step;
use super::result::{MAX_BODY, Outcome, StepResult};
use super::schedule::Kind;
use crate::secrets::Secrets;

/// Also returns the response, if all of its body came.
pub async fn read(
    api: &ApiUrl,
    secrets: &Secrets,
    response: Response<Body>,
    step: &Step,
    kind: Kind,
) -> (StepResult, Option<Response<Bytes>>) {
    let receipt = Receipt::of(&response);
    let mut result = StepResult::new(match receipt.map(Receipt::outcome) {
        Some(ghpace_core::Outcome::Unchanged) => Outcome::Unchanged,
        Some(ghpace_core::Outcome::Ok) => Outcome::Ok,
        _ if step.accept.statuses.contains(&response.status()) => Outcome::Ok,
        Some(ghpace_core::Outcome::Failed) => Outcome::Failed,
        _ => Outcome::Unknown,
    });
    result.status = Some(response.status().as_u16());
    result.settled = receipt.is_some_and(Receipt::is_settled);
    let hint = receipt.and_then(Receipt::hint);
    result.error = hint
        .filter(|_| !result.outcome.is_success())
        .map(str::to_owned);
    result.incomplete = receipt.and_then(Receipt::incomplete).map(str::to_owned);
    let next = Pager::new(api).next(&response);
    result.next = next.ok().flatten().map(|uri| uri.to_string());
    let (head, body) = response.into_parts();
    let whole = body.bytes(MAX_BODY).await;
    let error = match whole.and_then(|bytes| Ok((judge_whole_body(&head, &bytes)?, bytes))) {
        Ok((cut_short, bytes)) => {
            result.incomplete = result.incomplete.or(cut_short.map(Into::into));
            let is_refusal = !result.outcome.is_success() && !head.status.is_server_error();
            if is_refusal && step.accept.covers_errors_in(&bytes) {
                (result.outcome, result.error) = (Outcome::Ok, None);
            }
            let result = match head.status.is_success() {
                true => result.with_body(&head.headers, &bytes),
                false => result.with_body(&head.headers, &secrets.mask(&bytes)),
            };
            return (result, Some(Response::from_parts(head, bytes)));
        }
        Err(error) if error.kind() == ErrorKind::TooLarge => format!(
            "the body is larger than the {} MiB that a result holds; `ghpace api` streams any size",
            MAX_BODY >> 20
        ),
        Err(error) => describe(&error),
    };
    // A write has happened whether or not its answer can be shown, but a read without its body is useless.
    match kind {
        Kind::Read => (result.failed(error), None),
        Kind::Write => (result.with_error(error), None),
    }
}

pub fn unanswered(error: &Error) -> StepResult {
    let outcome = match error.may_have_happened() {
        true => Outcome::Unknown,
        false => Outcome::Failed,
    };
    StepResult::new(outcome).with_error(describe(error))
}

fn describe(error: &Error) -> String {
    Vec::from_iter(anyhow::Chain::new(error).map(ToString::to_string)).join(": ")
}
