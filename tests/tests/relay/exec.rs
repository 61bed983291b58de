//! The child of `ghpace exec`.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use ghpace::sandbox::Action;
use ghpace_tests::{Finished, Program, TOKEN, signal};

use crate::support::{LABELS, first_line, start};

/// `$0` in the script is ghpace.
pub fn exec(program: &Program, flags: &str, script: &str) -> Command {
    let mut command = program.command(["exec"]);
    command
        .args(flags.split_whitespace())
        .args(["--", "sh", "-c", script])
        .arg(program.binary());
    command
}

pub fn finish(command: &mut Command) -> Finished {
    command.output().unwrap().into()
}

#[test]
fn streams_and_the_exit_code_pass_through() {
    let (_sandbox, program) = start();
    let mut command = exec(&program, "", "cat; echo err >&2; exit 42");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"in").unwrap();
    let finished = Finished::from(child.wait_with_output().unwrap()).exits(42);
    assert_eq!(finished.stdout, "in");
    assert!(finished.stderr.starts_with("err\n"), "{finished:?}");
    assert!(
        program
            .run(["exec", "no-such-program", "--flag"])
            .exits(127)
            .stderr
            .contains("no-such-program")
    );
}

#[test]
fn signals_reach_the_child_and_nothing_is_left_behind() {
    let (_sandbox, program) = start();
    let temporary = tempfile::tempdir().unwrap();
    let end = |script: &str, name: &str| {
        let mut child = exec(&program, "", script)
            .env("TMPDIR", temporary.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        assert_eq!(first_line(&mut child), "ready");
        assert_eq!(fs::read_dir(&temporary).unwrap().count(), 1);
        let _kept_open = child.stdin.take();
        signal(&child, name);
        let status = child.wait().unwrap();
        assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
        status
    };
    assert_eq!(
        end(
            "trap 'exit 7' USR1; echo ready; while sleep 0.02; do :; done",
            "USR1"
        )
        .code(),
        Some(7)
    );
    assert_eq!(end("echo ready; exec cat", "TERM").signal(), Some(15));
}

#[test]
#[cfg(target_os = "linux")]
fn an_ignored_signal_stays_ignored() {
    let (_sandbox, program) = start();
    let under_nohup = "trap '' HUP; exec $0 exec -- sh -c 'kill -HUP $$; echo alive'";
    assert_eq!(
        finish(
            program
                .other("sh")
                .args(["-c", under_nohup])
                .arg(program.binary())
        )
        .exits(0)
        .stdout,
        "alive\n"
    );
}

#[test]
fn the_relay_is_named_and_is_kept_from_any_proxy() {
    let (sandbox, program) = start();
    let script = "echo $GITHUB_API_URL $GITHUB_GRAPHQL_URL $NO_PROXY $no_proxy";
    let stdout = finish(exec(&program, "", script).env("no_proxy", "corp.test"))
        .exits(0)
        .stdout;
    let url = stdout.split(' ').next().unwrap();
    assert!(url.starts_with("http://127.0.0.1:") && url != sandbox.url());
    assert_eq!(
        stdout,
        format!("{url} {url}/graphql corp.test,127.0.0.1 corp.test,127.0.0.1\n")
    );
}

#[test]
fn a_ghpace_child_is_paced_and_cached_once_however_deep() {
    let (sandbox, program) = start();
    // Were the child to keep to this rate itself, its second write would wait a minute.
    let write = |name: &str| format!("$0 api --write-rate 1 {LABELS} -f name={name}");
    let read = "$0 api repos/acme/web";
    let script = format!(
        "{} && {} && {read} && $0 exec -- {read} && $0 status --json",
        write("a"),
        write("b")
    );
    let inside = finish(&mut exec(&program, "", &format!("({script}) | tail -n 1")))
        .exits(0)
        .stdout;
    assert!(inside.contains(r#""writes":{"used":0"#), "{inside}");
    let status = &program.run(["status", "--json"]).results()[0];
    assert_eq!(
        (&status["writes"]["used"], &status["cache"]["entries"]),
        (&2.into(), &1.into())
    );
    assert_eq!(
        (sandbox.summary().requests, sandbox.summary().quota),
        (4, 3)
    );
}

#[test]
fn the_child_cannot_wait_past_the_runs_max_wait() {
    let (sandbox, program) = start();
    sandbox
        .model()
        .script("/user", [Action::Refuse(Duration::from_secs(600))]);
    let finished = finish(&mut exec(
        &program,
        "--max-wait 1m --progress json",
        "$0 api user --max-wait 1h 2>/dev/null",
    ))
    .exits(75);
    assert_eq!(finished.events()[0]["event"], "max_wait_exceeded");
}

#[test]
fn a_rehearsal_gives_the_child_a_made_up_token() {
    let (unused, program) = start();
    let stdout = finish(&mut exec(&program, "--sandbox", "env; $0 api user"))
        .exits(0)
        .stdout;
    assert!(
        stdout.contains(r#""login":"sandbox""#) && !stdout.contains(TOKEN),
        "{stdout}"
    );
    assert_eq!(unused.summary().requests, 0);
}

#[test]
fn a_run_ends_with_one_line_or_a_warning_that_nothing_came() {
    let (_sandbox, program) = start();
    let script = format!("$0 api user && $0 api user && $0 api {LABELS} -f name=a");
    let stderr = finish(&mut exec(&program, "", &script)).exits(0).stderr;
    assert!(
        stderr.starts_with("ghpace: 3 requests (1 write) in ")
            && stderr.ends_with(" · quota: 2 spent, 1 saved · waited 0s for limits\n")
            && stderr.lines().count() == 1,
        "{stderr}"
    );
    let quiet = finish(&mut exec(&program, "--progress none", &script));
    assert!(!quiet.stderr.contains("quota"), "{quiet:?}");

    for (flags, advice) in [
        ("", "add --intercept"),
        ("--intercept", "HTTPS_PROXY"),
        ("--sandbox", "HTTPS_PROXY"),
        ("--sandbox --no-intercept", "add --intercept"),
    ] {
        let flags = format!("{flags} --progress json");
        let events = finish(&mut exec(&program, &flags, "true")).events();
        assert_eq!(events[0]["event"], "no_requests");
        assert!(events[0]["message"].as_str().unwrap().contains(advice));
        assert_eq!((&events[1]["event"], events.len()), (&"summary".into(), 2));
    }
    let missing = program.run(["exec", "no-such-program"]).exits(127);
    assert_eq!(missing.stderr.lines().count(), 1, "{missing:?}");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs curl"]
fn no_port_of_a_run_serves_another_user() {
    use std::os::unix::fs::MetadataExt;

    let (sandbox, program) = start();
    if program.home().metadata().unwrap().uid() != 0 {
        return eprintln!("skipped: only root can run curl as another user");
    }
    let script = r#"for user in 0 65534; do
            status() { setpriv --reuid $user curl -qso /dev/null -w '%{http_code} ' "$@"; }
            status "$GITHUB_API_URL/users/a"
            status --noproxy '' -x "$HTTPS_PROXY" "$SANDBOX/users/a"
        done"#;
    let mut command = exec(&program, "--intercept", script);
    let finished = finish(command.env("SANDBOX", sandbox.url())).exits(0);
    assert_eq!(finished.stdout, "200 200 403 403 ");
}
