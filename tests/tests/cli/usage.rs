//! `status --by`, `--caller` and `--share`.

use ghpace::sandbox::{Options, Sandbox};
use ghpace_tests::{Program, program};
use serde_json::{Value, json};

use crate::{start, words};

/// Each row's name, requests, spent and saved.
fn rows(program: &Program, flags: &str) -> Value {
    let line = format!("status --json --by {flags}");
    let status = program.run(words(&line)).exits(0).results().remove(0);
    let row = |row: &Value| json!([row["name"], row["requests"], row["spent"], row["saved"]]);
    status["usage"]
        .as_array()
        .unwrap()
        .iter()
        .map(row)
        .collect()
}

#[test]
fn status_says_who_spent_the_quota_and_how_much_went_elsewhere() {
    let (sandbox, program) = start();
    let empty = program.run(words("status --by caller --since 1h")).exits(0);
    assert!(empty.stdout.contains("No request") && empty.stdout.contains("last 1h"));
    for line in [
        "api repos/acme/web --caller ann",
        "api repos/acme/web --caller ann",
        "api user --store memory",
        "api users/ann --store memory",
        "api users/bob --store memory",
    ] {
        program.run(words(line)).exits(0);
    }
    let mut pages = program.command(words("api repos/acme/api/labels?per_page=1 --paginate"));
    assert!(
        pages
            .env("GHPACE_CALLER", "bob")
            .output()
            .unwrap()
            .status
            .success()
    );
    let pages = sandbox.summary().requests - 5;
    assert!(pages > 10, "more than a process delivers at once");

    let outside = json!(["outside ghpace", 0, 3, 0]);
    let callers = json!([["bob", pages, pages, 0], outside, ["ann", 2, 1, 1]]);
    assert_eq!(rows(&program, "caller --since 10m"), callers);
    let repositories = json!([
        ["acme/api", pages, pages, 0],
        outside,
        ["acme/web", 2, 1, 1]
    ]);
    assert_eq!(rows(&program, "Repository"), repositories);
    assert_eq!(
        rows(&program, "endpoint")[2][0],
        "GET /repos/{owner}/{repo}"
    );

    let table = program.run(words("status --by caller")).exits(0).stdout;
    let lines = Vec::from_iter(table.lines().skip(2));
    assert_eq!(lines[0], "SPENT  SAVED  REQUESTS  WAITED  REFUSALS  CALLER");
    assert_eq!(
        lines[2],
        "    3      -         -       -         -  outside ghpace"
    );
    assert_eq!(lines[3], "    1      1         2      0s         0  ann");
    let overview = program.run(["status"]).exits(0).stdout;
    for part in ["at this rate", "3 outside ghpace"] {
        assert!(overview.contains(part), "{overview}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_caller_without_a_name_is_its_parent_and_its_directory_as_plain_text() {
    let (_sandbox, program) = start();
    let folder = program.home().join("web\x1b[31m");
    std::fs::create_dir(&folder).unwrap();
    let mut shell = program.other("sh");
    shell
        .args(["-c", r#""$0" api user; exit"#])
        .arg(program.binary());
    assert!(shell.current_dir(folder).output().unwrap().status.success());
    let table = program.run(words("status --by caller")).exits(0).stdout;
    assert!(table.ends_with("  sh in ~/web\u{fffd}[31m\n"), "{table}");
}

#[test]
fn a_share_stops_a_loop_of_processes_and_nobody_else() {
    let sandbox = Sandbox::start(Options {
        budget: 100,
        ..Options::default()
    })
    .unwrap();
    let program = program!(sandbox.url());
    program.write("c.toml", "share = \"3%\"\nmax-wait = \"0\"");
    let ask = |caller: &str, number: u32| {
        program.run(words(&format!(
            "api users/u{number} --caller {caller} --config c.toml"
        )))
    };
    (0..3).for_each(|number| drop(ask("loop", number).exits(0)));
    let said = ask("loop", 3).exits(75).stderr;
    assert!(said.contains("share spent"), "{said}");
    ask("other", 3).exits(0);
    assert_eq!(sandbox.summary().requests, 4);
    let status = program.run(words("status --by caller --json")).results();
    assert_eq!(status[0]["usage"][0]["refusals"], 1);
}

#[test]
fn bad_values_are_refused_with_what_to_write() {
    let (sandbox, program) = start();
    for (line, advice) in [
        ("api user --share 0%", "from 1% to 100%"),
        ("api user --share 0.5", "from 1% to 100%"),
        ("api user --share 101", "from 1% to 100%"),
        ("api user --caller a\x1bb", "on one line"),
        ("status --by user", "caller, endpoint, repository"),
        ("status --since 1h", "--by"),
    ] {
        let said = program.run(words(line)).exits(2).stderr;
        assert!(said.contains(advice), "{said}");
    }
    assert_eq!(sandbox.summary().requests, 0);
}
