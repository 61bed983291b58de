//! What follows from a finding that differs: a report of it, or the write that mends it.

use bytes::Bytes;
use http::Method;
use serde::Serialize;
use serde_json::{Map, Value};

use super::compare::{FieldChange, changes};
use super::intent::{Action, Intent};
use super::looks::Looks;

/// In the extensions of the answer to a write that was only compared, what it would do.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// `create`, `update` or `delete`.
    pub action: &'static str,
    /// Such as `label`.
    pub kind: &'static str,
    /// Such as `bug`. It may be empty.
    pub name: String,
    /// None, for a deletion.
    pub fields: Vec<FieldChange>,
    /// Why it may not go as shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<String>,
}

impl Difference {
    pub(super) fn found(
        intent: &Intent,
        found: Option<&Value>,
        fields: Vec<FieldChange>,
        upserts: bool,
    ) -> Self {
        let (action, caveat) = match (&intent.action, found) {
            (Action::Remove { .. }, _) => ("delete", None),
            (Action::Create { .. }, Some(_)) if !upserts => (
                "create",
                Some("it exists, so this will fail without `upsert`"),
            ),
            (Action::Update | Action::Edit { .. }, None) => ("update", Some("it was not found")),
            (Action::Put, Some(_))
                if intent.kind == "file" && !upserts && !intent.sent.contains_key("sha") =>
            {
                (
                    "update",
                    Some("it exists, so this will fail without `sha` or `upsert`"),
                )
            }
            (_, Some(_)) => ("update", None),
            (_, None) => ("create", None),
        };
        Self {
            action,
            kind: intent.kind,
            name: intent.name.clone(),
            fields,
            caveat: caveat.map(Into::into),
        }
    }

    pub(super) fn unseen(intent: &Intent, why: &str) -> Self {
        let is_post = intent.action == Action::Post;
        let fields = changes(
            if is_post {
                &intent.sent
            } else {
                &intent.wanted
            },
            &Value::Null,
            false,
        );
        let mut difference = Self::found(intent, None, fields, false);
        if difference.action == "delete" {
            difference.fields.clear();
        }
        difference.caveat = (!is_post).then(|| format!("not compared: {why}"));
        difference
    }

    /// Lets later comparisons see what this write would have left, and returns that.
    pub(super) fn pretend(
        &self,
        intent: &Intent,
        found: Option<Value>,
        looks: &Looks,
    ) -> Option<Value> {
        if self.caveat.is_some() {
            return None;
        }
        let mut thing = found.unwrap_or_else(|| Map::new().into());
        for change in &self.fields {
            let place = change
                .field
                .split('.')
                .try_fold(&mut thing, |within, name| {
                    Some(within.as_object_mut()?.entry(name).or_insert(Value::Null))
                });
            place
                .into_iter()
                .for_each(|place| *place = change.new.clone());
        }
        let thing = Some(thing).filter(|_| self.action != "delete");
        looks.pretend(intent.key(), None);
        looks.pretend(
            intent.renamed().as_ref().unwrap_or(intent).key(),
            thing.clone(),
        );
        thing
    }
}

/// A write of the core's own making.
pub(super) struct Update {
    /// `None` for those of the original.
    pub(super) target: Option<(Method, String)>,
    pub(super) body: Bytes,
}

impl Update {
    /// What turns `found` into what a creation, or a file's PUT with this `body`, asks for.
    pub(super) fn of(
        intent: &Intent,
        found: &Value,
        changes: &[FieldChange],
        body: &[u8],
    ) -> Option<Self> {
        let (target, fields) = match &intent.action {
            Action::Create { update, by } => {
                let path = match *by {
                    "" => update.clone(),
                    by => format!("{update}/{}", found.get(by)?.as_u64()?),
                };
                let field = |change: &FieldChange| {
                    let (name, value) = intent
                        .wanted
                        .get_key_value(change.field.split('.').next()?)?;
                    let renames = intent.kind == "label" && name == "name";
                    Some((
                        if renames {
                            "new_name".into()
                        } else {
                            name.clone()
                        },
                        value.clone(),
                    ))
                };
                (
                    Some((Method::PATCH, path)),
                    changes.iter().filter_map(field).collect(),
                )
            }
            Action::Put if intent.kind == "file" => {
                let mut fields: Map<_, _> = serde_json::from_slice(body).ok()?;
                fields.insert("sha".into(), found.get("sha")?.clone());
                (None, fields)
            }
            _ => return None,
        };
        let body = Value::Object(fields).to_string().into();
        Some(Self { target, body })
    }
}
