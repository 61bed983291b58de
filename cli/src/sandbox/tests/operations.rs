//! Every operation of GitHub's description, each sent the least that it requires. `--nocapture` shows
//! the figures and the operations that miss.

use super::*;
use crate::description::{Operation, Route, Schema, Type};

const TARGET_PERCENT: usize = 95;

#[derive(Default)]
struct Tally {
    tried: usize,
    misses: Vec<String>,
}

impl Tally {
    fn count(&mut self, route: &Route, is_met: bool) {
        self.tried += 1;
        if !is_met {
            self.misses
                .push(format!("{} {}", route.method(), route.path()));
        }
    }

    fn assert_on_target(&self, what: &str, fewest_tried: usize) {
        let (tried, met) = (self.tried, self.tried - self.misses.len());
        println!("{what}: {met} of {tried}. Not: {:#?}", self.misses);
        assert!(
            tried >= fewest_tried && met * 100 >= tried * TARGET_PERCENT,
            "{what}"
        );
    }
}

/// The least value that `schema` admits, by the first of any alternatives.
fn least(schema: &Schema) -> Value {
    let mut parts = vec![schema.resolved()];
    let mut next = 0;
    while let Some(&part) = parts.get(next) {
        let inner = part
            .all_of
            .iter()
            .chain(part.one_of.first())
            .chain(part.any_of.first());
        parts.extend(inner.map(Schema::resolved));
        next += 1;
    }
    let last = parts[parts.len() - 1];
    match (
        last.values.first(),
        parts.iter().rev().find_map(|it| it.kind),
    ) {
        (Some(value), _) => value.clone(),
        (_, Some(Type::Array)) => {
            let item = last.items.as_deref().map(least);
            vec![item; last.min_items.unwrap_or(1)].into()
        }
        (_, Some(Type::Boolean)) => true.into(),
        (_, Some(Type::Integer | Type::Number)) => last.minimum.clone().unwrap_or(1.into()).into(),
        (_, Some(Type::String)) => "a"
            .repeat(
                last.min_length
                    .unwrap_or(0)
                    .max(40)
                    .min(last.max_length.unwrap_or(usize::MAX)),
            )
            .into(),
        (_, Some(Type::Object) | None) => {
            let field = |name: &str| parts.iter().find_map(|it| it.property(name)).map(least);
            let required = parts.iter().flat_map(|it| &it.required);
            required.map(|name| (name.clone(), field(name))).collect()
        }
    }
}

/// Whether `value` has every required field at any depth, and each field is of its type.
fn conforms(schema: &Schema, value: &Value) -> bool {
    let schema = schema.resolved();
    if value.is_null() && schema.nullable {
        return true;
    }
    let alternatives = [&schema.one_of, &schema.any_of];
    let is_of_type = match schema.kind {
        None => true,
        Some(Type::Array) => value.is_array(),
        Some(Type::Boolean) => value.is_boolean(),
        Some(Type::Integer) => value.is_i64(),
        Some(Type::Number) => value.is_number(),
        Some(Type::Object) => value.is_object(),
        Some(Type::String) => value.is_string(),
    };
    let mut items = value.as_array().into_iter().flatten();
    is_of_type
        && schema
            .required
            .iter()
            .all(|name| !value.is_object() || value.get(name).is_some())
        && (schema.properties.iter())
            .all(|(name, field)| value.get(name).is_none_or(|it| conforms(field, it)))
        && items.all(|item| schema.items.as_deref().is_none_or(|it| conforms(it, item)))
        && schema.all_of.iter().all(|part| conforms(part, value))
        && (alternatives.iter())
            .all(|any| any.is_empty() || any.iter().any(|it| conforms(it, value)))
}

/// `template`, with a value for each of its parameters and for each that the query must have.
fn target(template: &str, operation: &Operation) -> String {
    let mut target = template.replace("{+", "{") + "?";
    for parameter in operation.parameters.iter().filter(|it| it.required) {
        let name = &parameter.name;
        let value = match (name.as_str(), least(&parameter.schema)) {
            ("ref", _) if template.contains("/git/") => "heads/topic".to_owned(),
            (_, Value::String(text)) => text,
            (_, other) => other.to_string().replace(['[', ']', '"'], ""),
        };
        target = match parameter.in_path {
            true => target.replace(&format!("{{{name}}}"), &value),
            false => format!("{target}{name}={value}&"),
        };
    }
    target
}

/// `template`, with the second letter of its last fixed word left out.
fn misspelt(template: &str) -> Option<String> {
    let mut segments = Vec::from_iter(template.split('/').map(str::to_owned));
    let word = segments
        .iter_mut()
        .rfind(|it| it.len() > 1 && !it.contains('{'))?;
    word.remove(1);
    Some(segments.join("/"))
}

#[test]
fn nearly_every_operation_answers_and_refuses_as_described() {
    let [mut statuses, mut shapes, mut paths, mut bodies]: [Tally; 4] = Default::default();
    let app_token = apps::jwt(1, START, START + 600);
    for route in Route::all().iter().filter(|it| !it.statuses().is_empty()) {
        let operation = Operation::of(route).unwrap();
        let send = |template: &str, sent: Option<&Value>| {
            let mut bench = Bench::with(|it| it.items = 2);
            if route.path().split('/').nth(1) == Some("app") {
                bench.token(&app_token);
            }
            let sent = sent.map(Value::to_string).unwrap_or_default();
            let reply = bench.reply(route.method().as_str(), &target(template, operation), sent);
            reply.response.unwrap()
        };
        let schema = operation.body.as_ref().and_then(|it| it.schema.as_ref());
        let sent = schema.map(least);

        let response = send(route.path(), sent.as_ref());
        let listed = operation
            .responses
            .iter()
            .find(|it| response.status() == it.status);
        statuses.count(route, listed.is_some());
        if let Some(shape) = &listed.unwrap_or(&operation.responses[0]).schema {
            let answer = serde_json::from_slice(response.body());
            shapes.count(
                route,
                listed.is_some() && answer.is_ok_and(|it| conforms(shape, &it)),
            );
        }
        if let Some(template) = misspelt(route.path()) {
            paths.count(route, send(&template, sent.as_ref()).status() == 404);
        }
        if let Some(schema) = schema
            .map(Schema::resolved)
            .filter(|it| !it.required.is_empty())
        {
            let is_refused_without = |name: &String| {
                let mut lacking = least(schema);
                lacking.as_object_mut().unwrap().shift_remove(name);
                send(route.path(), Some(&lacking)).status() == 422
            };
            bodies.count(route, schema.required.iter().all(is_refused_without));
        }
    }
    statuses.assert_on_target("a listed success", 1200);
    shapes.assert_on_target("every required field", 900);
    paths.assert_on_target("404 for a misspelt path", 1200);
    bodies.assert_on_target("422 for a missing field", 200);
}
