//! Reads a GraphQL request as a tree of fields, with its fragments and variables filled in.

use std::collections::BTreeMap;

use apollo_parser::cst::{self, CstNode};
use apollo_parser::{Parser, SyntaxKind};
use serde::Deserialize;
use serde_json::{Map, Value};

/// A query past one of these is live. Its size is taken with each use of a fragment or a variable
/// written out, since those can multiply it. gh's largest has about 4 kB and 400 fields.
const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 48;
const MAX_SELECTIONS: usize = 2000;
/// No type, login or repository has a longer name.
pub(super) const MAX_NAME: usize = 100;

pub(super) type Arguments = Map<String, Value>;

pub(super) struct Selection {
    /// Its name in the answer.
    pub(super) alias: String,
    pub(super) name: String,
    /// Without those that are null.
    pub(super) arguments: Arguments,
    /// The types of the fragments around it.
    pub(super) conditions: Vec<String>,
    pub(super) children: Vec<Selection>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    query: String,
    variables: Option<Arguments>,
    operation_name: Option<String>,
}

#[derive(Default)]
struct Reader {
    variables: Arguments,
    fragments: BTreeMap<String, cst::FragmentDefinition>,
    selections: usize,
    bytes: usize,
}

/// `None` unless the request plainly runs one query.
pub(super) fn selections(body: &[u8]) -> Option<Vec<Selection>> {
    let body = Some(body).filter(|body| body.len() <= MAX_BYTES)?;
    let envelope: Envelope = serde_json::from_slice(body).ok()?;
    let tree = Parser::new(&envelope.query)
        .recursion_limit(MAX_DEPTH)
        .parse();
    if tree.errors().next().is_some() {
        return None;
    }
    let (mut reader, mut operations) = (Reader::default(), Vec::new());
    for definition in tree.document().definitions() {
        match definition {
            cst::Definition::OperationDefinition(operation) => operations.push(operation),
            cst::Definition::FragmentDefinition(fragment) => {
                let name = text(&fragment.fragment_name()?)?;
                if reader.fragments.insert(name, fragment).is_some() {
                    return None;
                }
            }
            _ => return None,
        }
    }
    if let Some(wanted) = envelope.operation_name.filter(|name| !name.is_empty()) {
        operations.retain(|it| it.name().and_then(|it| text(&it)).as_ref() == Some(&wanted));
    }
    let [operation] = &operations[..] else {
        return None;
    };
    if operation
        .operation_type()
        .is_some_and(|it| it.query_token().is_none())
    {
        return None;
    }
    reader.count(operation.syntax().text_range().len().into())?;
    reader.variables = envelope.variables.unwrap_or_default();
    let declared = operation.variable_definitions();
    for variable in declared.iter().flat_map(|it| it.variable_definitions()) {
        if let Some(default) = variable.default_value() {
            let (name, value) = (
                variable.variable()?.name()?,
                reader.value(default.value()?)?,
            );
            reader.variables.entry(text(&name)?).or_insert(value);
        }
    }
    reader.read(operation.selection_set(), 0)
}

/// The first token of `node` that means anything.
fn text(node: &impl CstNode) -> Option<String> {
    let ignored = [
        SyntaxKind::WHITESPACE,
        SyntaxKind::COMMENT,
        SyntaxKind::COMMA,
    ];
    let elements = node.syntax().descendants_with_tokens();
    let mut tokens = elements.filter_map(|element| element.into_token());
    Some(
        tokens
            .find(|it| !ignored.contains(&it.kind()))?
            .text()
            .to_owned(),
    )
}

impl Reader {
    fn count(&mut self, bytes: usize) -> Option<()> {
        self.bytes += bytes;
        (self.bytes <= MAX_BYTES).then_some(())
    }

    fn read(&mut self, set: Option<cst::SelectionSet>, depth: usize) -> Option<Vec<Selection>> {
        let mut found = Vec::new();
        for selection in set.iter().flat_map(|set| set.selections()) {
            self.selections += 1;
            if depth > MAX_DEPTH || self.selections > MAX_SELECTIONS {
                return None;
            }
            let (directives, selected) = match selection {
                cst::Selection::Field(field) => {
                    (field.directives(), vec![self.field(&field, depth)?])
                }
                cst::Selection::InlineFragment(it) => (
                    it.directives(),
                    self.fragment(it.type_condition(), it.selection_set(), depth)?,
                ),
                cst::Selection::FragmentSpread(spread) => {
                    let it = self
                        .fragments
                        .get(&text(&spread.fragment_name()?)?)?
                        .clone();
                    self.count(it.syntax().text_range().len().into())?;
                    let selected = self.fragment(it.type_condition(), it.selection_set(), depth)?;
                    (spread.directives(), selected)
                }
            };
            if self.is_included(directives)? {
                found.extend(selected);
            }
        }
        Some(found)
    }

    fn field(&mut self, field: &cst::Field, depth: usize) -> Option<Selection> {
        let name = text(&field.name()?)?;
        Some(Selection {
            alias: field
                .alias()
                .map_or_else(|| Some(name.clone()), |it| text(&it))?,
            name,
            arguments: self.arguments(field.arguments())?,
            conditions: Vec::new(),
            children: self.read(field.selection_set(), depth + 1)?,
        })
    }

    fn fragment(
        &mut self,
        condition: Option<cst::TypeCondition>,
        set: Option<cst::SelectionSet>,
        depth: usize,
    ) -> Option<Vec<Selection>> {
        let mut selected = self.read(set, depth + 1)?;
        let on = condition.and_then(|it| text(&it.named_type()?));
        let on = on.filter(|name| name.len() <= MAX_NAME);
        for selection in &mut selected {
            selection.conditions.extend(on.clone());
        }
        Some(selected)
    }

    fn is_included(&mut self, directives: Option<cst::Directives>) -> Option<bool> {
        let mut directives = directives.iter().flat_map(|it| it.directives());
        directives.try_fold(true, |is_included, directive| {
            let holds = self
                .arguments(directive.arguments())?
                .get("if")?
                .as_bool()?;
            match &*text(&directive.name()?)? {
                "include" => Some(is_included && holds),
                "skip" => Some(is_included && !holds),
                _ => None,
            }
        })
    }

    fn arguments(&mut self, arguments: Option<cst::Arguments>) -> Option<Arguments> {
        let pairs = arguments.iter().flat_map(|it| it.arguments());
        let mut found = self.members(pairs.map(|it| (it.name(), it.value())))?;
        found.retain(|_, value| !value.is_null());
        Some(found)
    }

    fn members(
        &mut self,
        pairs: impl Iterator<Item = (Option<cst::Name>, Option<cst::Value>)>,
    ) -> Option<Arguments> {
        pairs
            .map(|(name, value)| Some((text(&name?)?, self.value(value?)?)))
            .collect()
    }

    fn value(&mut self, value: cst::Value) -> Option<Value> {
        match value {
            cst::Value::Variable(variable) => {
                let given = self.variables.get(&text(&variable.name()?)?);
                let given = given.cloned().unwrap_or_default();
                self.count(given.to_string().len())?;
                Some(given)
            }
            cst::Value::ListValue(list) => list.values().map(|it| self.value(it)).collect(),
            cst::Value::ObjectValue(object) => {
                let pairs = object.object_fields().map(|it| (it.name(), it.value()));
                self.members(pairs).map(Value::Object)
            }
            cst::Value::EnumValue(name) => text(&name).map(Value::String),
            // The rest are written as in JSON, but for block strings, which no argument here needs.
            literal => serde_json::from_str(&text(&literal)?).ok(),
        }
    }
}
