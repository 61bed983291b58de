use sha2::{Digest, Sha256};

use super::*;
use crate::sandbox::documents::{Documents, Entry};

fn next_page(response: &Response) -> Option<&str> {
    let mut links = header(response, "link").split(", ");
    links.find_map(|it| it.strip_prefix('<')?.strip_suffix(">; rel=\"next\""))
}

#[test]
fn writes_act_on_a_collection() {
    let mut bench = Bench::new();
    let label = json!({"name": "area/ui"});
    let url = format!("{ORIGIN}{LABELS}/area%2Fui");
    assert_eq!(body(&bench.send("POST", LABELS, label.clone()))["url"], url);
    let again = bench.send("POST", "/repos/ACME/Web/labels", label.clone());
    assert_eq!(again.status(), 422);
    assert_eq!(body(&again)["errors"][0]["code"], "already_exists");
    bench.send("PATCH", &url, json!({"color": "ff0000"}));
    assert_eq!(body(&bench.get(LABELS))[0]["color"], "ff0000");
    assert_eq!(bench.send("DELETE", &url, json!({})).status(), 204);
    assert_eq!(bench.get(&url).status(), 404);
    assert_eq!(body(&bench.get(LABELS)), json!([]));
    assert_eq!(bench.send("POST", LABELS, label).status(), 201);
    assert_eq!(
        bench
            .reply("POST", LABELS, "{".into())
            .response
            .unwrap()
            .status(),
        400
    );
}

#[test]
fn every_document_exists_unless_it_is_said_not_to() {
    let mut bench = Bench::new();
    assert_eq!(body(&bench.get("/repos/acme/web/issues/7"))["number"], 7);
    assert_eq!(bench.get("/repos/acme/missing/issues/7").status(), 404);
    bench.order(
        "seed",
        json!({"path": "/repos/acme/web/issues", "items": [{"title": "only"}]}),
    );
    assert_eq!(
        body(&bench.get("/repos/acme/web/issues/1"))["title"],
        "only"
    );
    assert_eq!(bench.get("/repos/acme/web/issues/7").status(), 404);
}

#[test]
fn links_walk_a_collection_by_repository_id() {
    let mut bench = Bench::new();
    let mut url = Some("/api/v3/repos/acme/web/issues?per_page=500&state=all".to_owned());
    let (mut numbers, mut pages) = (Vec::new(), Vec::new());
    while let Some(page) = url.take() {
        let response = bench.get(&page);
        numbers.extend(
            body(&response)
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["number"].clone()),
        );
        url = next_page(&response).map(str::to_owned);
        pages.push(page);
    }
    assert_eq!(numbers, Vec::from_iter(1..=250));
    let id = bench.model.repo_id("acme/web");
    let last = format!("{ORIGIN}/api/v3/repositories/{id}/issues?per_page=500&state=all&page=3");
    assert_eq!(pages.last(), Some(&last));
    let beyond = bench.get("/repos/acme/web/actions/runs?page=18446744073709551615");
    assert_eq!(
        body(&beyond),
        json!({"total_count": 250, "workflow_runs": []})
    );
}

#[test]
fn a_304_is_strong_bare_and_free_only_with_a_token() {
    let mut bench = Bench::new();
    let first = bench.header("accept", "a/b").get(LABELS);
    let hashed = [b"a/b:Bearer alice.1:", &first.body()[..]].concat();
    let tag = format!("\"{}\"", hex::encode(Sha256::digest(hashed)));
    assert_eq!(header(&first, "etag"), format!("W/{tag}"));

    let second = bench
        .header("if-none-match", header(&first, "etag"))
        .get(LABELS);
    assert_eq!(second.status(), 304);
    let seen = ["etag", "link", "content-type", "x-ratelimit-used"].map(|it| header(&second, it));
    assert_eq!(seen, [&tag, "", "", "1"]);
    assert_eq!(bench.token("alice.2").get(LABELS).status(), 200);
    bench.model.bump(LABELS);
    assert_eq!(bench.token("alice.1").get(LABELS).status(), 200);

    let first = bench.anonymous().get(LABELS);
    assert!(!header(&first, "vary").contains("Authorization"));
    let second = bench
        .header("if-none-match", header(&first, "etag"))
        .get(LABELS);
    assert_eq!(
        (
            second.status().as_u16(),
            header(&second, "x-ratelimit-used")
        ),
        (304, "2")
    );
}

#[test]
fn a_full_last_page_stays_unmodified_when_another_appears() {
    let mut bench = Bench::with(|it| it.items = 30);
    let first = bench.get(LABELS);
    bench.model.add(LABELS, json!({"name": "late"}));
    assert!(next_page(&bench.get(LABELS)).is_some());
    bench.header("if-none-match", header(&first, "etag"));
    assert_eq!(bench.get(LABELS).status(), 304);
}

#[test]
fn a_former_name_redirects_without_effect() {
    let mut bench = Bench::new();
    bench.post(LABELS);
    bench.order("rename", json!({"from": "acme/web", "to": "acme/site"}));
    assert_eq!(bench.post(LABELS).status(), 307);
    let moved = bench.get(&format!("{LABELS}?page=1"));
    let url = format!(
        "{ORIGIN}/repositories/{}/labels?page=1",
        bench.model.repo_id("acme/site")
    );
    assert_eq!(
        (moved.status().as_u16(), header(&moved, "location")),
        (301, url.as_str())
    );
    assert_eq!(body(&bench.get(&url)).as_array().unwrap().len(), 1);
}

#[test]
fn the_token_free_hosts_agree_with_the_api_and_cost_nothing() {
    let mut bench = Bench::new();
    let cases = [
        ("pulls/3", "diff", "/_web/acme/web/pull/3.diff"),
        ("pulls/3", "patch", "/_web/acme/web/pull/3.patch"),
        ("commits/abc", "patch", "/_web/acme/web/commit/abc.patch"),
        (
            "compare/v1.0...fix/it",
            "diff",
            "/_web/acme/web/compare/v1.0...fix/it.diff",
        ),
        ("contents/docs/a.md", "raw", "/_raw/acme/web/main/docs/a.md"),
    ];
    for (path, format, free) in cases {
        let path = format!("/repos/acme/web/{path}");
        bench.header("accept", &format!("application/vnd.github.v3.{format}"));
        let before = bench.token("alice.1").get(&path);
        bench.model.bump(&path);
        let after = bench.get(&path);
        let mut response = bench.anonymous().get(free);
        if response.status() == 302 {
            response = bench.get(header(&response, "location"));
        }
        assert_ne!(before.body(), after.body());
        assert_eq!(response.body(), after.body(), "{free}");
    }
    assert_eq!(bench.model.summary().quota, 10);
}

#[test]
fn the_oldest_documents_and_log_entries_are_forgotten() {
    let mut documents = Documents::default();
    for n in 0..100 {
        documents.put(
            &format!("/notes/{n}"),
            Entry::Document("x".repeat(1 << 20).into(), Default::default()),
        );
    }
    assert_eq!(
        documents.list("/notes"),
        Vec::from_iter((77..100).map(|n| format!("/notes/{n}")))
    );

    let mut bench = Bench::new();
    for n in 0..2001 {
        bench.get(&format!("/_download/{n}"));
    }
    assert_eq!(bench.model.log()[0].target, "/_download/1");
}

#[test]
fn samples_make_way_for_what_was_written_and_return_as_they_were() {
    let mut bench = Bench::with(|it| it.items = 5);
    bench.read("/labels");
    bench.expect(200, "PATCH /labels/sample-2", json!({"color": "ff0000"}));
    bench.expect(204, "DELETE /labels/sample-4", Value::Null);
    bench.expect(201, "POST /labels", json!({"name": "bug"}));
    let before = bench.read("/labels");

    // Long paths make each sample large, so that few requests pass the limit on memory.
    bench.model.options_mut().lenient = true;
    for n in 0..110 {
        assert_eq!(
            bench
                .get(&format!("/notes/{n:030000}/events?per_page=1"))
                .status(),
            200
        );
    }
    assert_eq!(bench.model.items(LABELS).len(), 2);
    assert_eq!(bench.read("/labels"), before);
}

#[test]
fn the_latest_release_can_be_arranged() {
    let mut bench = Bench::new();
    bench.model.set(
        &format!("{REPO}/releases/latest"),
        json!({"tag_name": "v9"}),
    );
    assert_eq!(bench.read("/releases/tags/v9")["tag_name"], "v9");
    assert_eq!(bench.read("/releases/latest")["tag_name"], "v9");
}

#[test]
fn a_bad_order_names_its_fault() {
    let mut bench = Bench::new();
    for (name, arguments, fault) in [
        ("bump", json!({"pth": "/x"}), "pth"),
        ("explode", json!({}), "explode"),
        ("app", json!({"id": 1, "key": "x"}), "RSA private key"),
    ] {
        let response = bench.send("POST", &format!("/_sandbox/{name}"), arguments);
        assert_eq!(response.status(), 400);
        assert!(body(&response)["message"].as_str().unwrap().contains(fault));
    }
    assert_eq!(body(&bench.get("/_sandbox/summary"))["requests"], 0);
}
