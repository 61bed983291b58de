//! Files that cannot grow. A cap on file size stands in for a full disk, since it needs no privilege.

use ghpace::sandbox::{Options, Sandbox};
use ghpace_tests::{Program, program};

use crate::run_after;

const WRITES: usize = 20;

fn stage() -> (Sandbox, Program) {
    let github = Sandbox::start(Options::default()).unwrap();
    let program = program!(github.url());
    let line = |index| {
        format!(r#"{{"method":"POST","path":"repos/acme/r{index}/labels","body":{{"name":"a"}}}}"#)
            + "\n"
    };
    program.write("plan", String::from_iter((0..WRITES).map(line)));
    (github, program)
}

/// With the signal ignored, a write past the cap fails.
fn room_for(blocks: u32) -> String {
    format!("trap '' XFSZ; ulimit -f {blocks}")
}

#[test]
fn a_plan_runs_with_one_warning_where_the_store_has_little_room_or_none() {
    for blocks in [0, 100] {
        let (github, program) = stage();
        let run = run_after(&program, &room_for(blocks), "batch plan").exits(0);
        assert_eq!(
            run.stderr.matches("warning: the store").count(),
            1,
            "{run:?}"
        );
        assert_eq!(github.summary().writes, WRITES as u64);
    }
}

#[test]
fn a_full_journal_stops_the_run_and_the_next_repeats_nothing() {
    const COMMAND: &str = "batch plan --journal journal --store memory";
    let (github, program) = stage();
    for blocks in 0..4 {
        let run = run_after(&program, &room_for(blocks), COMMAND).exits(1);
        assert!(
            run.stderr.contains("cannot write to the journal"),
            "{run:?}"
        );
    }
    assert_eq!(program.run(COMMAND.split(' ')).results().len(), WRITES);
    let writes = github
        .log()
        .into_iter()
        .filter(|request| request.method == "POST");
    let expected = (0..WRITES).map(|index| format!("/repos/acme/r{index}/labels"));
    assert_eq!(
        Vec::from_iter(writes.map(|request| request.target)),
        Vec::from_iter(expected)
    );
}
