//! A rate limit for each of many keys.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;
use std::time::Duration;

use super::denial::Denial;
use super::lock;

const MINUTE: Duration = Duration::from_mins(1);
/// With this many keys active within a minute, new ones are refused.
const MOST_KEYS: usize = 10_000;

/// Each key has a bucket that holds a minute's worth.
pub struct Throttle<K> {
    interval: Duration,
    /// When each bucket will be full again.
    full_at: Mutex<HashMap<K, Duration>>,
}

impl<K: Eq + Hash> Throttle<K> {
    pub fn per_minute(rate: u32) -> Self {
        Self {
            interval: MINUTE / rate.max(1),
            full_at: Mutex::default(),
        }
    }

    pub fn admit(&self, key: K, now: Duration) -> Result<(), Denial> {
        let mut buckets = lock(&self.full_at);
        if buckets.len() >= MOST_KEYS && !buckets.contains_key(&key) {
            buckets.retain(|_, full_at| *full_at > now);
            if buckets.len() >= MOST_KEYS {
                return Err(Denial::too_many(MINUTE));
            }
        }
        let full_at = buckets.entry(key).or_default();
        let then = (*full_at).max(now) + self.interval;
        if then > now + MINUTE {
            return Err(Denial::too_many(then - now - MINUTE));
        }
        *full_at = then;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_gets_a_minutes_worth_at_once_and_then_its_rate() {
        let throttle = Throttle::per_minute(3);
        let admit = |key, second| throttle.admit(key, Duration::from_secs(second));
        assert!((0..3).all(|_| admit('a', 100).is_ok()));
        assert_eq!(
            admit('a', 105),
            Err(Denial::too_many(Duration::from_secs(15)))
        );
        assert!(admit('b', 105).is_ok() && admit('a', 120).is_ok() && admit('a', 120).is_err());
    }
}
