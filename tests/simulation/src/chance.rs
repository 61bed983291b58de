//! The draws that a seed is turned into.

use std::time::Duration;

use fastrand::Rng;

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub trait Chance {
    fn percent(&mut self, chance: u32) -> bool;
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T;
    /// Never zero, and to the nanosecond, so that unrelated events do not coincide.
    fn up_to(&mut self, longest: Duration) -> Duration;
}

impl Chance for Rng {
    fn percent(&mut self, chance: u32) -> bool {
        self.u32(..100) < chance
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        // Drawn as a `u32`, so that a seed means the same on every machine.
        choices[self.u32(..choices.len() as u32) as usize]
    }

    fn up_to(&mut self, longest: Duration) -> Duration {
        Duration::from_nanos(1 + self.u64(..=longest.as_nanos() as u64))
    }
}

/// How long something takes: from `least` to `usual`, but `slow_percent` of the time up to `slow`.
#[derive(Clone, Copy, Debug)]
pub struct Latency {
    pub least: Duration,
    pub usual: Duration,
    pub slow: Duration,
    pub slow_percent: u32,
}

impl Latency {
    /// Within 1% of `span`, so that processes do not run in step.
    pub fn about(span: Duration) -> Self {
        Self {
            least: span * 99 / 100,
            usual: span * 101 / 100,
            slow: span,
            slow_percent: 0,
        }
    }

    pub fn draw(&self, rng: &mut Rng) -> Duration {
        let is_slow = rng.percent(self.slow_percent);
        let longest = if is_slow { self.slow } else { self.usual };
        self.least + rng.up_to(longest.saturating_sub(self.least))
    }
}
