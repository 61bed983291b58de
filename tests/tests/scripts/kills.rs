//! A script that sends in parallel, killed again and again.

use std::process::Command;
use std::time::Duration;

use ghpace::sandbox::Action;
use ghpace_tests::Finished;

use crate::{Stage, kill};

/// `GHPACE_KILLS` asks for another number.
const KILLS: usize = 15;
/// Every run replays from the top, so short scripts keep the test quick.
const ROWS: usize = 8;
const WRITES_IN_A_ROW: usize = 5;
const LATENCY: Duration = Duration::from_millis(4);
/// A kill seldom falls between a write's record and its arrival, so every Nth is dropped unserved.
const DROP_EVERY: usize = 20;
const COMMAND: &str = "exec --store store --resend-missing --no-intercept --concurrent-writes 4 \
                       --lease 20ms --minute 3s --notify-spacing 0 --notify-per-hour 1000000 \
                       --write-rate 1000000 --write-window 1000000 --rest-points 1000000";

fn command(stage: &Stage, repository: &str) -> Command {
    let script = format!("--journal {repository} -- python3 -S pool.py {repository} {ROWS}");
    stage
        .program
        .command(format!("{COMMAND} {script}").split_whitespace())
}

/// Starts a run and kills it. False if it ended first.
fn kill_a_run(stage: &Stage, repository: &str, rng: &mut fastrand::Rng) -> bool {
    let (github, before) = (&stage.github, stage.github.summary());
    let mut run = stage.start(&mut command(stage, repository));
    // One kill in ten lands in the start-up, one among the looks, and the rest in the next few writes.
    let moment = rng.u8(..10);
    let has_come = || match moment {
        0 => true,
        1 => github.summary().requests > before.requests,
        _ => github.summary().writes > before.writes,
    };
    while !has_come() {
        if let Some(status) = run.try_wait().unwrap() {
            assert!(status.success(), "{}", stage.read("stderr"));
            return false;
        }
        std::thread::sleep(LATENCY / 4);
    }
    std::thread::sleep(LATENCY.mul_f64(3.0 * rng.f64()));
    kill(&mut run).is_none()
}

fn check(stage: &Stage, repository: &str) {
    let texts = |list: &str, field| stage.texts(&format!("/repos/acme/{repository}/{list}"), field);
    let rows = |prefix: &str| Vec::from_iter((0..ROWS).map(|row| format!("{prefix}{row}")));
    assert_eq!(texts("issues", "title"), rows("Row "));
    assert_eq!(texts("issues", "state"), ["closed"; ROWS]);
    assert_eq!(texts("labels", "name"), rows("row-"));
    for number in 1..=ROWS {
        assert_eq!(
            texts(&format!("issues/{number}/comments"), "body"),
            ["+1"; 2]
        );
    }
}

#[test]
#[ignore = "needs Python"]
fn no_write_is_doubled_lost_or_left_in_doubt() {
    let stage = Stage::new();
    stage
        .program
        .write("pool.py", include_str!("fixtures/pool.py"));
    stage.github.model().options_mut().latency = LATENCY;
    let mut arrivals = 0;
    stage.github.model().intercept(move |request| {
        let is_write = request.method() != "GET";
        arrivals += usize::from(is_write);
        match is_write && arrivals % DROP_EVERY == 0 {
            true => Action::Drop,
            false => Action::Serve,
        }
    });
    let wanted = std::env::var("GHPACE_KILLS").map_or(KILLS, |it| it.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(14);
    let (mut kills, mut writes, mut settled) = (0, 0, 0);
    while kills < wanted {
        let repository = format!("r{writes}");
        let labels = format!("/repos/acme/{repository}/labels");
        stage.github.model().seed(&labels, []);
        while kills < wanted && kill_a_run(&stage, &repository, &mut rng) {
            kills += 1;
        }
        Finished::from(command(&stage, &repository).output().unwrap()).exits(0);
        writes += ROWS * WRITES_IN_A_ROW;
        assert_eq!(stage.github.summary().writes, writes as u64);
        check(&stage, &repository);
        settled += stage.read(&repository).matches("\"settled\":true").count();
    }
    assert!(settled > 0, "no kill cut a write off");
    println!("{kills} kills: {settled} of {writes} writes were settled by a look");
}
