//! Whether GitHub is down. A write that meets a 5xx may have happened and cannot be sent again, so
//! writes are held from the second fault in a row until a free read gets through.
//!
//! That read is `/rate_limit`, at gaps that grow from 1 s to 10 s. A 5xx's `Retry-After` holds writes
//! for that long, up to 15 minutes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::Limits;
use crate::limits::doubled;
use crate::time::Moment;

/// One fault is chance.
const FAULTS_IN_AN_OUTAGE: u32 = 2;
/// An answer or a fault says nothing about GitHub after this many minutes.
const MINUTES_REMEMBERED: u32 = 5;

/// An attempt that drew a 5xx or no whole answer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) of: Failed,
    pub(crate) retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Failed {
    /// No connection was made.
    Connection,
    Read,
    /// The first attempt at a write.
    NewWrite,
    Probe,
    /// A later attempt, whose failure may be that one write's own.
    ResentWrite,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Outage {
    /// No write goes before this.
    pub(super) until: Moment,
    /// The part of that hold which failed writes set. Any answer ends the rest.
    until_for_writes: Moment,
    last_answer: Option<Moment>,
    last_failure: Moment,
    /// Failures since anything was answered.
    failures: u32,
    failed_probes: u32,
    /// Writes that have failed since one was answered. Reads may work all the while.
    failed_writes: u32,
    needs_probe: bool,
}

impl Outage {
    pub(super) fn answered(&mut self, is_write: bool, at: Moment) {
        self.last_answer = self.last_answer.max(Some(at));
        // Another process's answer can become known after a later failure.
        if at >= self.last_failure {
            (self.failures, self.failed_probes, self.needs_probe) = (0, 0, false);
            self.until = self.until_for_writes;
            if is_write {
                self.failed_writes = 0;
            }
        }
    }

    fn failed(&mut self, failure: Failure, at: Moment, limits: &Limits) {
        let is_recent = |then| at.since(then) <= limits.minute.saturating_mul(MINUTES_REMEMBERED);
        if !is_recent(self.last_failure.max(self.until)) {
            *self = Self {
                last_answer: self.last_answer,
                ..Self::default()
            };
        }
        // A host that has not answered lately is more likely misnamed than down, and waiting hides that.
        let was_up = self.needs_probe || self.last_answer.is_some_and(is_recent);
        if (failure.of == Failed::Connection && !was_up) || self.last_answer > Some(at) {
            return;
        }
        self.last_failure = self.last_failure.max(at);
        self.failures = self.failures.saturating_add(1);
        self.needs_probe |= self.failures >= FAULTS_IN_AN_OUTAGE;

        let second = limits.minute / 60;
        let hold = match failure.of {
            // It was already on its way when this hold began.
            _ if at < self.until => Duration::ZERO,
            Failed::Connection | Failed::Read | Failed::ResentWrite => Duration::ZERO,
            Failed::Probe => {
                self.failed_probes = self.failed_probes.saturating_add(1);
                doubled(second, self.failed_probes - 1).min(limits.minute / 6)
            }
            // Where only writes fail, each test costs one, so the gaps grow faster: 4, 16 and 60 s.
            Failed::NewWrite => {
                self.failed_writes = self.failed_writes.saturating_add(1);
                self.needs_probe |= self.failed_writes >= FAULTS_IN_AN_OUTAGE;
                match self.failed_writes.saturating_sub(FAULTS_IN_AN_OUTAGE) {
                    0 => Duration::ZERO,
                    more => doubled(second, more.saturating_mul(2)).min(limits.minute),
                }
            }
        };
        let asked = failure.retry_after.unwrap_or_default();
        self.needs_probe |= asked > limits.max_backoff;
        let until = at + hold.max(asked.min(limits.max_backoff));
        self.until = self.until.max(until);
        if matches!(failure.of, Failed::NewWrite | Failed::ResentWrite) {
            self.until_for_writes = self.until_for_writes.max(until);
        }
    }
}

impl Ledger {
    /// Takes in a failure from `age` ago.
    pub(crate) fn failed(&mut self, failure: Failure, age: Duration, limits: &Limits) {
        self.outage.failed(failure, self.now - age, limits);
    }

    /// Whether a free read should find out if GitHub is up, before a write is risked.
    pub(crate) fn needs_probe(&self) -> bool {
        self.outage.needs_probe
    }
}
