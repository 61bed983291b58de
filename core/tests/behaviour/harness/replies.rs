//! What the scripted GitHub answers.

use std::time::Duration;

use bytes::Bytes;
use ghpace_core::{Event, Fault};
use http::Response;

use super::{EPOCH, date};

#[derive(Clone, Debug, Default)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    pub(super) body: String,
    pub(super) takes: Duration,
    breakage: Option<Breakage>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breakage {
    NotSent,
    NoAnswer,
    InBody,
}

pub fn reply(status: u16) -> Reply {
    Reply {
        status,
        ..Reply::default()
    }
}

/// A secondary limit that asks for this many seconds.
pub fn pause(seconds: u64) -> Reply {
    reply(429).with("retry-after", seconds)
}

impl Reply {
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn body(self, body: impl ToString) -> Self {
        Self {
            body: body.to_string(),
            ..self.with("content-type", "application/json")
        }
    }

    pub fn message(self, message: &str) -> Self {
        self.body(serde_json::json!({ "message": message }))
    }

    /// `reset` is in seconds from the start.
    pub fn budget(self, limit: u32, remaining: u32, reset: u64) -> Self {
        let reply = self
            .with("x-ratelimit-limit", limit)
            .with("x-ratelimit-remaining", remaining);
        reply.with("x-ratelimit-reset", EPOCH + reset)
    }

    pub fn taking(self, takes: Duration) -> Self {
        Self { takes, ..self }
    }

    pub fn broken(self, breakage: Breakage) -> Self {
        Self {
            breakage: Some(breakage),
            ..self
        }
    }

    /// What comes of sending, if this reply arrives `at` that time.
    pub(super) fn arrive(&self, at: Duration) -> Event {
        let mut head = Response::builder().status(self.status);
        for (name, value) in &self.headers {
            head = head.header(*name, value);
        }
        let head = head
            .header("date", date(at.as_secs()))
            .body(())
            .unwrap()
            .into_parts()
            .0;
        match self.breakage {
            Some(Breakage::NotSent) => Event::Failed(Fault::NotSent("refused".into())),
            Some(Breakage::NoAnswer) => Event::Failed(Fault::MaybeSent("reset".into())),
            Some(Breakage::InBody) | None => Event::Head(head),
        }
    }

    /// What comes of reading up to `max` bytes of the body.
    pub(super) fn read(&self, max: usize) -> Event {
        match self.breakage {
            Some(_) => Event::Failed(Fault::MaybeSent("reset".into())),
            None => Event::Body {
                bytes: Bytes::from(self.body.clone()).slice(..self.body.len().min(max)),
                complete: self.body.len() < max,
            },
        }
    }
}
