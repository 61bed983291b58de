//! A rate limit for each of many keys.

use std::hash::Hash;
use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::denial::Denial;

/// governor keeps every key until it is told to prune, so strangers could fill the memory.
const MAX_KEYS: usize = 10_000;

/// Each key may use a minute's worth at once.
pub struct Throttle<K: Clone + Eq + Hash>(DefaultKeyedRateLimiter<K>);

impl<K: Clone + Eq + Hash> Throttle<K> {
    pub fn per_minute(rate: u32) -> Self {
        let rate = NonZeroU32::new(rate).unwrap_or(NonZeroU32::MIN);
        Self(RateLimiter::keyed(Quota::per_minute(rate)))
    }

    /// While [`MAX_KEYS`] are active, every key is denied.
    pub fn admit(&self, key: K) -> Result<(), Denial> {
        if self.0.len() >= MAX_KEYS {
            self.0.retain_recent();
            if self.0.len() >= MAX_KEYS {
                return Err(Denial::too_many(Duration::from_mins(1)));
            }
        }
        let result = self.0.check_key(&key);
        result.map_err(|until| Denial::too_many(until.wait_time_from(self.0.clock().now())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_has_its_own_burst_and_the_keys_are_bounded() {
        let throttle = Throttle::per_minute(1);
        assert!(throttle.admit(0).is_ok() && throttle.admit(0).is_err());
        assert!((1..MAX_KEYS).all(|key| throttle.admit(key).is_ok()));
        assert!(throttle.admit(MAX_KEYS).is_err());
    }
}
