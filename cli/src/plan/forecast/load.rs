//! Watches whether the response times of any one minute add up to more than a limit.

use std::collections::VecDeque;
use std::time::Duration;

pub struct Load {
    limit: Duration,
    minute: Duration,
    /// When each request of the last minute was sent, and how long it took.
    requests: VecDeque<(Duration, Duration)>,
    total: Duration,
    pub has_passed: bool,
}

impl Load {
    pub fn new(limit: Duration, minute: Duration) -> Self {
        Self {
            limit,
            minute,
            requests: VecDeque::new(),
            total: Duration::ZERO,
            has_passed: false,
        }
    }

    pub fn add(&mut self, now: Duration, took: Duration) {
        while let Some((_, took)) =
            (self.requests).pop_front_if(|(sent, _)| now - *sent >= self.minute)
        {
            self.total -= took;
        }
        self.requests.push_back((now, took));
        self.total += took;
        self.has_passed |= self.total > self.limit;
    }
}
