use super::*;

fn team() -> Bench {
    let mut bench = Bench::new();
    bench.order(
        "member",
        json!({"org": "acme", "login": "alice", "member": true}),
    );
    bench
}

#[test]
fn a_token_names_its_user_but_never_comes_back() {
    let mut bench = Bench::new();
    assert_eq!(body(&bench.get("/user"))["login"], "alice");
    assert!(!format!("{:?}", bench.token("opaque").get("/user")).contains("opaque"));
    assert_eq!(bench.anonymous().get("/user").status(), 401);
    assert_eq!(bench.post(LABELS).status(), 401);
}

#[test]
fn a_revoked_token_draws_401_with_the_anonymous_budget() {
    let mut bench = Bench::new();
    bench.order("revoke", json!({"token": "alice.1"}));
    let refused = bench.get(LABELS);
    assert_eq!(
        (
            refused.status().as_u16(),
            header(&refused, "x-ratelimit-limit")
        ),
        (401, "60")
    );
    assert_eq!(bench.token("alice.2").get("/user").status(), 200);
}

#[test]
fn membership_shows_only_to_members() {
    let mut bench = team();
    let paths = [
        "/user/memberships/orgs/acme",
        "/orgs/acme/members/alice",
        "/orgs/acme/members/bob",
    ];
    assert_eq!(paths.map(|it| bench.get(it).status()), [200, 204, 404]);
    bench.model.set_member("acme", "alice", false);
    assert_eq!(paths.map(|it| bench.get(it).status()), [404, 302, 302]);
}

#[test]
fn a_private_repository_is_hidden_on_every_route() {
    let mut bench = team();
    bench.model.rename("acme/old", "acme/web");
    let by_id = format!("/repositories/{}/pulls/1", bench.model.repo_id("acme/web"));
    let paths = [
        "/repos/acme/web",
        "/repos/acme/old",
        "/repos/acme/other/%2e%2e/WEB/issues/1",
        &by_id,
        "/_raw/acme/web/main/README",
        "/_web/acme/web/pull/1.diff",
    ];
    bench.order("private", json!({"repo": "acme/web", "private": true}));
    assert_eq!(
        paths.map(|it| bench.get(it).status()),
        [200, 301, 200, 200, 200, 404]
    );
    assert_eq!(
        paths.map(|it| bench.token("bob.1").get(it).status()),
        [404; 6]
    );
    let answer = bench.graphql(
        r#"{repository(owner: "acme", name: "web") {id}}"#,
        json!({}),
    );
    assert_eq!(answer["errors"][0]["type"], "NOT_FOUND");
    bench
        .token("alice.1")
        .send("PATCH", paths[0], json!({"private": false}));
    assert_eq!(
        paths.map(|it| bench.anonymous().get(it).status()),
        [200, 301, 200, 200, 200, 302]
    );
}

#[test]
fn a_token_reveals_more_of_a_public_repository() {
    let mut bench = team();
    let mut extras = |token: Option<&str>| {
        let bench = match token {
            Some(token) => bench.token(token),
            None => bench.anonymous(),
        };
        let repo = body(&bench.get("/repos/acme/web"));
        assert_eq!(
            (&repo["full_name"], &repo["private"]),
            (&json!("acme/web"), &json!(false))
        );
        json!([
            repo["permissions"]["push"],
            body(&bench.get("/orgs/acme/repos?per_page=1"))[0]["role_name"],
            repo["temp_clone_token"]
        ])
    };
    assert_eq!(extras(Some("alice.1")), json!([true, "write", ""]));
    assert_eq!(extras(Some("bob.1")), json!([false, "read", ""]));
    assert_eq!(extras(None), json!([null, null, null]));
    bench.model.set_private("acme/web", true);
    let private = body(&bench.token("alice.1").get("/repos/acme/web"));
    assert_eq!(private["temp_clone_token"], "clone-token-1001");
}

#[test]
fn only_maintainers_see_drafts() {
    let mut bench = team();
    let releases = "/repos/acme/web/releases";
    bench
        .model
        .seed(releases, [json!({}), json!({"draft": true})]);
    for (token, count, status) in [("alice.1", 2, 200), ("bob.1", 1, 404)] {
        assert_eq!(
            body(&bench.token(token).get(releases))
                .as_array()
                .unwrap()
                .len(),
            count
        );
        assert_eq!(bench.get(&format!("{releases}/2")).status(), status);
        assert_eq!(body(&bench.get(&format!("{releases}/latest")))["id"], 1);
        assert_eq!(bench.get(&format!("{releases}/tags/v2")).status(), 404);
    }
}
