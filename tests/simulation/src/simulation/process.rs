//! One life of one process: a real core.

use std::time::Duration;

use fastrand::Rng;
use ghpace_core::{Capabilities, Config, Pacer};

use crate::sabotage::Sabotage;
use crate::scenario::{ProcessSettings, Scenario};

pub struct Process {
    pub life: usize,
    pub pacer: Pacer,
}

impl Process {
    pub fn start(
        life: usize,
        settings: &ProcessSettings,
        scenario: &Scenario,
        rng: &mut Rng,
    ) -> Self {
        let max_wait = if scenario.is_sabotaged(Sabotage::UnlimitedWait) {
            Duration::MAX
        } else {
            settings.max_wait
        };
        let mut limits = settings.limits.clone();
        if scenario.is_sabotaged(Sabotage::ShortBackoff) {
            limits.backoff = Duration::from_secs(2);
        }
        let config = Config::default()
            .limits(limits)
            .max_wait(max_wait)
            .priority(settings.priority);
        let config = match settings.ttl {
            Some(ttl) if scenario.is_sabotaged(Sabotage::LongerTtl) => {
                config.cache_ttl(ttl + scenario.limits.hour)
            }
            Some(ttl) => config.cache_ttl(ttl),
            None => config.no_cache(),
        };
        let capabilities = Capabilities::default()
            .store(scenario.has_store)
            .heartbeat(scenario.has_store)
            .credentials(settings.source.is_some())
            .ticks(settings.ticks);
        let pacer = Pacer::new(config, capabilities, rng.u64(..));
        Self {
            life,
            pacer: if settings.is_one_run {
                pacer.with_run(max_wait)
            } else {
                pacer
            },
        }
    }

    pub fn pacer_for(&self, user: usize, scenario: &Scenario) -> Pacer {
        if scenario.has_identities {
            self.pacer.with_identity(&format!("user-{user}"))
        } else {
            self.pacer.clone()
        }
    }
}
