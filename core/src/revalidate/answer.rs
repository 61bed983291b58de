//! Reads a GraphQL answer along its plan: to check it against the probes or against an earlier answer,
//! and to learn what later probes need.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::evidence::{Evidence, MAX_ITEMS};
use super::fields::{ISSUE, Kind, PULL, TYPE_NAME};
use super::plan::{Field, Plan, Target};
use super::records::Location;

/// A value as both APIs would give it.
pub(super) fn comparable(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.to_lowercase(),
        other => other.to_string(),
    };
    match &*text {
        "merged" => "closed".into(),
        "mergeable" => "true".into(),
        "conflicting" => "false".into(),
        "unknown" => String::new(),
        _ => text,
    }
}

/// What an answer has for each field of its plan that is not slow.
pub(super) struct Reading<'a> {
    plan: &'a Plan,
    /// By the field's number. The flag says that the type of the value's object is certain.
    values: Vec<Vec<(&'a Value, bool)>>,
    /// Issues and pull requests, by node id.
    pub(super) locations: BTreeMap<&'a str, Location>,
    /// The pull requests of each scattered list, by its field's number.
    pub(super) members: BTreeSet<(usize, u64)>,
    /// Some list is too long to probe, or scattered and does not say which pull requests it has.
    pub(super) is_out_of_reach: bool,
}

impl<'a> Reading<'a> {
    pub(super) fn of(plan: &'a Plan, answer: &'a Value) -> Self {
        let mut reading = Self {
            plan,
            values: vec![Vec::new(); plan.size],
            locations: BTreeMap::new(),
            members: BTreeSet::new(),
            is_out_of_reach: false,
        };
        reading.object(&plan.fields, &answer["data"], true, None);
        reading
    }

    /// `list` is the number of the scattered list whose items are next, if they are.
    fn object(
        &mut self,
        fields: &'a [Field],
        object: &'a Value,
        is_certain: bool,
        list: Option<usize>,
    ) {
        for field in fields.iter().filter(|it| !it.row.is_slow) {
            let values = match object.get(&field.alias) {
                Some(Value::Array(values)) => &values[..],
                Some(value) => std::slice::from_ref(value),
                None => &[],
            };
            for value in values {
                self.value(field, value, is_certain, list);
            }
        }
    }

    fn value(
        &mut self,
        field: &'a Field,
        value: &'a Value,
        is_certain: bool,
        mut list: Option<usize>,
    ) {
        if let Some(values) = self.values.get_mut(field.number) {
            values.push((value, is_certain));
        }
        if let Target::List(listing) = &field.target {
            list = listing.is_scattered.then_some(field.number);
            // Only the items' own numbers can name them.
            let has_items = |it: &Field| it.row.kind == Kind::Items || it.name == "edges";
            self.is_out_of_reach |= listing.is_scattered && !field.children().any(has_items);
        }
        self.is_out_of_reach |=
            field.row.kind == Kind::Count && value.as_u64() > Some(MAX_ITEMS as u64);
        let member = |fields: &[Field], name: &str| {
            value.get(&fields.iter().find(|it| it.name == name)?.alias)
        };
        let may_be = |(of, fields): &&'a (&str, Vec<Field>)| {
            let stated = member(fields, TYPE_NAME).filter(|_| field.variants.len() > 1);
            !fields.is_empty() && stated.is_none_or(|stated| stated == of)
        };
        let variants = Vec::from_iter(field.variants.iter().filter(may_be));
        let is_certain = is_certain && variants.len() == 1;
        for (of, fields) in variants {
            if [ISSUE, PULL].contains(of) && value.is_object() {
                let number = member(fields, "number").and_then(Value::as_u64);
                if let Some(list) = list.take() {
                    self.members.extend(number.map(|number| (list, number)));
                    self.is_out_of_reach |= number.is_none();
                }
                let id = member(fields, "id").and_then(Value::as_str);
                if let (Some(id), Some(number), Some(repository)) =
                    (id, number, field.repository.clone())
                {
                    let is_pull = *of == PULL && is_certain;
                    self.locations.insert(
                        id,
                        Location {
                            repository,
                            number,
                            is_pull,
                        },
                    );
                }
            }
            self.object(fields, value, is_certain, list);
        }
    }

    /// Whether the probes showed every value that both APIs have. If not, something changed between
    /// them and the query, or one API lags, and the answer could outlive the state that it shows.
    pub(super) fn agrees_with(&self, evidence: &Evidence) -> bool {
        self.comparisons(evidence).iter().all(|(_, agrees)| *agrees)
    }

    /// Each field that has a value in both APIs, and whether the probes showed all its values.
    pub(super) fn comparisons(&self, evidence: &Evidence) -> Vec<(&'a Field, bool)> {
        let (mut comparisons, mut pending) = (Vec::new(), Vec::from_iter(&self.plan.fields));
        while let Some(field) = pending.pop() {
            pending.extend(field.children());
            let (Kind::Equals | Kind::Count, Some(Some(shown))) =
                (field.row.kind, evidence.values.get(field.number))
            else {
                continue;
            };
            let mut unmatched = BTreeMap::<&str, usize>::new();
            for value in shown {
                *unmatched.entry(value).or_default() += 1;
            }
            let is_shown = |(value, _)| match unmatched.get_mut(&*comparable(value)) {
                Some(count @ 1..) => {
                    *count -= 1;
                    true
                }
                _ => false,
            };
            let answered = self
                .values_of(field)
                .filter(|(it, is_certain)| *is_certain && !it.is_null());
            let agrees = answered.map(is_shown).reduce(|one, other| one && other);
            comparisons.extend(agrees.map(|agrees| (field, agrees)));
        }
        comparisons
    }

    /// The proofs of the fields that differ in `other`. Where a list has other items, their own fields
    /// are not at fault.
    pub(super) fn differences(&self, other: &Self) -> BTreeSet<String> {
        let differs = |field: &Field| {
            let values = [self, other].map(|it| it.sorted(field));
            // GitHub works `mergeable` out anew now and then, and meanwhile says this.
            let is_computing = |it: &String| field.name == "mergeable" && it == r#""UNKNOWN""#;
            values[0] != values[1] && !values.iter().flatten().any(is_computing)
        };
        let (mut proofs, mut pending) = (BTreeSet::new(), Vec::from_iter(&self.plan.fields));
        while let Some(field) = pending.pop() {
            let names_it = |child: &&Field| child.proof == field.proof || child.name == "number";
            if differs(field) || field.children().filter(names_it).any(differs) {
                proofs.insert(field.proof.clone());
            } else {
                pending.extend(field.children());
            }
        }
        proofs.remove("");
        proofs
    }

    fn values_of(&self, field: &Field) -> impl Iterator<Item = (&'a Value, bool)> {
        self.values.get(field.number).into_iter().flatten().copied()
    }

    /// Sorted, since GitHub promises no order for some lists. An object stands only for its presence.
    fn sorted(&self, field: &Field) -> Vec<String> {
        let text = |(value, _): (&Value, bool)| match value {
            Value::Object(_) => String::new(),
            value => value.to_string(),
        };
        let mut values = Vec::from_iter(self.values_of(field).map(text));
        values.sort_unstable();
        values
    }
}

/// Whether every error of an answer says that the token lacks a scope or a permission.
pub(super) fn lacks_only_access(answer: &Value) -> bool {
    let is_about_access =
        |it: &Value| it["type"] == "INSUFFICIENT_SCOPES" || it["type"] == "FORBIDDEN";
    answer["errors"]
        .as_array()
        .is_some_and(|errors| errors.iter().all(is_about_access))
}
