//! What the program shows on a real terminal, and what Ctrl-C leaves there.

use ghpace::sandbox::{Action, Options, Sandbox};
use ghpace_tests::{Finished, Program, eventually, program};

/// A window of tmux, in which a script has the program as `$0`.
struct Terminal(Program);

impl Terminal {
    fn start(github: &Sandbox, plan: &str, script: &str) -> Self {
        let terminal = Self(program!(github.url()));
        terminal.0.write("plan", plan);
        let script = format!(r#"trap : INT; {script}; echo "exit $?"; sleep 60"#);
        let binary = terminal.0.binary().to_str().unwrap();
        terminal.tmux(&["new-session", "-d", "sh", "-c", &script, binary]);
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        let output = self
            .0
            .other("tmux")
            .args(["-u", "-S", "socket"])
            .args(args)
            .output();
        Finished::from(output.unwrap()).exits(0).stdout
    }

    /// The screen with its colours, once it shows `words`.
    #[track_caller]
    fn showing(&self, words: &str) -> String {
        let mut screen = String::new();
        eventually(words, || {
            screen = self.tmux(&["capture-pane", "-p", "-e"]);
            screen.contains(words)
        });
        screen
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self
            .0
            .other("tmux")
            .args(["-S", "socket", "kill-server"])
            .output();
    }
}

const LABEL: &str = r#"{"method":"POST","path":"/repos/acme/web/labels","body":{"name":"bug"}}"#;

#[test]
#[ignore = "needs tmux"]
fn a_second_ctrl_c_leaves_no_bar_behind() {
    let github = Sandbox::start(Options::default()).unwrap();
    github.model().script("/labels", [Action::Hold]);
    let terminal = Terminal::start(&github, LABEL, r#""$0" batch plan --no-preflight"#);
    eventually("the write is in flight", || github.summary().requests == 1);
    terminal.showing("0/1");
    terminal.tmux(&["send-keys", "C-c"]);
    terminal.showing("in flight finish");
    terminal.tmux(&["send-keys", "C-c"]);
    let left = terminal.showing("exit 130");
    assert!(!left.contains("0/1"), "{left}");
}

#[test]
#[ignore = "needs tmux"]
fn a_result_is_one_short_line_and_a_difference_is_coloured() {
    let cases = [
        (
            r#""$0" batch plan"#,
            "1  ok         201  POST /repos/acme/web/labels",
            "node_id",
        ),
        (
            r#""$0" batch plan --json"#,
            r#"{"line":1,"outcome":"ok""#,
            "POST /repos",
        ),
        (
            r#""$0" batch plan --diff"#,
            "\x1b[32m+ label bug",
            "node_id",
        ),
        (
            r#"NO_COLOR=1 "$0" batch plan --diff"#,
            "+ label bug",
            "\x1b[32m",
        ),
        (r#""$0" batch plan --diff | cat"#, "+ label bug", "\x1b[32m"),
    ];
    for (script, shown, hidden) in cases {
        let github = Sandbox::start(Options::default()).unwrap();
        github.model().seed("/repos/acme/web/labels", []);
        let screen = Terminal::start(&github, LABEL, script).showing("exit ");
        assert!(
            screen.contains(shown) && !screen.contains(hidden),
            "{script}: {screen}"
        );
    }
}

#[test]
#[ignore = "needs tmux"]
fn pages_that_go_to_a_file_are_counted_and_leave_no_trace() {
    let github = Sandbox::start(Options::default()).unwrap();
    github
        .model()
        .script("/labels", [Action::Serve, Action::Hold]);
    let script = r#""$0" api repos/acme/web/labels --paginate > labels"#;
    let terminal = Terminal::start(&github, "", script);
    eventually("the second page is asked for", || {
        github.summary().requests == 2
    });
    terminal.showing("fetching page 2 of 3");
    github.release();
    let left = terminal.showing("exit 0");
    assert!(!left.contains("fetching"), "{left}");
}
