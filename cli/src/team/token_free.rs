//! The ways to an answer that spend none of the pool's quota.
//!
//! On a miss, diffs and patches come from the web host, files from the raw host, and lists of runs
//! from the anonymous budget. The pool is asked if that fails or takes 2 s, or if the caller wants an
//! answer younger than those hosts may give. No copy is kept of what comes from another host than the
//! API's, and no web page is ever served or parsed.

use ghpace_tokio::ApiUrl;

use super::file::TeamFile;
use super::reads::machine::Origin;
use crate::http_syntax::join_segments;
use crate::team_protocol::allowlist::{AllowedRead, MediaType};
use crate::team_protocol::path::{self, RepoKey};

/// The hosts beside the API. An Enterprise Server has them only if the team file names them.
pub struct FileHosts {
    web: Option<String>,
    raw: Option<String>,
}

impl FileHosts {
    pub fn new(api: &ApiUrl, file: &TeamFile) -> Self {
        let host = |named: &Option<ApiUrl>, github: &str| match named {
            Some(url) => Some(url.to_string()),
            None if *api == ApiUrl::default() => Some(github.into()),
            None => api
                .is_loopback()
                .then(|| api.to_string().trim_end_matches("/api/v3").to_owned()),
        };
        Self {
            web: host(&file.web_url, "https://github.com"),
            raw: host(&file.raw_url, "https://raw.githubusercontent.com"),
        }
    }

    pub fn origin(&self, read: &AllowedRead, repo: &RepoKey) -> Option<Origin> {
        let RepoKey::Name { owner, name } = repo else {
            return None;
        };
        let pieces = read.pieces();
        let suffix = match read.media {
            MediaType::Patch => "patch",
            _ => "diff",
        };
        let page = |kind, rest: &[&str]| {
            let (web, rest) = (self.web.as_ref()?, join_segments(rest));
            Some(format!("{web}/{owner}/{name}/{kind}{rest}.{suffix}"))
        };
        let file = |reference: &str, rest: &[&str]| {
            let (raw, path) = (
                self.raw.as_ref()?,
                join_segments([reference].iter().chain(rest)),
            );
            // On this host nothing marks where a reference ends and the path begins.
            let is_one_segment = path::is_unambiguous(reference) && !reference.contains('/');
            is_one_segment.then(|| format!("{raw}/{owner}/{name}{path}"))
        };
        let url = match (read.media, &pieces[..], read.query()) {
            (MediaType::Json, ["actions", "runs"] | ["actions", "workflows", _, "runs"], _) => {
                return Some(Origin::Anonymous);
            }
            (MediaType::Diff | MediaType::Patch, ["pulls", rest @ ..], []) => page("pull", rest),
            (MediaType::Diff | MediaType::Patch, ["commits", rest @ ..], []) => {
                page("commit", rest)
            }
            (MediaType::Diff | MediaType::Patch, ["compare", rest @ ..], []) => {
                page("compare", rest)
            }
            (MediaType::Raw, ["contents", rest @ ..], []) => file("HEAD", rest),
            (MediaType::Raw, ["contents", rest @ ..], [(parameter, reference)])
                if parameter == "ref" =>
            {
                file(reference, rest)
            }
            _ => None,
        };
        url.map(Origin::FileHost)
    }
}
