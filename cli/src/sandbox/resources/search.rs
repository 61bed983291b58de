//! A search, as a filtered list of what the sandbox holds.

use serde_json::{Value, json};

use super::{Item, Resources};
use crate::sandbox::json::text;
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;

/// How many of a search's hits can be fetched. Its count includes the rest.
pub(in crate::sandbox) const MAX_HITS: usize = 1000;

/// Where a search that names no place finds its samples.
const SAMPLE_OWNER: &str = "acme";
const SAMPLE_REPOSITORY: &str = "web";

#[derive(Default)]
struct Search {
    /// Each as `owner/name`.
    repositories: Vec<String>,
    owners: Vec<String>,
    /// The parameters of a list that filters alike.
    filter: Value,
}

impl Resources<'_> {
    pub(super) fn search(&mut self, kind: &str, query: &Value) -> Result<Vec<Item>, Rejection> {
        let search = Search::parse(query, &self.caller.login());
        let keys = match kind {
            "issues" => {
                let places = self.repositories_to_search(&search)?;
                return self.issues(&places, &search.filter);
            }
            "repositories" => {
                let owner = search.owners.first().map_or(SAMPLE_OWNER, String::as_str);
                self.visible_repositories(&ResolvedPath::new(None, &["orgs", owner, "repos"]))
            }
            _ => self.data.keys(&ResolvedPath::new(None, &["search", kind])),
        };
        let keys = self.filter(kind, keys, &search.filter)?;
        Ok(keys.into_iter().map(Item::Key).collect())
    }

    /// Those that the search names or, failing that, those of its owners that have any issues.
    fn repositories_to_search(&mut self, search: &Search) -> Result<Vec<ResolvedPath>, Rejection> {
        let mut names = search.repositories.clone();
        if names.is_empty() {
            let is_wanted = |owner: &str| {
                search.owners.is_empty()
                    || search
                        .owners
                        .iter()
                        .any(|it| it.eq_ignore_ascii_case(owner))
            };
            let has_issues = |id: u64| {
                ["issues", "pulls"].iter().any(|list| {
                    self.data
                        .documents
                        .count(&format!("/repositories/{id}/{list}"))
                        > 0
                })
            };
            let all = self.data.repos.all().into_iter();
            let found = all.filter(|it| {
                is_wanted(&it.owner)
                    && has_issues(it.id)
                    && self.data.accounts.can_see(self.caller, it)
            });
            names = found
                .map(|it| format!("{}/{}", it.owner, it.name))
                .collect();
        }
        if names.is_empty() {
            let owner = search.owners.first().map_or(SAMPLE_OWNER, String::as_str);
            let place = self
                .data
                .locate_for(self.caller, &["repos", owner, SAMPLE_REPOSITORY]);
            return Ok(Vec::from_iter(place));
        }
        let message = "The listed users and repositories cannot be searched either because the \
            resources do not exist or you do not have permission to view them.";
        let locate = |full_name: &String| {
            let (owner, name) = full_name.split_once('/')?;
            self.data.locate_for(self.caller, &["repos", owner, name])
        };
        let places: Option<Vec<_>> = names.iter().map(locate).collect();
        places.ok_or_else(|| Rejection::validation("Search", "q", "invalid", message))
    }
}

impl Search {
    fn parse(query: &Value, login: &str) -> Self {
        let mut search = Self {
            filter: json!({"state": "all", "sort": query["sort"], "direction": query["order"]}),
            ..Self::default()
        };
        for term in terms(text(&query["q"])) {
            match term.split_once(':') {
                Some((qualifier, "@me")) => search.qualify(qualifier, login),
                Some((qualifier, value)) if !qualifier.contains(' ') => {
                    search.qualify(qualifier, value)
                }
                _ if matches!(&*term, "AND" | "OR" | "NOT") => {}
                _ => search.append("words", '\n', &term.to_lowercase()),
            }
        }
        search
    }

    /// A qualifier that is not known here narrows nothing.
    fn qualify(&mut self, qualifier: &str, value: &str) {
        match (qualifier, value) {
            ("repo", _) => self.repositories.push(value.to_owned()),
            ("org" | "user" | "owner", _) => self.owners.push(value.to_owned()),
            ("is" | "type", "issue" | "pr") => self.filter["is"] = value.into(),
            ("is" | "state", "open" | "closed" | "merged") => self.filter["state"] = value.into(),
            ("author", _) => self.filter["creator"] = value.into(),
            ("assignee" | "milestone" | "head" | "base", _) => {
                self.filter[qualifier] = value.into()
            }
            ("label", _) if value.contains(',') => self.filter["any_label"] = value.into(),
            ("label", _) => self.append("labels", ',', value),
            ("-label", _) => self.append("without_labels", ',', value),
            ("created" | "updated", _) => self.append(qualifier, '\n', value),
            ("sort", _) => {
                let (by, direction) = value.split_once('-').unwrap_or((value, "desc"));
                self.filter["sort"] = by.into();
                self.filter["direction"] = direction.into();
            }
            _ => {}
        }
    }

    fn append(&mut self, parameter: &str, separator: char, value: &str) {
        self.filter[parameter] = match self.filter[parameter].as_str() {
            Some(earlier) => format!("{earlier}{separator}{value}").into(),
            None => value.into(),
        };
    }
}

/// Splits at spaces and brackets outside of quotes, and drops the quotes.
fn terms(query: &str) -> Vec<String> {
    let mut is_quoted = false;
    let terms = query.split(|character: char| {
        is_quoted ^= character == '"';
        !is_quoted && (character.is_whitespace() || matches!(character, '(' | ')'))
    });
    terms
        .filter(|it| !it.is_empty())
        .map(|it| it.replace('"', ""))
        .collect()
}
