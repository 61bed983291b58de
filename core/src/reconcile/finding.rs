//! Whether a write is already so, judged from the looks made so far. A judgement that lacks a look
//! names it, and is made again from the start once that look is in.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::compare::{FieldChange, changes, is_same, shaped_like};
use super::intent::{Action, Intent, OWN_LOGIN, escape};
use super::looks::{Look, Looks};

/// No list is followed further than this.
const MAX_PAGES: usize = 100;
/// The path of the look that asks an App for its name.
pub(super) const VIEWER: &str = "graphql";

pub(super) enum Finding {
    /// It is already so. `None` if what is so is an absence.
    Same(Option<Value>),
    Differs {
        found: Option<Value>,
        changes: Vec<FieldChange>,
    },
}

/// Why there is no finding.
pub(super) enum Blocked {
    /// A look at this path has yet to be made.
    Needs(String),
    Unsure(String),
    /// A list that has caught up may tell.
    TooEarly,
}

pub(super) struct View<'a> {
    /// By path.
    pub(super) seen: &'a BTreeMap<String, Arc<Look>>,
    /// If it is given, a list is looked in where there is one, since it may serve other writes too.
    pub(super) shared: Option<&'a Looks>,
}

/// Refusals that the caller counts as success, and so need not be provoked.
#[derive(Clone, Copy, Debug, Default)]
pub struct AcceptedRefusals {
    /// That something of that name exists already.
    pub exists: bool,
    /// That the thing to be changed is not there.
    pub absent: bool,
}

impl View<'_> {
    pub(super) fn judge(
        &self,
        intent: &Intent,
        accepted: AcceptedRefusals,
    ) -> Result<Finding, Blocked> {
        let found = self.find(intent)?;
        let renamed = intent
            .renamed()
            .filter(|_| found.is_none() || accepted.exists);
        let namesake = renamed.map(|it| self.find(&it)).transpose()?.flatten();
        let differ = |wanted, found| changes(wanted, found, intent.kind == "branch protection");
        let changes = match (&intent.action, &found, namesake) {
            (Action::Remove { .. }, None, _) => return Ok(Finding::Same(None)),
            (Action::Remove { .. }, Some(_), _) => {
                let changes = Vec::new();
                return Ok(Finding::Differs { found, changes });
            }
            (_, _, Some(namesake))
                if found.is_some() || differ(&intent.wanted, &namesake).is_empty() =>
            {
                return Ok(Finding::Same(Some(namesake)));
            }
            (Action::Create { .. }, Some(_), _) if accepted.exists => Vec::new(),
            (Action::Update | Action::Edit { .. }, None, _) if accepted.absent => Vec::new(),
            (&Action::Edit { field, adds }, Some(issue), _) => {
                changes(&edited(intent, field, adds, issue), issue, false)
            }
            (_, Some(found), _) => differ(&intent.wanted, found),
            (_, None, _) => {
                let changes = changes(&intent.wanted, &Value::Null, false);
                return Ok(Finding::Differs { found, changes });
            }
        };
        Ok(match changes.is_empty() {
            true => Finding::Same(found),
            false => Finding::Differs { found, changes },
        })
    }

    /// A branch that has since been committed to cannot be moved back, and has all that was asked for.
    pub(super) fn judge_upsert(&self, intent: &Intent) -> Result<Finding, Blocked> {
        let finding = self.judge(intent, AcceptedRefusals::default())?;
        if let Finding::Differs {
            found: Some(found), ..
        } = &finding
            && let Some((repository, _)) = intent
                .item
                .as_ref()
                .and_then(|it| it.split_once("/git/ref/heads/"))
            && let Some(wanted) = intent.wanted.get("sha").and_then(Value::as_str)
            && let Some(head) = found["object"]["sha"].as_str()
        {
            let path = format!(
                "{repository}/compare/{}...{}?per_page=1",
                escape(wanted),
                escape(head)
            );
            if self.look(&path)?.body["status"] == "ahead" {
                return Ok(Finding::Same(Some(found.clone())));
            }
        }
        Ok(finding)
    }

    /// A file on a branch that is only pretended is read at that branch's commit.
    fn on_pretended_branch(&self, path: &str) -> Option<String> {
        let ((repository, _), (file, branch)) =
            (path.split_once("/contents/")?, path.split_once("?ref=")?);
        let key = format!("{repository}/git/ref/heads/{}", branch.replace("%2F", "/"));
        let pretended = self.shared?.pretended(&key)??;
        Some(format!("{file}?ref={}", escape(pretended["sha"].as_str()?)))
    }

    fn find(&self, intent: &Intent) -> Result<Option<Value>, Blocked> {
        let key = intent.key();
        if let Some(pretended) = self.shared.and_then(|looks| looks.pretended(&key)) {
            return Ok(pretended);
        }
        // A list can lag behind a write for seconds.
        let may_lag = self
            .shared
            .is_some_and(|looks| looks.was_just_written(&key));
        if let Some(list) = intent.list.as_ref().filter(|_| !may_lag)
            && (self.shared.is_some() || intent.item.is_none())
        {
            let (key, mut found) = (list.key.to_lowercase(), None);
            let outcome = self.each_item(&list.path, |item| {
                let name = item.pointer(list.key_at).and_then(Value::as_str);
                found = name
                    .filter(|it| it.to_lowercase() == key)
                    .map(|_| item.clone());
                found.is_none()
            });
            match outcome {
                Err(Blocked::Unsure(_)) if intent.item.is_some() => {}
                outcome => return outcome.map(|()| found),
            }
        }
        let path = intent.item.as_deref();
        let path = path.ok_or(Blocked::Unsure("it has only just been written to".into()))?;
        let path = self
            .on_pretended_branch(path)
            .map_or_else(|| self.with_login(path), Ok)?;
        let look = self.look(&path)?;
        let is_another = |name: &str| !format!("repos/{name}").eq_ignore_ascii_case(&path);
        match (look.status, &intent.action) {
            // A former name redirects, and yet is free to be taken.
            (200, Action::Create { .. })
                if intent.kind == "repository"
                    && look.body["full_name"].as_str().is_some_and(is_another) =>
            {
                Ok(None)
            }
            (200, _) if look.body.is_object() => Ok(Some(look.body.clone())),
            // Someone who may not see protection gets a 404 too, with other words.
            (404, Action::Remove { .. })
                if intent.kind == "branch protection"
                    && look.body["message"] != "Branch not protected" =>
            {
                Err(look.failure())
            }
            (404, Action::Remove { parent }) => self.success(parent).map(|_| None),
            (404, _) => Ok(None),
            _ => Err(look.failure()),
        }
    }

    /// Goes through a list's pages for as long as `visit` returns true.
    pub(super) fn each_item(
        &self,
        path: &str,
        mut visit: impl FnMut(&Value) -> bool,
    ) -> Result<(), Blocked> {
        let mut path = path;
        for _ in 0..MAX_PAGES {
            let page = self.success(path)?;
            let items = page.body.get("variables").unwrap_or(&page.body).as_array();
            if !items.ok_or_else(|| page.failure())?.iter().all(&mut visit) {
                return Ok(());
            }
            match &page.next {
                Some(next) => path = next,
                None => return Ok(()),
            }
        }
        Err(Blocked::Unsure(format!(
            "its list has over {MAX_PAGES} pages"
        )))
    }

    /// The login of the token's user, and the look that showed it. `/user` is refused to an App.
    pub(super) fn login(&self) -> Result<(&str, &Look), Blocked> {
        let (look, at) = match self.look("user")? {
            refused if refused.status == 403 => (self.look(VIEWER)?, "/data/viewer/login"),
            user => (user, "/login"),
        };
        let login = look.body.pointer(at).and_then(Value::as_str);
        Ok((login.ok_or_else(|| look.failure())?, look))
    }

    pub(super) fn with_login(&self, path: &str) -> Result<String, Blocked> {
        match path
            .strip_prefix("repos/")
            .and_then(|it| it.strip_prefix(OWN_LOGIN))
        {
            Some(rest) => Ok(format!("repos/{}{rest}", escape(self.login()?.0))),
            None => Ok(path.into()),
        }
    }

    fn success(&self, path: &str) -> Result<&Look, Blocked> {
        let look = self.look(path)?;
        (look.status == 200)
            .then_some(look)
            .ok_or_else(|| look.failure())
    }

    fn look(&self, path: &str) -> Result<&Look, Blocked> {
        let look = self.seen.get(path).map(Arc::as_ref);
        look.ok_or_else(|| Blocked::Needs(path.into()))
    }
}

/// The field as it would be with the write's names added or taken away.
fn edited(intent: &Intent, field: &str, adds: bool, issue: &Value) -> Map<String, Value> {
    let given = intent.wanted.get(field).and_then(Value::as_array);
    let given = given.map_or(&[][..], Vec::as_slice);
    let is_in = |names: &[Value], name: &Value| names.iter().any(|it| is_same(field, it, name));
    let mut names = match shaped_like(field, &Value::Null, &issue[field]) {
        Value::Array(names) => names,
        _ => Vec::new(),
    };
    if adds {
        let new = Vec::from_iter(given.iter().filter(|it| !is_in(&names, it)).cloned());
        names.extend(new);
    } else {
        names.retain(|name| !is_in(given, name));
    }
    Map::from_iter([(field.into(), names.into())])
}
