use std::io::Read;

use http::{Method, StatusCode};

use super::*;

const PLAN: &str = concat!(
    r#"{"id":"bug","method":"POST","path":"/repos/acme/web/labels","body":{"name":"bug"},"accept":[409,422]}"#,
    "\n",
    r#"{"path":"/repos/acme/web","headers":{"Accept":"text/plain","X-A":"1"}}"#,
    "\n",
);

fn check(text: impl AsRef<[u8]>) -> Result<Plan, PlanError> {
    Plan::check(text.as_ref(), |_| Ok(()))
}

fn steps(text: &str) -> Vec<Step> {
    check(text)
        .unwrap()
        .steps()
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

fn problems(outcome: Result<Plan, PlanError>) -> Problems {
    match outcome {
        Err(PlanError::Bad(problems)) => problems,
        other => panic!("expected a bad plan, got {other:?}"),
    }
}

#[test]
fn only_the_path_is_required() {
    let steps = steps(
        "\n\n{\"path\":\"user\",\"body\":null,\"id\":null}\n\r\n{\"path\":\"meta\",\"body\":{ }}",
    );
    assert_eq!(
        steps
            .iter()
            .map(|step| (step.index, step.line))
            .collect::<Vec<_>>(),
        [(0, 3), (1, 5)]
    );
    for step in steps {
        assert_eq!(step.method, Method::GET);
        assert!(
            step.body.is_empty() && step.headers.is_empty() && step.id.is_none() && !step.retry
        );
    }
}

#[test]
fn a_body_goes_out_as_it_was_written() {
    let body = r#"{"z": 1.10, "a":12345678901234567890123,"e":"\u00e9"}"#;
    let line =
        format!(r#"{{"method":"pAtCh","path":"x","body":{body},"retry":true,"accept":[404]}}"#);
    let step = steps(&line).remove(0);
    assert_eq!(step.body, body);
    assert_eq!(step.headers["content-type"], "application/json");
    assert_eq!(
        (step.method, step.retry, step.accept.statuses),
        (Method::PATCH, true, vec![StatusCode::NOT_FOUND])
    );
}

#[test]
fn a_string_is_sent_as_text_under_a_content_type_of_its_own() {
    let line = r#"{"method":"POST","path":"markdown/raw","headers":{"content-type":"text/plain"},"body":"a\n\"b\""}"#;
    assert_eq!(steps(line)[0].body, "a\n\"b\"");
}

#[test]
fn each_fault_names_its_line_and_cause() {
    let deep = format!(
        r#"{{"method":"PUT","path":"x","body":{}{}}}"#,
        "[".repeat(200),
        "]".repeat(200)
    );
    let cases = [
        (r#"{"path":"x",}"#, "trailing comma at column 13"),
        (r#"{"path":"x"},"#, "trailing characters"),
        (r#"{"path":"x""#, "does not end on this line"),
        ("GET /user", "expected a JSON object"),
        (r#"["x"]"#, "expected a JSON object"),
        (r#"{"method":"GET"}"#, "missing field `path`"),
        (r#"{"path":" "}"#, "`path` is empty"),
        (r#"{"path":7}"#, "`path` must be a string"),
        (r#"{"Path":"x"}"#, "unknown field `Path`"),
        (r#"{"path":"x","path":"y"}"#, "duplicate field `path`"),
        (
            r#"{"method":"PUT","path":"x","body":[{"a":1,"a":2}]}"#,
            r#"duplicate key "a""#,
        ),
        (r#"{"method":"PSOT","path":"x"}"#, r#"`method` is "PSOT""#),
        (
            r#"{"path":"x","body":{"name":"bug"}}"#,
            "a GET cannot have a `body`",
        ),
        (
            r#"{"method":"PUT","path":"x","body":"{}"}"#,
            "`body` is a string",
        ),
        (r#"{"path":"x","retry":"yes"}"#, "`retry` must be"),
        (
            r#"{"path":"x","as":"a.b"}"#,
            "a name is a string with no dot",
        ),
        (r#"{"path":"x","needs":["a"]}"#, "no earlier line has"),
        (r#"{"path":"x/{{a.id}}","as":"a"}"#, "no earlier line has"),
        (r#"{"path":"x/{{a b}}","as":"a"}"#, "is no placeholder"),
        (r#"{"path":"x","accept":422}"#, "`accept` must be"),
        (r#"{"path":"x","accept":[42]}"#, "`accept` must be"),
        (
            r#"{"path":"x","headers":{"authoriZation":"secret"}}"#,
            "may not set the authoriZation header",
        ),
        (r#"{"path":"x","headers":{"Host":"a"}}"#, "may not set"),
        (
            r#"{"path":"x","headers":{"Content-Length":"1"}}"#,
            "may not set",
        ),
        (
            r#"{"path":"x","headers":"Authorization: secret"}"#,
            "`headers` must be an object",
        ),
        (
            r#"{"path":"x","headers":{"Authorization: secret":""}}"#,
            "not a header's name",
        ),
        (
            r#"{"path":"x","headers":{"A":"1\r\nB: secret"}}"#,
            "without control characters",
        ),
        (r#"{"path":"x","headers":{"A":"1","a":"2"}}"#, "given twice"),
        (&deep, "recursion limit"),
    ];
    for (line, expected) in cases {
        let problems = problems(check(format!("{PLAN}\n{line}\n{PLAN}")));
        let [(4, cause)] = problems.shown() else {
            panic!("{line}: {problems:?}");
        };
        assert!(
            cause.contains(expected) && !cause.contains("secret"),
            "{line}: {cause}"
        );
    }
}

#[test]
fn a_fault_of_the_whole_file_is_named_once() {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let cases: [(Vec<u8>, &str); 7] = [
        (
            utf16(&format!("\u{feff}{PLAN}"), u16::to_le_bytes),
            "UTF-16",
        ),
        (utf16(PLAN, u16::to_le_bytes), "UTF-16"),
        (utf16(PLAN, u16::to_be_bytes), "UTF-16"),
        (r#"[{"path":"x"} {"path":"y"}]"#.into(), "array is broken"),
        ("{\n\"path\": \"x\"\n}".into(), "pretty-printed"),
        (PLAN.replace('\n', "\r").into(), "carriage return"),
        (b"{\"path\":\"caf\xE9\"}".into(), "byte 13 is not UTF-8"),
    ];
    for (text, expected) in cases {
        let problems = problems(check(text));
        assert!(
            matches!(problems.shown(), [(1, cause)] if cause.contains(expected)),
            "{expected}: {problems:?}"
        );
    }
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let endless = BufReader::new(PLAN.as_bytes().chain(io::repeat(b'x')));
    let problems = problems(Plan::check(endless, |_| Ok(())));
    assert_eq!(
        problems.shown(),
        [(3, "longer than the limit of 64 MiB".to_owned())]
    );
}

#[test]
fn many_problems_are_counted_and_the_first_are_shown() {
    let objecting = |step: &Step| {
        if step.method == Method::GET {
            Err("no".into())
        } else {
            Ok(())
        }
    };
    let problems = problems(Plan::check(PLAN.repeat(30).as_bytes(), objecting));
    assert_eq!(problems.shown().last(), Some(&(40, "no".to_owned())));
    assert_eq!(
        problems.to_string(),
        "the plan has 30 bad lines (the first 20 are shown); nothing was sent"
    );
}

#[test]
fn the_digest_follows_meaning_and_not_spelling() {
    let digest = |text: &str| check(text).unwrap().digest;
    let original = digest(PLAN);
    let respellings = [
        ("\n", "\r\n\r\n\u{feff}"),
        ("\":", "\" : "),
        ("POST", "post"),
        ("\"/repos", "\"repos"),
        ("409,422", "422,409"),
        (r#"{"path""#, r#"{"method":"GET","retry":false,"path""#),
        (
            r#""Accept":"text/plain","X-A":"1""#,
            r#""x-a":"1","accept":"text/plain""#,
        ),
        // What to make of an answer may change between runs: the requests are the same.
        ("409,", ""),
        (r#"{"path""#, r#"{"retry":true,"path""#),
    ];
    for (from, to) in respellings {
        assert_eq!(digest(&PLAN.replace(from, to)), original, "{to}");
    }
    let changes = [
        ("POST", "PUT"),
        ("labels", "issues"),
        (r#""name":"bug""#, r#""name":"b ug""#),
        (r#""id":"bug""#, r#""id":"other""#),
        ("text/plain", "text/html"),
    ];
    for (from, to) in changes {
        assert_ne!(digest(&PLAN.replace(from, to)), original, "{to}");
    }
    assert_ne!(
        digest(&PLAN.lines().rev().collect::<Vec<_>>().join("\n")),
        original
    );
}

#[test]
fn an_array_or_comments_change_nothing() {
    let items = PLAN.trim().replace('\n', ",\r\n // a \"comment\n  ");
    let array = format!(
        "\u{feff}# Labels\n\n  // and more\n[\n  {}\n]\n",
        items.replace("\":", "\":\n ")
    );
    let commented = format!("# Labels\n{}", PLAN.replace('\n', "\n // next\n"));
    for (text, lines) in [(array, [1, 2]), (commented, [2, 4])] {
        assert_eq!(check(&text).unwrap().digest, check(PLAN).unwrap().digest);
        assert_eq!(Vec::from_iter(steps(&text).iter().map(|it| it.line)), lines);
    }
    let endless = BufReader::new(b"[\"".chain(io::repeat(b'x')));
    assert!(
        problems(Plan::check(endless, |_| Ok(()))).shown()[0]
            .1
            .contains("64 MiB")
    );
}

#[test]
fn a_name_stands_for_its_latest_line_and_only_a_plan_with_names_is_filled() {
    let (named, user) = (
        r#"{"path":"x","as":"a"}"#,
        r#"{"path":"x/{{a.id}}","as":"a"}"#,
    );
    let linked = steps(&[named, user, user].join("\n"));
    let sources = linked.iter().flat_map(|step| &step.sources);
    assert_eq!(Vec::from_iter(sources.map(|it| it.index)), [0, 1]);
    assert!(steps(r#"{"path":"x/{{a.id}}"}"#)[0].sources.is_empty());
}
