//! A script whose writes are not those of its journal.

use crate::{ISSUES, Stage, assert_says};

fn report(time: &str) -> String {
    format!("issue Report -f body='Made at {time}'; test -e mended; issue Next; touch ended")
}

#[test]
fn one_that_puts_the_time_in_a_write_is_stopped_and_told_how_to_go_on() {
    let stage = Stage::new();
    stage.run("", &report("12:00")).exits(1);
    stage.program.write("mended", "");
    let careless = format!("set +e; {}", report("12:05"));
    let run = stage.run("", &careless).exits(2);
    let parts = [
        "recorded  POST /repos/acme/web/issues \"Report\"  (request 1",
        "- \"Made at 12:00\"\n    + \"Made at 12:05\"",
        "add --ignore-field body\n",
    ];
    assert_says(&run, &parts);
    assert_eq!(stage.titles(), ["Report"]);
    assert!(!stage.program.home().join("ended").exists());

    let run = stage.run("--ignore-field body", &report("12:09")).exits(0);
    assert_eq!(run.stdout, "1\n2\n");
    assert_eq!(stage.titles(), ["Next", "Report"]);
}

#[test]
fn such_a_write_in_doubt_is_looked_for_as_it_was_sent() {
    let stage = Stage::new();
    stage.kill_in_flight(&report("12:00"));
    let flags = "--ignore-field body --resend-missing";
    assert_eq!(stage.run(flags, &report("12:05")).exits(1).stdout, "1\n");
    assert_eq!(stage.texts(ISSUES, "body"), ["Made at 12:00"]);
}

#[test]
fn the_time_in_a_files_name_is_noticed_too() {
    let stage = Stage::new();
    let script = |time| {
        format!("api -X PUT repos/acme/web/contents/logs/{time} -f message=m -f content=YQ==")
    };
    stage.run("", &script(1200)).exits(0);
    assert_says(
        &stage.run("", &script(1205)).exits(2),
        &["--ignore-field @url"],
    );
    stage.run("--ignore-field @url", &script(1209)).exits(0);
    assert_eq!(stage.github.summary().writes, 1);
}

#[test]
fn a_write_can_be_added_at_the_end_or_elsewhere_and_among_the_others_with_leave() {
    let stage = Stage::new();
    stage.run("", "issue A; issue C").exits(0);
    stage
        .run(
            "",
            "api repos/acme/web/labels -f name=new; issue A; issue C; issue D",
        )
        .exits(0);
    let longer = "issue A; issue B; issue C; issue D";
    assert_says(&stage.run("", longer).exits(2), &["--allow-new-writes"]);
    let run = stage.run("--allow-new-writes", longer).exits(0);
    assert_says(&run, &["did not ask for 1 recorded write"]);
    assert_eq!(stage.titles(), ["A", "B", "C", "D"]);
}

#[test]
fn a_new_write_that_overtakes_a_recorded_one_waits_for_it() {
    let stage = Stage::new();
    stage.run("", "issue A").exits(0);
    let script = "issue B & until [ $(api _ghpace/status -q .relay.waiting) = 1 ]; do :; done; issue A; wait $!";
    stage.run("", script).exits(0);
    assert_eq!(stage.titles(), ["A", "B"]);
}

/// The run's output ends only when all who could write to it have gone.
#[test]
#[cfg(target_os = "linux")]
fn a_loop_in_a_pipeline_is_stopped_with_its_script() {
    let stage = Stage::new();
    let script = |time| {
        format!(
            "set +e; seq 2 | while read row; do issue $row-{time} > /dev/null; echo moved; done"
        )
    };
    assert_eq!(stage.run("", &script(1200)).stdout, "moved\nmoved\n");
    assert_eq!(stage.run("", &script(1205)).exits(2).stdout, "");
}

#[test]
fn a_repository_in_another_letter_case_is_no_new_path() {
    let stage = Stage::new();
    stage.run("", "issue A").exits(0);
    let script = "api repos/Acme/Web/issues -f title=A";
    assert_says(&stage.run("", script).exits(2), &["--ignore-field @url"]);
    stage.run("--ignore-field @url", script).exits(0);
    assert_eq!(stage.titles(), ["A"]);
}
