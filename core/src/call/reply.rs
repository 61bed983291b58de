//! Reading a response, as far as that can be done without the engine.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{Method, StatusCode, Uri, response};

use super::request::Request;
use crate::github::pages::point_links_at;
use crate::github::request::Profile;
use crate::github::response::{Judgement, cut_short, json, judge, text, withheld};
use crate::ledger::Creation;
use crate::reconcile::fingerprint;
use crate::{Account, Answer, ApiUrl, Config, Error, ErrorKind, Source};

/// GitHub's refusals are a few hundred bytes.
const ERROR_BODY: usize = 64 << 10;
pub(super) const BREAKS_OFF: &str = "its JSON breaks off";

/// In the extensions of a read's answer that was too large for the core to hold, and so to judge.
#[derive(Clone)]
struct Unjudged(Profile, Uri);

/// Judges an answer to a read that was too large for the core to hold, once the caller has all of
/// `body`. It is an error if its JSON breaks off, and `Some` says why GitHub cut it short.
///
/// Any other answer gives `Ok(None)` at once, since its [`Receipt`](crate::Receipt) says all.
pub fn judge_whole_body(
    head: &response::Parts,
    body: &[u8],
) -> Result<Option<&'static str>, Error> {
    let Some(Unjudged(profile, uri)) = head.extensions.get::<Unjudged>() else {
        return Ok(None);
    };
    if json::breaks_off(body) {
        let message = format!(
            "got no whole answer from {}",
            uri.host().unwrap_or_default()
        );
        return Err(Error::new(ErrorKind::Network, message).caused_by(BREAKS_OFF));
    }
    Ok(cut_short(profile, uri, &head.headers, body))
}

pub(super) struct Reply {
    /// The response, or the cached answer that it confirms.
    pub(super) answer: Answer,
    pub(super) judgement: Judgement,
    /// `None` for a 304 that is about something other than the cached answer.
    pub(super) source: Option<Source>,
    /// It is a 304 that cost no quota.
    pub(super) is_free: bool,
    /// Its JSON ends midway, though the connection showed no fault.
    pub(super) breaks_off: bool,
    /// Why GitHub left some of it out, if it did.
    pub(super) cut_short: Option<&'static str>,
    /// What a write with no key has made.
    pub(super) creation: Option<Creation>,
    /// What the cache is to keep, and its key.
    pub(super) save: Option<(String, Vec<u8>)>,
}

impl Reply {
    pub(super) fn new(
        request: &mut Request,
        api: &ApiUrl,
        mut head: response::Parts,
        body: Bytes,
        complete: bool,
    ) -> Self {
        let (profile, uri) = (&request.profile, &request.head.uri);
        let is_from_api = api.owns(uri);
        if is_from_api && !request.options.keeps_links {
            point_links_at(api, uri, &mut head);
        }
        let is_document = is_from_api
            && head.status == StatusCode::OK
            && !request.is_answered_without_body(&head)
            && json::is_document(profile, &request.head.headers, &head.headers);
        let is_read = is_document && !profile.class.is_write();
        if is_read && !complete {
            head.extensions.insert(Unjudged(*profile, uri.clone()));
        }
        let is_not_modified = head.status == StatusCode::NOT_MODIFIED;
        let mut reply = Self {
            judgement: judge(&request.profile, &head, &body),
            is_free: is_not_modified && request.credential.account != Account::ANONYMOUS,
            breaks_off: is_document && complete && json::breaks_off(&body),
            cut_short: (is_read && complete)
                .then(|| cut_short(profile, uri, &head.headers, &body))
                .flatten()
                .or_else(|| withheld(&head.headers)),
            creation: request
                .options
                .claims_for
                .filter(|_| head.status.is_success())
                .and_then(|writer| {
                    let fingerprint = fingerprint(&serde_json::from_slice(&body).ok()?)?;
                    Some(Creation {
                        fingerprint,
                        writer,
                    })
                }),
            answer: Answer {
                head,
                body,
                complete,
            },
            source: Some(Source::Fetched),
            save: None,
        };
        let Some(lookup) = &mut request.lookup else {
            return reply;
        };
        if is_not_modified && lookup.is_conditional() {
            let Some(answer) = lookup.confirmed(&reply.answer.head.headers) else {
                request.lookup = None;
                return Self {
                    source: None,
                    ..reply
                };
            };
            (reply.answer, reply.source) = (answer, Some(Source::Revalidated));
        }
        let is_flawed = reply.judgement.has_errors || reply.breaks_off || reply.cut_short.is_some();
        if reply.answer.complete && !is_flawed {
            reply.save = lookup.save(&request.head, &reply.answer, request.options.cache_filter);
        }
        reply
    }
}

impl Request {
    /// HTTP gives these no body, whatever their headers say of its length or its encoding.
    pub(super) fn is_answered_without_body(&self, head: &response::Parts) -> bool {
        self.head.method == Method::HEAD || matches!(head.status.as_u16(), 204 | 304)
    }

    /// A body is read here to judge it, to keep it, or so that a read which breaks off can be retried.
    pub(super) fn body_wanted(&self, head: &response::Parts, config: &Config) -> Option<usize> {
        let max = config.max_buffered_body;
        if self.is_answered_without_body(head) {
            return None;
        }
        if !head.status.is_success() {
            return Some(ERROR_BODY);
        }
        if self.profile.is_graphql()
            || self.profile.resource.is_none()
            || self.options.claims_for.is_some()
        {
            return Some(max.max(ERROR_BODY));
        }
        let length =
            text(&head.headers, CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok());
        let media_type = text(&head.headers, CONTENT_TYPE).unwrap_or_default();
        let is_kept = self
            .lookup
            .as_ref()
            .is_some_and(|lookup| lookup.would_keep(head));
        let is_download = length.is_none() && media_type.starts_with("application/octet-stream");
        let is_wanted = media_type.contains("json") || (is_kept && !is_download);
        (is_wanted
            && !self.profile.class.is_write()
            && length.is_none_or(|length| length <= max as u64))
        .then_some(max)
    }
}
