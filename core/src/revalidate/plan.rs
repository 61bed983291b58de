//! A query's fields, each with its row of the table. There is no plan for one that has a live field.

use std::collections::BTreeSet;

use serde_json::Value;

use super::document::{self, Selection};
use super::fields::{self, CONNECTION, Kind, List, Row, TYPE_NAME};
use super::listing::{Listing, is_name};

/// A union doubles what is planned beneath it, so the query's own limits are not enough.
const MAX_FIELDS: usize = 4000;

#[derive(Default)]
pub(crate) struct Plan {
    pub(super) fields: Vec<Field>,
    /// The number of fields at all depths, which are numbered from zero.
    pub(super) size: usize,
    /// What it names as `owner/name`, and by node id.
    pub(super) repositories: BTreeSet<String>,
    pub(super) node_ids: BTreeSet<String>,
    /// The `proof` of every field that is not slow.
    pub(super) proofs: BTreeSet<String>,
    /// Whether some value that it selects is neither slow nor fixed.
    pub(super) has_proven_values: bool,
}

pub(super) struct Field {
    pub(super) number: usize,
    pub(super) alias: String,
    pub(super) name: String,
    pub(super) row: &'static Row,
    /// The field, as `Type.name`, whose probe is at fault if this one changes unseen. For an id or a
    /// count, that is the field above it.
    pub(super) proof: String,
    pub(super) target: Target,
    /// The repository that it is in, if the query names that.
    pub(super) repository: Option<String>,
    /// What is selected of each type that its value can have.
    pub(super) variants: Vec<(&'static str, Vec<Field>)>,
}

/// What a field's arguments name.
pub(super) enum Target {
    Nothing,
    /// The field's own `repository`.
    Repository,
    Node(String),
    Number(u64),
    List(Listing),
}

#[derive(Clone, Default)]
struct Context {
    repository: Option<String>,
    proof: String,
    /// The type of the items of the nearest connection.
    items: &'static str,
    is_slow: bool,
    /// It is among a pull request's earlier commits, which REST's document of it does not name.
    is_before_head: bool,
}

impl Plan {
    pub(crate) fn of(body: &[u8]) -> Option<Self> {
        let mut plan = Self::default();
        plan.fields = plan.fields_of("Query", &document::selections(body)?, &Context::default())?;
        // By itself, `viewer` asks whether the token works, and no probe would show that.
        let checks_token =
            plan.repositories.is_empty() && plan.fields.iter().any(|it| it.name == "viewer");
        (!checks_token).then_some(plan)
    }

    fn fields_of(
        &mut self,
        of: &str,
        selected: &[Selection],
        context: &Context,
    ) -> Option<Vec<Field>> {
        let applies = |it: &&Selection| !it.conditions.iter().any(|on| fields::excludes(on, of));
        let selected = selected.iter().filter(applies);
        selected
            .map(|it| self.field(of, it, context.clone()))
            .collect()
    }

    fn field(&mut self, of: &str, selection: &Selection, mut context: Context) -> Option<Field> {
        let (row, number) = (fields::find(of, &selection.name)?, self.size);
        self.size = Some(number + 1).filter(|size| *size <= MAX_FIELDS)?;
        context.is_slow |= row.is_slow;
        let target = match context.is_slow {
            true => Target::Nothing,
            false => self.target(row, selection, &mut context)?,
        };
        let has_own_proof = !matches!(
            row.kind,
            Kind::Fixed | Kind::Items | Kind::Count | Kind::Object(_, "")
        );
        if has_own_proof && !context.is_slow {
            context.proof = format!("{of}.{}", selection.name);
            self.proofs.insert(context.proof.clone());
            self.has_proven_values |= !matches!(row.kind, Kind::Named(_));
        }
        let types = match row.kind {
            Kind::Object(types, _) | Kind::Named(types) => types,
            Kind::Items => context.items,
            Kind::Connection(items, _) => {
                context.items = items;
                CONNECTION
            }
            _ => "",
        };
        // With nothing else selected, no probe might show whether the object is there at all.
        let selects_any = selection.children.iter().any(|it| it.name != TYPE_NAME);
        if types.is_empty() == selects_any {
            return None;
        }
        let variants = types.split_terminator(' ');
        let variants =
            variants.map(|of| Some((of, self.fields_of(of, &selection.children, &context)?)));
        Some(Field {
            variants: variants.collect::<Option<_>>()?,
            number,
            alias: selection.alias.clone(),
            name: selection.name.clone(),
            row,
            proof: context.proof,
            target,
            repository: context.repository,
        })
    }

    fn target(
        &mut self,
        row: &Row,
        selection: &Selection,
        context: &mut Context,
    ) -> Option<Target> {
        let arguments = &selection.arguments;
        let text = |name| arguments.get(name).and_then(Value::as_str);
        let takes = |names: &[&str]| arguments.keys().all(|it| names.contains(&it.as_str()));
        match row.kind {
            Kind::SumOfChecks | Kind::Connection(_, List::Checks) if context.is_before_head => None,
            Kind::Connection(_, list) => {
                if list == List::Commits {
                    context.is_before_head =
                        !takes(&["last"]) || arguments.get("last") != Some(&1.into());
                }
                Listing::of(list, arguments).map(Target::List)
            }
            _ if arguments.is_empty() => Some(Target::Nothing),
            Kind::Named(_) if takes(&["number"]) => {
                arguments.get("number")?.as_u64().map(Target::Number)
            }
            Kind::Named(_) if takes(&["id"]) => {
                self.node_ids.insert(text("id")?.to_owned());
                text("id").map(|id| Target::Node(id.to_owned()))
            }
            Kind::Named(_) if takes(&["owner", "name", "followRenames"]) => {
                let [owner, name] = ["owner", "name"].map(|it| text(it).filter(|it| is_name(it)));
                let repository = format!("{}/{}", owner?, name?);
                self.repositories.insert(repository.clone());
                context.repository = Some(repository);
                Some(Target::Repository)
            }
            _ => None,
        }
    }
}

impl Field {
    pub(super) fn children(&self) -> impl Iterator<Item = &Field> {
        self.variants.iter().flat_map(|(_, fields)| fields)
    }
}
