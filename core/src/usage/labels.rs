//! The names under which a request is counted. They hold no query, body or token.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use http::header::AUTHORIZATION;
use http::{HeaderMap, request};

use super::caller::Caller;
use super::query::Query;
use crate::ApiUrl;
use crate::github::api_url::Origin;
use crate::github::pages::link;
use crate::github::request::Profile;
use crate::github::routes::{Route, guess_endpoint};
use crate::github::token::contains_secret;
use crate::tag::Tag;

const MAX_NAME_BYTES: usize = 120;
const NO_REPOSITORY: &str = "(none)";
const HIDDEN: &str = "(hidden: it holds a token)";
const TOKEN_PREFIXES: [&str; 7] = [
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "ghpace_",
];
/// Fewer letters and digits after such a prefix make a name, and not a token.
const LEAST_TOKEN_TAIL: usize = 20;
/// Past this many, what is remembered is forgotten and gathered anew.
const MAX_REMEMBERED: usize = 1024;

static ROUTE_WORDS: LazyLock<BTreeSet<&str>> =
    LazyLock::new(|| Route::all().iter().flat_map(Route::endpoint).collect());

#[derive(Debug)]
pub(crate) struct Labels {
    pub(crate) host: Arc<Origin>,
    /// In the order of [`Grouping::ALL`](super::Grouping::ALL).
    pub(crate) names: [Arc<str>; 3],
}

/// What a request's names are made of.
pub(crate) struct Subject<'a> {
    pub(crate) host: &'a Arc<Origin>,
    pub(crate) caller: Caller<'a>,
    pub(crate) head: &'a request::Parts,
    pub(crate) profile: &'a Profile,
    pub(crate) query: Option<&'a Query>,
    /// Where the node that the query names is, if that is known.
    pub(crate) node_repository: Option<&'a str>,
    pub(crate) names_repository: bool,
}

/// Remembers labels, so that a repeated request costs no string.
#[derive(Debug, Default)]
pub(crate) struct Labeller {
    /// By caller, endpoint, and the repository or the query.
    known: BTreeMap<[Tag; 3], Arc<Labels>>,
    /// The links to a list's later pages name its repository only by id.
    repositories: BTreeMap<String, Arc<str>>,
}

impl Labeller {
    pub(crate) fn labels(&mut self, subject: &Subject<'_>, api: &ApiUrl) -> Arc<Labels> {
        let path = api.endpoint_of(subject.head.uri.path());
        let about = match (subject.query, subject.profile.repository) {
            (Some(query), _) => Tag(query.tag().0 ^ Tag::of(subject.node_repository).0),
            (None, Some(repository)) => repository,
            (None, None) => Tag::of(repository_id(path)),
        };
        let key = [subject.caller.tag(), subject.profile.endpoint, about];
        if let Some(known) = self.known.get(&key).filter(|it| it.host == *subject.host) {
            return known.clone();
        }
        let (endpoint, repository) = match subject.query {
            Some(query) => query.names(),
            None => (endpoint_name(subject, path), self.repository_in(path)),
        };
        let repository = repository.or_else(|| subject.node_repository.map(String::from));
        let repository = repository.filter(|_| subject.names_repository);
        let names = [
            subject.caller.name(),
            endpoint,
            repository.unwrap_or_else(|| NO_REPOSITORY.into()),
        ];
        let mut names = names.map(|name| as_label(&name, &subject.head.headers));
        names[2] = names[2].to_ascii_lowercase();
        let labels = Arc::new(Labels {
            host: subject.host.clone(),
            names: names.map(Arc::from),
        });
        if self.known.len() >= MAX_REMEMBERED {
            self.known.clear();
        }
        self.known.insert(key, labels.clone());
        labels
    }

    /// Learns a repository's id from the answer to a request that named it.
    pub(crate) fn note_links(&mut self, labels: &Labels, answer: &HeaderMap) {
        let next = link(answer, "next").and_then(|url| url.get(url.find("/repositories/")?..));
        let Some(id) = next.and_then(repository_id) else {
            return;
        };
        if self.repositories.len() >= MAX_REMEMBERED {
            self.repositories.clear();
        }
        self.repositories.insert(id.into(), labels.names[2].clone());
    }

    fn repository_in(&self, path: &str) -> Option<String> {
        if let Some(id) = repository_id(path) {
            let name = self.repositories.get(id);
            return Some(name.map_or_else(|| format!("repository {id}"), ToString::to_string));
        }
        let mut segments = path.split('/').filter(|segment| !segment.is_empty());
        let [kind, owner, name] = [(); 3].map(|()| segments.next());
        kind.filter(|kind| kind.eq_ignore_ascii_case("repos"))?;
        Some(format!("{}/{}", owner?, name?))
    }
}

fn repository_id(path: &str) -> Option<&str> {
    let id = path
        .strip_prefix("/repositories/")?
        .split(['/', '?'])
        .next();
    id.filter(|id| (1..=20).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_digit()))
}

fn endpoint_name(subject: &Subject<'_>, path: &str) -> String {
    let method = &subject.head.method;
    match subject.profile.route {
        Some(route) => format!("{method} {}", route.path().replace("{+", "{")),
        None if subject.profile.is_graphql() => super::query::UNNAMED.into(),
        // A word that no route has may be a name or a secret.
        None => {
            let words = guess_endpoint(path).into_iter();
            let words = words.map(|word| {
                if ROUTE_WORDS.contains(word) {
                    word
                } else {
                    "*"
                }
            });
            format!("{method} /{}", Vec::from_iter(words).join("/"))
        }
    }
}

/// Makes a name safe to keep and to show.
fn as_label(name: &str, request: &HeaderMap) -> String {
    let own = request.get(AUTHORIZATION);
    if own.is_some_and(|own| contains_secret(name.as_bytes(), own)) || looks_like_token(name) {
        return HIDDEN.into();
    }
    let is_unsafe = |character: char| {
        // These reorder a line, or break it.
        character.is_control()
            || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let name = name.replace(is_unsafe, "\u{fffd}");
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    // The start has the program or the method, and the end tells directories and routes apart.
    let half = (MAX_NAME_BYTES - '…'.len_utf8()) / 2;
    let (start, _) = name.split_at(name.floor_char_boundary(half));
    let (_, end) = name.split_at(name.ceil_char_boundary(name.len() - half));
    format!("{start}…{end}")
}

fn looks_like_token(name: &str) -> bool {
    TOKEN_PREFIXES.iter().any(|prefix| {
        name.split(prefix).skip(1).any(|tail| {
            tail.bytes().take_while(u8::is_ascii_alphanumeric).count() >= LEAST_TOKEN_TAIL
        })
    })
}
