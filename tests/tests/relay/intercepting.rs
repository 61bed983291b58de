//! Real clients with GitHub's own URL written in. `more_clients` has the rest.

use ghpace::sandbox::Action;
use ghpace_tests::TOKEN;

use crate::clients::{BRIEF, Client, ghpace};
use crate::exec::finish;
use crate::support::{isolated, labels_sent, start};

pub const PLAIN: &str = include_str!("scripts/plain.py");
pub const PYGITHUB: &str = include_str!("scripts/pygithub.py");

pub fn octokit(node: &str) -> Client {
    let script = include_str!("scripts/octokit.mjs");
    Client::intercepted(&[node, "--input-type=module", "--eval", script])
}

#[test]
#[ignore = "needs .ci/clients"]
fn pygithub_is_caught() {
    isolated(|| Client::intercepted(&["python", "-c", PYGITHUB]).is_protected(BRIEF));
}

#[test]
#[ignore = "needs .ci/clients"]
fn requests_is_caught() {
    isolated(|| Client::intercepted(&["python", "-c", PLAIN, "requests"]).is_protected(BRIEF));
}

#[test]
#[ignore = "needs .ci/clients"]
fn urllib_is_caught() {
    isolated(|| Client::intercepted(&["python", "-c", PLAIN, "urllib"]).is_protected(BRIEF));
}

#[test]
#[ignore = "needs .ci/clients"]
fn curl_is_caught() {
    let script = include_str!("scripts/curl.sh");
    isolated(|| Client::intercepted(&["sh", "-c", script, "sh"]).is_protected(BRIEF));
}

#[test]
#[ignore = "needs .ci/clients"]
fn octokit_is_caught() {
    isolated(|| octokit("node").is_protected(BRIEF));
}

#[test]
#[ignore = "needs .ci/clients"]
fn pygithub_under_another_name_does_not_repeat_a_write_in_doubt() {
    isolated(|| {
        let client = Client::intercepted(&["USER_AGENT=my-bot", "python", "-c", PYGITHUB]);
        client.on_next_write(Action::FailAfterEffect);
        let stopped = client.run("--max-wait 0", &["once"]).exits(1);
        assert!(stopped.stderr.contains("may have happened"), "{stopped:?}");
        let log = client.sandbox.log();
        assert_eq!(log.iter().filter(|it| it.method == "POST").count(), 1);
    });
}

#[test]
#[ignore = "needs .ci/clients"]
fn a_sandbox_catches_a_client_unasked_and_whatever_no_proxy_says() {
    isolated(|| {
        let (unused, program) = start();
        for exempt in ["", "*", "corp.test, .GitHub.com", "api.github.com:443"] {
            let mut command = ghpace(&program, "exec --sandbox python -c");
            command.args([PLAIN, "urllib", "a"]).env("no_proxy", exempt);
            let finished = finish(&mut command).exits(0);
            assert!(
                finished.stderr.contains("4 requests (1 write)"),
                "{finished:?}"
            );
            assert!(!finished.stderr.contains(TOKEN));
        }
        assert!(labels_sent(&unused).is_empty());
    });
}

#[test]
#[ignore = "needs .ci/clients"]
fn a_client_that_refuses_the_certificate_is_told_what_to_set() {
    isolated(|| {
        let fetch = "fetch('https://api.github.com/user')";
        for words in [
            &[
                "-u",
                "REQUESTS_CA_BUNDLE",
                "-u",
                "CURL_CA_BUNDLE",
                "python",
                "-c",
                PLAIN,
                "requests",
            ][..],
            &["-u", "NODE_EXTRA_CA_CERTS", "node", "--eval", fetch],
        ] {
            let stderr = Client::intercepted(words)
                .run("--max-wait 0", &[])
                .exits(1)
                .stderr;
            assert!(
                stderr.contains("refused ghpace's certificate")
                    && stderr.contains("$SSL_CERT_FILE"),
                "{stderr}"
            );
        }
    });
}
