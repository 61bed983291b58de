//! What the sandbox has seen: totals, and the latest requests.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Method};

use super::parsed::{body_size, target};
use super::reply::{Reply, Request};

const LOG_LENGTH: usize = 2000;
const LOGGED_BODY_BYTES: usize = 4096;

/// Totals since the start. Requests to `/_sandbox/` count nowhere.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Summary {
    /// Every request, whatever became of it.
    pub requests: u64,
    /// Writes that took effect.
    pub writes: u64,
    /// Primary quota spent, by all users on all resources.
    pub quota: u64,
    /// Answers of 304.
    pub not_modified: u64,
    /// Times that a limit was run into. Injected refusals are not among them.
    pub trips: u64,
    /// Requests sent during a block, after the caller had received its refusal.
    pub early_sends: u64,
    /// Refusals made on demand.
    pub injected_refusals: u64,
    /// Answers turned into a 502 or a dropped connection after they took effect.
    pub injected_failures: u64,
    /// The most requests whose latencies overlapped.
    pub peak_in_flight: usize,
}

/// One request in the log.
#[derive(Clone, Debug)]
pub struct Logged {
    /// When it arrived, from the sandbox's start.
    pub at: Duration,
    /// Its method.
    pub method: Method,
    /// Its path and query, as sent.
    pub target: String,
    /// Its headers. `Debug` hides the credential.
    pub headers: HeaderMap,
    /// The first 4 KiB of its body; nothing of an upload.
    pub body: Bytes,
    /// The length of its whole body.
    pub body_size: u64,
    /// The answer's status, or `None` if the connection was dropped.
    pub status: Option<u16>,
}

#[derive(Default)]
pub(super) struct History {
    pub summary: Summary,
    pub log: VecDeque<Logged>,
    in_flight: Vec<Duration>,
}

impl History {
    pub fn add(&mut self, at: Duration, request: &Request, reply: &Reply) {
        self.in_flight.retain(|end| *end > at);
        self.in_flight.push(at + reply.after);
        self.summary.peak_in_flight = self.summary.peak_in_flight.max(self.in_flight.len());
        self.summary.requests += 1;

        if self.log.len() == LOG_LENGTH {
            self.log.pop_front();
        }
        let body = request.body().iter().copied();
        self.log.push_back(Logged {
            at,
            method: request.method().clone(),
            target: target(request).to_owned(),
            headers: copy(request.headers()),
            body: body.take(LOGGED_BODY_BYTES).collect(),
            body_size: body_size(request),
            status: reply.response.as_ref().map(|it| it.status().as_u16()),
        });
    }
}

/// A clone would keep alive the whole read buffer that hyper's values point into.
fn copy(headers: &HeaderMap) -> HeaderMap {
    let copies = headers.iter().filter_map(|(name, value)| {
        let mut value = HeaderValue::from_bytes(value.as_bytes()).ok()?;
        value.set_sensitive(name == AUTHORIZATION);
        Some((name.clone(), value))
    });
    copies.collect()
}
