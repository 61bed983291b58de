//! Reduces a path to its endpoint. GitHub counts points by endpoint, so two paths that may be one
//! endpoint must come out alike: merging too much costs speed, and too little trips the limit.

use http::Method;

const ANY: &str = "*";

/// Segments after which comes one name.
const NAMED: &[&str] = &[
    "apps",
    "assignees",
    "blocks",
    "codes_of_conduct",
    "codespaces",
    "collaborators",
    "enterprises",
    "environments",
    "following",
    "gists",
    "licenses",
    "members",
    "memberships",
    "orgs",
    "outside_collaborators",
    "public_members",
    "secrets",
    "sponsors",
    "teams",
    "templates",
    "users",
    "variables",
    "workflows",
    "advisories",
    "security-advisories",
    "attestations",
    "networks",
];

/// Segments after which comes a name that may itself hold slashes.
const OPEN_ENDED: &[&str] = &[
    "branches",
    "commits",
    "compare",
    "contents",
    "labels",
    "matching-refs",
    "packages",
    "readme",
    "ref",
    "refs",
    "starred",
    "status",
    "statuses",
    "subscriptions",
    "tags",
    "tarball",
    "trees",
    "zipball",
    "blobs",
];

/// What may follow such a name and makes another endpoint of it.
const AFTER_A_REF: &[&str] = &[
    "check-runs",
    "check-suites",
    "comments",
    "protection",
    "pulls",
    "status",
    "statuses",
];

pub(super) fn template<'a>(mut segments: &[&'a str]) -> Vec<&'a str> {
    let mut template = Vec::with_capacity(segments.len());
    loop {
        segments = match segments {
            [] => return template,
            ["repos", _, _, rest @ ..] | ["repositories", _, rest @ ..] => {
                template.extend(["repos", ANY]);
                rest
            }
            [kind, _, rest @ ..] if OPEN_ENDED.contains(kind) => {
                template.extend([*kind, ANY]);
                let is_ref = matches!(*kind, "commits" | "branches");
                template.extend(
                    rest.last()
                        .filter(|last| is_ref && AFTER_A_REF.contains(last)),
                );
                return template;
            }
            [kind, _, rest @ ..] if NAMED.contains(kind) => {
                template.extend([*kind, ANY]);
                rest
            }
            [segment, rest @ ..] => {
                let is_word = segment
                    .bytes()
                    .all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte));
                template.push(if is_word { segment } else { ANY });
                rest
            }
        };
    }
}

/// Whether this request creates something that people are told about.
pub(super) fn notifies(method: &Method, template: &[&str]) -> bool {
    match template {
        ["repos", _, "issues" | "pulls" | "releases"]
        | ["repos", _, "pulls", _, "reviews" | "requested_reviewers"]
        | ["repos", _, "pulls", _, "reviews", _, "events"]
        | ["orgs", _, "invitations"]
        | [.., "comments" | "replies" | "discussions"] => method == Method::POST,
        ["repos", _, "collaborators", _] | ["repos", _, "pulls", _, "merge"] => {
            method == Method::PUT
        }
        _ => false,
    }
}
