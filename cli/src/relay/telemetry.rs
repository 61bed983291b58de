//! The access log and the metrics.

use std::sync::atomic::AtomicU64;
use std::time::Instant;

use ghpace_core::Pacer;
use ghpace_core::unstable::{Counts, Grouping, UsageExt};
use ghpace_tokio::{Body, Receipt, Source, Status, Summary};
use http::header::AUTHORIZATION;
use http::{Method, Response, request};
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use serde_json::json;

use super::Caller;
use crate::http_syntax::TOKEN_PREFIXES;
use crate::ui::Console;

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// The status of a request whose caller hung up, as nginx logs it.
const CALLER_GONE: u16 = 499;
const DURATION_BUCKETS: [f64; 10] = [0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 300.0, 900.0];
/// A shorter credential cannot be a real one, and masking it would hit paths by chance.
const MIN_SECRET_LENGTH: usize = 16;

type Gauges = Family<Vec<(&'static str, String)>, Gauge<u64, AtomicU64>>;
type Counters = Family<[(&'static str, String); 1], Counter<f64, AtomicU64>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Series {
    method: &'static str,
    status: u16,
    cache: &'static str,
}

/// How one of a team's identities stands.
#[derive(serde::Serialize)]
pub struct IdentityStatus {
    pub name: String,
    pub alive: bool,
    pub remaining: Option<u32>,
    pub resets_in_seconds: Option<u64>,
    pub paused_seconds: u64,
}

pub struct Telemetry {
    log: Option<Console>,
    requests: Family<Series, Counter>,
    durations: Histogram,
}

impl Telemetry {
    pub fn new(log: Option<Console>) -> Self {
        Self {
            log: log.filter(Console::shows_info),
            requests: Family::default(),
            durations: Histogram::new(DURATION_BUCKETS),
        }
    }

    pub fn begin(&self, head: &request::Parts, caller: Caller) -> RequestRecord<'_> {
        RequestRecord {
            telemetry: self,
            began: Instant::now(),
            method: head.method.clone(),
            path: self.log.as_ref().map(|_| without_secrets(head)),
            caller,
            status: CALLER_GONE,
            cache: "none",
        }
    }

    pub fn metrics(
        &self,
        status: &Status,
        summary: &Summary,
        pacer: &Pacer,
        waiting: u32,
        pool: &[IdentityStatus],
    ) -> String {
        let mut registry = Registry::with_prefix("ghpace");
        registry.register("requests", "Requests from callers", self.requests.clone());
        let help = "Time until the head of the answer";
        registry.register("request_duration_seconds", help, self.durations.clone());

        let mut counter =
            |name, help, count| registry.register(name, help, ConstCounter::new(count));
        let (sent, spent, saved) = (summary.requests, summary.quota_spent, summary.quota_saved);
        counter("upstream_requests", "Requests sent to GitHub", sent);
        let help = "Requests that counted against a primary budget";
        counter("quota_spent", help, spent);
        counter("quota_saved", "Answers that cost no quota", saved);
        let waited = ConstCounter::new(summary.waited.as_secs_f64());
        registry.register("waited_seconds", "Time held by GitHub's limits", waited);

        let mut gauge =
            |name, help, level: f64| registry.register(name, help, ConstGauge::new(level));
        let pause = status.paused_for.unwrap_or_default().as_secs_f64();
        let writes = status.writes_in_minute as f64;
        let help = "Requests that await their answer";
        gauge("requests_waiting", help, waiting.into());
        gauge("pause_seconds", "What is left of a secondary limit", pause);
        gauge("writes_in_minute", "Writes in the last minute", writes);

        let remaining = Gauges::default();
        for budget in &status.budgets {
            let resource = budget.resource.clone();
            let credential = budget.account.to_string();
            let labels = vec![("credential", credential), ("resource", resource)];
            remaining
                .get_or_create(&labels)
                .set(budget.remaining.into());
        }
        let help = "What is left of a primary budget";
        registry.register("budget_remaining", help, remaining);
        register_pool(&mut registry, pool);
        for grouping in Grouping::ALL {
            register_usage(&mut registry, grouping, &pacer.own_usage(grouping));
        }
        let mut text = String::new();
        encode(&mut text, &registry).map_or_else(|_| String::new(), |()| text)
    }
}

/// The core bounds the number of names.
fn register_usage(registry: &mut Registry, grouping: Grouping, rows: &[(String, Counts)]) {
    let label = grouping.as_str();
    let mut register = |name: &str, help: &str, count: fn(&Counts) -> f64| {
        let counters = Counters::default();
        for (value, counts) in rows {
            counters
                .get_or_create(&[(label, value.clone())])
                .inc_by(count(counts));
        }
        registry.register(
            format!("{label}_{name}"),
            format!("{help}, by {label}"),
            counters,
        );
    };
    register("requests", "Requests", |it| it.requests as f64);
    register("quota_spent", "Quota spent", |it| it.spent as f64);
    register("quota_saved", "Quota saved", |it| it.saved as f64);
    register("waited_seconds", "Time waited", |it| {
        it.waited_millis as f64 / 1000.0
    });
    register("refusals", "Refusals under a limit", |it| {
        it.refusals as f64
    });
}

fn register_pool(registry: &mut Registry, pool: &[IdentityStatus]) {
    let mut register = |name, help, level: fn(&IdentityStatus) -> Option<u64>| {
        let gauges = Gauges::default();
        for (identity, level) in pool.iter().filter_map(|it| Some((it, level(it)?))) {
            let labels = vec![("identity", identity.name.clone())];
            gauges.get_or_create(&labels).set(level);
        }
        registry.register(name, help, gauges);
    };
    let help = "Whether GitHub accepts an identity";
    register("pool_alive", help, |it| Some(it.alive.into()));
    let help = "What is left of an identity's budget";
    register("pool_remaining", help, |it| it.remaining.map(Into::into));
    let help = "What is left of a secondary limit on an identity";
    register("pool_pause_seconds", help, |it| Some(it.paused_seconds));
}

/// One request. It is recorded when dropped, so also when its caller hangs up.
pub struct RequestRecord<'a> {
    telemetry: &'a Telemetry,
    began: Instant,
    method: Method,
    /// Only the log has it.
    path: Option<String>,
    caller: Caller,
    status: u16,
    cache: &'static str,
}

impl RequestRecord<'_> {
    pub fn end(mut self, response: &Response<Body>) {
        self.status = response.status().as_u16();
        self.cache = match Receipt::of(response).map(Receipt::source) {
            Some(Source::Hit) => "hit",
            Some(Source::Revalidated) => "revalidated",
            Some(Source::Probed) => "probed",
            Some(Source::Stale) => "stale",
            Some(_) => "fetched",
            None => "none",
        };
    }
}

impl Drop for RequestRecord<'_> {
    fn drop(&mut self) {
        let (telemetry, method) = (self.telemetry, self.method.as_str());
        let (status, cache, elapsed) = (self.status, self.cache, self.began.elapsed());
        // A caller can invent methods, and each would add a series that never goes away.
        let known = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
        let labels = Series {
            method: known
                .into_iter()
                .find(|it| *it == method)
                .unwrap_or("other"),
            status,
            cache,
        };
        telemetry.requests.get_or_create(&labels).inc();
        telemetry.durations.observe(elapsed.as_secs_f64());
        let Some((log, path)) = telemetry.log.as_ref().zip(self.path.as_ref()) else {
            return;
        };
        let time = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
        let peer = (self.caller.address).map_or("socket".into(), |address| address.to_string());
        let (client, ms) = (self.caller.kind.name(), elapsed.as_millis() as u64);
        let fields = json!({
            "time": time, "peer": peer, "client": client, "method": method, "path": path,
            "status": status, "cache": cache, "ms": ms,
        });
        let line = format!("{time} {peer} {client} {method} {path} {status} {cache} {ms}ms");
        log.info_with("request", &line, fields);
    }
}

/// The path alone, since a query can hold a signature, and with no segment that is a credential.
fn without_secrets(head: &request::Parts) -> String {
    let own = head.headers.get(AUTHORIZATION);
    let own = own.and_then(|value| value.to_str().ok()?.rsplit(' ').next());
    let own = own.filter(|secret| secret.len() >= MIN_SECRET_LENGTH);
    let mut previous = "";
    let segments = head.uri.path().split('/').map(|segment| {
        let is_secret = matches!(previous, "tokens" | "grants" | "app-manifests")
            || own.is_some_and(|own| segment.contains(own))
            || TOKEN_PREFIXES.iter().any(|it| segment.starts_with(it));
        previous = segment;
        if is_secret { "***" } else { segment }
    });
    segments.collect::<Vec<_>>().join("/")
}
