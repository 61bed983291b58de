//! Where an API path leads.

use super::parsed::{as_strs, join};
use super::repos::Repo;

#[derive(Clone)]
pub(super) struct ResolvedPath {
    pub repo: Option<Repo>,
    /// The path named the repository by a former name.
    pub moved: bool,
    /// The segments after the repository, or all of them.
    rest: Vec<String>,
    /// The path by repository id, under which documents are filed.
    pub key: String,
}

impl ResolvedPath {
    pub fn new(repo: Option<Repo>, rest: &[&str]) -> Self {
        let root = repo.as_ref().map(|it| format!("/repositories/{}", it.id));
        let key = match rest {
            // A label has one name in any letter case.
            ["labels", name] => join("/labels", &[&name.to_lowercase()]),
            _ => join("", rest),
        };
        Self {
            key: root.unwrap_or_default() + &key,
            rest: rest.iter().map(ToString::to_string).collect(),
            moved: false,
            repo,
        }
    }

    /// The segments after the repository; `None` outside of one.
    pub fn in_repo(&self) -> Option<Vec<&str>> {
        self.repo.as_ref().map(|_| self.rest())
    }

    pub fn rest(&self) -> Vec<&str> {
        as_strs(&self.rest)
    }

    /// Another path in the same repository.
    pub fn at(&self, rest: &[&str]) -> Self {
        Self::new(self.repo.clone(), rest)
    }

    pub fn child(&self, name: &str) -> Self {
        self.at(&[&self.rest()[..], &[name]].concat())
    }

    pub fn parent(&self) -> Self {
        self.at(self.rest().split_last().map_or(&[], |(_, rest)| rest))
    }

    pub fn name(&self) -> &str {
        self.rest.last().map_or("", String::as_str)
    }

    pub fn parent_name(&self) -> &str {
        self.rest.iter().nth_back(1).map_or("", String::as_str)
    }

    /// Its URL in the API at `base`.
    pub fn url(&self, base: &str) -> String {
        let root = self.repo.as_ref().map(|it| ["repos", &it.owner, &it.name]);
        let url = join(
            &join(base, root.as_ref().map_or(&[], |it| it)),
            &self.rest(),
        );
        // Paths of files and refs keep their slashes.
        match self.rest.first().map(String::as_str) {
            Some("contents" | "git" | "branches") => url.replace("%2F", "/"),
            _ => url,
        }
    }

    /// The URL of a page of its repository, under the web host at `origin`.
    pub fn page(&self, origin: &str, rest: &[&str]) -> String {
        let root = self.repo.as_ref().map(|it| [it.owner.as_str(), &it.name]);
        join(&join(origin, root.as_ref().map_or(&[], |it| it)), rest).replace("%2F", "/")
    }
}
