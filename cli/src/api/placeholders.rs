//! `{owner}`, `{repo}` and `{branch}`, from `GH_REPO` or the git checkout.

use std::cell::OnceCell;
use std::process::Command;

use anyhow::{Context, ensure};

use crate::http_syntax::escape_segment;

const NAMES: [&str; 3] = ["owner", "repo", "branch"];

/// Asks git only once a placeholder is met, so that other requests work anywhere.
pub(super) struct Placeholders {
    hostname: String,
    repository: OnceCell<Repository>,
    branch: OnceCell<String>,
}

#[derive(Debug, PartialEq)]
struct Repository {
    host: String,
    owner: String,
    name: String,
}

impl Placeholders {
    pub(super) fn new(hostname: &str) -> Self {
        Self {
            hostname: hostname.to_owned(),
            repository: OnceCell::new(),
            branch: OnceCell::new(),
        }
    }

    /// Fills in a path or URL. A `#`, `?` or `%` in a branch's name stays part of the name.
    pub(super) fn in_url(&self, url: &str) -> anyhow::Result<String> {
        self.fill(url, |value| escape_segment(value).to_string())
    }

    pub(super) fn in_text(&self, text: &str) -> anyhow::Result<String> {
        self.fill(text, str::to_owned)
    }

    fn fill(&self, text: &str, escape: fn(&str) -> String) -> anyhow::Result<String> {
        // Older scripts write `repos/:owner/:repo`.
        let braced = |segment: &str| match segment.strip_prefix(':') {
            Some(name) if NAMES.contains(&name) => format!("{{{name}}}"),
            _ => segment.to_owned(),
        };
        let text = text.split('/').map(braced).collect::<Vec<_>>().join("/");

        let mut pieces = text.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece
                .split_once('}')
                .filter(|(name, _)| NAMES.contains(name))
            {
                Some((name, rest)) => {
                    let value = self
                        .value(name)
                        .with_context(|| format!("cannot fill in {{{name}}}"))?;
                    filled.extend([&escape(value), rest]);
                }
                None => filled.extend(["{", piece]),
            }
        }
        Ok(filled)
    }

    fn value(&self, name: &str) -> anyhow::Result<&str> {
        let repository = || get_or_try_init(&self.repository, || find_repository(&self.hostname));
        Ok(match name {
            "owner" => &repository()?.owner,
            "repo" => &repository()?.name,
            _ => get_or_try_init(&self.branch, find_branch)?,
        })
    }

    /// As in a checkout where git gives these answers.
    #[cfg(feature = "fuzzing")]
    pub(super) fn of_checkout(remotes: &str, defaults: &str, branch: &str) -> Option<Self> {
        Some(Self {
            hostname: String::new(),
            repository: choose(remotes, defaults, "github.com")?.into(),
            branch: branch.to_owned().into(),
        })
    }

    #[cfg(test)]
    pub(super) fn fixed(owner: &str, name: &str, branch: &str) -> Self {
        Self {
            hostname: String::new(),
            repository: Repository::parse(&format!("{owner}/{name}"))
                .unwrap()
                .into(),
            branch: branch.to_owned().into(),
        }
    }
}

fn get_or_try_init<T>(
    cell: &OnceCell<T>,
    find: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => find().map(|found| cell.get_or_init(|| found)),
    }
}

impl Repository {
    /// Reads `[HOST/]OWNER/REPO`, a URL, or `user@host:OWNER/REPO`.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_end_matches('/');
        let text = text.strip_suffix(".git").unwrap_or(text);
        let place = match text.split_once("://") {
            Some((_scheme, place)) => place.to_owned(),
            None => text.replacen(":/", ":", 1).replacen(':', "/", 1),
        };
        let (authority, owner, name) = match place.split('/').collect::<Vec<_>>()[..] {
            [owner, name] if place == text => ("", owner, name),
            [authority, owner, name] if !authority.is_empty() => (authority, owner, name),
            _ => return None,
        };
        let host = authority.rsplit('@').next()?.split(':').next()?;
        let is_name = |part: &&str| !matches!(*part, "" | "." | "..");
        [owner, name].iter().all(is_name).then(|| Self {
            host: host.to_ascii_lowercase(),
            owner: owner.to_owned(),
            name: name.to_owned(),
        })
    }
}

fn find_repository(hostname: &str) -> anyhow::Result<Repository> {
    if let Some(given) = std::env::var("GH_REPO")
        .ok()
        .filter(|given| !given.is_empty())
    {
        return Repository::parse(&given).context("GH_REPO is not [HOST/]OWNER/REPO");
    }
    const ADVICE: &str =
        "set GH_REPO=OWNER/REPO, or run this in a checkout that has a GitHub remote";
    let remotes = git(&["remote", "-v"]).context(ADVICE)?;
    // git fails when no key matches.
    let defaults =
        git(&["config", "--get-regexp", r"^remote\..*\.gh-resolved$"]).unwrap_or_default();
    choose(&remotes, &defaults, hostname).context(ADVICE)
}

/// Picks the remote that gh would: what `gh repo set-default` chose, else by its name.
fn choose(remotes: &str, defaults: &str, hostname: &str) -> Option<Repository> {
    let candidates = remotes.lines().filter_map(|line| {
        let (remote, url) = line.split_once(" (fetch)")?.0.split_once('\t')?;
        let repository = Repository::parse(url).filter(|found| !found.host.is_empty())?;
        let key = format!("remote.{remote}.gh-resolved ");
        let default = defaults.lines().find_map(|line| line.strip_prefix(&key));
        let rank = (
            repository.host == hostname,
            repository.host.contains("github"),
            default.is_some(),
            ["origin", "github", "upstream"]
                .iter()
                .position(|&name| name == remote),
        );
        Some((
            rank,
            default.and_then(Repository::parse).unwrap_or(repository),
        ))
    });
    let best = candidates.min_by_key(|(rank, _)| std::cmp::Reverse(*rank));
    best.map(|(_, repository)| repository)
}

fn find_branch() -> anyhow::Result<String> {
    let branch = git(&["branch", "--show-current"])?;
    ensure!(!branch.is_empty(), "the checkout is not on a branch");
    Ok(branch)
}

fn git(args: &[&str]) -> anyhow::Result<String> {
    let output = Command::new("git")
        .args(args)
        .env_remove(crate::settings::APP_KEY_VARIABLE)
        .output();
    let output = output.context("cannot run git")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", stderr.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_text_in_a_url_and_is_filled_in_once() {
        let known = Placeholders::fixed("acme", "web.js", "fix/#1?{repo}%");
        assert_eq!(
            known
                .in_url("repos/{owner}/:repo/branches/{branch}?x={other}&y={")
                .unwrap(),
            "repos/acme/web.js/branches/fix%2F%231%3F%7Brepo%7D%25?x={other}&y={"
        );
        assert_eq!(
            known.in_text("{{branch}} a:repo").unwrap(),
            "{fix/#1?{repo}%} a:repo"
        );
    }

    #[test]
    fn a_repository_is_read_in_every_spelling() {
        for text in [
            "github.com/acme/web",
            "https://user:secret@GitHub.com/acme/web.git/",
            "git@github.com:acme/web.git",
            "git@github.com:/acme/web",
            "ssh://git@github.com:22/acme/web\r\n",
        ] {
            let found = Repository::parse(text).unwrap();
            assert_eq!(
                [found.host, found.owner, found.name],
                ["github.com", "acme", "web"],
                "{text}"
            );
        }
        for text in [
            "web",
            "acme/",
            "../..",
            "/srv/web",
            "host:web",
            "https://github.com/acme",
        ] {
            assert_eq!(Repository::parse(text), None, "{text}");
        }
    }

    #[test]
    fn the_remote_is_chosen_by_host_then_default_then_name() {
        let remotes = "origin\tgit@github.com:me/web.git (fetch) [blob:none]\n\
                       origin\tgit@github.com:pushed/web.git (push)\n\
                       upstream\thttps://github.com/acme/web (fetch)\n\
                       work\thttps://git.corp.example/corp/web (fetch)";
        let owner = |defaults, host| choose(remotes, defaults, host).unwrap().owner;
        assert_eq!(owner("", "github.com"), "acme");
        assert_eq!(owner("", "git.corp.example"), "corp");
        assert_eq!(
            owner("remote.origin.gh-resolved base", "relay.example"),
            "me"
        );
        assert_eq!(
            owner("remote.origin.gh-resolved parent/web", "github.com"),
            "parent"
        );
    }
}
