use http::Method;

use super::*;

fn assert_resolves(schema: &Schema) {
    assert_eq!(schema.resolved().reference, None);
    let fields = schema.properties.iter().map(|(_, field)| field);
    let parts = [&schema.one_of, &schema.any_of, &schema.all_of];
    (fields.chain(parts.into_iter().flatten()))
        .chain(schema.items.as_deref())
        .chain(schema.additional_properties.as_deref())
        .for_each(assert_resolves);
}

#[test]
fn every_route_has_an_operation_whose_references_resolve() {
    assert_eq!(REST.operations.len(), Route::all().len());
    for route in Route::all() {
        let operation = Operation::of(route).unwrap();
        let statuses: Vec<_> = operation.responses.iter().map(|r| r.status).collect();
        assert_eq!(statuses, route.statuses());
        let answers = operation.responses.iter().map(|response| &response.schema);
        let body = operation.body.iter().map(|body| &body.schema);
        answers.chain(body).flatten().for_each(assert_resolves);
    }
    for schema in REST.schemas.values() {
        assert_resolves(schema.get().unwrap());
    }
}

#[test]
fn a_request_leads_to_its_parameters_and_schemas() {
    let found = find(&Method::PATCH, "/repos/acme/web/git/refs/heads/a/b").unwrap();
    let parameters: Vec<_> = found
        .parameters()
        .map(|(k, v)| format!("{k}={v}"))
        .collect();
    assert_eq!(parameters, ["owner=acme", "repo=web", "ref=heads/a/b"]);

    let operation = Operation::of(found.route).unwrap();
    let body = operation.body.as_ref().unwrap().schema.as_ref().unwrap();
    assert_eq!(body.required, ["sha"]);
    let answer = operation.responses[0].schema.as_ref().unwrap().resolved();
    assert_eq!(answer.property("ref").unwrap().kind, Some(Type::String));
}

#[test]
fn the_graphql_schema_parses_and_has_no_prose() {
    let schema = graphql_schema();
    assert!(schema.contains("\ntype Repository implements "));
    assert!(!schema.contains("\"\"\"") && !schema.contains("reason: \""));
    assert_eq!(
        apollo_parser::Parser::new(&schema).parse().errors().len(),
        0
    );
}
