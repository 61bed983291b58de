//! Reads a GraphQL request into a tree of fields, with fragments and variables filled in, and checks it
//! against the schema on the way.
//!
//! Fields of different types may share a name in the answer if they are selected on different types.
//! The specification forbids that, but GitHub allows it, and gh depends on it.

use std::collections::{HashMap, HashSet};

use apollo_parser::Parser;
use apollo_parser::cst::{self, CstNode, Selection};
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{Variable, Variables, coerce, constant};
use super::introspection::META;
use super::schema::{self, Definition, Kind, Member, is_required, signature, text};
use crate::sandbox::json::Object;

/// These two end a fragment that includes itself, or doubles at each level.
const MAX_DEPTH: usize = 64;
const MAX_SELECTIONS: usize = 20_000;
const MAX_ERRORS: usize = 20;

pub(in crate::sandbox) struct Operation {
    pub mutation: bool,
    pub(super) fields: Vec<Field>,
    query: String,
}

pub(super) struct Field {
    /// Its name in the answer.
    pub alias: String,
    pub name: String,
    pub arguments: Value,
    pub fields: Vec<Field>,
    /// The types of the fragments around it. It applies to an object that is of all of them.
    pub conditions: Vec<&'static Definition>,
    /// Where it starts in the query, in bytes.
    pub offset: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    query: String,
    variables: Option<Object>,
    operation_name: Option<String>,
}

impl Operation {
    /// `is_lenient` lets through fields, arguments and types that the schema lacks.
    pub fn parse(body: &[u8], is_lenient: bool) -> Result<Self, Vec<Value>> {
        let fail = |message: String| vec![json!({"message": message})];
        let envelope: Envelope = serde_json::from_slice(body).map_err(|error| {
            fail(format!(
                "A query attribute must be specified and must be a string: {error}"
            ))
        })?;
        let query = envelope.query;
        let tree = Parser::new(&query).recursion_limit(MAX_DEPTH).parse();
        if let Some(error) = tree.errors().next() {
            let message = format!("Parse error: {}", error.message());
            return Err(vec![
                json!({"message": message, "locations": locations(&query, error.index())}),
            ]);
        }
        let mut reader = Reader {
            query: &query,
            is_lenient,
            ..Reader::default()
        };
        let mut operations = Vec::new();
        for definition in tree.document().definitions() {
            match definition {
                cst::Definition::OperationDefinition(operation) => operations.push(operation),
                cst::Definition::FragmentDefinition(fragment) => {
                    let name = text(fragment.fragment_name().and_then(|it| it.name()));
                    reader.fragments.insert(name, fragment);
                }
                _ => return Err(fail("Query cannot contain schema definitions".into())),
            }
        }
        let is_alone = operations.len() == 1;
        if let Some(wanted) = envelope.operation_name.filter(|it| !it.is_empty()) {
            operations.retain(|operation| text(operation.name()) == wanted);
        }
        let [operation] = &operations[..] else {
            return Err(fail("The request must select exactly one operation".into()));
        };
        let keyword = operation
            .operation_type()
            .and_then(|it| it.syntax().first_token());
        let (keyword, root) = match keyword.as_ref().map_or("query", |it| it.text()) {
            "query" => ("query", "Query"),
            "mutation" => ("mutation", "Mutation"),
            _ => return Err(fail("Schema is not configured for subscriptions".into())),
        };
        reader.path.push(
            format!("{keyword} {}", text(operation.name()))
                .trim()
                .to_owned(),
        );
        reader.declare(operation, envelope.variables.unwrap_or_default());
        let fields = reader.fields(operation.selection_set(), schema::named(root), 0);
        reader.check_all_used(operation, is_alone);
        match reader.errors {
            errors if errors.is_empty() => Ok(Self {
                mutation: root == "Mutation",
                fields,
                query,
            }),
            errors => Err(errors),
        }
    }

    pub fn creates_content(&self) -> bool {
        let notifies = |name: &str| {
            matches!(
                name,
                "createIssue" | "createPullRequest" | "createDiscussion"
            ) || name.starts_with("addPullRequestReview")
                || (name.starts_with("add") && name.ends_with("Comment"))
        };
        self.mutation && self.fields.iter().any(|field| notifies(&field.name))
    }

    pub(super) fn locations(&self, field: &Field) -> Value {
        locations(&self.query, field.offset)
    }
}

fn locations(query: &str, offset: usize) -> Value {
    let before = query.get(..offset).unwrap_or(query);
    let column = before.chars().rev().take_while(|it| *it != '\n').count();
    json!([{"line": before.matches('\n').count() + 1, "column": column + 1}])
}

/// The definition of a field of `parent`, or of one that every type has.
pub(super) fn definition_of(parent: &'static Definition, field: &str) -> Option<&'static Member> {
    match field.starts_with("__") && (field == "__typename" || parent.name == "Query") {
        true => schema::named(META)?.member(field),
        false => parent.member(field),
    }
}

#[derive(Default)]
struct Reader<'a> {
    query: &'a str,
    is_lenient: bool,
    variables: Variables,
    fragments: HashMap<String, cst::FragmentDefinition>,
    used_fragments: HashSet<String>,
    selections: usize,
    path: Vec<String>,
    errors: Vec<Value>,
}

impl Reader<'_> {
    /// Notes a breach of the schema, which a lenient sandbox overlooks.
    fn breach(&mut self, node: &impl CstNode, code: &str, message: String) {
        if !self.is_lenient {
            self.fail(node, code, message);
        }
    }

    fn fail(&mut self, node: &impl CstNode, code: &str, message: String) {
        if self.errors.len() < MAX_ERRORS {
            let locations = locations(self.query, node.syntax().text_range().start().into());
            let error = json!({"path": self.path, "extensions": {"code": code}, "locations": locations, "message": message});
            if !self.errors.contains(&error) {
                self.errors.push(error);
            }
        }
    }

    fn declare(&mut self, operation: &cst::OperationDefinition, mut given: Object) {
        for variable in operation
            .variable_definitions()
            .iter()
            .flat_map(|it| it.variable_definitions())
        {
            let name = text(variable.variable().and_then(|it| it.name()));
            let signature = signature(variable.ty());
            if schema::named(&signature).is_none_or(Definition::is_composite) {
                self.breach(
                    &variable,
                    "variableRequiresValidType",
                    format!("{signature} isn't a valid input type (on ${name})"),
                );
            }
            let default = variable
                .default_value()
                .and_then(|it| it.value())
                .map(|it| constant(&it));
            let has_default = default.is_some();
            let value = given.swap_remove(&name).or(default);
            if let Err(problem) = coerce(&signature, value.clone().unwrap_or_default()) {
                let message = format!(
                    "Variable ${name} of type {signature} was provided invalid value: {problem}"
                );
                self.breach(&variable, "variableInvalid", message);
            }
            self.variables.declared.insert(
                name,
                Variable {
                    signature,
                    has_default,
                    value,
                },
            );
        }
    }

    /// `is_alone` says that no other operation could use a fragment.
    fn check_all_used(&mut self, operation: &cst::OperationDefinition, is_alone: bool) {
        if !self.errors.is_empty() {
            return;
        }
        let variables = self.variables.declared.keys();
        if let Some(name) = variables
            .filter(|it| !self.variables.used.contains(*it))
            .min()
        {
            self.breach(
                operation,
                "variableNotUsed",
                format!("Variable ${name} is declared but not used"),
            );
        }
        let fragments = self.fragments.keys();
        if let Some(name) = fragments
            .filter(|it| is_alone && !self.used_fragments.contains(*it))
            .min()
        {
            self.breach(
                operation,
                "useAndDefineFragment",
                format!("Fragment {name} was defined, but not used"),
            );
        }
    }

    /// `parent` is `None` under something that the schema lacks.
    fn fields(
        &mut self,
        set: Option<cst::SelectionSet>,
        parent: Option<&'static Definition>,
        depth: usize,
    ) -> Vec<Field> {
        let mut fields = Vec::new();
        for selection in set.iter().flat_map(|set| set.selections()) {
            self.selections += 1;
            if depth > MAX_DEPTH || self.selections > MAX_SELECTIONS {
                self.selections = MAX_SELECTIONS;
                self.errors = vec![
                    json!({"message": "The query is too deep or too large, or a fragment includes itself"}),
                ];
                break;
            }
            let (directives, selected) = match &selection {
                Selection::Field(field) => {
                    (field.directives(), vec![self.field(field, parent, depth)])
                }
                Selection::InlineFragment(inline) => (
                    inline.directives(),
                    self.fragment(
                        inline.type_condition(),
                        inline.selection_set(),
                        parent,
                        depth,
                    ),
                ),
                Selection::FragmentSpread(spread) => {
                    let name = text(spread.fragment_name().and_then(|it| it.name()));
                    let Some(fragment) = self.fragments.get(&name).cloned() else {
                        self.fail(
                            spread,
                            "useAndDefineFragment",
                            format!("Fragment {name} was used, but not defined"),
                        );
                        continue;
                    };
                    self.used_fragments.insert(name);
                    (
                        spread.directives(),
                        self.fragment(
                            fragment.type_condition(),
                            fragment.selection_set(),
                            parent,
                            depth,
                        ),
                    )
                }
            };
            if self.is_included(directives) {
                fields.extend(selected);
            }
        }
        let mut first_with = HashMap::new();
        for field in fields.iter().filter(|it| it.conditions.is_empty()) {
            let first: &Field = first_with.entry(&field.alias).or_insert(field);
            if let (Some(set), true) = (
                &set,
                (&first.name, &first.arguments) != (&field.name, &field.arguments),
            ) {
                self.breach(
                    set,
                    "fieldConflict",
                    format!("Field '{}' has a field or argument conflict", field.alias),
                );
            }
        }
        fields
    }

    fn fragment(
        &mut self,
        condition: Option<cst::TypeCondition>,
        set: Option<cst::SelectionSet>,
        parent: Option<&'static Definition>,
        depth: usize,
    ) -> Vec<Field> {
        let Some(condition) = condition else {
            return self.fields(set, parent, depth + 1);
        };
        let name = text(condition.named_type().and_then(|it| it.name()));
        let Some(on) = schema::named(&name).filter(|it| it.is_composite()) else {
            self.breach(
                &condition,
                "undefinedType",
                format!("No such type {name}, so it can't be a fragment condition"),
            );
            return Vec::new();
        };
        if let Some(parent) = parent.filter(|it| !overlap(it, on)) {
            self.breach(
                &condition,
                "cannotSpreadFragment",
                format!("Fragment on {name} can't be spread inside {}", parent.name),
            );
        }
        let mut fields = self.fields(set, Some(on), depth + 1);
        fields
            .iter_mut()
            .for_each(|field| field.conditions.push(on));
        fields
    }

    fn is_included(&mut self, directives: Option<cst::Directives>) -> bool {
        let condition = [Member {
            name: "if".into(),
            signature: "Boolean!".into(),
            ..Member::default()
        }];
        let mut is_included = true;
        for directive in directives.iter().flat_map(|it| it.directives()) {
            let name = text(directive.name());
            if !matches!(&*name, "skip" | "include") {
                self.breach(
                    &directive,
                    "undefinedDirective",
                    format!("Directive @{name} is not defined"),
                );
                continue;
            }
            let arguments = self.arguments(
                &directive,
                &format!("Directive '{name}'"),
                directive.arguments(),
                Some(&condition),
            );
            is_included &= (arguments["if"] == true) == (name == "include");
        }
        is_included
    }

    fn field(
        &mut self,
        field: &cst::Field,
        parent: Option<&'static Definition>,
        depth: usize,
    ) -> Field {
        let name = text(field.name());
        let alias = text(field.alias().and_then(|it| it.name()).or(field.name()));
        self.path.push(alias.clone());
        let definition = parent.and_then(|parent| definition_of(parent, &name));
        let of = definition.and_then(|it| schema::named(&it.signature));
        match (parent, of, field.selection_set()) {
            (Some(parent), None, _) => {
                self.breach(
                    field,
                    "undefinedField",
                    format!("Field '{name}' doesn't exist on type '{}'", parent.name),
                );
            }
            (_, Some(of), None) if of.is_composite() => {
                let message = format!(
                    "Field must have selections (field '{name}' returns {} but has no selections. Did you mean '{name} {{ ... }}'?)",
                    of.name
                );
                self.breach(field, "selectionMismatch", message);
            }
            (_, Some(of), Some(_)) if !of.is_composite() => {
                let message = format!(
                    "Selections can't be made on scalars (field '{name}' returns {} but has selections)",
                    of.name
                );
                self.breach(field, "selectionMismatch", message);
            }
            _ => {}
        }
        let expected = definition.map(|it| &it.arguments[..]);
        let arguments = self.arguments(
            field,
            &format!("Field '{name}'"),
            field.arguments(),
            expected,
        );
        let fields = self.fields(
            field.selection_set(),
            of.filter(|it| it.is_composite()),
            depth + 1,
        );
        self.path.pop();
        let offset = field.syntax().text_range().start().into();
        Field {
            alias,
            name,
            arguments,
            fields,
            conditions: Vec::new(),
            offset,
        }
    }

    /// `owner` names the field or directive in messages.
    fn arguments(
        &mut self,
        node: &impl CstNode,
        owner: &str,
        given: Option<cst::Arguments>,
        expected: Option<&[Member]>,
    ) -> Value {
        let mut values = Object::new();
        for argument in given.iter().flat_map(|it| it.arguments()) {
            let name = text(argument.name());
            let member = expected
                .unwrap_or_default()
                .iter()
                .find(|it| it.name == name);
            if expected.is_some() && member.is_none() {
                self.breach(
                    &argument,
                    "argumentNotAccepted",
                    format!("{owner} doesn't accept argument '{name}'"),
                );
            }
            let Some(literal) = argument.value() else {
                continue;
            };
            let signature = member.map_or("", |it| &it.signature);
            let value = self.variables.evaluate(&literal, member);
            let coerced = value
                .clone()
                .and_then(|it| it.map(|it| coerce(signature, it)).transpose());
            let value = coerced.unwrap_or_else(|problem| {
                let message =
                    format!("Argument '{name}' on {owner} has an invalid value: {problem}");
                self.breach(&argument, "argumentLiteralsIncompatible", message);
                Some(value.ok().flatten().unwrap_or_default())
            });
            values.extend(value.map(|value| (name, value)));
        }
        for member in expected.unwrap_or_default() {
            match &member.default {
                _ if values.contains_key(&member.name) => {}
                Some(default) => drop(values.insert(member.name.clone(), default.clone())),
                None if is_required(&member.signature) => {
                    self.breach(
                        node,
                        "missingRequiredArguments",
                        format!("{owner} is missing required arguments: {}", member.name),
                    );
                }
                None => {}
            }
        }
        values.into()
    }
}

/// Whether one object can be of both types.
fn overlap(one: &'static Definition, other: &'static Definition) -> bool {
    match (one.kind, other.kind) {
        (Kind::Object, _) => other.includes(one),
        (_, Kind::Object) => one.includes(other),
        _ => one.possible_types().any(|it| other.includes(it)),
    }
}
