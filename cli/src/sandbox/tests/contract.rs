//! What is refused because GitHub does not describe it, and the ways around that.

use super::*;

#[test]
fn a_mistake_is_refused_and_has_no_effect() {
    let mut bench = Bench::new();
    bench.expect(404, "POST /isues", json!({"title": "a"}));
    bench.expect(404, "PUT /issues", json!({"title": "a"}));
    bench.expect(404, "GET /issues/coments", Value::Null);
    bench.expect(404, "GET /commits/main/cmments", Value::Null);
    for (sent, field, code) in [
        (json!({"titel": "a"}), "title", "missing_field"),
        (json!({"title": "a", "labels": "bug"}), "labels", "invalid"),
    ] {
        let error = &bench.expect(422, "POST /issues", sent)["errors"][0];
        assert_eq!([&error["field"], &error["code"]], [field, code]);
    }
    assert_eq!(bench.get("/classrooms").status(), 410);
    assert_eq!(bench.model.summary().writes, 0);
    assert!(bench.model.items(&format!("{REPO}/issues")).is_empty());
}

#[test]
fn a_lenient_sandbox_takes_any_path_body_and_field() {
    let mut bench = Bench::with(|it| it.lenient = true);
    let made = bench.expect(201, "POST /widgets", json!({"size": 3}));
    assert_eq!(bench.read(&format!("/widgets/{}", made["id"]))["size"], 3);
    assert_eq!(each(&bench.read("/widgets"), "/size"), json!([3]));
    bench.expect(201, "POST /issues", json!({"titel": "a"}));
    assert_eq!(bench.get("/api/v3/enterprise/stats/all").status(), 200);
    assert_eq!(
        bench.select("name novelty"),
        json!({"name": "web", "novelty": null})
    );
}

#[test]
fn what_was_arranged_is_served_though_github_does_not_describe_it() {
    let mut bench = Bench::new();
    let path = |rest| format!("{REPO}/{rest}");
    bench.order(
        "seed",
        json!({"path": path("widgets"), "items": [{"size": 3}]}),
    );
    bench.order(
        "set",
        json!({"path": path("gadget"), "fields": {"size": 4}}),
    );
    bench.order(
        "set",
        json!({"path": path("issues/1"), "fields": {"size": 5}}),
    );
    assert_eq!(each(&bench.read("/widgets"), "/size"), json!([3]));
    let sizes = ["/widgets/1", "/gadget", "/issues/1"].map(|it| bench.read(it)["size"].clone());
    assert_eq!(sizes, [3, 4, 5]);
    bench.expect(404, "GET /issues/1/gadget", Value::Null);
    bench.expect(404, "PUT /issues/1", json!({}));
}
