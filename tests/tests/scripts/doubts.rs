//! Writes whose answers were lost.

use ghpace::sandbox::Action;
use ghpace_tests::{Finished, eventually};
use serde_json::json;

use crate::{Stage, answer, assert_says};

const MUTATION: &str = r#"api graphql -f query='mutation { addStar(input: {starrableId: "x"}) { clientMutationId } }' -q .data.addStar.clientMutationId"#;

#[test]
fn a_write_that_a_kill_cut_off_is_found() {
    let stage = Stage::new();
    let script = "api -i repos/acme/web/issues -f title=A; issue B";
    stage.kill_in_flight(script);
    let shown = stage.ghpace("journal show j --json").exits(0).results();
    assert_eq!(shown[0]["state"], "in_doubt");
    stage.run("--no-settle", script).exits(1);
    let run = stage.run("", script).exits(0);
    assert!(run.stdout.contains("201 Created") && run.stdout.contains(r#""number":1"#));
    assert_says(&run, &["2 recorded (1 found by a look)"]);
    assert_eq!(stage.titles(), ["A", "B"]);
}

#[test]
fn a_502_is_hidden_if_the_write_is_found_and_otherwise_stops_a_script_that_would_retry() {
    let stage = Stage::new();
    let script = "issue A; until issue B; do :; done";
    let mut posts = 0;
    stage.github.model().intercept(move |request| {
        posts += usize::from(request.method() == "POST");
        match posts {
            _ if request.method() != "POST" => Action::Serve,
            1 => Action::FailAfterEffect,
            2 => answer(502, &json!({"message": "Server Error"})),
            _ => Action::Serve,
        }
    });
    for why in ["HTTP 502: Server Error", "it was not found"] {
        let run = stage.run("", script).exits(1);
        let request = "request 2 may have happened: POST /repos/acme/web/issues \"B\"";
        assert_says(&run, &[request, why, "--resend-missing"]);
        assert_eq!(stage.titles(), ["A"]);
    }
    assert_eq!(
        stage.run("--resend-missing", script).exits(0).stdout,
        "1\n2\n"
    );
    assert_eq!(stage.titles(), ["A", "B"]);
}

#[test]
fn a_write_that_no_read_shows_is_left_to_the_user() {
    let stage = Stage::new();
    stage
        .github
        .model()
        .script("/graphql", [Action::DropAfterEffect]);
    for _ in 0..2 {
        let run = stage.run("--resend-missing", MUTATION).exits(1);
        assert_says(&run, &["ghpace journal resolve j 1 --done"]);
    }
    let body = r#"{"data":{"addStar":{"clientMutationId":"mine"}}}"#;
    stage
        .ghpace(&format!("journal resolve j 1 --done --body {body}"))
        .exits(0);
    assert_eq!(stage.run("", MUTATION).exits(0).stdout, "mine\n");
    assert_eq!(stage.requests_to("/graphql"), 1);
    stage.ghpace("journal resolve j 1 --resend").exits(0);
    stage.run("", MUTATION).exits(0);
    assert_eq!(stage.requests_to("/graphql"), 2);
}

#[test]
fn a_client_that_hangs_up_and_sends_again_gets_the_first_answer() {
    let stage = Stage::new();
    stage.github.model().script("/issues", [Action::Hold]);
    let script = r#""$0" api repos/acme/web/issues -f title=A &
        until [ -e arrived ]; do sleep 0.01; done
        kill -9 $!; wait; touch gone; issue A; issue A"#;
    let mut command = stage.command("", script);
    let run = std::thread::spawn(move || command.output().unwrap());
    eventually("it arrives", || stage.github.summary().writes == 1);
    stage.program.write("arrived", "");
    eventually("it goes", || stage.program.home().join("gone").exists());
    stage.github.release();
    assert_eq!(
        Finished::from(run.join().unwrap()).exits(0).stdout,
        "1\n2\n"
    );
    assert_eq!(stage.titles(), ["A", "A"]);
}

#[test]
fn a_write_that_outlives_its_script_is_recorded() {
    let stage = Stage::new();
    stage.github.model().script("/graphql", [Action::Hold]);
    let script = format!(
        r#""$0" {MUTATION} & until [ -e arrived ]; do sleep 0.01; done; kill -9 $!; wait; touch gone; exit 3"#
    );
    let mut command = stage.command("", &script);
    let run = std::thread::spawn(move || command.output().unwrap());
    eventually("it arrives", || stage.requests_to("/graphql") == 1);
    stage.program.write("arrived", "");
    eventually("it goes", || stage.program.home().join("gone").exists());
    stage.github.release();
    Finished::from(run.join().unwrap()).exits(3);
    stage.run("", MUTATION).exits(0);
    assert_eq!(stage.requests_to("/graphql"), 1);
}

#[test]
fn a_file_that_is_found_is_shaped_like_the_answer_to_its_write() {
    let stage = Stage::new();
    stage.github.model().seed("/repos/acme/web/contents", []);
    let script = "api -X PUT repos/acme/web/contents/a -f message=m -f content=YQ== -q '[.content.path, .commit]'";
    stage
        .github
        .model()
        .script("/contents/a", [Action::FailAfterEffect]);
    for _ in 0..2 {
        assert_eq!(stage.run("", script).exits(0).stdout, "[\"a\",{}]\n");
    }
    assert_eq!(stage.github.summary().writes, 1);
}

/// A look goes by the time of the latest attempt.
#[test]
fn each_attempt_at_a_write_is_recorded_before_it_leaves() {
    let stage = Stage::new();
    stage.github.model().script("/issues", [Action::Drop]);
    stage.run("--resend-missing", "issue A").exits(0);
    assert_eq!(stage.journal().matches("{\"sent\":").count(), 2);
    assert_eq!(stage.titles(), ["A"]);
}

#[test]
fn a_mutation_with_errors_stops_the_script_unless_they_show_what_was_done() {
    let error = |kind, path| json!([{"type": kind, "path": path, "message": "No"}]);
    let (own, within) = (json!(["addStar"]), json!(["addStar", "starrable"]));
    for (data, errors, is_stopped) in [
        (json!(null), error("INTERNAL", &own), true),
        (json!({"addStar": null}), error("FORBIDDEN", &within), true),
        (json!({"addStar": {}}), error("FORBIDDEN", &within), false),
        (json!({"addStar": null}), error("FORBIDDEN", &own), false),
    ] {
        let (stage, body) = (Stage::new(), json!({"data": data, "errors": errors}));
        let reply = answer(200, &body);
        stage.github.model().script("/graphql", [reply]);
        let run = stage.run("", &format!("{MUTATION} || {MUTATION}"));
        let told = "may have happened: POST /graphql \"mutation { addStar(";
        assert_eq!(run.stderr.contains(told), is_stopped, "{body}\n{run:?}");
        assert_eq!(stage.requests_to("/graphql"), 2 - usize::from(is_stopped));
    }
}
