use ghpace_core::ApiUrl;

use super::*;
use crate::description::{Route, find};
use crate::plan::file::Plan;

fn lint(plan: &str) -> Lint {
    let mut lint = Lint::default();
    let check = |step: &Step| {
        let uri = &ApiUrl::default().resolve(&step.path).unwrap();
        let path = uri.path();
        let found = find(&step.method, path);
        let found = found.as_ref();
        lint.check(&Request {
            step,
            uri,
            path,
            found,
        });
        Ok(())
    };
    Plan::check(plan.as_bytes(), check).unwrap();
    lint
}

/// `request` is a method, a path and perhaps a body, with spaces between.
fn line(request: &str) -> String {
    let words = Vec::from_iter(request.splitn(3, ' '));
    let mut line = json!({ "method": words[0], "path": words[1].replace('~', "/repos/acme/web") });
    if let Some(body) = words.get(2) {
        line["body"] = serde_json::from_str(body).unwrap();
    }
    format!("{line}\n")
}

fn said(request: &str) -> String {
    let sentences = Vec::from_iter(lint(&line(request)).findings.iter().map(Finding::sentence));
    let said = sentences.join(" | ").replace("line 1: ", "");
    said.replace("/repos/{owner}/{repo}", "~")
        .replace("/repos/acme/web", "~")
}

#[test]
fn an_unknown_path_gets_the_nearest_route() {
    for (request, nearest) in [
        ("POST ~/isues", "POST ~/issues"),
        ("POST /isues", "GET /issues"),
        (
            "POST ~/issue/7/comments",
            "POST ~/issues/{issue_number}/comments",
        ),
        (
            "POST ~/pulls/7/reveiws",
            "POST ~/pulls/{pull_number}/reviews",
        ),
        ("GET ~/issues/coments", "GET ~/issues/comments"),
        (
            "GET ~/branches/main/protecton",
            "GET ~/branches/{branch}/protection",
        ),
        ("GET ~/commits/fix/a/statsu", "GET ~/commits/{ref}/status"),
        ("GET /repo/acme/web", "GET ~"),
        ("GET /repos/acme", "GET ~"),
        ("GET /user/repso", "GET /user/repos"),
        (
            "POST /orgs/acme/hoks/1/pings",
            "POST /orgs/{org}/hooks/{hook_id}/pings",
        ),
        ("PUT ~/content/docs/a/b.md", "PUT ~/contents/{path}"),
    ] {
        assert_eq!(
            said(request),
            format!("{request} is not a known route; did you mean {nearest}?")
        );
    }
    assert_eq!(
        said("GET /zzzz/qqqq"),
        "GET /zzzz/qqqq is not a known route"
    );
}

#[test]
fn other_mistakes_are_named() {
    for (request, message) in [
        ("PUT ~/issues/7", "~/issues/7 takes GET or PATCH, not PUT"),
        (
            "DELETE /repos//acme/web",
            "/repos//acme/web has an empty segment",
        ),
        (
            r#"POST graphql {"qeury":"{a}"}"#,
            "POST graphql needs `query`; the body lacks it, and has `qeury`",
        ),
        (
            r#"POST ~/issues {"title":null}"#,
            "POST ~/issues needs `title`; the body lacks it",
        ),
        ("GET graphql", "graphql takes POST, not GET"),
        (
            "GET ~/issues/null",
            "in GET ~/issues/{issue_number}, {issue_number} is a number, not `null`",
        ),
        (
            r#"POST ~/issues {"titel":"x"}"#,
            "POST ~/issues needs `title`; the body lacks it, and has `titel`",
        ),
        (
            "POST ~/labels",
            "POST ~/labels needs `name`; the body lacks it",
        ),
        (
            "POST ~/pages {}",
            "POST ~/pages needs `build_type` or `source`; the body lacks it",
        ),
        (
            r#"POST ~/pulls/7/reviews {"comments":[{"path":"a"},{"path":"b"}]}"#,
            "POST ~/pulls/{pull_number}/reviews needs `comments[].body`; the body lacks it",
        ),
        (
            r#"PATCH ~/issues/7 {"stateReason":"completed"}"#,
            "PATCH ~/issues/{issue_number} has no field `stateReason`; did you mean `state_reason`?",
        ),
        (
            "GET /search/issues?query=x",
            "GET /search/issues needs `q` in its query",
        ),
    ] {
        assert_eq!(said(request), message);
    }
}

#[test]
fn leftover_placeholders_are_found() {
    for (request, field, found) in [
        ("GET /repos/{owner}/{repo}", "path", "{owner}"),
        ("GET ~/issues/${n}", "path", "${n}"),
        ("GET /repos/$OWNER/web", "path", "$OWNER"),
        ("GET /repos/acme/${REPO:-web}", "path", "${REPO:-web}"),
        ("GET /repos/acme/${1}", "path", "${1}"),
        ("GET /repos/$owner/web", "path", "$owner"),
        ("GET /repos/<owner>/web", "path", "<owner>"),
        ("GET /repos/%7Bowner%7D/web", "path", "{owner}"),
        (
            r#"POST ~/issues {"title":"Fix foo() in ${z}"}"#,
            "body",
            "${z}",
        ),
        (
            r#"POST ~/issues {"title":"See https://a.example/{owner}"}"#,
            "body",
            "{owner}",
        ),
        (
            r#"POST graphql {"query":"{user(login:\"${owner}\"){id}}"}"#,
            "body",
            "${owner}",
        ),
        ("GET /repos/:owner/:repo", "path", ":owner"),
        ("GET ~/issues{/number}", "path", "{/number}"),
        (
            r#"POST ~/issues {"title":"Bump `a` to ${x}"}"#,
            "body",
            "${x}",
        ),
        (
            r#"POST ~/issues {"title":"a","labels":["{team}"]}"#,
            "body",
            "{team}",
        ),
        (
            r#"POST ~/issues {"title":"a","body":"```\n{a}\n```\nHello @{user}"}"#,
            "body",
            "{user}",
        ),
        (
            r#"POST graphql {"query":"{viewer{login}}","variables":{"id":"${id}"}}"#,
            "body",
            "${id}",
        ),
    ] {
        assert_eq!(
            said(request),
            format!("`{field}` holds {found}, which nothing will fill in")
        );
    }
}

#[test]
fn ordinary_lines_draw_nothing() {
    for request in [
        "HEAD ~/",
        "GET /repositories/7/issues?page=2",
        "GET ~/contents",
        "GET ~/contents/app/$postId.tsx",
        "GET ~/git/refs/heads/a/b",
        "GET ~/commits/main@{yesterday}",
        "GET /orgs/acme/audit-log",
        "DELETE ~/labels/area/docs",
        "POST ~/labels?name=bug",
        "POST ~/forks",
        "GET ~/contents/app/$id/%7Bid%7D.ts",
        "GET ~/branches/release/1.0",
        "GET ~/commits/fix/a/status",
        r#"POST ~/issues {"title":"GET /users/{id} returns 500"}"#,
        r#"POST ~/pulls/1/comments {"body":"a","in_reply_to":3}"#,
        r#"PUT ~/branches/main/protection {"required_status_checks":{"strict":true,"checks":[]},"enforce_admins":null,"required_pull_request_reviews":null,"restrictions":null}"#,
        r#"POST ~/issues/7/labels ["bug"]"#,
        r#"POST ~/issues/{{issue.number}}/comments {"body":"See {{issue.html_url}}"}"#,
        r#"POST ~/issues {"title":"Use ${{ github.sha }} and ${{secrets.A}}","brand_new":1}"#,
        r#"POST ~/issues {"title":"`{x}` or ``${y}``","body":"~~~sh\necho ${HOME}\n~~~\n\n    {z}"}"#,
        r#"POST ~/issues {"title":"a","body":"println!(\"{x}\")\nfn f() { a }\n{\"a\":1} {} é{é}"}"#,
        r#"POST ~/git/blobs {"content":"echo ${HOME}"}"#,
        r#"POST ~/dispatches {"event_type":"a","client_payload":{"any":1}}"#,
        r#"POST graphql {"query":"query{viewer{login}}"}"#,
    ] {
        assert_eq!(said(request), "", "{request}");
    }
}

#[test]
fn every_route_is_known_by_a_path_of_its_own() {
    for route in Route::all() {
        let mut path = route.path().replace("{+", "{");
        for parameter in &Operation::of(route).unwrap().parameters {
            let listed = parameter.schema.resolved().values.first();
            let value = listed.and_then(Value::as_str).unwrap_or("7");
            path = path.replace(&format!("{{{}}}", parameter.name), value);
        }
        let findings = lint(&line(&format!("{} {path}", route.method()))).findings;
        assert!(
            findings.iter().all(|it| it.event == "missing_field"),
            "{findings:?}"
        );
    }
}

#[test]
fn a_repeated_mistake_is_one_finding_and_findings_are_bounded() {
    let same = (0..500).map(|n| line(&format!("POST /repos/acme/r{n}/isues/{n}/comments")));
    let lint_of = |lines: &mut dyn Iterator<Item = String>| lint(&String::from_iter(lines));
    let findings = lint_of(&mut same.into_iter()).findings;
    assert_eq!(findings.len(), 1);
    assert!(
        findings[0]
            .sentence()
            .starts_with("line 1 (and 499 more): POST /repos/acme/r0/isues/0/")
    );

    let lint = lint_of(&mut (0..500).map(|n| line(&format!("GET /users/{{u{n}}}"))));
    assert_eq!(
        (
            lint.findings.len(),
            lint.unlisted_lines.count,
            lint.suspect_lines()
        ),
        (20, 480, 500)
    );
}

#[test]
fn a_huge_path_gives_a_short_message() {
    let said = said(&format!("GET /{}", "abcdefgh/".repeat(5000)));
    assert!(
        said.len() < 200 && said.contains("… is not a known route"),
        "{said}"
    );
}
