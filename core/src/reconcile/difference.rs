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

    pub(super) fn unseen(intent: &Intent, why: Option<String>) -> Self {
        let mut fields = changes(&intent.wanted, &Value::Null, false);
        fields.retain(|it| !(intent.action == Action::Post && it.new.is_null()));
        let mut difference = Self::found(intent, None, fields, false);
        if difference.action == "delete" {
            difference.fields.clear();
        }
        difference.caveat = why.map(|why| format!("not compared: {why}"));
        difference
    }

    /// Lets later comparisons see what this write would have left.
    pub(super) fn pretend(&self, intent: &Intent, found: Option<Value>, looks: &Looks) {
        if self.caveat.is_some() {
            return;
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
        let mut thing = Some(thing).filter(|_| self.action != "delete");
        if let Some(renamed) = intent.renamed() {
            looks.pretend(renamed.key(), thing.take());
        }
        looks.pretend(intent.key(), thing);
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
