//! Tries the table of fields on one real pull request: what its probes show, against a live answer.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::answer::Reading;
use super::evidence::{self, Documents, Evidence, Gap, Known};
use super::fields::Kind;
use super::plan::Plan;
use super::probe;

/// Each costs quota. Six are enough unless a list has a second page.
const MAX_PROBES: usize = 8;

/// A part that is too long, or that the token may not read, leaves the others to be compared.
const PARTS: [(&str, &str); 5] = [
    (
        "its own fields",
        "id number title body state isDraft headRefName headRefOid baseRefName baseRefOid mergeable \
         url updatedAt closedAt mergedAt authorAssociation maintainerCanModify additions \
         labels(first: 100) { totalCount nodes { name color description } } \
         assignees(first: 100) { totalCount } milestone { title description }",
    ),
    (
        "checks",
        "commits(last: 1) { nodes { commit { statusCheckRollup { contexts(first: 100) { nodes { \
         __typename ... on CheckRun { name status conclusion } ... on StatusContext { context state } \
         } } } } } }",
    ),
    (
        "comments",
        "comments(first: 100) { totalCount nodes { body } }",
    ),
    (
        "reviews",
        "reviews(first: 100) { totalCount nodes { body state } }",
    ),
    ("files", "files(first: 100) { totalCount nodes { path } }"),
];

/// Read each [`Self::next_probe`], send [`Self::query`], and then [`Self::conclude`].
pub struct PullComparison {
    query: String,
    pull_path: String,
    parts: Vec<(&'static str, Plan)>,
    documents: Documents,
}

/// Fields are named as `Type.name`.
#[derive(Debug, Default)]
pub struct PullFindings {
    /// How many fields had a value in both APIs.
    pub compared: usize,
    /// Those whose values differ.
    pub differing: Vec<String>,
    /// Those that REST does not have where the table says, so that no change to them would be seen.
    pub missing: Vec<String>,
    /// The parts whose probes were refused, or were too many.
    pub skipped: Vec<&'static str>,
}

impl PullComparison {
    /// `None` if `owner` or `name` cannot be a repository's.
    pub fn new(owner: &str, name: &str, number: u32) -> Option<Self> {
        let body = |selection: &str| {
            let query = format!(
                "query($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) \
                 {{ pullRequest(number: {number}) {{ {selection} }} }} }}"
            );
            json!({ "query": query, "variables": { "owner": owner, "name": name } }).to_string()
        };
        let plan = |(part, selection)| Some((part, Plan::of(body(selection).as_bytes())?));
        Some(Self {
            query: body(&PARTS.map(|(_, selection)| selection).join(" ")),
            pull_path: format!("repos/{owner}/{name}/pulls/{number}"),
            parts: PARTS.into_iter().map(plan).collect::<Option<_>>()?,
            documents: Documents::new(),
        })
    }

    /// The body of the GraphQL request.
    pub fn query(&self) -> &str {
        &self.query
    }

    /// A path to read, and to pass to [`Self::probed`].
    pub fn next_probe(&self) -> Option<String> {
        let unread = |(_, plan): &(_, Plan)| match self.evidence(plan) {
            Err(Gap::Unread(paths)) => paths,
            _ => Vec::new(),
        };
        // One long list must not use up the probes of the others.
        let is_later_page = |path: &String| path.contains("&page=") && !path.ends_with("&page=1");
        let next = self.parts.iter().flat_map(unread).min_by_key(is_later_page);
        next.filter(|_| self.documents.len() < MAX_PROBES)
    }

    /// `body` is `None` if GitHub refused the probe.
    pub fn probed(&mut self, path: String, body: Option<&[u8]>) {
        let document = body.and_then(probe::parse).ok_or(Gap::Unavailable);
        self.documents.insert(path, document);
    }

    /// `None` if either API does not show the pull request.
    pub fn conclude(&self, answer: &[u8]) -> Option<PullFindings> {
        let pull = self.documents.get(&self.pull_path)?.as_ref().ok()?;
        let mut answer: Value = serde_json::from_slice(answer).ok()?;
        let answered = answer.pointer_mut("/data/repository/pullRequest")?;
        let answered = answered.as_object_mut()?;
        // GitHub works it out when it is first asked, and until then either API may not know.
        if pull["mergeable"].is_null() || answered.get("mergeable") == Some(&json!("UNKNOWN")) {
            answered.remove("mergeable");
        }
        let mut findings = PullFindings::default();
        for (part, plan) in &self.parts {
            let Ok(evidence) = self.evidence(plan) else {
                findings.skipped.push(part);
                continue;
            };
            for (field, agrees) in Reading::of(plan, &answer).comparisons(&evidence) {
                findings.compared += 1;
                findings
                    .differing
                    .extend((!agrees).then(|| field.proof.clone()));
            }
            let repository = plan.fields.iter().flat_map(|it| it.children());
            let values = repository.flat_map(|it| it.children());
            for field in values.filter(|it| matches!(it.row.kind, Kind::Equals | Kind::Follows)) {
                let mut paths = field.row.paths.split(' ');
                if paths.any(|path| evidence::at(pull, path).is_none()) {
                    findings.missing.push(field.proof.clone());
                }
            }
        }
        findings.differing.sort();
        findings.differing.dedup();
        Some(findings)
    }

    fn evidence(&self, plan: &Plan) -> Result<Evidence, Gap> {
        let known = Known {
            locations: &BTreeMap::new(),
            members: &[],
        };
        evidence::gather(plan, &self.documents, known)
    }
}
