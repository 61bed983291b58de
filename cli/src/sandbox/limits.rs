//! GitHub's documented limits, for one user.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::Options;
use super::window::Window;
use crate::ui::format::ceil_seconds;

const GRAPHQL: &str = "graphql";

/// What a request counts toward.
pub(super) struct Cost {
    pub resource: &'static str,
    pub endpoint: String,
    pub write: bool,
    pub content: bool,
    pub timing: Timing,
}

/// How long a request takes.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub round_trip: Duration,
    /// The part of the round trip that is not the network's.
    pub server: Duration,
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    pub primary: bool,
    pub until: Duration,
    /// When the first refusal reached the caller.
    pub announced_at: Duration,
}

pub(super) enum Verdict {
    Admitted,
    Tripped(Block),
    StillBlocked(Block),
}

#[derive(Clone, Copy)]
pub(super) struct PrimaryLimit {
    pub limit: u64,
    pub used: u64,
    pub reset: Duration,
    refusal: Option<Block>,
}

impl PrimaryLimit {
    pub fn remaining(&self) -> u64 {
        self.limit.saturating_sub(self.used)
    }

    pub fn to_json(self) -> Value {
        json!({
            "limit": self.limit,
            "used": self.used,
            "remaining": self.remaining(),
            "reset": self.reset.as_secs(),
        })
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Counter {
    Writes,
    Content,
    Points(String),
    ServerTime,
    GraphqlTime,
}

struct Charge {
    counter: Counter,
    weight: u64,
    limit: u64,
    span: Duration,
}

#[derive(Default)]
pub(super) struct Meter {
    pub anonymous: bool,
    budgets: HashMap<&'static str, PrimaryLimit>,
    windows: HashMap<Counter, Window>,
    /// When each request in flight will be answered.
    in_flight: Vec<Duration>,
    block: Option<Block>,
    pub quota: u64,
}

impl Meter {
    /// The budget as it stands. Its window opens with the first request that it pays for.
    pub fn budget(&self, options: &Options, now: Duration, resource: &str) -> PrimaryLimit {
        let current = self.budgets.get(resource).filter(|it| it.reset > now);
        current.copied().unwrap_or_else(|| {
            let (ceiling, span) = match (resource, self.anonymous) {
                ("code_search", _) | ("search", true) => (10, options.minute),
                ("search", false) => (30, options.minute),
                (_, true) => (60, options.reset),
                (_, false) => (options.budget, options.reset),
            };
            PrimaryLimit {
                limit: ceiling.min(options.budget),
                used: 0,
                reset: Duration::from_secs(ceil_seconds(now + span)),
                refusal: None,
            }
        })
    }

    /// Counts a request toward the secondary limits, unless some limit refuses it. `injected` is the
    /// length of a block to impose on a request that would have passed.
    pub fn admit(
        &mut self,
        options: &Options,
        now: Duration,
        cost: &Cost,
        injected: Option<Duration>,
    ) -> Verdict {
        let mut budget = self.budget(options, now, cost.resource);
        if let Some(refusal) = self.block.filter(|it| it.until > now).or(budget.refusal) {
            return Verdict::StillBlocked(refusal);
        }
        let announced_at = now + cost.timing.round_trip;
        let refusal = |primary, until| Block {
            primary,
            until,
            announced_at,
        };
        if !options.unlimited && budget.remaining() == 0 {
            budget.refusal = Some(refusal(true, budget.reset));
            self.budgets.insert(cost.resource, budget);
            return Verdict::Tripped(refusal(true, budget.reset));
        }
        let until = match injected {
            Some(block) => Some(now + block),
            None if options.unlimited => None,
            None => self.charge(options, now, cost),
        };
        self.block = until.map(|until| refusal(false, until));
        self.block.map_or(Verdict::Admitted, Verdict::Tripped)
    }

    pub fn spend(&mut self, options: &Options, now: Duration, resource: &'static str) {
        let mut budget = self.budget(options, now, resource);
        budget.used += 1;
        self.budgets.insert(resource, budget);
        self.quota += 1;
    }

    /// Charges every window, or none and says when the block ends.
    fn charge(&mut self, options: &Options, now: Duration, cost: &Cost) -> Option<Duration> {
        self.in_flight.retain(|end| *end > now);
        if self.windows.len() == self.windows.capacity() {
            self.windows.retain(|_, window| !window.is_idle(now));
        }
        let charges = charges(options, cost);
        let too_many_in_flight = (self.in_flight.len() >= options.in_flight).then_some(now);
        let full = charges.iter().filter_map(|charge| {
            let mut unused = Window::default();
            let window = self.windows.get_mut(&charge.counter).unwrap_or(&mut unused);
            window.full_until(now, charge.weight, charge.limit)
        });
        if let Some(room) = full.chain(too_many_in_flight).max() {
            return Some(room.max(now + options.penalty));
        }
        for charge in charges {
            let window = self.windows.entry(charge.counter).or_default();
            window.charge(now + charge.span, charge.weight);
        }
        self.in_flight.push(now + cost.timing.round_trip);
        None
    }
}

fn charges(options: &Options, cost: &Cost) -> Vec<Charge> {
    let graphql = cost.resource == GRAPHQL;
    let minutely = |counter, weight, limit| Charge {
        counter,
        weight,
        limit,
        span: options.minute,
    };
    let timed = |counter, limit: Duration| {
        let millis = |time: Duration| u64::try_from(time.as_millis()).unwrap_or(u64::MAX);
        minutely(
            counter,
            millis(cost.timing.server.min(limit)),
            millis(limit),
        )
    };
    let points = match graphql {
        true => options.points.saturating_mul(2000) / 900,
        false => options.points,
    };
    let endpoint = Counter::Points(cost.endpoint.clone());
    let mut charges = vec![
        minutely(endpoint, if cost.write { 5 } else { 1 }, points),
        timed(Counter::ServerTime, options.server_time),
    ];
    if graphql {
        charges.push(timed(Counter::GraphqlTime, options.server_time * 2 / 3));
    }
    if cost.write {
        charges.push(minutely(Counter::Writes, 1, options.write_limit));
    }
    if cost.content {
        charges.push(Charge {
            span: options.minute * 60,
            ..minutely(Counter::Content, 1, options.content_limit)
        });
    }
    charges.retain(|charge| charge.weight > 0);
    charges
}
