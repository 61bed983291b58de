//! The scenario that a seed stands for.

use std::time::Duration;

use fastrand::Rng;
use ghpace_core::{Limits, Priority};

use super::{Faults, Outage, ProcessSettings, REPOSITORIES, Scenario};
use crate::chance::{Chance, Latency, millis, secs};
use crate::store::StoreSettings;
use crate::workload::{Kind, Load};

impl Scenario {
    pub fn draw(rng: &mut Rng) -> (Self, Load) {
        let (processes, calls) = match rng.u32(..100) {
            0..1 => (64, rng.u32(64..=128)),
            1..6 => (rng.u32(5..32), rng.u32(40..=100)),
            6..28 => (1, rng.u32(5..=80)),
            _ => (rng.u32(2..=4), rng.u32(5..=80)),
        };
        let mut scenario = Self::without_faults(0);
        let mut load = Load {
            calls,
            span: secs(1),
            favourite: None,
        };
        scenario.users = rng.pick(&[1, 1, 2, 3]);
        match rng.u32(..100) {
            0..20 => scenario.load_real_limits(rng, &mut load),
            20..24 => scenario.hide_a_ceiling(rng, &mut load),
            _ => scenario.shrink_limits(rng, &mut load),
        }
        let Self {
            users, ref limits, ..
        } = scenario;
        let has_mixed_limits = rng.percent(25);
        let has_store = processes > 1 || rng.bool();
        let mut faults = Faults::draw(rng, load.span, processes, users);
        if !has_store {
            // The only ledger would die with its process.
            faults.kills = 0;
        }
        if scenario.hidden_ceiling.is_some() {
            faults = faults.that_keep_counts_exact();
        }
        let scenario = Self {
            processes: (0..processes)
                .map(|_| ProcessSettings::draw(rng, users, limits, has_mixed_limits))
                .collect(),
            has_store,
            tokens_per_user: rng.pick(&[1, 1, 1, 2]),
            has_identities: rng.bool(),
            names_accounts: rng.percent(70),
            faults,
            ..scenario
        };
        (scenario, load)
    }

    /// Keeps GitHub's real limits, and draws enough calls to reach one of them.
    fn load_real_limits(&mut self, rng: &mut Rng, load: &mut Load) {
        let (favourite, calls) = match rng.u32(..100) {
            0..45 => (Kind::Post, 130),
            45..60 => (Kind::Comment, 40),
            60..78 => (Kind::Search, 70),
            78..98 => (Kind::Query, 150),
            _ => (Kind::Read, 1200),
        };
        *load = Load {
            calls,
            span: rng.pick(&[secs(1), secs(10), secs(60)]),
            favourite: Some(favourite),
        };
        self.users = rng.pick(&[1, 1, 1, 2]);
        self.query_cost = rng.pick(&[1, 51]);
    }

    fn hide_a_ceiling(&mut self, rng: &mut Rng, load: &mut Load) {
        self.hidden_ceiling = Some(rng.u32(8..=20));
        self.users = 1;
        *load = Load {
            calls: 90,
            span: secs(10),
            favourite: Some(Kind::Post),
        };
    }

    /// Limits that a few dozen calls run into.
    fn shrink_limits(&mut self, rng: &mut Rng, load: &mut Load) {
        let limits = &mut self.limits;
        limits.minute = secs(rng.pick(&[10, 60]));
        limits.hour = limits.minute * rng.u32(3..=8);
        limits.write_window = rng.u32(2..=10);
        limits.write_rate = rng.u32(2..=12);
        limits.concurrent_writes = rng.pick(&[1, 1, 1, 3]);
        limits.notify_spacing = millis(rng.pick(&[0, 500, 3000]));
        limits.notify_per_hour = rng.u32(2..=10);
        limits.in_flight = rng.pick(&[2, 5, 100]);
        limits.rest_points = rng.pick(&[6, 15, 900]);
        limits.graphql_points = rng.pick(&[7, 20, 2000]);
        limits.server_time = secs(rng.pick(&[15, 90]));
        limits.graphql_server_time = limits.server_time * 2 / 3;
        limits.reserve_divisor = rng.pick(&[4, 50]);
        limits.backoff = limits.minute * 5 / 4;
        limits.max_backoff = limits.minute * 15;
        load.span = rng.pick(&[secs(1), secs(10), limits.minute * 2, limits.hour]);
        self.quotas = [rng.pick(&[8, 20, 100]), rng.pick(&[6, 100]), rng.u64(3..=8)];
        self.query_cost = rng.pick(&[1, 1, self.quotas[1] / 10 + 1]);
    }
}

impl ProcessSettings {
    fn draw(rng: &mut Rng, users: usize, limits: &Limits, may_be_stricter: bool) -> Self {
        let (zero, minute, unlimited) = (Duration::ZERO, limits.minute, Duration::MAX);
        let mut own = limits.clone();
        if may_be_stricter && rng.bool() {
            let count = match rng.u32(..4) {
                0 => &mut own.write_rate,
                1 => &mut own.in_flight,
                _ => &mut own.write_window,
            };
            *count = count.div_ceil(2);
        }
        Self {
            limits: own,
            priority: rng.pick(&[Priority::Normal, Priority::Normal, Priority::Low]),
            ttl: rng.pick(&[None, Some(zero), Some(zero), Some(secs(1)), Some(minute)]),
            max_wait: rng.pick(&[
                zero,
                minute / 2,
                minute * 2,
                limits.hour,
                unlimited,
                unlimited,
            ]),
            is_one_run: rng.bool(),
            source: Some(rng.u32(..users as u32) as usize).filter(|_| rng.bool()),
            ticks: rng.pick(&[None, None, Some(minute / 2), Some(minute / 10)]),
            skew: rng.up_to(secs(100_000)),
        }
    }
}

impl Faults {
    /// Each kind is off in most seeds, so that no fault always hides behind another.
    fn draw(rng: &mut Rng, span: Duration, processes: u32, users: usize) -> Self {
        let rate = |rng: &mut Rng, rates: &[u32]| if rng.percent(30) { rng.pick(rates) } else { 0 };
        let latency = |rng: &mut Rng, usual: &[u64], slow: u64| {
            let usual = millis(rng.pick(usual));
            Latency {
                least: rng.pick(&[Duration::ZERO, usual * 9 / 10]),
                usual,
                slow: millis(slow),
                slow_percent: rate(rng, &[2, 10]),
            }
        };
        let outage = |rng: &mut Rng, longest: &[Duration], percent_of_one: u32| {
            let (start, longest) = (rng.up_to(span), rng.pick(longest));
            Outage {
                during: start..start + rng.up_to(longest),
                process: Some(rng.u32(..processes) as usize)
                    .filter(|_| rng.percent(percent_of_one)),
            }
        };
        let clock_step = |rng: &mut Rng| {
            let size = rng.pick(&[-3_600_000, -20_000, -300, 300, 20_000]);
            (rng.up_to(span), size)
        };
        let time_and_target =
            |rng: &mut Rng, among: usize| (rng.up_to(span), rng.u32(..among as u32) as usize);
        let outage_lengths = [millis(50), secs(2), secs(60), secs(10_000_000)];
        Self {
            network: latency(rng, &[2, 10, 40], 1500),
            server: latency(rng, &[2, 10, 10, 40, 40, 200, 2000], 3000),
            store: StoreSettings {
                latency: latency(rng, &[1, 5, 25], 400),
                is_pipelined: rng.percent(70),
                outages: (0..rate(rng, &[1, 2, 6]))
                    .map(|_| outage(rng, &outage_lengths, 50))
                    .collect(),
                flushes: (0..rate(rng, &[0, 1])).map(|_| rng.up_to(span)).collect(),
                clock_steps: (0..rate(rng, &[1, 2])).map(|_| clock_step(rng)).collect(),
            },
            token_source: latency(rng, &[1], 3000),
            stalled_writes: rate(rng, &[0, 3]),
            broken_connections: rate(rng, &[5, 25]),
            server_errors: rate(rng, &[5, 25]),
            rejections: rate(rng, &[3, 15]),
            blocks_at: None,
            cancellations: rate(rng, &[10, 40]),
            kills: rate(rng, &[2, 6]),
            suspensions: (0..rate(rng, &[0, 1, 2]))
                .map(|_| outage(rng, &[secs(4), secs(60)], 100))
                .collect(),
            token_life: Some(span / rng.u32(1..=4)).filter(|_| rng.percent(30)),
            drains: (0..rate(rng, &[0, 1]))
                .map(|_| time_and_target(rng, users))
                .collect(),
            edits: (0..rng.u32(..8))
                .map(|_| time_and_target(rng, REPOSITORIES))
                .collect(),
        }
    }

    /// A ceiling is learnt from the counts at which GitHub rejects. Where those counts are blurred,
    /// or rejections have other reasons too, no number of trips can be said to be enough.
    fn that_keep_counts_exact(self) -> Self {
        let none = Self::none();
        Self {
            network: self.network,
            store: StoreSettings {
                latency: self.store.latency,
                is_pipelined: self.store.is_pipelined,
                ..none.store
            },
            token_source: self.token_source,
            server_errors: self.server_errors,
            token_life: self.token_life,
            edits: self.edits,
            ..none
        }
    }
}
