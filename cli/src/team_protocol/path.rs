//! One spelling for each path. What goes to GitHub is written afresh from what was checked here, so
//! the two cannot read a path differently.

use std::fmt;

use ghpace_tokio::ApiUrl;
use percent_encoding::percent_decode_str;

/// A repository, as a path names it. Names are in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RepoKey {
    Name { owner: String, name: String },
    Id(u64),
}

impl RepoKey {
    pub fn named(owner: &str, name: &str) -> Option<Self> {
        let is_name = |text: &str| {
            (1..=100).contains(&text.len())
                && !is_dots(text)
                && text
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        (is_name(owner) && is_name(name)).then(|| Self::Name {
            owner: owner.to_ascii_lowercase(),
            name: name.to_ascii_lowercase(),
        })
    }

    pub fn owner(&self) -> Option<&str> {
        match self {
            Self::Name { owner, .. } => Some(owner),
            Self::Id(_) => None,
        }
    }
}

/// Its path on the API.
impl fmt::Display for RepoKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name { owner, name } => write!(f, "/repos/{owner}/{name}"),
            Self::Id(id) => write!(f, "/repositories/{id}"),
        }
    }
}

/// The repository that `path` is about, and the decoded segments after it. `None` if it is about
/// none, or if a server could take it for another path.
pub fn split(api: &ApiUrl, path: &str) -> Option<(RepoKey, Vec<String>)> {
    let path = ghpace_core::unstable::endpoint_of(api, path).strip_prefix('/')?;
    let segments = path
        .strip_suffix('/')
        .unwrap_or(path)
        .split('/')
        .map(decode)
        .collect::<Option<Vec<_>>>()?;
    match segments.as_slice() {
        [kind, owner, name, rest @ ..] if kind == "repos" => {
            Some((RepoKey::named(owner, name)?, rest.to_vec()))
        }
        [kind, id, rest @ ..] if kind == "repositories" && is_number(id) => {
            Some((RepoKey::Id(id.parse().ok()?), rest.to_vec()))
        }
        _ => None,
    }
}

fn decode(segment: &str) -> Option<String> {
    let text = percent_decode_str(segment).decode_utf8().ok()?;
    is_unambiguous(&text).then(|| text.into_owned())
}

/// Whether decoded text stays what it is if a server decodes, trims or resolves it once more.
pub fn is_unambiguous(text: &str) -> bool {
    let is_step = |piece: &str| is_dots(piece.split(';').next().unwrap_or_default().trim());
    !text.split('/').any(is_step)
        && !text.contains(|character: char| character.is_control() || character == '\\')
        && percent_decode_str(text).eq(text.bytes())
}

/// True of the empty string too.
fn is_dots(text: &str) -> bool {
    text.bytes().all(|byte| byte == b'.')
}

pub fn is_number(text: &str) -> bool {
    (1..=19).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}
