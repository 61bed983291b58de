//! GraphQL without a schema: an answer takes the shape of its query, and its values from the REST documents.

mod syntax;

use serde_json::{Value, json};

use super::dataset::{Dataset, ResolvedPath};
use super::documents::{Object, object};
use super::parsed::ParsedRequest;
use super::reply::{self, Response};
use super::samples;
use syntax::Field;
pub(super) use syntax::Operation;

/// Aliases and nested connections multiply; this bounds the work of one answer.
const MAX_VALUES: usize = 200_000;

pub(super) fn serve(
    data: &mut Dataset,
    call: &ParsedRequest,
    operation: &Result<Operation, String>,
) -> Response {
    let operation = match operation {
        Ok(operation) => operation,
        Err(message) => return reply::json(200, &json!({"errors": [{"message": message}]})),
    };
    let mut resolver = Resolver {
        data,
        call,
        errors: Vec::new(),
        values: 0,
    };
    let roots = operation.fields.iter().map(|field| {
        let value = match operation.mutation {
            true => resolver.mutate(field),
            false => resolver.query(field),
        };
        (field.alias.clone(), value)
    });
    let mut body = json!({"data": roots.collect::<Object>()});
    if resolver.values > MAX_VALUES {
        return error_response(
            "MAX_NODE_LIMIT_EXCEEDED",
            "The query asks for too many nodes",
        );
    }
    if !resolver.errors.is_empty() {
        body["errors"] = resolver.errors.into();
    }
    reply::json(200, &body)
}

pub(super) fn error_response(kind: &str, message: &str) -> Response {
    let body = json!({"errors": [{"type": kind, "message": message}]});
    reply::json(200, &body)
}

struct Resolver<'a> {
    data: &'a mut Dataset,
    call: &'a ParsedRequest<'a>,
    errors: Vec<Value>,
    values: usize,
}

impl Resolver<'_> {
    fn query(&mut self, field: &Field) -> Value {
        let argument = |name| field.arguments[name].as_str().unwrap_or_default();
        let login = self.call.caller.login();
        let (path, login) = match field.name.as_str() {
            "repository" => (vec!["repos", argument("owner"), argument("name")], ""),
            "viewer" => (vec!["user"], login.as_str()),
            "user" => (vec!["users", argument("login")], argument("login")),
            "organization" | "repositoryOwner" => {
                (vec!["orgs", argument("login")], argument("login"))
            }
            "search" => (vec!["search"], ""),
            _ => return self.field(field, &Object::new(), None),
        };
        let Some(place) = self.locate(&path) else {
            return self.not_found(field, "name");
        };
        if field.name == "search" {
            return self.connection(field, Some(&place.child("issues")));
        }
        let mut document = self.data.read(&place).unwrap_or_default();
        match &place.repo {
            Some(repo) => {
                self.data
                    .describe(&self.call.caller, &self.call.base, repo, &mut document)
            }
            None => document.extend(object(samples::user(&self.call.base, login))),
        }
        self.select(&field.fields, &document, Some(&place))
    }

    /// New issues, labels and pull requests join their repository. Any other input is filed under
    /// `/graphql/NAME`, where REST can list it.
    fn mutate(&mut self, field: &Field) -> Value {
        let input = field.arguments["input"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let repo = field.arguments["input"]["repositoryId"].as_str();
        let path = match (
            repo.and_then(|id| id.strip_prefix("R_")),
            field.name.as_str(),
        ) {
            (Some(id), "createIssue") => vec!["repositories", id, "issues"],
            (Some(id), "createLabel") => vec!["repositories", id, "labels"],
            (Some(id), "createPullRequest") => vec!["repositories", id, "pulls"],
            (_, name) => vec!["graphql", name],
        };
        let Some(place) = self.locate(&path) else {
            return self.not_found(field, "id");
        };
        let Some(created) = self.data.create(&place, input, self.call.now) else {
            return self.fail(field, "UNPROCESSABLE", "Name has already been taken");
        };
        let mut payload = created.clone();
        for wanted in field.fields.iter().filter(|it| !it.fields.is_empty()) {
            payload.insert(wanted.name.clone(), created.clone().into());
        }
        self.select(&field.fields, &payload, None)
    }

    fn locate(&mut self, path: &[&str]) -> Option<ResolvedPath> {
        self.data
            .locate_for(&self.call.caller, &self.call.base, path)
    }

    fn not_found(&mut self, field: &Field, key: &str) -> Value {
        let message = format!("Could not resolve to a node with that {key}.");
        self.fail(field, "NOT_FOUND", &message)
    }

    fn fail(&mut self, field: &Field, kind: &str, message: &str) -> Value {
        self.errors
            .push(json!({"type": kind, "path": [field.alias], "message": message}));
        Value::Null
    }

    /// `place` is where the document's own collections are. Without it, they are empty.
    fn select(
        &mut self,
        fields: &[Field],
        document: &Object,
        place: Option<&ResolvedPath>,
    ) -> Value {
        self.values += fields.len();
        if self.values > MAX_VALUES {
            return Value::Null;
        }
        let values = fields
            .iter()
            .map(|it| (it.alias.clone(), self.field(it, document, place)));
        values.collect()
    }

    fn field(&mut self, field: &Field, document: &Object, place: Option<&ResolvedPath>) -> Value {
        let rest_name = rest_name(&field.name);
        let stored = document.get(&field.name).or(document.get(&rest_name));
        if field.fields.is_empty() {
            return scalar(&field.name, stored, document);
        }
        let paging =
            |it: &Field| matches!(&*it.name, "nodes" | "edges" | "pageInfo" | "totalCount");
        if field.fields.iter().any(paging) {
            return self.connection(field, place.map(|it| it.child(&rest_name)).as_ref());
        }
        if let (Some(place), Some(number)) = (place, field.arguments["number"].as_u64()) {
            let collection = if field.name == "pullRequest" {
                "pulls"
            } else {
                "issues"
            };
            let item = place.child(collection).child(&number.to_string());
            return match self.data.read(&item) {
                Some(document) => self.select(&field.fields, &document, Some(&item)),
                None => self.not_found(field, "number"),
            };
        }
        match stored {
            Some(Value::Object(inner)) => self.select(&field.fields, inner, None),
            Some(Value::Array(items)) => {
                let items = items.iter().filter_map(Value::as_object);
                items
                    .map(|item| self.select(&field.fields, item, None))
                    .collect()
            }
            _ => Value::Null,
        }
    }

    /// A cursor is the count of the items up to and including its own.
    fn connection(&mut self, field: &Field, place: Option<&ResolvedPath>) -> Value {
        let keys = place.map(|place| self.data.list(&self.call.caller, place));
        let keys = keys.unwrap_or_default();
        let after = field.arguments["after"].as_str();
        let after = after.and_then(|it| it.strip_prefix("cursor-")?.parse().ok());
        let start = after.unwrap_or(0).min(keys.len());
        let size = field.arguments["first"]
            .as_u64()
            .or(field.arguments["last"].as_u64());
        let Ok(size @ ..=100) = usize::try_from(size.unwrap_or(100)) else {
            let message = "A page holds at most 100 records.";
            return self.fail(field, "EXCESSIVE_PAGINATION", message);
        };
        let page = keys.iter().skip(start).take(size);
        let nodes: Vec<Object> = page
            .filter_map(|key| self.data.documents.get(key))
            .collect();
        let end = start + nodes.len();
        let cursor = |count: usize| (end > start).then(|| format!("cursor-{count}"));
        let edges = nodes.iter().zip(start + 1..);
        let edges: Value = edges
            .map(|(node, at)| json!({"cursor": cursor(at), "node": node}))
            .collect();
        let connection = json!({
            "totalCount": keys.len(),
            "issueCount": keys.len(),
            "edges": edges,
            "nodes": nodes,
            "pageInfo": {
                "hasNextPage": end < keys.len(),
                "hasPreviousPage": start > 0,
                "startCursor": cursor(start + 1),
                "endCursor": cursor(end),
            },
        });
        self.select(&field.fields, &object(connection), None)
    }
}

fn scalar(name: &str, stored: Option<&Value>, document: &Object) -> Value {
    match (name, stored) {
        ("id", Some(id @ Value::Number(_))) => {
            let node_id = document.get("node_id").cloned();
            node_id.unwrap_or_else(|| format!("N_{id}").into())
        }
        ("state", Some(Value::String(state))) => state.to_uppercase().into(),
        (_, Some(value)) => value.clone(),
        // gh lists no issues unless `hasIssuesEnabled`.
        _ if name.ends_with("Enabled") => true.into(),
        _ => Value::Null,
    }
}

fn rest_name(name: &str) -> String {
    match name {
        "databaseId" => "id".into(),
        "isDraft" => "draft".into(),
        "isPrivate" => "private".into(),
        "nameWithOwner" => "full_name".into(),
        "pullRequests" => "pulls".into(),
        "repositories" => "repos".into(),
        _ => {
            let snake = |letter: char| {
                let gap = letter.is_ascii_uppercase().then_some('_');
                gap.into_iter().chain([letter.to_ascii_lowercase()])
            };
            name.chars().flat_map(snake).collect()
        }
    }
}
