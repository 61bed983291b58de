//! A script that has not changed goes on where it ended.

use serde_json::json;

use crate::{ISSUES, Stage, answer, assert_says};

#[test]
fn a_script_sees_what_it_saw_and_goes_on_where_it_ended() {
    const SCRIPT: &str = r#"
        api repos/acme/web/issues -q length
        number=$(issue First)
        api repos/acme/web/issues/$number/comments -f body=+1 -q .id
        api repos/acme/web/issues -q length
        test -e mended || exit 9
        api repos/acme/web/issues/$number/comments -f body=+1 -q .id"#;
    let stage = Stage::new();
    let first = stage.run("", SCRIPT).exits(9);
    assert_says(&first, &["Journal: 0 replayed, 4 recorded"]);
    stage.program.write("mended", "");
    let second = stage.run("", SCRIPT).exits(0);
    assert!(second.stdout.starts_with(&first.stdout) && first.stdout.starts_with("0\n"));
    assert_says(&second, &["Journal: 4 replayed, 1 recorded"]);

    let third = stage.run("", SCRIPT).exits(0);
    assert_eq!(third.stdout, second.stdout);
    assert_says(&third, &["delete j to run the script afresh"]);
    assert_eq!(stage.github.summary().requests, 5);
    assert_eq!(
        stage.texts(&format!("{ISSUES}/1/comments"), "body"),
        ["+1"; 2]
    );
    let shown = stage.ghpace("journal show j").exits(0).stdout;
    assert!(
        shown.contains("2  done      POST /repos/acme/web/issues \"First\"\n"),
        "{shown}"
    );
    assert!(shown.ends_with("5 requests: 5 done, 0 failed, 0 in doubt, 0 to do\n"));
}

#[test]
fn a_body_is_the_same_in_any_order_of_its_keys_and_at_any_size() {
    let stage = Stage::new();
    let script = "api repos/acme/web/issues --input body -q .number
        api 'repos/acme/web/releases/1/assets?name=a' --input asset -H Content-Type:application/zip -q .size";
    stage.program.write("asset", vec![0xff; 2 << 20]);
    for body in [
        r#"{"title":"A","body":"B"}"#,
        "{\"body\": \"B\",\n\"title\": \"A\"}",
    ] {
        stage.program.write("body", body);
        assert_eq!(stage.run("", script).exits(0).stdout, "1\n2097152\n");
    }
    assert_eq!(stage.github.summary().writes, 2);
    stage.program.write("asset", vec![0xfe; 2 << 20]);
    assert_says(
        &stage.run("", script).exits(2),
        &["2097152 bytes with the SHA-256"],
    );
}

#[test]
fn the_failure_that_ended_a_script_is_tried_again_and_one_that_it_passed_is_not() {
    const SCRIPT: &str = "issue A || echo passed; issue B; api repos/acme/web --silent; issue C";
    let (stage, refusal) = (Stage::new(), || answer(422, &json!({"message": "No"})));
    let serve = ghpace::sandbox::Action::Serve;
    stage
        .github
        .model()
        .script("/issues", [refusal(), serve, refusal()]);
    stage.run("", SCRIPT).exits(1);
    assert!(stage.run("", SCRIPT).exits(0).stdout.contains("passed"));
    assert_eq!(stage.titles(), ["B", "C"]);
    assert_eq!(stage.requests_to("/web"), 2);
    assert!(
        !stage
            .run("--retry-failed", SCRIPT)
            .exits(0)
            .stdout
            .contains("passed")
    );
    stage.run("", SCRIPT).exits(0);
    assert_eq!(stage.titles(), ["A", "B", "C"]);
}

#[test]
fn a_replay_has_todays_limits() {
    let stage = Stage::new();
    stage.github.model().options_mut().unlimited = false;
    let remaining = || {
        let run = stage.run("", "api -i repos/acme/web").exits(0);
        let (_, rest) = run.stdout.split_once("X-Ratelimit-Remaining: ").unwrap();
        rest.split_whitespace()
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    let recorded = remaining();
    stage.ghpace("api repos/acme/other --store store").exits(0);
    assert_eq!(remaining(), recorded - 1);
    assert_eq!(stage.requests_to("/web"), 1);
}

#[test]
fn a_write_that_is_already_so_is_left_out_and_answered_as_if_made() {
    let stage = Stage::new();
    let labels = [json!({"name": "bug", "color": "ff0000"})];
    stage.github.model().seed("/repos/acme/web/labels", labels);
    let script =
        "for name in bug new; do api -i repos/acme/web/labels -f name=$name -f color=ff0000; done";
    for _ in 0..2 {
        let run = stage.run("--skip-unchanged", script).exits(0);
        assert_eq!(run.stdout.matches("201 Created").count(), 2, "{run:?}");
        assert_eq!(stage.github.summary().writes, 1);
    }
    assert_says(
        &stage.ghpace("exec --skip-unchanged true").exits(2),
        &["need --journal"],
    );
}

#[test]
fn a_journal_makes_the_priority_low() {
    let reserve = |flags| {
        let script =
            "api repos/acme/web --silent; api _ghpace/status -q '[.. | .reserve? | numbers][0]'";
        let stage = Stage::new();
        stage.github.model().options_mut().unlimited = false;
        let run = stage.run(flags, script).exits(0);
        run.stdout.trim().parse::<u32>().unwrap()
    };
    assert_eq!(reserve(""), 2 * reserve("--priority normal"));
}

/// The fixture ends after the first of two pages, and the sandbox has another port on each run.
#[test]
fn a_version_2_journal_resumes_in_a_rehearsal_and_nowhere_else() {
    const SCRIPT: &str = "api repos/acme/a/labels -f name=recorded -q .description
        api 'orgs/acme/teams?per_page=2' --paginate -q '.[].name'";
    let stage = Stage::new();
    stage
        .program
        .write("j", include_str!("fixtures/v2.journal"));
    assert_says(
        &stage.run("", SCRIPT).exits(2),
        &["against the built-in sandbox"],
    );
    let run = stage.run("--sandbox --sandbox-items 3", SCRIPT).exits(0);
    assert_eq!(run.stdout, "From the journal\nfirst\nsecond\nsample-3\n");
}

#[test]
fn a_plan_and_a_script_do_not_share_a_file() {
    let stage = Stage::new();
    stage.program.write("plan", r#"{"path":"user"}"#);
    stage.ghpace("batch plan --journal j").exits(0);
    assert_says(
        &stage.run("", "issue A").exits(2),
        &["the run of a plan, not of a script"],
    );
    std::fs::remove_file(stage.program.home().join("j")).unwrap();
    stage.run("", "issue A").exits(0);
    let run = stage.ghpace("batch plan --journal j").exits(2);
    assert_says(&run, &["the run of a script, not of a plan"]);
}

#[test]
fn a_journal_works_inside_another_exec() {
    let stage = Stage::new();
    let inner = stage.command("", "issue A");
    for _ in 0..2 {
        let mut outer = stage.program.command(["exec", "--"]);
        outer.arg(inner.get_program()).args(inner.get_args());
        assert_eq!(
            ghpace_tests::Finished::from(outer.output().unwrap())
                .exits(0)
                .stdout,
            "1\n"
        );
    }
    assert_eq!(stage.titles(), ["A"]);
}

#[test]
fn writes_that_a_script_went_on_without_are_made_by_the_next_run() {
    const SCRIPT: &str = "set +e; issue A; issue B; until issue C; do sleep 0.2; done";
    let stage = Stage::new();
    let refusal = ghpace::sandbox::Action::Refuse(std::time::Duration::from_secs(1));
    stage.github.model().options_mut().unlimited = false;
    stage.github.model().script("/issues", [refusal]);
    stage.run("--max-wait 0", SCRIPT).exits(0);
    assert_eq!(stage.titles().last().unwrap(), "C");
    assert_ne!(stage.titles()[0], "A");
    stage.run("", SCRIPT).exits(0);
    assert_eq!(stage.titles(), ["A", "B", "C"]);
}
