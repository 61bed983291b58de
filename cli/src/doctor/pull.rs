//! Whether REST shows a pull request as GraphQL does, which `--revalidate-graphql` relies on.

use std::str::FromStr;

use ghpace_core::unstable::{PullComparison, PullFindings};
use http::{HeaderMap, StatusCode};

use super::Verdict;
use super::github::NEEDS_TOKEN;
use super::reader::Reader;
use crate::ui::format::plural;

#[derive(Clone)]
pub struct PullRequest {
    owner: String,
    name: String,
    number: u32,
}

impl FromStr for PullRequest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text
            .trim()
            .split_once("://")
            .map_or(text.trim(), |(_, rest)| rest);
        let parts = match Vec::from_iter(text.split(['/', '#', '?']))[..] {
            [owner, name, number]
            | [owner, name, "pull", number]
            | [_, owner, name, "pull", number, ..] => Some((owner, name, number)),
            _ => None,
        };
        let pull = parts.and_then(|(owner, name, number)| {
            Some(Self {
                owner: owner.into(),
                name: name.into(),
                number: number.parse().ok()?,
            })
        });
        pull.filter(|pull| pull.comparison().is_some())
            .ok_or("write OWNER/REPO#NUMBER, or the pull request's URL")
    }
}

impl PullRequest {
    fn comparison(&self) -> Option<PullComparison> {
        PullComparison::new(&self.owner, &self.name, self.number)
    }
}

pub async fn check(reader: &Reader, pull: Option<&PullRequest>) -> Verdict {
    match pull.and_then(PullRequest::comparison) {
        None => Verdict::Skipped(
            "name a pull request to try them: ghpace doctor OWNER/REPO#NUMBER".into(),
        ),
        Some(_) if reader.login.is_err() => Verdict::Skipped(NEEDS_TOKEN.into()),
        Some(comparison) => compare(reader, comparison)
            .await
            .map_or_else(|it| it, judge),
    }
}

async fn compare(reader: &Reader, mut comparison: PullComparison) -> Result<PullFindings, Verdict> {
    let mut refusal = None;
    while let Some(path) = comparison.next_probe() {
        let answer = reader.get(&path, HeaderMap::new()).await?;
        let body = (answer.status() == StatusCode::OK).then_some(&answer.body()[..]);
        refusal = refusal.or(body.is_none().then(|| reader.describe(&answer)));
        comparison.probed(path, body);
    }
    let answer = reader.query(comparison.query()).await?;
    comparison.conclude(answer.body()).ok_or_else(|| {
        let why = refusal.unwrap_or_else(|| reader.describe(&answer));
        Verdict::Failed(format!("the pull request could not be read: {why}"))
    })
}

fn judge(findings: PullFindings) -> Verdict {
    let list = |what: &str, names: String| (!names.is_empty()).then(|| format!("{what} {names}"));
    let skipped = list("; not compared:", findings.skipped.join(", ")).unwrap_or_default();
    let faults = [
        list("REST and GraphQL differ in", findings.differing.join(", ")),
        list("REST lacks", findings.missing.join(", ")),
    ];
    match Vec::from_iter(faults.into_iter().flatten()).join("; ") {
        faults if faults.is_empty() => Verdict::Ok(format!(
            "REST and GraphQL agree on {}{skipped}",
            plural(findings.compared as u64, "field")
        )),
        faults => Verdict::Failed(format!(
            "{faults}; unless it has just changed, leave --revalidate-graphql off{skipped}"
        )),
    }
}
