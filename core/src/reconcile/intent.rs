//! What each common write is meant to bring about, and the read that shows whether it has.

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::compare::protection_defaults;

/// These only steer a creation. No read shows them, and no update takes them.
const CREATION_ONLY: &[&str] = &[
    "auto_init",
    "generate_release_notes",
    "gitignore_template",
    "head_repo",
    "license_template",
    "team_id",
];

/// Stands in a path for the login of the token's user.
pub(super) const OWN_LOGIN: &str = "{user}";

#[derive(Clone, Debug)]
pub(super) struct Intent {
    pub(super) action: Action,
    /// What it is about, in words for people: `label`, and `bug`.
    pub(super) kind: &'static str,
    pub(super) name: String,
    /// The fields of the write.
    pub(super) sent: Map<String, Value>,
    /// The fields that a read shows once the write has happened.
    pub(super) wanted: Map<String, Value>,
    /// The path at which the thing is read alone.
    pub(super) item: Option<String>,
    pub(super) list: Option<List>,
    /// The issue or pull request to which its effects are confined.
    pub(super) issue: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    /// Sets fields of something that must exist.
    Update,
    /// Sets fields, and creates the thing if need be.
    Put,
    /// An item's 404 proves its absence only if this path can be read.
    Remove { parent: String },
    /// Creates under a key. What exists already is updated at this path, followed by that field of it.
    Create { update: String, by: &'static str },
    /// Adds names to a field of an issue, or takes them from it.
    Edit { field: &'static str, adds: bool },
    /// Creates with no key, so that doing it twice makes two.
    Post,
}

/// A list that holds the thing.
#[derive(Clone, Debug)]
pub(super) struct List {
    pub(super) path: String,
    /// A JSON pointer to each item's key, and the key that is sought, whose letter case is ignored.
    pub(super) key_at: &'static str,
    pub(super) key: String,
}

struct Write<'a> {
    method: &'a str,
    /// The repository's or the organisation's path.
    base: String,
    path: &'a str,
    fields: Map<String, Value>,
}

impl Intent {
    /// `None` for a write that no known read can vouch for. `path` is as on github.com.
    pub(super) fn of(method: &Method, path: &str, body: &[u8]) -> Option<Self> {
        let segments = Vec::from_iter(path.split('/').filter(|it| !it.is_empty()));
        let depth = match *segments.first()? {
            "repos" => 3,
            "repositories" | "orgs" => 2,
            "user" => 1,
            _ => return None,
        };
        let (base, rest) = segments.split_at_checked(depth)?;
        let fields = match body.trim_ascii() {
            [] => Map::new(),
            body => match serde_json::from_slice(body).ok()? {
                Value::Object(fields) => fields,
                // An issue's labels may come bare.
                names @ Value::Array(_) => Map::from_iter([("labels".into(), names)]),
                _ => return None,
            },
        };
        let write = Write {
            method: method.as_str(),
            base: base.join("/"),
            path: path.trim_matches('/'),
            fields,
        };
        match base {
            ["orgs", _] | ["user"] => write.outside_repository(base, rest),
            _ => write.in_repository(base, rest),
        }
    }

    /// The same thing under the name that the write gives it, if that is another.
    pub(super) fn renamed(&self) -> Option<Self> {
        let list = self
            .list
            .as_ref()
            .filter(|_| self.action == Action::Update)?;
        let name = self.wanted.get("name")?.as_str()?;
        let collection = list.path.split('?').next()?;
        (name.to_lowercase() != list.key.to_lowercase()).then(|| Self {
            item: Some(format!("{collection}/{}", escape(name))),
            list: Some(List {
                key: name.into(),
                ..list.clone()
            }),
            ..self.clone()
        })
    }

    /// The same for every write to one thing.
    pub(super) fn key(&self) -> String {
        match &self.list {
            Some(list) => format!("{} {}", list.path, list.key).to_lowercase(),
            None => self.item.clone().unwrap_or_default(),
        }
    }

    fn listed(mut self, path: String, key_at: &'static str, key: &str) -> Self {
        let key = key.into();
        self.list = Some(List { path, key_at, key });
        self
    }

    fn without(mut self, fields: &[&str]) -> Self {
        self.wanted.retain(|name, _| !fields.contains(&&**name));
        self
    }

    fn only(mut self, fields: &[&str]) -> Self {
        self.wanted.retain(|name, _| fields.contains(&&**name));
        self
    }

    fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.wanted.insert(field.into(), value.into());
        self
    }
}

impl Write<'_> {
    fn in_repository(&self, base: &[&str], rest: &[&str]) -> Option<Intent> {
        let repository = &self.base;
        Some(match (self.method, rest) {
            ("PATCH", []) => self.on_item("repository", base.last()?)?,
            ("DELETE", []) if base.len() == 3 => Intent {
                action: Action::Remove {
                    parent: format!("users/{}", base[1]),
                },
                ..self.on_item("repository", base.last()?)?
            },
            ("PUT", ["topics"]) => Intent {
                action: Action::Update,
                ..self.on_item("topics", "")?
            },
            (_, ["labels", name @ ..]) => self.label(name)?,
            ("POST", ["milestones"]) => {
                let title = self.text("title")?;
                let list = format!("{repository}/milestones?state=all&per_page=100");
                self.creation("milestone", title, None, "number")
                    .listed(list, "/title", title)
            }
            (_, ["milestones", number]) => self.on_item("milestone", number)?,
            ("POST", ["releases"]) => self.release()?,
            (_, ["releases", id]) => self.on_item("release", id)?,
            (_, ["issues" | "pulls", "comments", id] | ["comments", id]) => {
                self.on_item("comment", id)?
            }
            ("POST", ["issues"]) => {
                let list = "?state=all&sort=created&direction=desc&per_page=100";
                let post = self.post("issue", self.text("title")?, format!("{}{list}", self.path));
                post.only(&["title", "body"])
            }
            ("POST", ["pulls"]) => self.pull_request(base)?,
            (_, [kind @ ("issues" | "pulls"), number, rest @ ..]) => Intent {
                issue: Some((*number).into()),
                ..self.in_issue(kind, number, rest)?
            },
            ("POST", ["commits", sha, "comments"]) => {
                let post = self.post("comment", sha, format!("{}?per_page=100", self.path));
                post.only(&["body", "path"])
            }
            ("POST", ["statuses", sha]) => {
                let context = self.text("context").unwrap_or("default");
                let list = format!("{repository}/commits/{sha}/statuses?per_page=100");
                let post = self.post("status", context, list).with("context", context);
                post.only(&["state", "context", "description", "target_url"])
            }
            (_, ["git", "refs", name @ ..]) => self.git_ref(name)?,
            ("PUT" | "DELETE", ["contents", path @ ..]) => self.file(&path.join("/"))?,
            (
                _,
                ["actions", "variables", name @ ..] | ["environments", _, "variables", name @ ..],
            ) => self.variable(name)?,
            ("PUT" | "DELETE", ["branches", branch @ .., "protection"]) => {
                let mut intent = self.on_item("branch protection", &branch.join("/"))?;
                if self.method == "PUT" {
                    protection_defaults(&mut intent.wanted);
                }
                intent
            }
            (_, ["rulesets", id]) => self.on_item("ruleset", id)?,
            // The permission that a user has by name includes what a team or the public has.
            ("PUT" | "DELETE", ["collaborators", login]) => {
                let list = format!("{repository}/collaborators?affiliation=direct&per_page=100");
                let role = self.role().unwrap_or("write");
                let mut intent = self.on_item("collaborator", login)?;
                intent.item = None;
                let intent = intent.only(&[]).with("role_name", role);
                intent.listed(list, "/login", &unescape(login))
            }
            _ => return None,
        })
    }

    fn outside_repository(&self, base: &[&str], rest: &[&str]) -> Option<Intent> {
        Some(match (self.method, rest) {
            ("POST", ["repos"]) => {
                let name = self.text("name")?;
                let owner = base.get(1).unwrap_or(&OWN_LOGIN);
                let item = format!("repos/{owner}/{}", escape(name));
                self.creation("repository", name, Some(item), "")
                    .without(&["name"])
            }
            (_, ["actions", "variables", name @ ..]) => self.variable(name)?,
            (_, ["rulesets", id]) => self.on_item("ruleset", id)?,
            ("PUT", ["teams", team, "repos", _, _]) => {
                let intent = self.on_item("team", team)?.only(&[]);
                intent.with("role_name", self.role()?)
            }
            ("DELETE", ["teams", team, "repos", owner, name]) => Intent {
                action: Action::Remove {
                    parent: format!("{}/teams/{team}", self.base),
                },
                ..self.on_item("team", &format!("{team} of {owner}/{name}"))?
            },
            _ => return None,
        })
    }

    fn in_issue(&self, kind: &str, number: &str, rest: &[&str]) -> Option<Intent> {
        let (name, issue) = (
            format!("#{number}"),
            format!("{}/{kind}/{number}", self.base),
        );
        let on_issue = |action, field: &str, names: Value| {
            let wanted = Map::from_iter([(field.into(), label_names(names)?)]);
            let item = Some(issue.clone());
            Some(Intent {
                wanted,
                ..self.intent(action, "issue", &name, item)
            })
        };
        let adds = self.method == "POST";
        let edit = |field, names| on_issue(Action::Edit { field, adds }, field, names);
        let given = |field| self.fields.get(field).cloned();
        let comments = format!("{issue}/comments?per_page=100&since=");
        match (self.method, kind, rest) {
            ("PATCH", "pulls", []) => self.on_item("pull request", &name),
            ("PATCH", _, []) => {
                let mut intent = self.on_item("issue", &name)?;
                if let Some(labels) = given("labels") {
                    intent = intent.with("labels", label_names(labels)?);
                }
                // It replaces all of them.
                if let (Some(login), None) = (self.text("assignee"), given("assignees")) {
                    intent = intent
                        .without(&["assignee"])
                        .with("assignees", json!([login]));
                }
                Some(intent)
            }
            ("POST", "issues", ["labels"]) => edit("labels", given("labels")?),
            ("PUT", "issues", ["labels"]) => on_issue(Action::Update, "labels", given("labels")?),
            ("DELETE", "issues", ["labels"]) => on_issue(Action::Update, "labels", json!([])),
            ("DELETE", "issues", ["labels", label]) => edit("labels", json!([unescape(label)])),
            ("POST" | "DELETE", "issues", ["assignees"]) => edit("assignees", given("assignees")?),
            ("POST", _, ["comments"]) => Some(
                self.post("comment", &name, comments)
                    .only(&["body", "path"]),
            ),
            ("POST", "pulls", ["comments", to, "replies"]) => {
                let post = self.post("comment", &name, comments).only(&["body"]);
                Some(post.with("in_reply_to_id", to.parse::<u64>().ok()?))
            }
            ("POST", "pulls", ["reviews"]) => {
                let state = match self.text("event")? {
                    "APPROVE" => "APPROVED",
                    "REQUEST_CHANGES" => "CHANGES_REQUESTED",
                    _ => "COMMENTED",
                };
                let post = self.post("review", &name, format!("{issue}/reviews?per_page=100"));
                Some(post.only(&["body"]).with("state", state))
            }
            _ => None,
        }
    }

    fn label(&self, name: &[&str]) -> Option<Intent> {
        let list = format!("{}/labels?per_page=100", self.base);
        let intent = self.named("label", name)?;
        let intent = match self.text("new_name") {
            Some(new_name) => intent.without(&["new_name"]).with("name", new_name),
            None => intent,
        };
        let key = intent.name.clone();
        Some(intent.listed(list, "/name", &key))
    }

    fn variable(&self, name: &[&str]) -> Option<Intent> {
        let collection = self.path.rsplitn(1 + name.len(), '/').last()?;
        let mut intent = self.named("variable", name)?;
        let key = intent.name.clone();
        // GitHub turns a name into capitals.
        match self.text("name") {
            Some(name) if !name.eq_ignore_ascii_case(&key) => {
                intent = intent.with("name", name.to_uppercase());
            }
            _ => intent = intent.without(&["name"]),
        }
        Some(intent.listed(format!("{collection}?per_page=30"), "/name", &key))
    }

    /// A write to a collection whose items are found by their `name`, or to one of those.
    fn named(&self, kind: &'static str, name: &[&str]) -> Option<Intent> {
        match (self.method, name) {
            ("POST", []) => {
                let name = self.text("name")?;
                let item = format!("{}/{}", self.path, escape(name));
                Some(self.creation(kind, name, Some(item), ""))
            }
            ("PATCH" | "DELETE", [name]) => self.on_item(kind, name),
            _ => None,
        }
    }

    fn git_ref(&self, name: &[&str]) -> Option<Intent> {
        let name = match (self.method, name) {
            ("POST", []) => {
                let name = self.text("ref")?.strip_prefix("refs/")?;
                Vec::from_iter(name.split('/').map(escape)).join("/")
            }
            ("PATCH" | "DELETE", [_, ..]) => name.join("/"),
            _ => return None,
        };
        let intent = match self.method {
            "POST" => {
                let update = format!("{}/{name}", self.path);
                let action = Action::Create { update, by: "" };
                self.intent(action, "ref", &unescape(&name), None)
            }
            _ => self.on_item("ref", &name)?,
        };
        Some(Intent {
            item: Some(format!("{}/git/ref/{name}", self.base)),
            ..intent.only(&["sha"])
        })
    }

    fn file(&self, path: &str) -> Option<Intent> {
        let mut intent = self.on_item("file", path)?.only(&["content"]);
        if self.method == "PUT" {
            self.text("content")?;
        }
        if let Some(branch) = self.text("branch") {
            intent.item = Some(format!("{}?ref={}", self.path, escape(branch)));
            intent.name += &format!(" on {branch}");
            if let Action::Remove { parent } = &mut intent.action {
                *parent = format!("{}/branches/{}", self.base, escape(branch));
            }
        }
        Some(intent)
    }

    fn release(&self) -> Option<Intent> {
        let (tag, is_set) = (self.text("tag_name")?, |name| {
            self.fields.get(name) == Some(&json!(true))
        });
        let item = format!("{}/tags/{}", self.path, escape(tag));
        let mut intent = self.creation("release", tag, Some(item), "id");
        if is_set("generate_release_notes") {
            intent = intent.without(&["body"]);
        }
        // A draft has no tag yet to be found by.
        if is_set("draft") {
            intent.item = None;
            intent = intent.listed(format!("{}?per_page=100", self.path), "/tag_name", tag);
        }
        Some(intent)
    }

    fn pull_request(&self, repository: &[&str]) -> Option<Intent> {
        let (head, base) = (self.text("head")?, self.text("base")?);
        let (owner, branch) = head.split_once(':').or(Some((*repository.get(1)?, head)))?;
        let query = format!(
            "head={}:{}&base={}",
            escape(owner),
            escape(branch),
            escape(base)
        );
        let intent = self.creation("pull request", head, None, "number");
        let intent = intent.without(&["head", "draft"]);
        (repository.len() == 3)
            .then(|| intent.listed(format!("{}?{query}", self.path), "/head/ref", branch))
    }

    /// A PATCH, PUT or DELETE of something that is read at the same path.
    fn on_item(&self, kind: &'static str, name: &str) -> Option<Intent> {
        let action = match self.method {
            "PATCH" => Action::Update,
            "PUT" if kind == "ruleset" => Action::Update,
            "PUT" => Action::Put,
            "DELETE" => Action::Remove {
                parent: self.base.clone(),
            },
            _ => return None,
        };
        Some(self.intent(action, kind, &unescape(name), Some(self.path.into())))
    }

    /// What exists is updated at the write's path and its field `by`, or without that, at `item`.
    fn creation(
        &self,
        kind: &'static str,
        name: &str,
        item: Option<String>,
        by: &'static str,
    ) -> Intent {
        let update = item.clone().filter(|_| by.is_empty());
        let update = update.unwrap_or_else(|| self.path.into());
        self.intent(Action::Create { update, by }, kind, name, item)
            .without(CREATION_ONLY)
    }

    fn post(&self, kind: &'static str, name: &str, list: String) -> Intent {
        let mut intent = self.intent(Action::Post, kind, name, None);
        // Something with a text is no match for a write that has none.
        intent.wanted.entry("body").or_insert(Value::Null);
        intent.listed(list, "", "")
    }

    fn intent(
        &self,
        action: Action,
        kind: &'static str,
        name: &str,
        item: Option<String>,
    ) -> Intent {
        Intent {
            action,
            kind,
            name: name.into(),
            sent: self.fields.clone(),
            wanted: self.fields.clone(),
            item,
            list: None,
            issue: None,
        }
    }

    fn text(&self, field: &str) -> Option<&str> {
        self.fields.get(field)?.as_str()
    }

    /// Two permissions are read under other names than they are given by.
    fn role(&self) -> Option<&str> {
        self.text("permission").map(|permission| match permission {
            "pull" => "read",
            "push" => "write",
            other => other,
        })
    }
}

/// Labels are given as names, or as objects that have one.
fn label_names(given: Value) -> Option<Value> {
    let name = |item: &Value| item.as_str().or(item["name"].as_str()).map(Value::from);
    given.as_array()?.iter().map(name).collect()
}

pub(super) fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn unescape(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into()
}
