//! The clients that `.ci/clients --more` installs, and what takes too long for every change.

use std::process::Command;
use std::time::Duration;

use ghpace::sandbox::Action;
use serde_json::json;

use crate::clients::{BRIEF, Client, installed};
use crate::exec::finish;
use crate::intercepting::{PLAIN, PYGITHUB, octokit};
use crate::support::{LABELS, isolated, labels_sent};

fn more(program: &str) -> String {
    let path = installed().join("more").join(program);
    assert!(path.exists(), "run .ci/clients --more first");
    path.to_str().unwrap().into()
}

#[test]
#[ignore = "needs .ci/clients --more"]
fn httpx_is_caught() {
    isolated(|| {
        Client::intercepted(&[&more("venv/bin/python"), "-c", PLAIN, "httpx"]).is_protected(BRIEF);
    });
}

#[test]
#[ignore = "needs .ci/clients --more"]
fn go_is_caught() {
    isolated(|| {
        let client = Client::intercepted(&["./labels"]);
        let source = client
            .program
            .write("labels.go", include_str!("scripts/labels.go"));
        let mut build = Command::new(more("go/bin/go"));
        build
            .arg("build")
            .arg(source)
            .current_dir(client.program.home());
        finish(build.env("CGO_ENABLED", "0")).exits(0);
        client.is_protected(BRIEF);
    });
}

#[test]
#[ignore = "needs .ci/clients --more"]
fn octokit_is_caught_on_node_20() {
    isolated(|| octokit(&more("node20/bin/node")).is_protected(BRIEF));
}

#[test]
#[ignore = "needs .ci/clients --more"]
fn octokit_is_caught_on_node_24_also_when_that_obeys_the_proxy() {
    isolated(|| {
        let (node, script) = (more("node24/bin/node"), include_str!("scripts/octokit.mjs"));
        octokit(&node).is_protected(BRIEF);
        let words = [
            "NODE_USE_ENV_PROXY=1",
            &node,
            "--input-type=module",
            "--eval",
            script,
        ];
        Client::intercepted(&words).is_protected(BRIEF);
    });
}

#[test]
#[ignore = "needs .ci/clients --more"]
fn github_label_sync_is_rehearsed_and_caught() {
    isolated(|| {
        for node in ["node20/bin/node", "node24/bin/node"] {
            let sync = r#"exec "$0" "$1" --access-token "$GH_TOKEN" acme/web"#;
            let program = more("node_modules/.bin/github-label-sync");
            let client = Client::intercepted(&["sh", "-c", sync, &more(node), &program]);
            let label = |name, color| json!({ "name": name, "color": color });
            let had = [label("bug", "ee0701"), label("wontfix", "ffffff")];
            client.sandbox.model().seed(LABELS, had);
            let wanted = json!([label("bug", "d73a4a"), label("docs", "0075ca")]);
            client.program.write("labels.json", wanted.to_string());

            let rehearsed = client.run("--dry-run", &[]).exits(0).stdout;
            assert!(
                rehearsed.contains("1 to create, 1 to update, 1 to delete"),
                "{rehearsed}"
            );
            assert_eq!(client.sandbox.summary().writes, 0);

            client.run("--max-wait 0", &[]).exits(0);
            let labels = client.sandbox.model().items(LABELS);
            let colours = Vec::from_iter(labels.iter().map(|it| it["color"].as_str().unwrap()));
            assert_eq!(colours, ["d73a4a", "0075ca"]);
        }
    });
}

#[test]
#[ignore = "needs .ci/clients --more"]
fn github_to_sqlite_is_caught() {
    isolated(|| {
        let export = r#"GITHUB_TOKEN=$GH_TOKEN "$0" issues out.db acme/web &&
            python -c 'import sqlite3; print(*sqlite3.connect("out.db").execute("select count(*) from issues").fetchone())'"#;
        let client = Client::intercepted(&["sh", "-c", export, &more("venv/bin/github-to-sqlite")]);
        client
            .sandbox
            .model()
            .script("/issues", [Action::Refuse(BRIEF)]);
        assert_eq!(client.run("--max-wait 1m", &[]).exits(0).stdout, "240\n");
        assert_eq!(client.sandbox.summary().early_sends, 0);
    });
}

#[test]
#[ignore = "needs .ci/clients, and sits out PyGithub's timeout"]
fn pygithub_under_another_name_is_recognised_by_its_timeout() {
    isolated(|| {
        let client = Client::intercepted(&["USER_AGENT=my-bot", "python", "-c", PYGITHUB]);
        client.on_next_write(Action::Refuse(Duration::from_secs(28)));
        let finished = client
            .run("--max-wait 1m --progress json", &["late"])
            .exits(0);
        // It times out once, is told to sleep for the rest, and comes back. Held, it would come twice.
        assert_eq!(finished.events().pop().unwrap()["writes"], 3);
        assert_eq!(labels_sent(&client.sandbox), ["late"]);
    });
}
