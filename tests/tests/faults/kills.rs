//! Journalled batches that are killed again and again.

use std::collections::HashSet;
use std::process::Stdio;
use std::time::Duration;

use ghpace::sandbox::{Action, Options, Sandbox};
use ghpace_tests::{Program, TOKEN, program};
use serde_json::{Value, json};

const KILLS: usize = 200;
/// Every start checks its whole plan, so short plans keep the test quick.
const REPOSITORIES_IN_A_PLAN: usize = 4;
const LATENCY: Duration = Duration::from_millis(2);
/// A kill seldom falls between a write's record and its arrival, so every Nth is dropped unserved.
const DROP_EVERY: usize = 20;
/// The short lease keeps each run from waiting for the write that the last one had in flight.
const COMMAND: &str = "batch plan --journal journal --store store --no-preflight --resend-missing \
                       --lease 20ms --minute 60ms --notify-spacing 0 --notify-per-hour 1000000 \
                       --write-rate 1000000 --write-window 1000000 --rest-points 1000000";

fn lines(repository: usize) -> [Value; 5] {
    let path = |rest| format!("/repos/acme/r{repository}/{rest}");
    let comment = json!({"method": "POST", "path": path("issues/{{issue.number}}/comments"), "body": {"body": "Me too"}});
    [
        json!({"method": "POST", "path": path("labels"), "body": {"name": "fresh"}}),
        json!({"method": "POST", "path": path("issues"), "body": {"title": "Crash"}, "as": "issue"}),
        comment.clone(),
        comment,
        json!({"method": "PATCH", "path": path("issues/{{issue.number}}"), "body": {"state": "closed"}}),
    ]
}

/// Starts a run and kills it. False if it finished first.
fn kill_a_run(github: &Sandbox, program: &Program, rng: &mut fastrand::Rng) -> bool {
    let before = github.summary();
    let mut command = program.command(COMMAND.split_whitespace());
    let mut run = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // One kill in ten lands in the start-up, one among the looks, and the rest in the next few writes.
    let moment = rng.u8(..10);
    let has_come = || match moment {
        0 => true,
        1 => github.summary().requests > before.requests,
        _ => github.summary().writes > before.writes,
    };
    while !has_come() && run.try_wait().unwrap().is_none() {
        std::thread::sleep(LATENCY / 4);
    }
    std::thread::sleep(LATENCY.mul_f64(3.0 * rng.f64()));
    run.kill().unwrap();
    run.wait().unwrap().code().is_none()
}

/// The repository has each thing once, and each of the twin comments is claimed by one line.
fn check(github: &Sandbox, repository: usize, results: &[Value]) {
    let path = |list| format!("/repos/acme/r{repository}/{list}");
    let [labels, issues, comments] =
        ["labels", "issues", "issues/1/comments"].map(|list| github.model().items(&path(list)));
    assert_eq!([labels.len(), issues.len(), comments.len()], [1, 1, 2]);
    assert_eq!(issues[0]["state"], "closed");
    let claimed = HashSet::<_>::from_iter(results[2..4].iter().map(|it| &it["body"]["id"]));
    assert_eq!(claimed, comments.iter().map(|it| &it["id"]).collect());
}

#[test]
#[ignore = "starts the program 200 times"]
fn no_write_is_doubled_lost_or_left_unknown() {
    let github = Sandbox::start(Options {
        unlimited: true,
        latency: LATENCY,
        items: 0,
        ..Options::default()
    })
    .unwrap();
    let mut arrivals = 0;
    github.model().intercept(move |request| {
        let is_write = request.method() != "GET";
        arrivals += usize::from(is_write);
        match is_write && arrivals % DROP_EVERY == 0 {
            true => Action::Drop,
            false => Action::Serve,
        }
    });
    let program = program!(github.url());
    let mut rng = fastrand::Rng::with_seed(9);
    let (mut kills, mut writes, mut settled) = (0, 0, 0);
    for first in (0..).step_by(REPOSITORIES_IN_A_PLAN) {
        let repositories = first..first + REPOSITORIES_IN_A_PLAN;
        for repository in repositories.clone() {
            let labels = format!("/repos/acme/r{repository}/labels");
            github.model().seed(&labels, []);
        }
        let plan = Vec::from_iter(repositories.clone().flat_map(lines));
        writes += plan.len();
        program.write("plan", Value::from(plan).to_string());
        while kills < KILLS && kill_a_run(&github, &program, &mut rng) {
            kills += 1;
        }
        let results = program.run(COMMAND.split_whitespace()).exits(0).results();
        assert_eq!(results.len(), 5 * REPOSITORIES_IN_A_PLAN);
        assert_eq!(github.summary().writes, writes as u64);
        for (repository, results) in repositories.zip(results.chunks(5)) {
            check(&github, repository, results);
        }
        settled += results.iter().filter(|it| it["settled"] == true).count();
        if kills == KILLS {
            break;
        }
        std::fs::remove_file(program.home().join("journal")).unwrap();
    }
    assert!(settled > 0, "no kill cut a write off");
    println!("{KILLS} kills: {settled} of {writes} writes were settled by a look");
    for file in program.home().read_dir().unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(TOKEN));
    }
}
