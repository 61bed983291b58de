//! One request's way through the sandbox: credential, limits, content, faults.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::StatusCode;
use http::header::{DATE, RETRY_AFTER};
use lru::LruCache;
use serde_json::{Value, json};

use super::accounts::Principal;
use super::dataset::Dataset;
use super::history::{History, Logged, Summary};
use super::limits::{Block, Cost, Meter, Timing, Verdict};
use super::parsed::ParsedRequest;
use super::reply::{self, Action, Reply, Request, Response, set};
use super::routes::{self, Route};
use super::{Options, conditional, control, graphql, hosts};
use crate::ui::format::ceil_seconds;

/// Past this many callers, the one seen longest ago starts afresh.
const MAX_METERS: NonZeroUsize = NonZeroUsize::new(2000).unwrap();

type Interceptor = Box<dyn FnMut(&Request) -> Action + Send>;

/// GitHub, without a socket or a clock.
pub struct Model {
    options: Options,
    /// The start, as time since the Unix epoch.
    epoch: Duration,
    elapsed: Duration,
    skipped: Duration,
    pub(super) data: Dataset,
    meters: LruCache<Principal, Meter>,
    history: History,
    interceptor: Option<Interceptor>,
    /// Requests that were checked against the limits, and those that passed. Every Nth gets a fault.
    attempts: u64,
    admissions: u64,
}

impl Model {
    /// A model whose URLs start with `origin`, and whose `Date` is `start` plus the elapsed time.
    pub fn new(options: Options, origin: &str, start: SystemTime) -> Self {
        Self {
            data: Dataset {
                origin: origin.trim_end_matches('/').to_owned(),
                sample_count: options.items,
                ..Dataset::default()
            },
            options,
            epoch: start.duration_since(UNIX_EPOCH).unwrap_or_default(),
            elapsed: Duration::ZERO,
            skipped: Duration::ZERO,
            meters: LruCache::sparse(MAX_METERS),
            history: History::default(),
            interceptor: None,
            attempts: 0,
            admissions: 0,
        }
    }

    /// Takes a request that arrives `elapsed` after the start. Time that runs backwards stands still.
    pub fn handle(&mut self, elapsed: Duration, request: &Request) -> Reply {
        self.elapsed = self.elapsed.max(elapsed + self.skipped);
        if let Some(response) = control::serve(self, request) {
            return Reply {
                after: Duration::ZERO,
                response: Some(response),
                held: false,
            };
        }
        let action = self
            .interceptor
            .as_mut()
            .map_or(Action::Serve, |it| it(request));
        let (network, server) = match action {
            Action::Delay(delay) => (Duration::ZERO, delay),
            _ => (self.options.latency, self.options.processing_time),
        };
        let after = network + server;
        let timing = Timing {
            round_trip: after,
            server,
        };
        let held = matches!(action, Action::Hold);
        let mut response = match action {
            Action::Answer(response) => Some(response),
            Action::Drop => None,
            action => self.answer(request, &action, timing),
        };
        if let Some(response) = &mut response
            && !response.headers().contains_key(DATE)
        {
            let date = httpdate::fmt_http_date(UNIX_EPOCH + self.now() + after);
            set(response, DATE, date);
        }
        let reply = Reply {
            after,
            response,
            held,
        };
        self.history.add(self.elapsed, request, &reply);
        reply
    }

    /// Lets `decide` choose what becomes of every request from now on, in place of any earlier script.
    /// It runs while the model is locked.
    pub fn intercept(&mut self, decide: impl FnMut(&Request) -> Action + Send + 'static) {
        self.interceptor = Some(Box::new(decide));
    }

    /// Applies `actions`, one each, to the next requests whose path contains `path_part`.
    pub fn script(&mut self, path_part: &str, actions: impl IntoIterator<Item = Action>) {
        let path_part = path_part.to_owned();
        let mut actions = Vec::from_iter(actions).into_iter();
        let mut earlier = self.interceptor.take();
        self.intercept(move |request| {
            let is_match = request.uri().path().contains(&path_part);
            let scripted = is_match.then(|| actions.next());
            let unscripted = || earlier.as_mut().map_or(Action::Serve, |it| it(request));
            scripted.flatten().unwrap_or_else(unscripted)
        });
    }

    /// Moves the clock forward, on top of the elapsed time that requests bring.
    pub fn advance(&mut self, time: Duration) {
        // HTTP's dates end with the year 9999.
        self.skipped = self
            .skipped
            .saturating_add(time)
            .min(Duration::from_hours(1000 * 365 * 24));
    }

    /// The limits and faults, to change from here on. A budget keeps its limit until its reset.
    pub fn options_mut(&mut self) -> &mut Options {
        &mut self.options
    }

    /// Totals since the start.
    pub fn summary(&self) -> Summary {
        self.history.summary.clone()
    }

    /// The latest 2,000 requests, oldest first.
    pub fn log(&self) -> Vec<Logged> {
        self.history.log.iter().cloned().collect()
    }

    /// The quota that a user, `installation-ID` or `anonymous` has spent since the start.
    pub fn quota_of(&self, login: &str) -> u64 {
        let meters = self
            .meters
            .iter()
            .filter(|(caller, _)| caller.login() == login);
        meters.map(|(_, meter)| meter.quota).sum()
    }

    fn now(&self) -> Duration {
        self.epoch + self.elapsed
    }

    fn answer(&mut self, request: &Request, action: &Action, timing: Timing) -> Option<Response> {
        let (caller, rejection) = match self.data.accounts.identify(request, self.now()) {
            Ok(caller) => (caller, None),
            Err(message) => (Principal::Anonymous, Some(reply::error(401, message))),
        };
        let Some(call) = ParsedRequest::new(&self.data.origin, request, caller, self.now()) else {
            return Some(reply::error(400, "Bad Request"));
        };
        if let Some(response) = hosts::serve(&mut self.data, &call) {
            return self.inject_failure(response, action, false);
        }
        if rejection.is_none()
            && let Some(response) = routes::for_apps(&mut self.data, &call, &self.options)
        {
            return self.inject_failure(response, action, false);
        }
        let route = Route::of(&call, self.options.lenient);
        let cost = route.cost(&call, timing);
        let mut meter = self.meters.pop(&call.caller).unwrap_or_default();
        meter.anonymous = call.caller == Principal::Anonymous;
        let mut response = match rejection {
            None if call.path() == ["rate_limit"] => Some(self.rate_limit(&meter)),
            None => self.metered(&mut meter, &call, &route, &cost, action),
            rejection => rejection,
        };
        if let Some(response) = &mut response
            && !response.status().is_server_error()
            && !self.options.unlimited
        {
            let budget = meter.budget(&self.options, call.now, cost.resource);
            set(response, "x-ratelimit-limit", budget.limit);
            set(response, "x-ratelimit-remaining", budget.remaining());
            set(response, "x-ratelimit-used", budget.used);
            set(response, "x-ratelimit-reset", budget.reset.as_secs());
            set(response, "x-ratelimit-resource", cost.resource);
        }
        self.meters.put(call.caller, meter);
        response
    }

    fn metered(
        &mut self,
        meter: &mut Meter,
        call: &ParsedRequest,
        route: &Route,
        cost: &Cost,
        action: &Action,
    ) -> Option<Response> {
        if let Some(refusal) = self.admit(meter, cost, action) {
            return Some(self.refuse(call, cost, refusal));
        }
        let budget = meter.budget(&self.options, call.now, cost.resource);
        let response = route.serve(&mut self.data, call, self.options.lenient, budget);
        let response = conditional::apply(call.request, response);
        let summary = &mut self.history.summary;
        let unchanged = response.status() == StatusCode::NOT_MODIFIED;
        summary.not_modified += u64::from(unchanged);
        summary.writes += u64::from(cost.write && response.status().is_success());
        if !unchanged || call.caller == Principal::Anonymous {
            meter.spend(&self.options, call.now, cost.resource);
            summary.quota += 1;
        }
        self.admissions += 1;
        let is_due = is_due(self.admissions, self.options.fail_every);
        self.inject_failure(response, action, is_due)
    }

    fn admit(&mut self, meter: &mut Meter, cost: &Cost, action: &Action) -> Option<Block> {
        let now = self.now();
        let injected = match action {
            Action::Refuse(block) => Some(*block),
            _ => {
                is_due(self.attempts + 1, self.options.refuse_every).then_some(self.options.penalty)
            }
        };
        let summary = &mut self.history.summary;
        let refusal = match meter.admit(&self.options, now, cost, injected) {
            Verdict::StillBlocked(refusal) => {
                summary.early_sends += u64::from(now > refusal.announced_at + self.options.grace);
                return Some(refusal);
            }
            Verdict::Tripped(refusal) if injected.is_some() && !refusal.primary => {
                summary.injected_refusals += 1;
                Some(refusal)
            }
            Verdict::Tripped(refusal) => {
                summary.trips += 1;
                Some(refusal)
            }
            Verdict::Admitted => None,
        };
        self.attempts += 1;
        refusal
    }

    fn refuse(&self, call: &ParsedRequest, cost: &Cost, refusal: Block) -> Response {
        if refusal.primary {
            let message = format!("API rate limit exceeded for {}.", call.caller.login());
            return match cost.resource {
                "graphql" => graphql::error_response("RATE_LIMITED", &message),
                _ => reply::error(403, &message),
            };
        }
        let mut response = reply::error(403, "You have exceeded a secondary rate limit.");
        if !self.options.no_retry_after {
            let wait = ceil_seconds(refusal.until.saturating_sub(call.now));
            set(&mut response, RETRY_AFTER, wait.max(1));
        }
        response
    }

    /// Loses the answer to a request that has taken effect, if a fault is due.
    fn inject_failure(
        &mut self,
        response: Response,
        action: &Action,
        due: bool,
    ) -> Option<Response> {
        let failure = match action {
            Action::DropAfterEffect => None,
            _ if due || matches!(action, Action::FailAfterEffect) => Some(reply::bad_gateway()),
            _ => return Some(response),
        };
        self.history.summary.injected_failures += 1;
        failure
    }

    fn rate_limit(&self, meter: &Meter) -> Response {
        if self.options.unlimited {
            return reply::error(404, "Rate limiting is not enabled.");
        }
        let budget = |resource| meter.budget(&self.options, self.now(), resource).to_json();
        let resources = ["core", "graphql", "search", "code_search"].map(|it| (it, budget(it)));
        let resources = Value::from_iter(resources);
        reply::json(
            200,
            &json!({"resources": resources, "rate": budget("core")}),
        )
    }
}

fn is_due(count: u64, every: Option<NonZeroU64>) -> bool {
    every.is_some_and(|every| count % every == 0)
}
