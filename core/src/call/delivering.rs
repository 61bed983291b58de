//! What is remembered of a final answer, and what the user is told about it.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use super::Step;
use crate::github::lag;
use crate::github::pages::query_without;
use crate::github::response::{deprecation, poll_interval};
use crate::github::routes::Route;
use crate::sharing::entry::LedgerFact;
use crate::tag::Tag;
use crate::{Answer, Outcome, Receipt, Report, Source};

const SHIFTED: &str =
    "a write came between the pages of this list, so items may be skipped or repeated";
/// Past this many different warnings, no more are given.
const MAX_WARNINGS: usize = 1024;

impl Step<'_> {
    /// Completes an answer and its receipt.
    pub(super) fn deliver(&mut self, mut answer: Answer, mut receipt: Receipt) -> Answer {
        if receipt.outcome == Outcome::Ok {
            if self.request.profile.class.is_write() {
                self.note_what_it_made();
            } else {
                let has_shifted = self.has_shifted(&answer.head.headers);
                receipt.incomplete = receipt.incomplete.or(has_shifted.then_some(SHIFTED));
                self.fill_empty_list(&mut answer);
            }
        }
        if let Some(reason) = receipt.incomplete.filter(|_| !self.request.options.is_part) {
            self.warn_once(reason, |message| Report::Incomplete { message });
        }
        if matches!(receipt.source, Source::Fetched | Source::Revalidated) {
            if let Some(notice) = deprecation(&answer.head.headers) {
                self.warn_once(&notice, |message| Report::Deprecated { message });
            }
            if let Some(interval) = poll_interval(&answer.head.headers)
                && receipt.outcome == Outcome::Ok
            {
                let interval = interval.min(self.config.limits.max_backoff);
                self.tell_ledger(LedgerFact::Noted(vec![self.poll_tag()], interval));
            }
        }
        answer.head.extensions.insert(receipt);
        answer
    }

    fn note_what_it_made(&mut self) {
        let (request, head) = (&*self.request, &self.request.head);
        let path = self.config.api.endpoint_of(head.uri.path());
        let mut tags = lag::made_by(&request.profile, &head.method, path, &request.names);
        tags.extend(&request.body_tags.made);
        let span = match head.method {
            Method::DELETE => Duration::ZERO,
            _ => self.config.limits.minute / 6,
        };
        if !tags.is_empty() {
            self.tell_ledger(LedgerFact::Noted(tags, span));
        }
    }

    fn has_shifted(&mut self, headers: &HeaderMap) -> bool {
        let request = &*self.request;
        let host = self.engine.host(&request.scope.host);
        let asked = self.progress.last_write;
        host.listings.turn_page(
            (request.credential.account, &request.head.uri, headers),
            &request.profile,
            asked.unwrap_or(host.state.writes.latest()),
            &host.state.writes,
        )
    }

    fn fill_empty_list(&self, answer: &mut Answer) {
        let request = &*self.request;
        // Where the description gives a paged route a 204 and no array, its pages are objects.
        let is_list = |route: &Route| {
            route.empty_list_is_204()
                || (route.page_sizes().is_some() && !route.statuses().contains(&204))
        };
        if answer.head.status == StatusCode::NO_CONTENT
            && request.head.method == Method::GET
            && !request.options.verbatim
            && request.profile.route.is_some_and(is_list)
        {
            answer.body = Bytes::from_static(b"[]");
            let headers = &mut answer.head.headers;
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            headers.insert(CONTENT_LENGTH, answer.body.len().into());
        }
    }

    /// Names what is being polled. A poller moves `since` on each time.
    pub(super) fn poll_tag(&self) -> Tag {
        let (uri, account) = (&self.request.head.uri, self.request.credential.account);
        let query = query_without(uri, "since");
        let parts = ["poll", uri.path()].into_iter().chain(query);
        Tag::of(parts.map(str::as_bytes).chain([account.bytes()]))
    }

    /// How long until GitHub wants to be asked this again.
    pub(super) fn poll_wait(&mut self) -> Option<Duration> {
        if self.request.profile.class.is_write() {
            return None;
        }
        let tag = self.poll_tag();
        let wait = self.ledger().noted_for(tag)?;
        self.progress.retries.has_waited_to_poll = true;
        Some(wait)
    }

    fn warn_once(&mut self, text: &str, report: fn(String) -> Report) {
        self.warn_once_about(text, text, report);
    }

    /// Warns once for each endpoint and topic, and only a driver that has asked for reports.
    pub(super) fn warn_once_about(
        &mut self,
        topic: &str,
        text: &str,
        report: fn(String) -> Report,
    ) {
        let (request, warned) = (&*self.request, &mut self.engine.warned);
        if self.pacer.shared.capabilities.tick_interval.is_some()
            && warned.len() < MAX_WARNINGS
            && warned.insert((request.profile.endpoint, Tag::of([topic])))
        {
            let message = format!(
                "{} {}: {text}",
                request.head.method,
                request.head.uri.path()
            );
            self.progress.warnings.push(report(message));
        }
    }
}
