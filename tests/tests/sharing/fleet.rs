//! Many processes behave as one.

use std::process::{Child, Stdio};
use std::time::Duration;

use ghpace_tests::redis_server::Server;
use ghpace_tests::{Finished, Program, TOKEN, eventually, program};

use crate::{create_label, read_pull, sandbox};

fn start(program: &Program, store: &str, plan: &str, flags: &str) -> Child {
    let mut command = program.command(["batch", plan, "--store", store, "--progress", "json"]);
    command
        .args(flags.split_whitespace())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn finish(worker: Child) -> Finished {
    let finished = Finished::from(worker.wait_with_output().unwrap()).exits(0);
    assert!(
        finished
            .events()
            .iter()
            .all(|event| event["event"] != "store_lost"),
        "{finished:#?}"
    );
    finished
}

/// The minute is cut to a second, and holds 30 writes. Alone, each worker would send its three at once.
fn sixty_four_keep_one_pace_though_some_are_killed(store: &str) {
    let github =
        sandbox(|options| (options.minute, options.write_limit) = (Duration::from_secs(1), 30));
    let program = program!(github.url());
    let flags = "--minute 1s --write-window 30 --write-rate 30 --lease 500ms";
    let plans: Vec<_> = (0..64)
        .map(|worker| {
            let plan = (0..2)
                .map(|step| create_label(&format!("w{worker}-{step}")) + &read_pull(step + 1))
                .collect::<String>();
            program.write(&format!("{worker}.jsonl"), plan)
        })
        .collect();
    let mut workers: Vec<_> = plans
        .iter()
        .map(|plan| start(&program, store, plan.to_str().unwrap(), flags))
        .collect();

    for kill in 1..=8 {
        eventually("more has been written", || {
            github.summary().writes >= kill * 10
        });
        let mut victim = workers.swap_remove(kill as usize * 6);
        victim.kill().unwrap();
        victim.wait().unwrap();
    }
    for worker in workers {
        let outcomes: Vec<_> = finish(worker)
            .results()
            .iter()
            .map(|result| result["outcome"].clone())
            .collect();
        assert_eq!(outcomes, ["ok"; 4]);
    }
    let summary = github.summary();
    assert_eq!((summary.trips, summary.early_sends), (0, 0));
}

fn pollers_pay_once_for_each_change(store: &str) {
    let github = sandbox(|options| options.latency = Duration::from_millis(20));
    let program = program!(github.url());
    program.write("plan", (1..=6).map(read_pull).collect::<String>());
    let poll = || {
        (0..5)
            .map(|_| start(&program, store, "plan", ""))
            .collect::<Vec<_>>()
            .into_iter()
            .map(finish)
            .collect::<Vec<_>>()
    };

    poll();
    assert_eq!(github.summary().quota, 6);
    program
        .run([
            "api",
            "-X",
            "PATCH",
            "repos/acme/web/pulls/2",
            "-f",
            "title=changed",
            "--store",
            store,
        ])
        .exits(0);
    assert!(
        poll()
            .iter()
            .all(|poller| poller.results()[1]["body"]["title"] == "changed")
    );
    assert_eq!(github.summary().quota, 6 + 1 + 1);
}

#[test]
#[ignore = "starts 64 processes"]
fn a_fleet_on_sqlite() {
    sixty_four_keep_one_pace_though_some_are_killed("new/store.sqlite");
}

#[test]
#[ignore = "needs redis-server"]
fn a_fleet_on_redis() {
    let redis = Server::start("");
    sixty_four_keep_one_pace_though_some_are_killed(&redis.url());
}

#[test]
fn pollers_on_sqlite() {
    pollers_pay_once_for_each_change("store.sqlite");
}

#[test]
#[ignore = "needs redis-server"]
fn pollers_on_redis() {
    let redis = Server::start("");
    pollers_pay_once_for_each_change(&redis.url());
}

#[test]
fn with_no_set_up_a_later_process_knows_of_a_pause_and_the_store_holds_no_token() {
    let github = sandbox(|options| options.refuse_every = 2.try_into().ok());
    let program = program!(github.url());
    let get = || program.run(["api", "user", "--max-wait", "0"]);
    get().exits(0);
    get().exits(75);
    get().exits(75);
    assert_eq!(github.summary().requests, 2);

    let files: Vec<_> = std::fs::read_dir(program.home().join(".cache/ghpace"))
        .unwrap()
        .map(|file| std::fs::read(file.unwrap().path()).unwrap())
        .collect();
    let holds = |text: &str| {
        files
            .iter()
            .any(|bytes| String::from_utf8_lossy(bytes).contains(text))
    };
    assert!(holds("\"login\":\"alice\"") && !holds(TOKEN));
}

#[test]
fn requests_in_flight_end_while_nobody_reads_the_results() {
    let github = sandbox(|options| options.latency = Duration::from_millis(20));
    let program = program!(github.url());
    // Each result is larger than a pipe, since it repeats its line's id.
    let line = |number| {
        format!(
            "{}\n",
            serde_json::json!({ "id": "x".repeat(100_000), "path": format!("repos/acme/web/pulls/{number}") })
        )
    };
    program.write("plan", (1..=40).map(line).collect::<String>());
    let worker = start(&program, "store", "plan", "--lease 1h");
    eventually("its first requests have left", || {
        github.summary().requests > 2
    });
    eventually("none is in flight", || {
        let status = program.run(["status", "--json", "--store", "store"]);
        status.results()[0]["in_flight"] == 0
    });
    assert_eq!(finish(worker).results().len(), 40);
}

#[test]
fn a_reserve_given_alone_is_left_in_full() {
    let github = sandbox(|_| {});
    let program = program!(github.url());
    program.run(["api", "rate_limit"]).exits(0);
    for (flags, reserve) in [
        ("--reserve 300", 300),
        ("--reserve 300 --reserve-divisor 50", 100),
        ("", 20),
    ] {
        let status = program.run(format!("status --json {flags}").split_whitespace());
        let budgets = status.results()[0]["budgets"].as_array().unwrap().clone();
        let core = budgets.iter().find(|budget| budget["resource"] == "core");
        assert_eq!(core.unwrap()["reserve"], reserve, "{flags}");
    }
}

#[test]
fn a_plan_leaves_room_for_a_single_call_unless_its_priority_is_normal() {
    for (flags, written) in [("", 19), ("--priority NORMAL", 20)] {
        let github = sandbox(|_| {});
        let program = program!(github.url());
        let plan = (0..30).map(|number| create_label(&format!("l{number}")));
        program.write("plan", plan.collect::<String>());
        let mut worker = start(
            &program,
            "store",
            "plan",
            &format!("--write-window 20 {flags}"),
        );
        eventually("the plan waits", || {
            let status = &program
                .run(["status", "--json", "--store", "store"])
                .results()[0];
            status["queues_waiting"] == 1 && status["writes"]["used"] == written
        });
        worker.kill().unwrap();
        worker.wait().unwrap();
        assert_eq!(github.summary().writes, written);
    }
}
