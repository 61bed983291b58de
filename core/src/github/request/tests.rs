use std::collections::{BTreeMap, BTreeSet};

use http::Request;

use super::*;

fn profile(method: &str, path: &str) -> Profile {
    let request = Request::builder().method(method).uri(path).body(());
    let (head, ()) = request.unwrap().into_parts();
    Profile::of(&ApiUrl::default(), &head, Payload::Bytes(b""))
}

/// The route's path, with `name` for each parameter and `slashed` for one that may hold slashes.
fn filled(route: &Route, name: &str, slashed: &str) -> String {
    let parts = route.path().split('/').map(|part| match part.as_bytes() {
        [b'{', b'+', ..] => slashed,
        [b'{', ..] => name,
        _ => part,
    });
    Vec::from_iter(parts).join("/")
}

#[test]
fn every_operation_is_classed_by_its_row_whatever_the_names_in_its_path() {
    let mut endpoints = BTreeMap::new();
    for route in Route::all() {
        let method = route.method().to_string();
        let names = [("7", "7"), ("acme", "fix/the/docs"), ("A.b-1", "V1/x%20y")];
        let profiles = names.map(|(name, slashed)| profile(&method, &filled(route, name, slashed)));
        for profile in profiles {
            assert_eq!(profile.route, Some(route));
            assert_eq!(profile.endpoint, profiles[0].endpoint, "{route:?}");
            assert_eq!(profile.class == Class::Read, route.only_reads());
            assert_eq!(profile.notifications == 1, route.notifies());
            assert_eq!(profile.resource, route.budget());
        }
        let other = endpoints.insert(profiles[0].endpoint, route);
        assert_eq!(other, None, "has the endpoint of {route:?}");
    }
}

#[test]
fn these_posts_only_read() {
    let posts = Route::all().iter().filter(|it| it.method() == Method::POST);
    let reads = posts.filter(|it| it.only_reads()).map(Route::path);
    assert_eq!(
        Vec::from_iter(reads),
        [
            "/applications/{client_id}/token",
            "/markdown",
            "/markdown/raw",
            "/orgs/{org}/attestations/bulk-list",
            "/repos/{owner}/{repo}/releases/generate-notes",
            "/users/{username}/attestations/bulk-list",
        ]
    );
}

/// Stores hold these tags, so a release that changed them would forget what was spent.
#[test]
fn an_endpoint_keeps_its_tag() {
    for (path, endpoint) in [
        ("/", "GET"),
        ("/repos/o/r", "GET repos *"),
        ("/repositories/9/Issues/3/", "GET repos * issues *"),
        ("/repos/o/r/contents/a/b.md", "GET repos * contents *"),
        (
            "/repos/o/r/commits/a/b/status",
            "GET repos * commits * status",
        ),
        (
            "/organizations/1/team/2/members",
            "GET orgs * teams * members",
        ),
        ("/user/starred/o/r", "GET user starred *"),
        // The table lacks these.
        ("/graphql", "GET graphql"),
        ("/admin/hooks/3", "GET admin hooks *"),
        (
            "/repositories/9/gadgets/3/parts",
            "GET repos * gadgets * parts",
        ),
        ("/orgs/acme/gadgets", "GET orgs * gadgets"),
        ("/orgs/acme/teams/web/gadgets", "GET orgs * teams * gadgets"),
    ] {
        let expected = Tag::of(endpoint.split(' '));
        assert_eq!(profile("GET", path).endpoint, expected, "{path}");
    }
}

#[test]
fn a_name_that_is_also_a_segment_of_routes_splits_nothing() {
    let names = ["main", "issues", "comments", "repos", "teams", "protection"];
    for path in [
        "/repos/N/N/pulls",
        "/repos/o/r/branches/N",
        "/repos/o/r/contents/N/N",
        "/repos/o/r/environments/N/secrets/N",
        "/orgs/N/properties/schema/N",
    ] {
        let endpoints = names.map(|name| profile("GET", &path.replace('N', name)).endpoint);
        assert_eq!(BTreeSet::from(endpoints).len(), 1, "{path}");
    }
}

#[test]
fn a_route_that_the_table_lacks_is_judged_by_its_method_and_words() {
    for (method, path, class, notifications, resource) in [
        ("GET", "/search/gadgets", Class::Read, 0, "search"),
        ("POST", "/markdown/gadgets", Class::Write, 0, "core"),
        (
            "POST",
            "/orgs/o/teams/t/discussions",
            Class::Write,
            1,
            "core",
        ),
        (
            "POST",
            "/repos/o/r/gadgets/3/comments",
            Class::Write,
            1,
            "core",
        ),
        (
            "PUT",
            "/repos/o/r/gadgets/3/comments",
            Class::Write,
            0,
            "core",
        ),
    ] {
        let it = profile(method, path);
        assert_eq!(
            (it.route, it.class, it.notifications, it.resource),
            (None, class, notifications, Some(resource)),
            "{method} {path}"
        );
    }
}
