//! The numbers that pacing works with.

use std::time::Duration;

/// GitHub's limits, and how to react to them. The defaults suit github.com.
///
/// A count that would stop all work if it were zero is read as one.
///
/// ```
/// let mut limits = ghpace_core::Limits::default();
/// limits.write_rate = 80;
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Writes a minute that refill the bucket, which starts full and holds one minute's worth: 70.
    pub write_rate: u32,
    /// The most writes in any minute: 80. A full bucket alone would let 139 into the first.
    pub write_window: u32,
    /// Writes in flight at once: 1. Above that, writes may overtake each other.
    pub concurrent_writes: u32,
    /// The gap between writes that notify people, such as new issues and comments: 3 s.
    pub notify_spacing: Duration,
    /// The most writes that notify people in any hour: 500.
    pub notify_per_hour: u32,
    /// Requests in flight at once: 100.
    pub in_flight: u32,
    /// Points a minute for each REST endpoint: 900. A read costs one.
    pub rest_points: u32,
    /// Points a minute for GraphQL: 2,000. A query costs one.
    pub graphql_points: u32,
    /// The points that a write or a mutation costs: 5.
    pub write_points: u32,
    /// Server time a minute: 90 s. It is judged from response times, so only 85% of it is used.
    pub server_time: Duration,
    /// The part of that which GraphQL may take: 60 s.
    pub graphql_server_time: Duration,
    /// A request that takes no longer than this on the server is not counted or held for it: 250 ms.
    pub quick_response: Duration,
    /// The most of a primary budget that is left unspent, for other clients: 20.
    pub reserve: u32,
    /// A small budget leaves only one part in this many, and at least one request: 50. So a
    /// `reserve` above 100 takes full effect on a budget of 5,000 only if this is lowered too.
    pub reserve_divisor: u32,
    /// The first wait after a refusal that names no time: 75 s. It doubles with each further one.
    pub backoff: Duration,
    /// Where that doubling stops: 15 minutes.
    pub max_backoff: Duration,
    /// How far a backoff or a retry's delay varies either way, in percent: 20. The
    /// [`Pacer`](crate::Pacer)'s seed decides each draw.
    pub jitter_percent: u32,
    /// Retries after a 5xx, a timeout or a lost connection, where repeating is safe: 3.
    pub retries: u32,
    /// The delay before the first of them: 0.5 s. It doubles with each further one.
    pub retry_delay: Duration,
    /// Redirects followed for one request: 10.
    pub redirects: u32,
    /// Our own pacing is reported only when it lasts longer than this: 5 s.
    pub quiet_pacing: Duration,
    /// How long a process that was killed is still taken to have its requests in flight: 15 s. A live
    /// one keeps them for as long as they take.
    pub lease: Duration,
    /// The span of the limits that count by the minute. Shorten it to rehearse.
    pub minute: Duration,
    /// The span of the limits that count by the hour.
    pub hour: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            write_rate: 70,
            write_window: 80,
            concurrent_writes: 1,
            notify_spacing: Duration::from_secs(3),
            notify_per_hour: 500,
            in_flight: 100,
            rest_points: 900,
            graphql_points: 2000,
            write_points: 5,
            server_time: Duration::from_secs(90),
            graphql_server_time: Duration::from_secs(60),
            quick_response: Duration::from_millis(250),
            reserve: 20,
            reserve_divisor: 50,
            backoff: Duration::from_secs(75),
            max_backoff: Duration::from_secs(15 * 60),
            jitter_percent: 20,
            retries: 3,
            retry_delay: Duration::from_millis(500),
            redirects: 10,
            quiet_pacing: Duration::from_secs(5),
            lease: Duration::from_secs(15),
            minute: Duration::from_secs(60),
            hour: Duration::from_secs(3600),
        }
    }
}

impl Limits {
    /// How much of a primary budget of `limit` is left unspent.
    pub(crate) fn reserve_of(&self, limit: u32) -> u32 {
        (limit / self.reserve_divisor.max(1))
            .max(1)
            .min(self.reserve)
    }

    pub(crate) fn with_nonzero_counts(mut self) -> Self {
        for count in [
            &mut self.write_rate,
            &mut self.write_window,
            &mut self.concurrent_writes,
            &mut self.notify_per_hour,
            &mut self.in_flight,
            &mut self.rest_points,
            &mut self.graphql_points,
        ] {
            *count = (*count).max(1);
        }
        self
    }

    pub(crate) fn write_interval(&self) -> Duration {
        self.minute / self.write_rate
    }

    /// How often a process shows others that it is alive, while they may be waiting for it.
    pub(crate) fn renewal(&self) -> Duration {
        (self.lease / 3).max(Duration::from_millis(1))
    }

    /// A percentage to scale a wait by.
    pub(crate) fn draw_jitter(&self, rng: &mut fastrand::Rng) -> u32 {
        let spread = self.jitter_percent.min(100);
        rng.u32(100 - spread..=100 + spread)
    }
}

pub(crate) fn doubled(span: Duration, times: u32) -> Duration {
    span.saturating_mul(2u32.saturating_pow(times))
}

pub(crate) fn jittered(span: Duration, percent: u32) -> Duration {
    span.saturating_mul(percent) / 100
}
