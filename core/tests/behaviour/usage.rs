//! Who spends the quota: what is counted, under which names, and how it reaches the store.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use ghpace_core::unstable::{Counts, FLUSHES_IN_A_ROW, Grouping, Usage, UsageExt, launched, relay};
use ghpace_core::*;
use http::Request;
use serde_json::json;

use crate::harness::*;

const INBOX: &str = "usage-inbox:https://api.github.com";
const ARCHIVE: &str = "usage:https://api.github.com";
const WEEK: Duration = Usage::KEPT;

fn named(name: &str) -> Config {
    no_jitter().caller(name)
}

/// As a process that has counted nothing reads it.
fn read(harness: &mut Harness) -> Usage {
    let reader = Harness::process(Config::default(), 999);
    let op = harness.execute(reader.read_usage());
    reader.usage(harness.now, op).unwrap()
}

fn flush(harness: &mut Harness, pacer: &Pacer) {
    for _ in 0..FLUSHES_IN_A_ROW {
        if let Some(op) = pacer.flush_usage(harness.now, true) {
            let op = harness.execute(op);
            pacer.refreshed(harness.now, op);
        }
    }
}

/// Requests, spent and saved.
fn table(harness: &mut Harness, by: Grouping, span: Duration) -> BTreeMap<String, [u64; 3]> {
    let rows = read(harness).by(by, span).into_iter();
    rows.map(|(name, it)| (name, [it.requests, it.spent, it.saved]))
        .collect()
}

fn rows<const N: usize>(rows: [(&str, [u64; 3]); N]) -> BTreeMap<String, [u64; 3]> {
    rows.map(|(name, counts)| (name.into(), counts)).into()
}

/// Identical reads that begin at the same instant share one answer.
const AN_INSTANT: Duration = Duration::from_millis(1);

/// One process, which makes one call and ends.
fn once(harness: &mut Harness, config: Config, request: Request<String>) {
    harness.pass(AN_INSTANT);
    let process = Harness::process(config, harness.now.as_millis() as u64);
    harness.call_on(&process, request).unwrap();
    harness.drop_last_call();
}

/// A GitHub with one budget an hour, in which each request costs one. Returns how much is used, for
/// others to add to.
fn metered(harness: &mut Harness) -> Rc<Cell<u32>> {
    let (used, mut hour) = (Rc::new(Cell::new(0)), 0);
    let shared = used.clone();
    harness.github(move |sent| {
        let now = sent.at.as_secs() / 3600;
        let is_new = std::mem::replace(&mut hour, now) != now;
        used.set(if is_new { 1 } else { used.get() + 1 });
        reply(200).budget(5000, 5000 - used.get(), (now + 1) * 3600)
    });
    shared
}

fn query(document: &str, variables: serde_json::Value) -> Request<String> {
    graphql("").map(|_| json!({ "query": document, "variables": variables }).to_string())
}

#[test]
fn requests_are_counted_by_caller_endpoint_and_repository() {
    let mut harness = Harness::shared(no_jitter());
    let document = || reply(200).with("etag", "\"1\"").body("{}");
    harness.script([document(), reply(304), reply(201), reply(200)]);
    once(&mut harness, named("ann"), get("/repos/Acme/Web/pulls/1"));
    once(&mut harness, named("bob"), get("/repos/Acme/Web/pulls/1"));
    let cached = named("bob").cache_ttl(secs(60));
    once(&mut harness, cached, get("/repos/Acme/Web/pulls/1"));
    once(&mut harness, named("ann"), label());
    once(&mut harness, named("ann"), get("/rate_limit"));

    let callers = rows([("ann", [3, 2, 0]), ("bob", [2, 0, 2])]);
    assert_eq!(table(&mut harness, Grouping::Caller, WEEK), callers);
    let endpoints = rows([
        ("GET /repos/{owner}/{repo}/pulls/{pull_number}", [3, 1, 2]),
        ("POST /repos/{owner}/{repo}/labels", [1, 1, 0]),
        ("GET /rate_limit", [1, 0, 0]),
    ]);
    assert_eq!(table(&mut harness, Grouping::Endpoint, WEEK), endpoints);
    let repositories = rows([
        ("acme/web", [3, 1, 2]),
        ("o/r", [1, 1, 0]),
        ("(none)", [1, 0, 0]),
    ]);
    assert_eq!(
        table(&mut harness, Grouping::Repository, WEEK),
        repositories
    );
}

#[test]
fn waits_and_refusals_are_the_callers_that_met_them() {
    let mut harness = Harness::shared(no_jitter());
    harness.script([pause(30), reply(200).taking(secs(5)), pause(600)]);
    once(&mut harness, named("patient"), get("/user"));
    for seed in [10, 11] {
        let hasty = Harness::process(named("hasty").max_wait(secs(0)), seed);
        exceeded(harness.call_on(&hasty, get("/user")));
    }
    let usage = read(&mut harness).by(Grouping::Caller, WEEK);
    let counts = |requests, spent, waited_millis, refusals| Counts {
        requests,
        spent,
        waited_millis,
        refusals,
        saved: 0,
    };
    let expected = [
        ("patient".into(), counts(1, 1, 30_000, 1)),
        ("hasty".into(), counts(2, 0, 0, 2)),
    ];
    assert_eq!(usage, expected);
}

#[test]
fn a_caller_is_named_by_the_best_that_is_known() {
    let local = || launched(no_jitter(), Some("bash".into()), Some("~/web".into()));
    let gh = || get("/user").with("user-agent", "GitHub CLI 2.102.0");
    let agent = || get("/user").with("user-agent", "GitHub CLI 2.102.0 Agent/codex");
    let member = || agent().options(CallOptions::new().caller_name("ann"));
    for (config, request, name) in [
        (local(), gh(), "bash in ~/web"),
        (local(), agent(), "codex in ~/web"),
        (local().caller("nightly"), agent(), "nightly"),
        (named("relay"), agent().with("ghpace-caller", "job"), "job"),
        (named("relay"), member().with("ghpace-caller", "bob"), "ann"),
        (no_jitter(), agent(), "codex"),
        (no_jitter(), gh(), "gh"),
        (
            no_jitter(),
            get("/user").with("user-agent", "curl/8"),
            "curl",
        ),
    ] {
        let mut harness = Harness::shared(config);
        harness.call(request).unwrap();
        assert_eq!(harness.last_header("ghpace-caller"), None);
        let callers = table(&mut harness, Grouping::Caller, WEEK);
        assert_eq!(callers, rows([(name, [1, 1, 0])]));
    }
}

#[test]
fn behind_a_relay_the_name_is_passed_on_and_nothing_is_counted_twice() {
    let url = "http://127.0.0.1:7223";
    let variable = |name: &str| (name == relay::URL).then(|| url.to_owned());
    let config = named("job").api(url.parse().unwrap()).relay_from(variable);
    let mut harness = Harness::shared(config);
    harness.call(get("/user")).unwrap();
    assert_eq!(harness.last_header("ghpace-caller"), Some("job"));
    assert!(harness.pacer.flush_usage(harness.now, true).is_none());
}

#[test]
fn graphql_goes_by_its_operation_and_the_repository_that_it_names() {
    let mut harness = Harness::shared(no_jitter());
    let by_number =
        "fragment pr on PullRequest{id} query ByNumber($owner: String!, $repo: String!){
        repository(owner: $owner, name: $repo){pullRequest(number: 1){...pr}}}";
    let two =
        json!({ "query": "query A{viewer{id}} query B{viewer{login}}", "operationName": "B" });
    for request in [
        query(by_number, json!({ "owner": "Acme", "repo": "web" })),
        query(by_number, json!({ "owner": "acme", "repo": "api" })),
        graphql(r#"{repository(name: "web", owner: "acme"){id}}"#),
        graphql("").map(|_| two.to_string()),
        graphql("").map(|_| "not JSON".into()),
    ] {
        once(&mut harness, no_jitter(), request);
    }
    let endpoints = rows([
        ("GraphQL ByNumber", [2, 2, 0]),
        ("GraphQL B", [1, 1, 0]),
        ("GraphQL", [2, 2, 0]),
    ]);
    assert_eq!(table(&mut harness, Grouping::Endpoint, WEEK), endpoints);
    let repositories = rows([
        ("acme/web", [2, 2, 0]),
        ("acme/api", [1, 1, 0]),
        ("(none)", [2, 2, 0]),
    ]);
    assert_eq!(
        table(&mut harness, Grouping::Repository, WEEK),
        repositories
    );
}

#[test]
fn a_query_costs_its_points_and_not_what_others_spent_meanwhile() {
    // 1 + 100 + 100 × 50 connections.
    let heavy = "fragment i on Issue{labels(first: 60){nodes{id}}}
        query Heavy($n: Int = 100, $m: Int){viewer{repositories(first: $n){nodes{issues(last: $m){nodes{...i}}}}}}";
    let heavy = || query(heavy, json!({ "m": 50 }));
    let light = || graphql("query Light{viewer{repositories(first: 100){nodes{id}}}}");
    let cyclic = || {
        graphql(
            "fragment a on User{...a ...a following(first: 1){totalCount}} query Cyclic{viewer{...a}}",
        )
    };
    let odd = || graphql("query Odd{viewer{id}}");
    let mut harness = Harness::shared(no_jitter());
    let mut remaining = 5000;
    // The last is a query that costs more than the rule says, every time.
    for (request, fall) in [
        (heavy(), 51),
        (light(), 301),
        (heavy(), 151),
        (heavy(), 20),
        (cyclic(), 2),
        (odd(), 7),
        (odd(), 7),
    ] {
        remaining -= fall;
        harness.script([reply(200).body("{}").budget(5000, remaining, 3600)]);
        once(&mut harness, no_jitter(), request);
    }
    let endpoints = rows([
        ("GraphQL Heavy", [3, 51 + 51 + 20, 0]),
        ("GraphQL Light", [1, 1, 0]),
        ("GraphQL Cyclic", [1, 2, 0]),
        ("GraphQL Odd", [2, 1 + 7, 0]),
    ]);
    assert_eq!(table(&mut harness, Grouping::Endpoint, WEEK), endpoints);
    assert_eq!(read(&mut harness).outside(WEEK), 300 + 100 + 6);
}

#[test]
fn no_text_of_a_body_or_of_an_unknown_path_becomes_a_name() {
    let mut harness = Harness::shared(no_jitter());
    let named = "query Named($o: String!) { repository(owner: $o, name: \"web\") { id } }";
    for request in [
        get("/user/secret-words/labels"),
        graphql("some secret words { viewer { id } }"),
        query(named, json!({ "o": "some secret words" })),
    ] {
        once(&mut harness, no_jitter(), request);
    }
    let mut names = |by| Vec::from_iter(table(&mut harness, by, WEEK).into_keys());
    assert_eq!(
        names(Grouping::Endpoint),
        ["GET /user/*/labels", "GraphQL", "GraphQL Named"]
    );
    assert_eq!(names(Grouping::Repository), ["(none)"]);
}

#[test]
fn later_pages_count_for_the_repository_of_the_first() {
    let mut harness = Harness::shared(no_jitter());
    let next = "<https://api.github.com/repositories/42/issues?page=2>; rel=\"next\"";
    harness.script([reply(200).with("link", next)]);
    for path in [
        "/repos/acme/web/issues",
        "/repositories/42/issues?page=2",
        "/repositories/7",
    ] {
        harness.call(get(path)).unwrap();
    }
    let repositories = rows([("acme/web", [2, 2, 0]), ("repository 7", [1, 1, 0])]);
    assert_eq!(
        table(&mut harness, Grouping::Repository, WEEK),
        repositories
    );
}

#[test]
fn the_records_hold_no_query_body_or_token_and_a_name_is_plain_text() {
    let (own, other) = (
        "alice-token-0123456789",
        "ghp_abcdefghij0123456789abcdefghij012345",
    );
    let mut harness = Harness::shared(no_jitter());
    let long = format!("start{}end", "é".repeat(5000));
    for (caller, request) in [
        (own, get("/search/issues?q=hush")),
        (other, get(&format!("/repos/{own}/x"))),
        (
            "a\x1b[2J\nb\u{202e}c",
            get(&format!("/repos/o/{other}/issues")),
        ),
        (&long, label().map(|_| r#"{"name":"hush"}"#.into())),
        (
            "ghp_docs",
            query(
                "query Q{search(query: \"hush\"){id}}",
                json!({ "a": "hush" }),
            ),
        ),
        (
            "download",
            Request::get("https://files.example/hush")
                .body(String::new())
                .unwrap(),
        ),
    ] {
        once(&mut harness, named(caller), request);
    }
    for (key, record) in &harness.store.records {
        let text = String::from_utf8_lossy(record);
        assert!(
            !["hush", own, other].iter().any(|it| text.contains(it)),
            "{key}"
        );
    }
    let callers = Vec::from_iter(table(&mut harness, Grouping::Caller, WEEK).into_keys());
    let plain = [
        "(hidden: it holds a token)",
        "a\u{fffd}[2J\u{fffd}b\u{fffd}c",
        "ghp_docs",
    ];
    assert_eq!(callers[..3], plain);
    let cut = &callers[3];
    assert!(
        cut.len() <= 120 && cut.starts_with("start") && cut.ends_with("end"),
        "{cut}"
    );
}

#[test]
fn what_is_gone_and_was_not_spent_here_is_outside_ghpace() {
    let mut harness = Harness::shared(no_jitter());
    let used = metered(&mut harness);
    used.set(100);
    once(&mut harness, no_jitter(), get("/user"));
    harness.pass(secs(1800));
    used.set(used.get() + 40);
    once(&mut harness, no_jitter(), get("/user"));
    let usage = read(&mut harness);
    assert_eq!([WEEK, secs(600)].map(|span| usage.outside(span)), [140, 40]);

    harness.pass(secs(1800));
    once(&mut harness, no_jitter(), get("/user"));
    let usage = read(&mut harness);
    assert_eq!((usage.outside(WEEK), usage.total(WEEK).spent), (140, 3));
}

#[test]
fn a_count_that_comes_late_is_taken_back_from_outside() {
    let mut harness = Harness::shared(no_jitter());
    metered(&mut harness);
    for _ in 0..30 {
        harness.pass(AN_INSTANT);
        harness.call(get("/user")).unwrap();
    }
    harness.pass(secs(120));
    once(&mut harness, no_jitter(), get("/user"));
    assert!(read(&mut harness).outside(WEEK) > 0);

    let busy = harness.pacer.clone();
    flush(&mut harness, &busy);
    let usage = read(&mut harness);
    assert_eq!((usage.outside(WEEK), usage.total(WEEK).spent), (0, 31));
    assert_eq!(
        usage.total(secs(60)).spent,
        1,
        "late counts keep their date"
    );
}

#[test]
fn the_tokens_of_one_identity_are_not_outside_each_other() {
    let mut harness = Harness::shared(no_jitter());
    metered(&mut harness);
    for token in ["token one", "token two", "token one"] {
        let request = get("/user").with("authorization", token);
        once(&mut harness, no_jitter().identity("ann"), request);
    }
    let usage = read(&mut harness);
    assert_eq!((usage.outside(WEEK), usage.budgets(WEEK).len()), (0, 1));
}

#[test]
fn the_forecast_goes_by_the_last_ten_minutes_whoever_spends() {
    let mut harness = Harness::shared(no_jitter());
    let used = metered(&mut harness);
    let spend = |harness: &mut Harness, each_minute: u32| {
        for _ in 0..15 {
            harness.pass(secs(60));
            used.set(used.get() + each_minute - 1);
            once(harness, no_jitter(), get("/user"));
        }
        let usage = read(harness);
        let pacer = harness.pacer.clone();
        let forecast = pacer.forecast(&usage, &harness.refreshed(&pacer).budgets[0]);
        assert_eq!(forecast, usage.budgets(WEEK)[0].forecast);
        (forecast.rate_per_hour, forecast.runs_out_in)
    };
    assert_eq!(spend(&mut harness, 10), (600, None));
    assert_eq!(
        spend(&mut harness, 200),
        (12_000, Some(secs(1850 * 60 / 200)))
    );
    harness.pass(secs(600));
    assert_eq!(
        read(&mut harness).budgets(WEEK)[0].forecast.rate_per_hour,
        0
    );
}

#[test]
fn a_week_is_kept_and_can_be_cut_by_time() {
    let mut harness = Harness::shared(no_jitter());
    metered(&mut harness);
    for _ in 0..9 * 24 * 3 {
        harness.pass(secs(20 * 60));
        once(&mut harness, named("bot"), get("/user"));
    }
    assert!(harness.store.records.contains_key(ARCHIVE));
    harness.pass(secs(3));
    let usage = read(&mut harness);
    assert_eq!([1, 5].map(|span| usage.total(secs(span)).requests), [0, 1]);
    for hours in [1, 6, 24, 72, 168] {
        let (span, exact) = (secs(hours * 3600), hours * 3);
        let counted = usage.total(span).spent;
        assert!(
            (exact..=exact + exact / 6 + 1).contains(&counted),
            "{hours}: {counted}"
        );
        let series = usage.series(span);
        let charted: u64 = series.iter().map(|step| step.counts.spent).sum();
        assert!((exact..=exact + 3).contains(&charted), "{hours}: {charted}");
        assert!(
            series
                .windows(2)
                .all(|it| it[1].at - it[0].at == Usage::step(span))
        );
        let points = &usage.budgets(span)[0].points;
        assert!(points.len() as u64 >= hours && points.iter().all(|it| it.remaining >= 4997));
    }
    harness.pass(WEEK + secs(7 * 3600));
    let usage = read(&mut harness);
    assert_eq!(
        (usage.total(WEEK).requests, usage.budgets(WEEK).len()),
        (0, 0)
    );
}

#[test]
fn the_records_stay_bounded_and_keep_the_total_and_the_greatest() {
    let mut harness = Harness::shared(named("sweep").no_cache());
    for number in 0..3000 {
        harness.pass(millis(100));
        let repository = if number % 100 == 99 { 0 } else { number };
        let request = get(&format!("/repos/acme/r{repository}"));
        harness
            .call(request.with("ghpace-caller", &format!("c{repository}")))
            .unwrap();
        harness.drop_last_call();
        assert!(harness.store.records[INBOX].len() < 16 << 10);
    }
    let pacer = harness.pacer.clone();
    flush(&mut harness, &pacer);
    assert!(harness.store.records[ARCHIVE].len() < 40 << 10);
    let repositories = table(&mut harness, Grouping::Repository, WEEK);
    assert_eq!(
        (repositories.len(), repositories["acme/r0"]),
        (501, [31, 31, 0])
    );
    assert_eq!(repositories.values().map(|row| row[0]).sum::<u64>(), 3000);
    let own = pacer.own_usage(Grouping::Caller);
    let total: u64 = own.iter().map(|(_, counts)| counts.requests).sum();
    assert_eq!((own.len(), total), (101, 3000));
}

#[test]
fn counting_rides_on_the_operation_that_ends_a_call() {
    let mut harness = Harness::shared(no_jitter());
    let mut folds = 0;
    for seed in 0..300 {
        harness.pass(secs(1));
        let (head, _) = get("/user").into_parts();
        let mut call = Harness::process(named("loop"), seed).begin(head, Payload::Bytes(b""));
        let (mut event, mut steps) = (Event::Ready, Vec::new());
        loop {
            event = match call.step(harness.now, event) {
                Command::Store(op) => {
                    let keys = format!("{op:?}");
                    let held = [(ARCHIVE, "fold"), (INBOX, "counts")];
                    let held = held.into_iter().find(|(key, _)| keys.contains(key));
                    steps.push(held.map_or("store", |(_, name)| name));
                    Event::Stored(harness.execute(op))
                }
                Command::Send(_) => {
                    steps.push("send");
                    let answer = http::Response::builder().status(204).body(());
                    Event::Head(answer.unwrap().into_parts().0)
                }
                Command::Done(_) => break,
                other => panic!("{other:?}"),
            };
        }
        folds += u32::from(steps.pop_if(|last| *last == "fold").is_some());
        assert_eq!(steps, ["store", "send", "counts"]);
    }
    assert!((1..=4).contains(&folds), "{folds}");
    assert_eq!(read(&mut harness).total(WEEK).requests, 300);
}

#[test]
fn a_busy_process_delivers_about_once_a_second() {
    let mut harness = Harness::shared(limits(|limits| limits.rest_points = 10_000));
    let mut deliveries = 0;
    for _ in 0..1000 {
        harness.pass(millis(10));
        let before = harness.store.records.get(INBOX).cloned();
        harness.call(get("/user")).unwrap();
        harness.drop_last_call();
        deliveries += u32::from(harness.store.records.get(INBOX) != before.as_ref());
    }
    assert!((10..=18).contains(&deliveries), "{deliveries}");
    let op = harness.execute(harness.pacer.read_usage());
    let own_view = harness.pacer.usage(harness.now, op).unwrap();
    assert_eq!(own_view.total(WEEK).requests, 1000);
}

/// Operations are lost before or after they take effect, come back late, or meet an outage.
#[test]
fn each_request_counts_once_whatever_becomes_of_the_operations() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut harness = Harness::shared(no_jitter());
        metered(&mut harness);
        let pacers = [1, 2, 3]
            .map(|seed| Harness::process(named("a-long-name-fills-it-soon").no_cache(), seed));
        let mut late = Vec::new();
        for _ in 0..400 {
            harness.pass(millis(random.u64(..4000)));
            harness.store.is_down ^= random.u8(..if harness.store.is_down { 10 } else { 60 }) == 0;
            let pacer = &pacers[random.usize(..3)];
            for _ in 0..random.u8(..3) {
                harness.call_on(pacer, get("/user")).unwrap();
                harness.drop_last_call();
            }
            match (pacer.flush_usage(harness.now, true), random.u8(..4)) {
                (Some(op), 0) => drop(harness.execute(op)),
                (Some(op), 1) => late.push((pacer, op)),
                _ => {}
            }
            if let Some((pacer, op)) = late.pop_if(|_| random.bool()) {
                let op = harness.execute(op);
                pacer.refreshed(harness.now, op);
            }
        }
        harness.store.is_down = false;
        harness.pass(secs(60));
        for pacer in &pacers {
            harness.refreshed(pacer);
            flush(&mut harness, pacer);
        }
        let (usage, sent) = (read(&mut harness), harness.sent.len() as u64);
        let counted = (usage.total(WEEK).spent, usage.outside(WEEK));
        assert_eq!(counted, (sent, 0), "seed {seed}");
    }
}

#[test]
fn a_fold_that_is_cut_off_halfway_counts_nothing_twice() {
    let mut harness = Harness::shared(no_jitter());
    let mut before_fold = Vec::new();
    while !harness.store.records.contains_key(ARCHIVE) {
        before_fold = harness
            .store
            .records
            .get(INBOX)
            .cloned()
            .unwrap_or_default();
        harness.pass(secs(1));
        once(&mut harness, named("loop"), get("/user"));
    }
    harness.store.records.insert(INBOX.into(), before_fold);
    for _ in 0..3 {
        once(&mut harness, named("loop"), get("/user"));
        assert_eq!(
            read(&mut harness).total(WEEK).requests,
            harness.sent.len() as u64
        );
    }
    assert!(harness.store.records[INBOX].len() < 1000);
}

#[test]
fn damaged_records_begin_anew_and_a_later_releases_are_left_alone() {
    let mut harness = Harness::shared(no_jitter());
    once(&mut harness, named("ann"), get("/user"));
    harness
        .store
        .records
        .get_mut(INBOX)
        .unwrap()
        .extend(b"junk");
    harness.store.records.insert(ARCHIVE.into(), b"junk".into());
    for _ in 0..2 {
        harness.call(get("/user")).unwrap();
    }
    assert_eq!(read(&mut harness).total(WEEK).requests, 3);

    harness
        .store
        .records
        .insert(INBOX.into(), b"ghpace\x03".into());
    harness.call(get("/user")).unwrap();
    assert_eq!(harness.store.records[INBOX], b"ghpace\x03");
    assert_eq!(harness.ticks, []);
}

#[test]
fn any_process_can_see_what_waits_and_why() {
    let mut harness = Harness::shared(no_jitter().identity("ann"));
    harness.script([pause(60)]);
    harness.start(label());
    harness.pass(secs(10));
    let reader = Harness::process(no_jitter(), 1);
    harness.refreshed(&reader);
    let [queue] = &reader.queues(harness.now)[..] else {
        panic!("one queue waits");
    };
    assert_eq!(queue.identity.as_deref(), Some("ann"));
    assert_eq!(
        queue.endpoint.as_deref(),
        Some("POST /repos/{owner}/{repo}/labels")
    );
    assert_eq!(
        (queue.kind(), queue.remaining),
        ("secondary", Some(secs(50)))
    );
    assert_eq!(read(&mut harness).total(WEEK).refusals, 1);
}
