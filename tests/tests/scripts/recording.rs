//! What a journal does not keep, and a disk that has no room for it.

use ghpace::sandbox::Action;
use ghpace_tests::{Finished, TOKEN};
use serde_json::json;

use crate::{Stage, answer, assert_says};

const SECRET: &str = "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8";

#[test]
fn any_answer_comes_back_exactly_and_one_too_large_is_fetched_again() {
    let stage = Stage::new();
    let bodies: [&[u8]; 6] = [
        b"{\n  \"a\": 1.10\n}\n",
        b"null",
        b"\"text\"",
        b"\x89PNG\xff\0",
        "line\r\n\u{2028}".as_bytes(),
        &vec![b'x'; 9 << 20],
    ];
    let mut script = String::new();
    for (index, body) in bodies.iter().enumerate() {
        let action = Action::Answer(http::Response::new(body.to_vec().into()));
        let path = format!("repos/acme/web/contents/{index}");
        stage.github.model().script(&path, [action.clone(), action]);
        script += &format!("api {path} > {index}\n");
    }
    for _ in 0..2 {
        stage.run("", &script).exits(0);
        for (index, body) in bodies.iter().enumerate() {
            let file = stage.program.home().join(index.to_string());
            assert!(std::fs::read(file).unwrap() == *body, "{index}");
        }
    }
    assert_eq!([stage.requests_to("/5"), stage.github.log().len()], [2, 7]);
    assert!(stage.journal().len() < 10_000);
}

#[test]
fn no_credential_is_recorded_and_the_script_still_gets_each() {
    let stage = Stage::new();
    let token = json!({"token": format!("ghs_{SECRET}")});
    for (path, status, body) in [
        ("/access_tokens", 201, token.clone()),
        ("/gists/1", 200, token),
        ("/gists/2", 200, json!({"token": null, "quoted": TOKEN})),
    ] {
        let twice = [answer(status, &body), answer(status, &body)];
        stage.github.model().script(path, twice);
    }
    let script = format!(
        "api -X POST app/installations/1/access_tokens -q .token
        api gists/1 -q .token
        api gists/2 -q .quoted
        api 'user?access_token={SECRET}' --silent
        api repos/acme/web/hooks -f 'config[url]=http://127.0.0.1/' -f 'config[secret]={SECRET}' --silent
        issue 'Revoke ghp_{SECRET}'"
    );
    for _ in 0..2 {
        let run = stage.run("", &script).exits(0);
        assert_eq!(
            run.stdout,
            format!("ghs_{SECRET}\nghs_{SECRET}\n{TOKEN}\n1\n")
        );
        assert!(!stage.journal().contains(SECRET), "{}", stage.journal());
    }
    assert_eq!(
        [stage.requests_to("/hooks"), stage.requests_to("/issues")],
        [1, 1]
    );
}

#[test]
fn a_private_file_is_replayed_without_its_signature_to_the_script_that_then_wrote_it() {
    let stage = Stage::new();
    let file =
        |sha| json!({"sha": sha, "download_url": format!("http://127.0.0.1/a?token={SECRET}")});
    let answers = [
        file("old"),
        json!({"content": file("new")}),
        file("new"),
        file("new"),
    ];
    stage
        .github
        .model()
        .script("/contents/a", answers.map(|it| answer(200, &it)));
    let script = "file=repos/acme/web/contents/a
        api -X PUT $file -f sha=$(api $file -q .sha) -q .content.sha
        api $file -q .download_url";
    for _ in 0..2 {
        let run = stage.run("", script).exits(0);
        assert_eq!(
            run.stdout,
            format!("new\nhttp://127.0.0.1/a?token={SECRET}\n")
        );
        assert!(!stage.journal().contains(SECRET) && !run.stderr.contains("masked"));
    }
    assert_eq!(stage.requests_to("/contents/a"), 4);
}

/// A cap on the size of files fails a write as a full disk does.
#[test]
fn a_full_disk_stops_the_script_before_its_next_write() {
    const SCRIPT: &str = "set +e; for title in A B C D E F G H; do issue $title; done";
    let stage = Stage::new();
    let command = stage.command("--no-intercept", SCRIPT);
    for blocks in 1..8 {
        let mut cramped = stage.program.other("sh");
        cramped.args([
            "-c",
            &format!(r#"trap '' XFSZ; ulimit -f {blocks}; exec "$0" "$@""#),
        ]);
        let arguments = command
            .get_args()
            .map(|it| if it == "store" { "memory".as_ref() } else { it });
        cramped.arg(command.get_program()).args(arguments);
        let run = Finished::from(cramped.output().unwrap()).exits(1);
        assert_says(&run, &["cannot write to the journal j"]);
        let recorded = stage.journal().matches("{\"sent\":").count();
        assert!(stage.github.summary().writes <= recorded as u64);
    }
    assert_ne!(stage.github.summary().writes, 0);
    stage.run("", SCRIPT).exits(0);
    assert_eq!(stage.titles(), ["A", "B", "C", "D", "E", "F", "G", "H"]);
}

#[test]
fn a_secret_that_is_sealed_anew_is_set_on_every_run() {
    let stage = Stage::new();
    for sealed in ["YQ==", "Yg=="] {
        let fields = format!("-f key_id=1 -f encrypted_value={sealed}");
        let script = format!("api -X PUT repos/acme/web/actions/secrets/KEY {fields}");
        stage.run("", &script).exits(0);
    }
    assert_eq!(stage.github.summary().writes, 2);
}

#[test]
fn a_secret_that_the_script_went_on_to_delete_is_not_set_again() {
    let stage = Stage::new();
    let script = "secret=repos/acme/web/actions/secrets/KEY
        api -X PUT $secret -f key_id=1 -f encrypted_value=YQ==
        api -X DELETE $secret";
    for _ in 0..2 {
        stage.run("", script).exits(0);
        assert_eq!(stage.github.summary().writes, 2);
    }
}
