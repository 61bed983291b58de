//! What ghpace assumes of GitHub. These checks cost 1 of quota, or up to 4 if a 304 is not free.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use ghpace_core::unstable::has_derivable_etag;
use ghpace_core::unstable::relay::is_relay;
use http::header::{DATE, ETAG, IF_NONE_MATCH};
use http::{HeaderMap, Response, StatusCode};

use super::Verdict;
use super::reader::{Reader, document};
use crate::ui::format::{duration_text, plural, round_to_second};

/// An App's JWT is backdated by as much.
const TOLERATED_SKEW: Duration = Duration::from_secs(60);
/// Someone else may spend the same budget between two requests, so one free 304 among these is enough.
const CONDITIONAL_TRIES: usize = 3;

type Answer = Response<Bytes>;

pub async fn check(reader: &Reader) -> [(&'static str, Verdict); 5] {
    let skipped = |why: &str| Verdict::Skipped(why.into());
    let sent = SystemTime::now();
    let limits = reader.get("rate_limit", HeaderMap::new()).await;
    let received = SystemTime::now();
    // `/user` is refused to an installation's token, which Actions' own is too.
    let path = match reader.secret().is_some_and(|it| it.starts_with("ghs_")) {
        true => "installation/repositories?per_page=1",
        false => "user",
    };
    let (token, not_modified, etag) = match token(reader, path).await {
        Ok((whose, answer)) => {
            let etag = derived_etag(reader, &answer);
            let not_modified = not_modified(reader, path, answer).await;
            (
                Verdict::Ok(whose),
                not_modified.unwrap_or_else(|it| it),
                etag,
            )
        }
        Err(Verdict::Skipped(why)) => (skipped(&why), skipped(&why), skipped(&why)),
        Err(verdict) => (verdict, skipped(NEEDS_TOKEN), skipped(NEEDS_TOKEN)),
    };
    let (budgets, clock) = match limits {
        Ok(answer) => (
            budgets(reader, &answer, &token),
            clock(&answer, sent, received),
        ),
        Err(verdict) => (verdict, skipped("it needs an answer from GitHub")),
    };
    [
        ("token", token),
        ("budgets", budgets),
        ("clock", clock),
        ("304", not_modified),
        ("etag", etag),
    ]
}

pub const NEEDS_TOKEN: &str = "it needs a token that works";

async fn token(reader: &Reader, path: &str) -> Result<(String, Answer), Verdict> {
    let (_, source) = (reader.login.as_ref()).map_err(|why| Verdict::Failed(why.clone()))?;
    let answer = reader.get(path, HeaderMap::new()).await?;
    let found = document(&answer);
    let whose = match (found["login"].as_str(), found["total_count"].as_u64()) {
        (Some(login), _) => login.to_owned(),
        (_, Some(1)) => "an installation with 1 repository".into(),
        (_, Some(count)) => format!("an installation with {count} repositories"),
        (None, None) => {
            let refusal = reader.describe(&answer);
            return Err(Verdict::Failed(format!("from {source}: {refusal}")));
        }
    };
    Ok((format!("from {source}; it belongs to {whose}"), answer))
}

fn budgets(reader: &Reader, answer: &Answer, token: &Verdict) -> Verdict {
    let listed = document(answer);
    let budget = |name: &'static str| {
        let number = |field: &str| listed["resources"][name][field].as_u64();
        Some((name, number("remaining")?, number("limit")?))
    };
    let budgets = Vec::from_iter(["core", "graphql", "search"].into_iter().filter_map(budget));
    let text = |(name, left, limit): &(_, _, _)| format!("{name} {left} of {limit}");
    let left = Vec::from_iter(budgets.iter().map(text)).join(", ");
    let spent = budgets
        .iter()
        .find(|(_, left, limit)| *left == 0 && *limit > 0);
    let ok_unless_limited = |text: String| match token {
        Verdict::Skipped(_) => Verdict::Failed(format!(
            "a secondary limit is refusing requests, so try again later: {text}"
        )),
        _ => Verdict::Ok(text),
    };
    match (answer.status(), spent) {
        // A wrong URL answers 404 too.
        (StatusCode::NOT_FOUND, _) if matches!(token, Verdict::Failed(_)) => {
            Verdict::Skipped(NEEDS_TOKEN.into())
        }
        (StatusCode::NOT_FOUND, _) => ok_unless_limited("this server reports no limits".into()),
        (StatusCode::UNAUTHORIZED, _) => Verdict::Skipped(NEEDS_TOKEN.into()),
        _ if budgets.is_empty() => {
            Verdict::Failed(format!("none is listed: {}", reader.describe(answer)))
        }
        _ if reader.login.is_err() => Verdict::Skipped(NEEDS_TOKEN.into()),
        (_, Some((name, ..))) => Verdict::Failed(format!(
            "{name} is spent, so work waits for its reset: {left}"
        )),
        (_, None) => ok_unless_limited(format!("{left} left")),
    }
}

/// GitHub dated its answer at some moment between `sent` and `received`.
fn clock(answer: &Answer, sent: SystemTime, received: SystemTime) -> Verdict {
    let date = answer.headers().get(DATE).and_then(|it| it.to_str().ok());
    let Some(date) = date.and_then(|it| httpdate::parse_http_date(it).ok()) else {
        return Verdict::Failed("answers have no Date, against which resets are read".into());
    };
    let (skew, direction) = match date.duration_since(received) {
        Ok(skew) => (skew, "behind"),
        Err(_) => (sent.duration_since(date).unwrap_or_default(), "ahead of"),
    };
    let text = duration_text(round_to_second(skew));
    match skew {
        // `Date` has whole seconds.
        _ if skew.as_secs() < 2 => Verdict::Ok("it agrees with GitHub's".into()),
        _ if skew <= TOLERATED_SKEW => Verdict::Ok(format!("{text} {direction} GitHub's")),
        _ => Verdict::Failed(format!(
            "{text} {direction} GitHub's; ghpace allows for it, but other clients misread resets"
        )),
    }
}

async fn not_modified(reader: &Reader, path: &str, mut last: Answer) -> Result<Verdict, Verdict> {
    let left = |answer: &Answer| answer.headers().get("x-ratelimit-remaining").cloned();
    let mut charged = 0;
    for _ in 0..CONDITIONAL_TRIES {
        let Some(etag) = last.headers().get(ETAG).cloned() else {
            break;
        };
        let condition = HeaderMap::from_iter([(IF_NONE_MATCH, etag)]);
        let answer = reader.get(path, condition).await?;
        match (answer.status(), left(&answer), left(&last)) {
            (StatusCode::NOT_MODIFIED, None, None) => {
                return Ok(Verdict::Ok(
                    "an unchanged answer is confirmed, and no quota is counted".into(),
                ));
            }
            (StatusCode::NOT_MODIFIED, now, before) if now == before => {
                return Ok(Verdict::Ok("an unchanged answer costs no quota".into()));
            }
            (StatusCode::NOT_MODIFIED, ..) => charged += 1,
            (StatusCode::OK, ..) => {}
            _ => return Ok(Verdict::Failed(reader.describe(&answer))),
        }
        last = answer;
    }
    Ok(Verdict::Failed(match charged {
        0 => "no 304 was given, so every repeated read costs quota; a proxy may drop ETags".into(),
        _ => format!(
            "the budget fell over {}: they cost quota here, or other work is spending it",
            plural(charged, "304")
        ),
    }))
}

fn derived_etag(reader: &Reader, answer: &Answer) -> Verdict {
    if is_relay(reader.api(), |name| std::env::var(name).ok()) {
        return Verdict::Skipped(
            "a relay rewrites answers, so try it outside `ghpace exec`".into(),
        );
    }
    match has_derivable_etag(&reader.headers(), answer.headers(), answer.body()) {
        true => Verdict::Ok("it can be derived, so a rotated token keeps its cache".into()),
        false => Verdict::Failed(
            "it cannot be derived, so a rotated token fetches each answer once more".into(),
        ),
    }
}
