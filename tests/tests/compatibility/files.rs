//! The journal and the login file.

use serde_json::json;

use crate::github::GitHub;
use crate::{TOKEN, program_with, run};

#[test]
fn the_journal_resumes_with_only_what_was_not_done() {
    let github = GitHub::start();
    let program = program_with("", &["plan.jsonl", "plan.journal"]);
    let resume = |flags: &str| {
        let command = format!("batch plan.jsonl --journal plan.journal --no-preflight {flags}");
        run(&program, command.trim()).exits(1)
    };

    let results = resume("--no-settle").results();
    let seen = results
        .iter()
        .map(|line| json!([line["outcome"], line["status"], line["body"]]));
    let expected = [
        json!(["ok", 201, { "id": 7 }]),
        json!(["failed", 404, { "message": "Not Found" }]),
        json!(["unknown", null, null]),
        json!(["ok", 200, { "id": 8 }]),
        json!(["ok", 200, { "id": 8 }]),
    ];
    assert_eq!(Vec::from_iter(seen), expected);
    let writes = || {
        let heads = github.take_requests();
        let paths = heads
            .iter()
            .filter_map(|head| head.strip_prefix("post ")?.split(' ').next());
        Vec::from_iter(paths.map(str::to_owned))
    };
    assert_eq!(
        writes(),
        ["/repos/acme/paused/labels", "/repos/acme/last/labels"]
    );

    // What this version has added to the old file is read back too.
    assert_eq!(resume("--no-settle").results(), results);
    assert_eq!(writes(), [""; 0]);

    // The write that the old release left in doubt is found by a look, and not sent again.
    assert_eq!(resume("").results()[2]["outcome"], "ok");
    assert_eq!(writes(), [""; 0]);
}

#[test]
fn the_login_sends_a_read_to_its_relay_with_its_token() {
    let github = GitHub::start();
    let program = program_with(".config/ghpace", &["login.json"]);
    let read = run(&program, "api repos/acme/web/issues/1").exits(0);
    assert_eq!(
        (read.results(), &*read.stderr),
        (vec![json!({ "id": 8 })], "")
    );

    let [head] = <[String; 1]>::try_from(github.take_requests()).unwrap();
    assert!(
        head.starts_with("get /relay/repos/acme/web/issues/1 "),
        "{head}"
    );
    assert!(
        head.contains(&format!("authorization: bearer ghpace_{TOKEN}\r\n")),
        "{head}"
    );
}
