//! Each job of `docs/recipes.md`, run as written through a `kill -9` and 502s.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;

use ghpace::sandbox::{Action, Options, Sandbox};
use ghpace_tests::{Finished, Program, eventually, program};
use serde_json::{Value, json};

const RECIPES: &str = include_str!("../../../docs/recipes.md");
/// As someone might save it.
const REPOSITORIES: &str = "acme/r0\r\nacme/r1\r\n\r\nacme/r2\r\n";

struct Job {
    github: Sandbox,
    program: Program,
    script: String,
}

impl Job {
    fn new(heading: &str) -> Self {
        let github = Sandbox::start(Options {
            unlimited: true,
            items: 0,
            ..Options::default()
        })
        .unwrap();
        let program = program!(github.url());
        std::os::unix::fs::symlink(program.binary(), program.home().join("ghpace")).unwrap();
        program.write("repos.txt", REPOSITORIES);
        let (_, section) = RECIPES.split_once(&format!("## {heading}\n")).unwrap();
        let (_, block) = section.split_once("```sh\n").unwrap();
        let script = block.split_once("```").unwrap().0.into();
        Self {
            github,
            program,
            script,
        }
    }

    /// Only the waits are shortened.
    fn command(&self) -> Command {
        let mut shell = self.program.other("sh");
        shell
            .args(["-ec", &format!("PATH=$HOME:$PATH\n{}", self.script)])
            .envs([
                ("GHPACE_MINUTE", "600ms"),
                ("GHPACE_NOTIFY_SPACING", "0"),
                ("GHPACE_RETRY_DELAY", "1ms"),
                ("GHPACE_LEASE", "200ms"),
            ]);
        shell
    }

    fn run(&self) -> Finished {
        self.command().output().unwrap().into()
    }

    /// Runs it twice. Of the requests that `counts` picks, the first of every four draws a 502 before
    /// its effect and the third after it. The sixth takes effect, and is where the first run is killed.
    fn run_through_faults(&self, counts: fn(&str) -> bool) {
        let (held, on_hold) = mpsc::channel();
        let mut count = 0;
        self.github.model().intercept(move |request| {
            if !counts(request.method().as_str()) || request.uri().path() == "/rate_limit" {
                return Action::Serve;
            }
            count += 1;
            match count % 4 {
                _ if count == 6 => held.send(()).map(|()| Action::Hold).unwrap(),
                1 => Action::json(502, &[], &Value::Null),
                3 => Action::FailAfterEffect,
                _ => Action::Serve,
            }
        });
        let mut command = self.command();
        let mut first = command
            .process_group(0)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        eventually("a request is held", || {
            assert_eq!(first.try_wait().unwrap(), None, "it ended before the kill");
            on_hold.try_recv().is_ok()
        });
        let kill = format!("kill -KILL -{}", first.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(first.wait().unwrap().code(), None);
        self.run().exits(0);
        assert!(self.github.summary().injected_failures >= 2);
        self.github.model().intercept(|_| Action::Serve);
    }

    /// Runs it again, which must send no write, and gives the quota that it spent.
    #[track_caller]
    fn quota_of_another_run(&self) -> u64 {
        let before = self.github.summary();
        self.run().exits(0);
        let log = self.github.log().split_off(before.requests as usize);
        assert!(log.iter().all(|it| it.method == "GET"), "{log:#?}");
        self.github.summary().quota - before.quota
    }

    fn items(&self, path: &str) -> Vec<Value> {
        self.github.model().items(path)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.program.home().join(name)).unwrap()
    }
}

fn is_write(method: &str) -> bool {
    method != "GET"
}

fn each(items: &[Value], field: &str) -> Value {
    items.iter().map(|it| it[field].clone()).collect()
}

#[test]
fn every_recipe_has_a_test() {
    assert_eq!(RECIPES.matches("```sh").count(), 4);
}

#[test]
#[ignore = "needs jq"]
fn issues_move_in_with_their_comments_and_state() {
    let job = Job::new("Move issues in");
    let (_, example) = RECIPES.split_once("```json\n").unwrap();
    let twin = json!({"title": "{{issue.number}}", "body": "{{ {{{{ ${{ x }}", "labels": [], "state": "open", "comments": ["+1", "+1", "{{issue.title}}"]});
    let issues = [
        serde_json::from_str(example.lines().next().unwrap()).unwrap(),
        twin.clone(),
        twin,
        json!({"title": "No text", "body": null, "labels": ["a", "b"], "state": "closed", "comments": []}),
    ];
    job.program.write(
        "issues.jsonl",
        String::from_iter(issues.iter().map(|it| format!("{it}\n"))),
    );
    job.run_through_faults(is_write);

    let moved = job.items("/repos/acme/web/issues").into_iter().map(|it| {
        let comments = job.items(&format!("/repos/acme/web/issues/{}/comments", it["number"]));
        json!({
            "title": it["title"], "body": it["body"], "state": it["state"],
            "labels": each(it["labels"].as_array().unwrap(), "name"), "comments": each(&comments, "body"),
        })
    });
    assert_eq!(Vec::from_iter(moved), issues);
    assert_eq!(job.github.summary().writes, 4 + 8 + 2);
    assert_eq!(job.quota_of_another_run(), 0);
}

#[test]
#[ignore = "needs jq"]
fn labels_become_alike() {
    let mut job = Job::new("The same labels across an organisation");
    let named = |names: &str| {
        Vec::from_iter(
            names
                .split_whitespace()
                .map(|it| json!({"name": it, "color": "000000"})),
        )
    };
    // These push what follows them to a second page.
    let many = String::from_iter((0..100).map(|number| format!("a{number} ")));
    let cases = [
        (String::new(), String::new(), 2),
        ("defect wontfix".into(), String::new(), 4),
        ("defect Bug".into(), "defect".into(), 2),
        (format!("{many} bug needs-triage wontfix"), many, 3),
    ];
    let repositories = (0..=cases.len())
        .map(|it| json!({"name": format!("r{it}"), "archived": it == cases.len()}));
    job.github.model().seed("/orgs/acme/repos", repositories);
    let path = |number| format!("/repos/acme/r{number}/labels");
    for (number, (before, ..)) in cases.iter().enumerate() {
        job.github.model().seed(&path(number), named(before));
    }
    job.run_through_faults(is_write);

    let sorted = |labels: Vec<Value>| {
        let mut labels = Vec::from_iter(
            labels
                .iter()
                .map(|it| format!("{} {}", it["name"], it["color"])),
        );
        labels.sort();
        labels
    };
    for (number, (_, kept, _)) in cases.iter().enumerate() {
        let mut expected = named(kept);
        expected.push(json!({"name": "bug", "color": "d73a4a"}));
        expected.push(json!({"name": "needs-triage", "color": "fbca04"}));
        assert_eq!(sorted(job.items(&path(number))), sorted(expected));
    }
    assert_eq!(
        job.github.summary().writes,
        cases.iter().map(|it| it.2).sum::<u64>()
    );
    // At most the five pages of labels, which the writes changed.
    assert!(job.quota_of_another_run() <= 5);
    assert_eq!(job.quota_of_another_run(), 0);

    job.script = job.script.replace("fbca04", "yellow");
    let run = job.run().exits(1);
    assert!(
        run.stderr.contains("0 ok, 12 unchanged, 4 failed"),
        "{}",
        run.stderr
    );
}

#[test]
#[ignore = "needs jq"]
fn each_repository_gets_one_pull_request() {
    let job = Job::new("A pull request in many repositories");
    let text = "Write to {{security}} — thanks.\n";
    job.program.write("SECURITY.md", text);
    let bases = ["main", "trunk", "release/1"];
    for (number, base) in bases.iter().enumerate() {
        let (repository, mut model) = (format!("/repos/acme/r{number}"), job.github.model());
        model.set(&repository, json!({"default_branch": base}));
        model.seed(&format!("{repository}/branches"), [json!({"name": base})]);
        model.seed(&format!("{repository}/contents"), []);
    }
    job.run_through_faults(is_write);

    let proposed = |number| {
        let path = format!("repos/acme/r{number}/contents/SECURITY.md?ref=security-policy");
        job.program
            .run([
                "api",
                &path,
                "-q",
                r#".content | gsub("\n"; "") | @base64d"#,
            ])
            .exits(0)
            .stdout
    };
    assert_eq!(job.github.summary().writes, 3 * 4);
    // At most the branch, the file, the list of pull requests and the issue of each.
    assert!(job.quota_of_another_run() <= 3 * 4);
    assert_eq!(job.quota_of_another_run(), 0);
    for (number, base) in bases.iter().enumerate() {
        let pulls = job.items(&format!("/repos/acme/r{number}/pulls"));
        let seen = pulls.iter().map(|it| {
            json!([
                it["head"]["ref"],
                it["base"]["ref"],
                it["labels"][0]["name"]
            ])
        });
        assert_eq!(
            Value::from_iter(seen),
            json!([["security-policy", base, "security"]])
        );
        assert_eq!(proposed(number).trim_end(), text.trim_end());
    }

    job.program.write("SECURITY.md", "Edited");
    job.run().exits(0);
    assert_eq!(
        (job.github.summary().writes, proposed(2)),
        (3 * 5, "Edited\n".into())
    );
}

#[test]
#[ignore = "needs jq"]
fn an_export_has_every_page_and_no_formula() {
    let job = Job::new("Export to JSON lines and CSV");
    let titles = ["=1+1", "+1", "-1", "@a", "\t=1", "a = \"b\", c"];
    let cells = ["'=1+1", "'+1", "'-1", "'@a", "'\t=1", "a = \"\"b\"\", c"];
    let sizes = [201, 0, 6];
    for (number, size) in sizes.into_iter().enumerate() {
        let issues = titles.iter().cycle().take(size).map(|title| {
            json!({"title": title, "state": "closed", "created_at": "2025-01-01T00:00:00Z"})
        });
        job.github
            .model()
            .seed(&format!("/repos/acme/r{number}/issues"), issues);
    }
    job.run_through_faults(|_| true);

    let (lines, table) = (job.read("export.jsonl"), job.read("export.csv"));
    assert_eq!([lines.lines().count(), table.lines().count()], [207, 207]);
    let expected = sizes
        .into_iter()
        .enumerate()
        .flat_map(|(repository, size)| (0..size).map(move |index| (repository, index)));
    for ((line, row), (repository, index)) in lines.lines().zip(table.lines()).zip(expected) {
        let (issue, number): (Value, _) = (serde_json::from_str(line).unwrap(), index + 1);
        let repository = format!("acme/r{repository}");
        assert_eq!(
            json!([issue["repository"], issue["number"], issue["title"]]),
            json!([repository, number, titles[index % 6]])
        );
        let cell = cells[index % 6];
        assert_eq!(
            row,
            format!(
                r#""{repository}",{number},"closed","sandbox","2025-01-01T00:00:00Z","{cell}""#
            )
        );
    }
    assert_eq!(job.quota_of_another_run(), 0);
    assert_eq!(job.read("export.csv"), table);
}
