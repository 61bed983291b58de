//! Labels, issues and comments, written by one API and read by the other.

use super::*;

#[test]
fn a_label_is_made_once_and_its_issues_follow_a_rename_and_a_deletion() {
    let mut bench = Bench::new();
    bench.order("seed", json!({"path": LABELS, "items": []}));
    bench.expect(404, "GET /labels/bug", Value::Null);
    let bug = bench.expect(
        201,
        "POST /labels",
        json!({"name": "bug", "color": "ff0000"}),
    );
    let taken = json!([{"resource": "Label", "code": "already_exists", "field": "name"}]);
    assert_eq!(
        bench.expect(422, "POST /labels", json!({"name": "BUG"}))["errors"],
        taken
    );
    let bad_colour = bench.expect(
        422,
        "POST /labels",
        json!({"name": "a", "color": "#ff0000"}),
    );
    assert_eq!(bad_colour["errors"][0]["code"], "invalid");

    bench.expect(
        201,
        "POST /issues",
        json!({"title": "a", "labels": ["Bug", "ui"]}),
    );
    assert_eq!(
        bench.expect(422, "PATCH /labels/bug", json!({"new_name": "ui"}))["errors"],
        taken
    );
    let renamed = bench.expect(200, "PATCH /labels/bug", json!({"new_name": "defect"}));
    assert_eq!(renamed["id"], bug["id"]);
    bench.expect(404, "GET /labels/bug", Value::Null);
    let labels = bench.select("issue(number: 1) {labels(first: 9) {nodes {name color}}}");
    assert_eq!(
        labels["issue"]["labels"]["nodes"],
        json!([{"name": "defect", "color": "ff0000"}, {"name": "ui", "color": "ededed"}])
    );

    bench.mutate("deleteLabel", json!({"id": renamed["node_id"]}));
    bench.expect(404, "DELETE /labels/defect", Value::Null);
    for list in ["/labels", "/issues/1/labels"] {
        assert_eq!(each(&bench.read(list), "/name"), json!(["ui"]));
    }
}

#[test]
fn other_things_with_a_key_are_made_once() {
    let mut bench = Bench::new();
    for (list, sent, field) in [
        ("milestones", json!({"title": "v1"}), "title"),
        ("releases", json!({"tag_name": "v1"}), "tag_name"),
    ] {
        bench.expect(201, &format!("POST /{list}"), sent.clone());
        let error = &bench.expect(422, &format!("POST /{list}"), sent)["errors"][0];
        assert_eq!([&error["field"], &error["code"]], [field, "already_exists"]);
    }
    let variable = json!({"name": "MODE", "value": "a"});
    bench.expect(201, "POST /actions/variables", variable.clone());
    bench.expect(409, "POST /actions/variables", variable);
    bench.expect(204, "PATCH /actions/variables/MODE", json!({"value": "b"}));
    assert_eq!(bench.read("/actions/variables/MODE")["value"], "b");
    let statuses = [(); 2].map(|()| {
        bench
            .send("POST", "/orgs/acme/repos", json!({"name": "new"}))
            .status()
    });
    assert_eq!(statuses, [201, 422]);
}

#[test]
fn issues_are_listed_newest_first_whichever_api_wrote_them() {
    let mut bench = Bench::new();
    let repository = bench.read("")["node_id"].clone();
    let first = bench.expect(201, "POST /issues", json!({"title": "first"}));
    bench.at(1).mutate(
        "createIssue",
        json!({"repositoryId": repository, "title": "second"}),
    );
    bench
        .token("bob.1")
        .expect(201, "POST /issues", json!({"title": "third"}));
    bench
        .at(2)
        .mutate("closeIssue", json!({"issueId": first["node_id"]}));
    for (query, titles) in [
        ("", json!(["third", "second"])),
        ("?state=all&creator=alice", json!(["second", "first"])),
        (
            "?state=all&sort=updated",
            json!(["first", "third", "second"]),
        ),
        ("?state=all&since=2027-01-15T08:00:02Z", json!(["first"])),
    ] {
        assert_eq!(
            each(&bench.read(&format!("/issues{query}")), "/title"),
            titles,
            "{query}"
        );
    }
    let closed =
        bench.select("issues(first: 9, states: CLOSED) {nodes {title stateReason author {login}}}");
    assert_eq!(
        closed["issues"]["nodes"],
        json!([{"title": "first", "stateReason": "COMPLETED", "author": {"login": "alice"}}])
    );

    bench.mutate(
        "replaceActorsForAssignable",
        json!({"assignableId": first["node_id"], "actorLogins": ["bob"]}),
    );
    assert_eq!(bench.read("/issues/1")["assignee"]["login"], "bob");
}

#[test]
fn a_comment_shows_on_its_issue_in_both_apis() {
    let mut bench = Bench::new();
    let issue = bench.expect(201, "POST /issues", json!({"title": "a"}));
    let one = bench.expect(201, "POST /issues/1/comments", json!({"body": "one"}));
    bench.at(5).mutate(
        "addComment",
        json!({"subjectId": issue["node_id"], "body": "two"}),
    );
    let after = bench.read("/issues/1");
    assert_eq!(
        json!([after["comments"], after["updated_at"]]),
        json!([2, "2027-01-15T08:00:05Z"])
    );
    let newest = bench.read("/issues/comments?sort=created&direction=desc");
    assert_eq!(each(&newest, "/body"), json!(["two", "one"]));

    bench.expect(
        200,
        &format!("PATCH /issues/comments/{}", newest[0]["id"]),
        json!({"body": "edited"}),
    );
    bench.mutate("deleteIssueComment", json!({"id": one["node_id"]}));
    let comments = bench.select("issue(number: 1) {comments(first: 9) {totalCount nodes {body}}}");
    assert_eq!(
        comments["issue"]["comments"],
        json!({"totalCount": 1, "nodes": [{"body": "edited"}]})
    );
    assert_eq!(
        each(&bench.read("/issues/comments"), "/body"),
        json!(["edited"])
    );
    bench.expect(
        404,
        &format!("GET /issues/comments/{}", one["id"]),
        Value::Null,
    );
}
