//! Points in time whose arithmetic cannot overflow, whatever a header or a store says.

use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// Nanoseconds since the start of some clock: a driver's, a ledger's or a store's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Moment(u64);

impl Moment {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// Zero if `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// The same moment on a clock that read `ours` when this one's read `theirs`.
    pub(crate) fn translated(self, theirs: Self, ours: Self) -> Self {
        ours + self.since(theirs) - theirs.since(self)
    }

    pub(crate) fn round_up(self, grain: Duration) -> Self {
        let grain = nanos(grain).max(1);
        Self(self.0.div_ceil(grain).saturating_mul(grain))
    }
}

impl From<Duration> for Moment {
    fn from(elapsed: Duration) -> Self {
        Self(nanos(elapsed))
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(nanos(span)))
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(nanos(span)))
    }
}

fn nanos(span: Duration) -> u64 {
    u64::try_from(span.as_nanos()).unwrap_or(u64::MAX)
}

/// Time still to wait rounds up, so that nobody comes back too soon.
pub(crate) fn seconds_up(span: Duration) -> u64 {
    span.as_secs()
        .saturating_add(u64::from(span.subsec_nanos() > 0))
}

pub(crate) fn seconds_nearest(span: Duration) -> u64 {
    span.saturating_add(SECOND / 2).as_secs()
}

/// As a person would type it after `--max-wait`: `1h2m3s`.
pub(crate) fn spell(seconds: u64) -> String {
    let span = jiff::SignedDuration::from_secs(i64::try_from(seconds).unwrap_or(i64::MAX));
    format!("{span:#}").replace(' ', "")
}
