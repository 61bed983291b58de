//! Refs, files, pull requests and checks, written by one API and read by the other.

use super::*;

/// "hi" and a line break, in base64, and the id that git gives it.
const HI: &str = "aGkK";
const HI_ID: &str = "45b983be36b73c0788dc9cbcb76cbb80fc7bb057";

impl Bench {
    fn head(&mut self, branch: &str) -> Value {
        self.read(&format!("/git/ref/heads/{branch}"))["object"]["sha"].clone()
    }

    /// Pull request 1, which adds `a.txt` from the branch `fix/it`.
    fn open_pull(&mut self) -> Value {
        let sha = self.head("main");
        self.expect(
            201,
            "POST /git/refs",
            json!({"ref": "refs/heads/fix/it", "sha": sha}),
        );
        let pull = json!({"title": "Fix", "head": "fix/it", "base": "main"});
        self.expect(422, "POST /pulls", pull.clone());
        self.expect(
            201,
            "PUT /contents/a.txt",
            json!({"message": "Add\n\nWhy", "content": HI, "branch": "fix/it"}),
        );
        self.expect(201, "POST /pulls", pull)
    }
}

#[test]
fn a_ref_is_made_once_moves_only_forward_and_is_deleted() {
    let mut bench = Bench::new();
    let (repository, start) = (bench.read("")["node_id"].clone(), bench.head("main"));
    bench.order(
        "seed",
        json!({"path": format!("{REPO}/branches"), "items": [{"name": "main"}]}),
    );
    bench.expect(404, "GET /git/ref/heads/topic", Value::Null);
    bench.mutate(
        "createRef",
        json!({"repositoryId": repository, "name": "refs/heads/topic", "oid": start}),
    );
    let again = bench.expect(
        422,
        "POST /git/refs",
        json!({"ref": "refs/heads/topic", "sha": start}),
    );
    assert_eq!(again["message"], "Reference already exists");

    let written = bench.expect(
        201,
        "PUT /contents/a.txt",
        json!({"message": "m", "content": HI, "branch": "topic"}),
    );
    let topic = r#"ref(qualifiedName: "topic") {id target {oid}}"#;
    assert_eq!(
        bench.select(topic)["ref"]["target"]["oid"],
        written["commit"]["sha"]
    );
    bench.expect(422, "PATCH /git/refs/heads/topic", json!({"sha": start}));
    bench.expect(
        200,
        "PATCH /git/refs/heads/topic",
        json!({"sha": start, "force": true}),
    );
    let moved = bench.select(topic)["ref"].clone();
    assert_eq!(moved["target"]["oid"], start);

    bench.mutate("deleteRef", json!({"refId": moved["id"]}));
    bench.expect(422, "DELETE /git/refs/heads/topic", Value::Null);
    assert_eq!(each(&bench.read("/branches"), "/name"), json!(["main"]));
}

#[test]
fn a_file_is_changed_only_by_who_names_its_current_id() {
    let mut bench = Bench::new();
    bench.order(
        "seed",
        json!({"path": format!("{REPO}/contents"), "items": []}),
    );
    bench.expect(404, "GET /contents/docs/a.txt", Value::Null);
    let put = |sha: Option<&str>| json!({"message": "m", "content": HI, "sha": sha});
    assert_eq!(
        bench.expect(201, "PUT /contents/docs/a.txt", put(None))["content"]["sha"],
        HI_ID
    );
    bench.expect(422, "PUT /contents/docs/a.txt", put(None));
    bench.expect(409, "PUT /contents/docs/a.txt", put(Some("stale")));
    bench.expect(200, "PUT /contents/docs/a.txt", put(Some(HI_ID)));
    let file = r#"object(expression: "HEAD:docs/a.txt") {... on Blob {text}}"#;
    assert_eq!(bench.select(file)["object"]["text"], "hi\n");

    let commit = json!({
        "branch": {"repositoryNameWithOwner": "acme/web", "branchName": "main"},
        "expectedHeadOid": bench.head("main"),
        "message": {"headline": "Move"},
        "fileChanges": {"additions": [{"path": "docs/b.txt", "contents": HI}], "deletions": [{"path": "docs/a.txt"}]},
    });
    bench.mutate("createCommitOnBranch", commit);
    assert_eq!(
        each(&bench.read("/contents/docs"), "/name"),
        json!(["b.txt"])
    );
    assert_eq!(bench.select(file)["object"], Value::Null);
    bench.expect(
        200,
        "DELETE /contents/docs/b.txt",
        json!({"message": "m", "sha": HI_ID}),
    );
    bench.expect(404, "GET /contents/docs/b.txt", Value::Null);
}

#[test]
fn a_pull_request_is_opened_once_and_its_merge_changes_the_base() {
    let mut bench = Bench::new();
    let pull = bench.open_pull();
    let again = bench.expect(
        422,
        "POST /pulls",
        json!({"title": "b", "head": "acme:fix/it", "base": "main"}),
    );
    assert_eq!(
        again["errors"][0]["message"],
        "A pull request already exists for acme:fix/it."
    );
    assert_eq!(
        each(&bench.read("/pulls?head=acme:fix/it"), "/number"),
        json!([1])
    );
    assert_eq!(
        bench.expect(201, "POST /issues", json!({"title": "a"}))["number"],
        2
    );
    let comment = bench.expect(201, "POST /issues/1/comments", json!({"body": "a"}));
    assert_eq!(
        comment["html_url"],
        format!("{ORIGIN}/acme/web/pull/1#issuecomment-1")
    );

    bench.mutate(
        "mergePullRequest",
        json!({"pullRequestId": pull["node_id"]}),
    );
    let selection = "pullRequest(number: 1) {state headRefOid files(first: 9) {nodes {path}}
        commits(first: 9) {nodes {commit {messageHeadline messageBody}}}}";
    let expected = json!({
        "state": "MERGED",
        "headRefOid": pull["head"]["sha"],
        "files": {"nodes": [{"path": "a.txt"}]},
        "commits": {"nodes": [{"commit": {"messageHeadline": "Add", "messageBody": "Why"}}]},
    });
    assert_eq!(bench.select(selection)["pullRequest"], expected);
    assert_eq!(
        bench.read("/pulls/1")["merge_commit_sha"],
        bench.head("main")
    );
    assert_eq!(bench.read("/contents/a.txt")["sha"], HI_ID);
    bench.expect(405, "PUT /pulls/1/merge", json!({}));
}

#[test]
fn a_pull_request_follows_its_branches() {
    let mut bench = Bench::new();
    let opened = bench.open_pull();
    let pushed = bench.at(9).expect(
        201,
        "PUT /contents/b.txt",
        json!({"message": "m", "content": HI, "branch": "fix/it"}),
    );
    let pull = bench.read("/pulls/1");
    assert_eq!(pull["head"]["sha"], pushed["commit"]["sha"]);
    assert_ne!(pull["updated_at"], opened["updated_at"]);

    bench.expect(
        201,
        "POST /branches/main/rename",
        json!({"new_name": "trunk"}),
    );
    bench.expect(404, "GET /branches/main", Value::Null);
    assert_eq!(
        bench.select("defaultBranchRef {name} pullRequest(number: 1) {baseRefName state}"),
        json!({"defaultBranchRef": {"name": "trunk"}, "pullRequest": {"baseRefName": "trunk", "state": "OPEN"}})
    );
    bench.expect(204, "DELETE /git/refs/heads/fix/it", Value::Null);
    assert_eq!(bench.read("/pulls/1")["state"], "closed");
}

#[test]
fn checks_change_the_rollup_but_not_the_pull_request() {
    let mut bench = Bench::new();
    let sha = bench.open_pull()["head"]["sha"].clone();
    let (repository, pull) = (bench.read("")["node_id"].clone(), bench.read("/pulls/1"));
    let rollup = |bench: &mut Bench| {
        bench.select("pullRequest(number: 1) {statusCheckRollup {state}}")["pullRequest"]["statusCheckRollup"]["state"].clone()
    };
    assert_eq!(rollup(bench.at(9)), Value::Null);

    bench.mutate(
        "createCheckRun",
        json!({"repositoryId": repository, "headSha": sha, "name": "test"}),
    );
    assert_eq!(rollup(&mut bench), "PENDING");
    let run = bench.read("/commits/fix/it/check-runs")["check_runs"][0]["id"].clone();
    bench.expect(
        200,
        &format!("PATCH /check-runs/{run}"),
        json!({"conclusion": "success"}),
    );
    assert_eq!(rollup(&mut bench), "SUCCESS");
    let statuses = format!("POST /statuses/{}", sha.as_str().unwrap());
    for (state, sum) in [("failure", "FAILURE"), ("success", "SUCCESS")] {
        bench.expect(201, &statuses, json!({"state": state, "context": "deploy"}));
        assert_eq!(rollup(&mut bench), sum);
        assert_eq!(bench.read("/commits/fix/it/status")["state"], state);
    }
    bench.expect(201, &format!("POST /check-runs/{run}/rerequest"), json!({}));
    assert_eq!(rollup(&mut bench), "PENDING");
    assert_eq!(bench.read("/pulls/1"), pull);
}

#[test]
fn trees_of_trees_cannot_grow_without_bound() {
    let mut bench = Bench::new();
    let tree = |kind: &str, sha: &Value| {
        let entry = |n: u32| json!({"path": format!("{n:01000}"), "type": kind, "sha": sha});
        json!({"tree": Value::from_iter((0..70).map(entry))})
    };
    let files = bench.expect(201, "POST /git/trees", tree("blob", &HI_ID.into()));
    bench.expect(422, "POST /git/trees", tree("tree", &files["sha"]));
}
