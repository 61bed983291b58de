//! A model of GitHub. It takes the numbers in `Limits` from the core, and none of its code.
//!
//! It is told what kind of request each is, so that the core's own reading of it is put to the test.

mod limits;
mod reply;

use std::time::Duration;

use fastrand::Rng;
use ghpace_core::Limits;
use http::request;
use sha2::{Digest, Sha256};

use self::limits::{Admitted, Usage};
pub use self::limits::{Charge, Rule, Trip};
use self::reply::http_date;
pub use self::reply::{Reading, Rejection, Reply};
use crate::chance::{Chance, secs};
use crate::sabotage::Sabotage;
use crate::scenario::{REPOSITORIES, Scenario};
use crate::workload::{Job, Kind, Resource};

pub struct GitHub<'a> {
    scenario: &'a Scenario,
    limits: Limits,
    rng: Rng,
    /// What its clock reads when the run begins.
    epoch: Duration,
    usage: Vec<Usage>,
    blocked_until: Vec<Duration>,
    /// When each repository changed. Its version is the number of changes so far.
    pub changes: [Vec<Duration>; REPOSITORIES],
    /// The job behind each write that was carried out, and the version that it made.
    pub writes: Vec<(usize, usize)>,
    pub trips: Vec<Trip>,
}

/// A request that has reached GitHub.
pub struct Arrival<'a> {
    pub attempt: usize,
    pub number: usize,
    pub job: &'a Job,
    pub head: &'a request::Parts,
    pub now: Duration,
    /// When it will have been served, unless its client has already hung up.
    pub leaves: Duration,
    pub server_time: Duration,
}

impl<'a> GitHub<'a> {
    pub fn new(scenario: &'a Scenario, mut rng: Rng) -> Self {
        let mut limits = scenario.limits.clone();
        limits.write_window -= u32::from(scenario.is_sabotaged(Sabotage::LowerCeiling));
        if scenario.is_sabotaged(Sabotage::LessServerTime) {
            limits.server_time /= 2;
        }
        Self {
            scenario,
            limits,
            epoch: secs(1_900_000_000) + rng.up_to(secs(1000)),
            rng,
            usage: (0..scenario.users).map(|_| Usage::default()).collect(),
            blocked_until: vec![Duration::ZERO; scenario.users],
            changes: Default::default(),
            writes: Vec::new(),
            trips: Vec::new(),
        }
    }

    pub fn drain(&mut self, user: usize, now: Duration) {
        let date = self.date(now);
        self.usage[user]
            .quota(Resource::Core, date, &self.limits)
            .is_drained = true;
    }

    /// A request whose connection is closed is no longer in flight.
    pub fn hang_up(&mut self, attempt: usize, now: Duration) {
        let admitted = self.usage.iter_mut().flat_map(|usage| &mut usage.admitted);
        admitted
            .filter(|request| request.attempt == attempt)
            .for_each(|request| request.left = request.left.min(now));
    }

    pub fn answer(&mut self, arrival: &Arrival<'_>) -> Reply {
        let (job, date) = (arrival.job, self.date(arrival.now));
        let resource = job.kind.resource();
        let limit = self.scenario.quotas[resource as usize];
        let reply = self
            .reject(arrival, limit)
            .unwrap_or_else(|| self.serve(arrival));
        let reply = reply.with("date", http_date(date));
        let is_secondary = reply
            .rejection
            .is_some_and(|rejection| !rejection.is_primary);
        if is_secondary || reply.head.status.is_server_error() {
            return reply;
        }
        let quota = self.usage[job.user].quota(resource, date, &self.limits);
        let remaining = quota.remaining(limit);
        let reading = Some(Reading {
            taken: arrival.now,
            remaining,
            resets: secs(quota.reset + 1) - self.epoch,
        });
        Reply { reading, ..reply }
            .with(
                "x-ratelimit-resource",
                ["core", "graphql", "search"][resource as usize],
            )
            .with("x-ratelimit-limit", limit)
            .with("x-ratelimit-used", limit - remaining)
            .with("x-ratelimit-remaining", remaining)
            .with("x-ratelimit-reset", quota.reset)
    }

    fn reject(&mut self, arrival: &Arrival<'_>, limit: u64) -> Option<Reply> {
        let Arrival {
            attempt,
            job,
            now,
            leaves,
            server_time,
            ..
        } = *arrival;
        let (kind, date) = (job.kind, self.date(now));
        let (usage, blocked_until) = (&mut self.usage[job.user], &mut self.blocked_until[job.user]);
        let request = Admitted {
            attempt,
            kind,
            arrived: now,
            left: leaves,
            server_time,
        };
        if now >= *blocked_until {
            let faults = &self.scenario.faults;
            let has_sunk =
                self.scenario.is_sabotaged(Sabotage::SinkingCeiling) && self.trips.len() >= 2;
            let hidden_ceiling = self
                .scenario
                .hidden_ceiling
                .map(|ceiling| if has_sunk { ceiling / 2 } else { ceiling });
            if let Some(trip) = usage.trip(request, &self.limits, hidden_ceiling) {
                *blocked_until = now + self.limits.minute;
                self.trips.push(trip);
            } else if self.rng.percent(faults.rejections) {
                *blocked_until = now + self.rng.up_to(self.limits.minute);
            } else if faults
                .blocks_at
                .is_some_and(|at| *blocked_until < at && at <= now)
            {
                *blocked_until = now + self.limits.minute;
            }
        }
        if now < *blocked_until {
            let seconds = (*blocked_until - now).as_secs() + 1;
            return Some(Reply::secondary_rejection(
                &mut self.rng,
                kind,
                now,
                date,
                seconds,
            ));
        }
        let quota = usage.quota(kind.resource(), date, &self.limits);
        let resets = secs(quota.reset + 1) - self.epoch;
        if quota.remaining(limit) == 0 {
            self.trips.push(Trip {
                rule: Rule::Primary {
                    resets,
                    was_drained: quota.is_drained,
                },
                attempt,
                at: now,
                room: limit - 1,
                charges: quota.charges.clone(),
            });
            return Some(Reply::primary_rejection(kind, resets));
        }
        quota.charges.push(Charge {
            attempt,
            amount: if kind == Kind::Query {
                self.scenario.query_cost
            } else {
                1
            },
            during: now..resets,
        });
        usage.admitted.push(request);
        None
    }

    fn serve(&mut self, arrival: &Arrival<'_>) -> Reply {
        let Arrival {
            number,
            job,
            head,
            now,
            ..
        } = *arrival;
        let fails = self.rng.percent(self.scenario.faults.server_errors);
        let changes = &mut self.changes[job.repository];
        // A 502 says nothing about whether the write was carried out.
        if job.kind.is_write() && (!fails || self.rng.bool()) {
            changes.push(now);
            self.writes.push((number, changes.len()));
        }
        if fails {
            return Reply::new(502, "<html>Bad Gateway</html>");
        }
        if head.uri.path().starts_with("/repos/old/") {
            return Reply::new(301, "{}").with(
                "location",
                format!("/repositories/{}/labels", job.repository),
            );
        }

        let authorization = head.headers["authorization"].to_str().unwrap();
        let token = &authorization[authorization.len() - 6..];
        let body = format!(
            r#"{{"data":{{"user":{},"repository":{},"version":{}}}}}"#,
            &token[..1],
            job.repository,
            changes.len()
        );
        let digest = Sha256::digest(format!("{authorization}:{body}"));
        let etag = format!("\"{}\"", hex::encode(digest));
        let named = head.headers.get("if-none-match");
        let reply = if named.is_some_and(|named| named.as_bytes().ends_with(etag.as_bytes())) {
            self.usage[job.user].quotas[job.kind.resource() as usize]
                .charges
                .pop();
            Reply::new(304, "").with("etag", etag)
        } else {
            Reply::new(200, body)
                .with("etag", format!("W/{etag}"))
                .with("content-type", "application/json")
        };
        reply.with("x-served-to", token)
    }

    fn date(&self, now: Duration) -> u64 {
        (self.epoch + now).as_secs()
    }
}
