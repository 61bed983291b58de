//! API URLs, paths, links and tokens, as people type them.

use ghpace_core::*;

use crate::harness::*;

#[test]
fn a_path_stays_text() {
    for (endpoint, expected) in [
        ("user", "/user"),
        ("/user?a=b c", "/user?a=b%20c"),
        (
            "repos/o/r/labels/c# é ",
            "/repos/o/r/labels/c%23%20%C3%A9%20",
        ),
        ("repos/o/r/labels/a\\b%2Fc", "/repos/o/r/labels/a%5Cb%2Fc"),
        (
            "search/code?q=https://x/../y",
            "/search/code?q=https://x/../y",
        ),
        ("HTTPS://api.github.com/user", "/user"),
    ] {
        assert_eq!(
            ApiUrl::default().resolve(endpoint).unwrap().to_string(),
            format!("https://api.github.com{expected}")
        );
    }
}

#[test]
fn a_path_that_would_name_something_else_is_refused() {
    for endpoint in [
        "https://example.com/user",
        "//example.com/user",
        "repos/o/r/labels/..",
        "a/%2E%2e/b",
        "a\nb",
        "https://u:hunter2@api.github.com/",
        "https://hunter2@api.github.com/",
        "https://:hunter2@api.github.com/",
    ] {
        let error = ApiUrl::default().resolve(endpoint).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest, "{endpoint}");
        assert!(!error.to_string().contains("hunter2"));
    }
}

#[test]
fn each_kind_of_github_has_its_own_layout() {
    for (hostname, rest, graphql) in [
        (
            "GitHub.com",
            "https://api.github.com",
            "https://api.github.com/graphql",
        ),
        (
            "acme.ghe.com",
            "https://api.acme.ghe.com",
            "https://api.acme.ghe.com/graphql",
        ),
        (
            "git.example:8443",
            "https://git.example:8443/api/v3",
            "https://git.example:8443/api/graphql",
        ),
    ] {
        let api = ApiUrl::for_hostname(hostname).unwrap();
        assert_eq!(
            (
                api.to_string().as_str(),
                api.resolve("graphql").unwrap().to_string().as_str()
            ),
            (rest, graphql)
        );
        assert_eq!(api.hostname(), hostname.to_lowercase());
        assert_eq!(format!("{rest}/").parse::<ApiUrl>().unwrap(), api);
    }
}

#[test]
fn a_token_is_found_only_where_it_is_meant_for_the_host() {
    let found = |api: &str, variables: &[(&str, &str)]| {
        let variable = |name: &str| {
            variables
                .iter()
                .find(|(set, _)| *set == name)
                .map(|(_, value)| value.to_string())
        };
        let gh = |arguments: &[&str]| Some(format!("gh-{}\n", arguments[3]));
        Token::discover(&api.parse().unwrap(), variable, gh).map(|token| token.unwrap().account())
    };
    let account = |secret| Token::new(secret).unwrap().account();
    let (cloud, server) = ("https://api.github.com", "https://git.example/api/v3");
    assert_eq!(
        found(cloud, &[("GITHUB_TOKEN", "b"), ("GH_TOKEN", "a\r\n")]).unwrap(),
        account("a")
    );
    assert_eq!(
        found(
            "http://127.0.0.1:1",
            &[("GH_TOKEN", ""), ("GITHUB_TOKEN", "b")]
        )
        .unwrap(),
        account("b")
    );
    assert_eq!(
        found(cloud, &[("GH_ENTERPRISE_TOKEN", "e")]).unwrap(),
        account("gh-github.com")
    );
    assert_eq!(
        found(server, &[("GH_TOKEN", "a"), ("GITHUB_TOKEN", "b")]).unwrap(),
        account("gh-git.example")
    );
    assert_eq!(
        found(
            server,
            &[
                ("GITHUB_TOKEN", "b"),
                ("GITHUB_ACTIONS", "true"),
                ("GITHUB_API_URL", server)
            ]
        )
        .unwrap(),
        account("b")
    );
    let error = found(cloud, &[("GH_TOKEN", "two words")])
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("GH_TOKEN") && !error.contains("two words"),
        "{error}"
    );
}

#[test]
fn the_pager_follows_next_but_not_abroad_or_in_circles() {
    let mut harness = Harness::new(Config::default());
    let mut pager = Pager::new(harness.pacer.api());
    let mut next = |path: &str, link: &str| {
        pager.next(
            &harness
                .script([reply(200).with("link", link)])
                .call(get(path))
                .unwrap(),
        )
    };
    assert_eq!(
        next("/a", "</a?p=0>; rel=\"prev\", </a?x=1,2&p=2>; REL=next")
            .unwrap()
            .unwrap(),
        "https://api.github.com/a?x=1,2&p=2"
    );
    assert_eq!(next("/b", "</a>; rel=\"first\"").unwrap(), None);
    assert_eq!(
        next("/c", "</a>; rel=\"next\"").unwrap_err().kind(),
        ErrorKind::Loop
    );
    assert_eq!(
        next("/d", "<https://example.com/e>; rel=\"next\"")
            .unwrap()
            .unwrap(),
        "https://api.github.com/e"
    );
}

#[test]
fn compression_is_left_to_the_transport_except_for_a_range() {
    let mut harness = Harness::new(Config::default());
    harness
        .call(get("/a").with("accept-encoding", "br"))
        .unwrap();
    assert_eq!(harness.last_header("accept-encoding"), None);
    harness.call(get("/a").with("range", "bytes=5-")).unwrap();
    assert_eq!(harness.last_header("accept-encoding"), Some("identity"));
}

#[test]
fn a_hostname_with_a_path_or_a_scheme_is_refused() {
    for hostname in ["", "git.example/acme", "https://git.example"] {
        let error = ApiUrl::for_hostname(hostname).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest, "{hostname}");
    }
}

#[test]
fn the_api_is_named_by_github_api_url_or_else_gh_host_unless_they_are_blank() {
    for (url, host, expected) in [
        ("https://a.example", "b.example", Some("https://a.example")),
        (" ", "b.example", Some("https://b.example/api/v3")),
        ("", "", None),
    ] {
        let variable = |name: &str| match name {
            "GITHUB_API_URL" => Some(url.into()),
            "GH_HOST" => Some(host.into()),
            _ => None,
        };
        let api = ApiUrl::discover(variable).unwrap();
        assert_eq!(api.map(|api| api.to_string()).as_deref(), expected);
    }
}

#[test]
fn a_loopback_api_stands_in_for_github_com() {
    for (url, is_loopback, hostname) in [
        ("http://127.0.0.1:7223", true, "github.com"),
        ("http://git.example:7223", false, "git.example:7223"),
    ] {
        let api: ApiUrl = url.parse().unwrap();
        assert_eq!(
            (api.is_loopback(), api.hostname().as_str()),
            (is_loopback, hostname)
        );
    }
}

#[test]
fn a_config_keeps_the_api_that_it_is_given() {
    let api: ApiUrl = "https://git.example/api/v3".parse().unwrap();
    assert_eq!(Config::default().api(api.clone()).api_url(), &api);
}

#[test]
fn a_relative_path_is_not_taken_for_a_host() {
    for url in ["https:./api", "https://../api"] {
        let error = url.parse::<ApiUrl>().unwrap_err();
        assert!(error.to_string().contains("HOST"), "{url}: {error}");
    }
}
