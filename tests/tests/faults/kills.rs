//! A journalled batch that is killed again and again.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::Duration;

use ghpace::sandbox::{Options, Sandbox};
use ghpace_tests::{TOKEN, program};
use serde_json::json;

const KILLS: usize = 200;
/// More than the killed runs get through, and fewer than the sandbox's log holds.
const WRITES: usize = 600;
const LATENCY: Duration = Duration::from_millis(2);
/// The short lease keeps each run from waiting for the write that the last one had in flight.
const COMMAND: &str = "batch plan --journal journal --store store --no-preflight --no-settle --lease 20ms \
                       --write-rate 1000000 --write-window 1000000 --rest-points 1000000";

#[test]
#[ignore = "starts the program 200 times"]
fn no_write_is_doubled_or_unaccounted_for() {
    let github = Sandbox::start(Options {
        unlimited: true,
        latency: LATENCY,
        ..Options::default()
    })
    .unwrap();
    let program = program!(github.url());
    let path = |index| format!("/repos/acme/r{index}/labels");
    let line = |index| json!({"method": "POST", "path": path(index), "body": {"name": "fresh"}});
    program.write(
        "plan",
        String::from_iter((0..WRITES).map(|index| format!("{}\n", line(index)))),
    );

    let mut rng = fastrand::Rng::with_seed(9);
    for _ in 0..KILLS {
        let before = github.summary().requests;
        let mut command = program.command(COMMAND.split_whitespace());
        let mut run = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // One kill in ten lands in the start-up, and the rest somewhere in the next few writes.
        let in_start_up = rng.u8(..10) == 0;
        while !in_start_up
            && github.summary().requests == before
            && run.try_wait().unwrap().is_none()
        {
            std::thread::sleep(LATENCY / 4);
        }
        std::thread::sleep(LATENCY.mul_f64(3.0 * rng.f64()));
        run.kill().unwrap();
        assert_eq!(run.wait().unwrap().code(), None, "it ended before the kill");
    }
    let last = program.run(COMMAND.split_whitespace()).exits(1);

    let mut arrivals = HashMap::<_, usize>::new();
    for request in github.log() {
        *arrivals.entry(request.target).or_default() += 1;
    }
    let results = last.results();
    assert_eq!(results.len(), WRITES);
    let mut unknown = 0;
    for (index, result) in results.iter().enumerate() {
        match (result["outcome"].as_str(), arrivals.get(&path(index))) {
            (Some("ok"), Some(1)) => {}
            (Some("unknown"), None | Some(1)) => unknown += 1,
            (_, times) => panic!("sent {times:?} times: {result}"),
        }
    }
    assert!((1..=KILLS).contains(&unknown), "{unknown} are unknown");
    println!("{KILLS} kills left {unknown} of {WRITES} writes unknown");
    for file in program.home().read_dir().unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(TOKEN));
    }
}
