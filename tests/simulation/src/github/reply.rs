//! GitHub's answers, and the ways in which it words a rejection.

use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use fastrand::Rng;
use http::{HeaderValue, Response, StatusCode, response};

use crate::chance::secs;
use crate::workload::{Kind, Resource};

pub struct Reply {
    pub head: response::Parts,
    pub body: Bytes,
    pub rejection: Option<Rejection>,
    pub reading: Option<Reading>,
}

/// What an answer's headers say of a primary quota.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub taken: Duration,
    pub remaining: u64,
    pub resets: Duration,
}

/// What a rejection tells its reader.
#[derive(Clone, Copy, Debug)]
pub struct Rejection {
    pub is_primary: bool,
    /// The time that it names, if any.
    pub until: Option<Duration>,
    /// Whether it can be recognised without its body.
    pub shows_in_head: bool,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Bytes>) -> Self {
        let (mut head, ()) = Response::new(()).into_parts();
        head.status = StatusCode::from_u16(status).unwrap();
        Self {
            head,
            body: body.into(),
            rejection: None,
            reading: None,
        }
    }

    pub fn with(
        mut self,
        name: &'static str,
        value: impl TryInto<HeaderValue, Error: std::fmt::Debug>,
    ) -> Self {
        self.head.headers.insert(name, value.try_into().unwrap());
        self
    }

    pub fn primary_rejection(kind: Kind, until: Duration) -> Self {
        let is_graphql = kind.resource() == Resource::Graphql;
        let reply = if is_graphql {
            Self::new(200, r#"{"errors":[{"type":"RATE_LIMITED"}]}"#)
        } else {
            Self::new(403, r#"{"message":"API rate limit exceeded"}"#)
        };
        let rejection = Rejection {
            is_primary: true,
            until: Some(until),
            shows_in_head: !is_graphql,
        };
        Self {
            rejection: Some(rejection),
            ..reply
        }
    }

    /// For a block that lasts `seconds` from `now`, when GitHub's clock reads `date`.
    pub fn secondary_rejection(
        rng: &mut Rng,
        kind: Kind,
        now: Duration,
        date: u64,
        seconds: u64,
    ) -> Self {
        let reply = match (rng.u32(..6), kind.resource()) {
            (0, _) => Self::new(
                403,
                r#"{"message":"You have exceeded a secondary rate limit."}"#,
            ),
            (1, Resource::Graphql) => Self::new(
                200,
                r#"{"data":{"it":null},"errors":[{"message":"was submitted too quickly"}]}"#,
            ),
            (1, _) => Self::new(422, r#"{"errors":[{"code":"abuse"}]}"#),
            (2, _) => Self::new(403, "{}").with("retry-after", http_date(date + seconds)),
            _ => Self::new(429, "{}").with("retry-after", seconds),
        };
        let is_hinted = reply.head.headers.contains_key("retry-after");
        let rejection = Rejection {
            is_primary: false,
            until: is_hinted.then_some(now + secs(seconds)),
            shows_in_head: is_hinted,
        };
        Self {
            rejection: Some(rejection),
            ..reply
        }
    }
}

pub fn http_date(unix_seconds: u64) -> String {
    httpdate::fmt_http_date(UNIX_EPOCH + secs(unix_seconds))
}
