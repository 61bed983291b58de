//! Follows a plan through the probes' documents, and hashes just what its fields depend on. So a star
//! on the repository, which changes a pull request's document, changes no evidence.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::answer::comparable;
use super::fields::{CHECK_RUN, CONNECTION, ISSUE, Kind, List, PULL, REPOSITORY, STATUS};
use super::listing::{Listing, is_name};
use super::plan::{Field, Plan, Target};
use super::records::Location;

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 10;
pub(super) const MAX_ITEMS: usize = PAGE_SIZE * MAX_PAGES;
/// For one query. `gh pr view` needs five.
const MAX_PROBES: usize = 40;

static NULL: Value = Value::Null;

/// What the probes have brought, by path.
pub(super) type Documents = BTreeMap<String, Result<Value, Gap>>;

/// Why there is no evidence.
#[derive(Clone, Debug)]
pub(super) enum Gap {
    /// These paths have yet to be probed.
    Unread(Vec<String>),
    /// A limit or a fault stopped a probe.
    Interrupted,
    /// GitHub refused a probe, or too many are needed.
    Unavailable,
}

pub(super) struct Evidence {
    pub(super) digest: [u8; 32],
    /// The probes that it rests on.
    pub(super) paths: Vec<String>,
    /// For each field, the values that REST shows it to have, or `None` if REST does not show them all.
    pub(super) values: Vec<Option<Vec<String>>>,
}

/// What a plan leaves open.
pub(super) struct Known<'a> {
    pub(super) locations: &'a BTreeMap<String, Location>,
    /// The pull requests that each scattered list last had, by its field's number.
    pub(super) members: &'a [(usize, u64)],
}

/// The object whose fields are being followed.
#[derive(Clone, Copy)]
struct Subject<'a, 'b> {
    repository: &'b str,
    of: &'static str,
    document: &'a Value,
    /// If it is a connection: its items with their types, and whether they are more than it has.
    items: &'b [(&'static str, &'a Value)],
    is_wider: bool,
}

struct Walk<'a> {
    documents: &'a Documents,
    known: Known<'a>,
    hash: Sha256,
    paths: BTreeSet<String>,
    values: Vec<Option<Vec<String>>>,
}

pub(super) fn gather<'a>(
    plan: &Plan,
    documents: &'a Documents,
    known: Known<'a>,
) -> Result<Evidence, Gap> {
    let mut walk = Walk {
        documents,
        known,
        hash: Sha256::new(),
        paths: BTreeSet::new(),
        values: vec![Some(Vec::new()); plan.size],
    };
    let root = Subject {
        repository: "",
        of: "Query",
        document: &NULL,
        items: &[],
        is_wider: false,
    };
    plan.fields
        .iter()
        .try_for_each(|field| walk.field(field, root))?;
    let unread = walk.paths.iter().filter(|it| !documents.contains_key(*it));
    match Vec::from_iter(unread.cloned()) {
        unread if unread.is_empty() => Ok(Evidence {
            digest: walk.hash.finalize().into(),
            paths: walk.paths.into_iter().collect(),
            values: walk.values,
        }),
        unread => Err(Gap::Unread(unread)),
    }
}

/// The path `.`, like the empty one, is the value itself.
pub(super) fn at<'a>(document: &'a Value, path: &str) -> Option<&'a Value> {
    let mut names = path.split_terminator('/').filter(|name| *name != ".");
    names.try_fold(document, |value, name| value.get(name))
}

impl<'a> Walk<'a> {
    /// `None` if it has yet to be probed. The walk goes on, to find all that can be asked for at once.
    fn read(&mut self, repository: &str, below: &str) -> Result<Option<&'a Value>, Gap> {
        let path = format!("repos/{repository}{below}");
        let found = self.documents.get(&path);
        self.paths.insert(path);
        if self.paths.len() > MAX_PROBES {
            return Err(Gap::Unavailable);
        }
        found.map(|it| it.as_ref().map_err(Gap::clone)).transpose()
    }

    /// A 304 has no links, so a page is known to be the last by its length or by the list's count.
    fn read_list(
        &mut self,
        repository: &str,
        below: &str,
        member: &str,
    ) -> Result<Vec<&'a Value>, Gap> {
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES + 1 {
            let path = format!("{below}per_page={PAGE_SIZE}&page={page}");
            let Some(document) = self.read(repository, &path)? else {
                return Ok(items);
            };
            let found = at(document, member).and_then(Value::as_array);
            let found = found.ok_or(Gap::Unavailable)?;
            items.extend(found);
            let total = document["total_count"].as_u64();
            if found.len() < PAGE_SIZE || total.is_some_and(|it| it <= items.len() as u64) {
                return Ok(items);
            }
        }
        Err(Gap::Unavailable)
    }

    fn note(&mut self, value: &Value) {
        self.hash.update(value.to_string());
        self.hash.update(b"\n");
    }

    fn note_paths<'p>(&mut self, document: &Value, paths: impl IntoIterator<Item = &'p str>) {
        for path in paths {
            self.note(at(document, path).unwrap_or(&NULL));
        }
    }

    fn expect(&mut self, field: &Field, value: Option<&Value>) {
        match (self.values.get_mut(field.number), value) {
            (Some(Some(values)), Some(value)) => values.push(comparable(value)),
            (Some(values), None) => *values = None,
            _ => {}
        }
    }

    fn field(&mut self, field: &Field, mut subject: Subject<'a, '_>) -> Result<(), Gap> {
        let row = field.row;
        let reads_document = !row.paths.is_empty() || matches!(row.kind, Kind::Object(..));
        let own_probe = match subject.of {
            REPOSITORY if reads_document => Some(String::new()),
            _ if row.needs_whole_pull => Some(format!("/pulls/{}", number(subject.document)?)),
            _ => None,
        };
        if let Some(below) = own_probe {
            let Some(document) = self.read(subject.repository, &below)? else {
                return Ok(());
            };
            subject.document = document;
        }
        let paths = || row.paths.split_terminator(' ');
        self.note_paths(subject.document, paths());
        match (row.kind, &field.target) {
            _ if row.is_slow => {}
            (Kind::Fixed | Kind::Follows, _) => {}
            (Kind::Equals, _) => self.expect(
                field,
                paths().next().and_then(|it| at(subject.document, it)),
            ),
            (Kind::Count, _) => {
                let count = Value::from(subject.items.len());
                self.expect(field, Some(&count).filter(|_| !subject.is_wider));
            }
            (Kind::Object(of, ""), _) => self.fields(field, Subject { of, ..subject })?,
            (Kind::Object(of, path), _) => {
                let document = at(subject.document, path).unwrap_or(&NULL);
                self.note(&document.is_null().into());
                self.object(field, subject.repository, (of, document))?;
            }
            (Kind::Items, _) => {
                for item in subject.items {
                    self.object(field, subject.repository, *item)?;
                }
            }
            (Kind::SumOfChecks, _) => {
                for (_, check) in self.checks(subject)? {
                    self.note_paths(check, paths().chain(["id"]));
                }
            }
            (Kind::Named(types), _) => self.named(field, types, subject)?,
            (Kind::Connection(of, list), Target::List(listing)) => {
                let items = &self.items(field, (of, list, listing), subject)?;
                self.note(&items.len().into());
                for (_, item) in items {
                    self.note_paths(item, listing.paths.iter().copied().chain(["id"]));
                }
                let (of, is_wider) = (CONNECTION, listing.is_wider);
                self.fields(
                    field,
                    Subject {
                        of,
                        items,
                        is_wider,
                        ..subject
                    },
                )?;
            }
            (Kind::Connection(..), _) => return Err(Gap::Unavailable),
        }
        Ok(())
    }

    fn fields(&mut self, field: &Field, subject: Subject<'a, '_>) -> Result<(), Gap> {
        let variants = field.variants.iter().filter(|(of, _)| *of == subject.of);
        let mut selected = variants.flat_map(|(_, fields)| fields);
        selected.try_for_each(|field| self.field(field, subject))
    }

    fn object(
        &mut self,
        field: &Field,
        repository: &str,
        (of, document): (&'static str, &'a Value),
    ) -> Result<(), Gap> {
        self.note(&document["id"]);
        let subject = Subject {
            repository,
            of,
            document,
            items: &[],
            is_wider: false,
        };
        self.fields(field, subject)
    }

    fn named(&mut self, field: &Field, types: &str, subject: Subject<'a, '_>) -> Result<(), Gap> {
        let (repository, number, mut is_pull) = match &field.target {
            Target::Number(number) => (subject.repository, *number, types == PULL),
            Target::Node(id) => {
                let location = self.known.locations.get(id).ok_or(Gap::Unavailable)?;
                (&*location.repository, location.number, location.is_pull)
            }
            // A repository is probed only for the fields that need its own document.
            _ => {
                let named = field.repository.as_deref().unwrap_or(subject.repository);
                let repository = Some(named).filter(|it| !it.is_empty() && types == REPOSITORY);
                return self.object(
                    field,
                    repository.ok_or(Gap::Unavailable)?,
                    (REPOSITORY, &NULL),
                );
            }
        };
        let mut found = None;
        if !is_pull {
            found = self.read(repository, &format!("/issues/{number}"))?;
            is_pull = found.is_some_and(is_pull_request);
        }
        if is_pull {
            found = self.read(repository, &format!("/pulls/{number}"))?;
        }
        match (found, &field.target) {
            (None, _) => Ok(()),
            // The repository's name has since passed to another.
            (Some(document), Target::Node(id)) if document["node_id"] != **id => {
                Err(Gap::Unavailable)
            }
            (Some(document), _) => self.object(
                field,
                repository,
                (if is_pull { PULL } else { ISSUE }, document),
            ),
        }
    }

    fn items(
        &mut self,
        field: &Field,
        (of, list, listing): (&'static str, List, &Listing),
        subject: Subject<'a, '_>,
    ) -> Result<Vec<(&'static str, &'a Value)>, Gap> {
        let (document, parameters) = (subject.document, &listing.parameters);
        let mut read = |below: String| {
            self.read_list(subject.repository, &format!("{below}?{parameters}"), "")
        };
        let mut items = match list {
            List::Checks => return self.checks(subject),
            List::Implied => Vec::new(),
            List::Commits => vec![&document["head"]],
            List::Within(paths) => {
                let arrays = paths.split(' ').filter_map(|it| document[it].as_array());
                arrays.flatten().collect()
            }
            List::Comments => read(format!("/issues/{}/comments", number(document)?))?,
            List::Reviews | List::LatestReviews => {
                read(format!("/pulls/{}/reviews", number(document)?))?
            }
            List::Files => read(format!("/pulls/{}/files", number(document)?))?,
            List::Labels => read("/labels".into())?,
            List::Issues => read("/issues".into())?,
            List::Pulls if listing.is_scattered => {
                self.scattered(field, listing, subject.repository)?
            }
            List::Pulls => read("/pulls".into())?,
        };
        items.retain(|item| match list {
            List::Issues => !is_pull_request(item),
            _ => listing.is_scattered || is_from(listing, item),
        });
        Ok(items.into_iter().map(|item| (of, item)).collect())
    }

    /// REST finds pull requests by branch only within one owner's fork. So those that the last answer had
    /// are probed one by one, and the newest of the repository show whether any has been opened since.
    fn scattered(
        &mut self,
        field: &Field,
        listing: &Listing,
        repository: &str,
    ) -> Result<Vec<&'a Value>, Gap> {
        let known = self
            .known
            .members
            .iter()
            .filter(|(list, _)| *list == field.number);
        let mut numbers = BTreeSet::from_iter(known.map(|(_, number)| *number));
        if let Some(newest) = self.read(
            repository,
            "/pulls?state=all&sort=created&direction=desc&per_page=10",
        )? {
            for pull in newest.as_array().ok_or(Gap::Unavailable)? {
                self.note(&pull["id"]);
                numbers.extend(is_from(listing, pull).then(|| number(pull)).transpose()?);
            }
        }
        let pulls = numbers
            .iter()
            .map(|number| self.read(repository, &format!("/pulls/{number}")));
        pulls.filter_map(Result::transpose).collect()
    }

    /// A re-run of a check leaves its pull request as it was, so the commit's own lists are probed.
    fn checks(&mut self, subject: Subject<'a, '_>) -> Result<Vec<(&'static str, &'a Value)>, Gap> {
        let commit = subject.document["sha"].as_str().filter(|it| is_name(it));
        let commit = commit.ok_or(Gap::Unavailable)?;
        self.note(&commit.into());
        let mut checks = Vec::new();
        for (of, list, member) in [
            (CHECK_RUN, "check-runs?filter=all&", "check_runs"),
            (STATUS, "status?", "statuses"),
        ] {
            let found = self.read_list(
                subject.repository,
                &format!("/commits/{commit}/{list}"),
                member,
            )?;
            checks.extend(found.into_iter().map(|check| (of, check)));
        }
        Ok(checks)
    }
}

fn number(document: &Value) -> Result<u64, Gap> {
    document["number"].as_u64().ok_or(Gap::Unavailable)
}

fn is_pull_request(issue: &Value) -> bool {
    !issue["pull_request"].is_null()
}

fn is_from(listing: &Listing, pull: &Value) -> bool {
    let own = pull["head"]["ref"].as_str().unwrap_or_default();
    listing
        .branch
        .as_ref()
        .is_none_or(|it| it.eq_ignore_ascii_case(own))
}
