//! What must hold of any plan, journal and answer.
#![allow(clippy::unwrap_used, reason = "a panic is how a check fails")]

use std::fs;
use std::path::Path;

use http::HeaderMap;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::file::{Plan, PlanError, Step};
use super::fill;
use super::journal::{Access, Header, Journal, Keys, State};
use super::json::one_line;
use super::result::{Outcome, StepResult};
use super::schedule::Kind;
use crate::fuzzing::with_crlf_and_bom;

/// What runs is what was checked, and CRLF and a byte order mark change nothing.
pub fn plan(bytes: &[u8]) {
    let plan = digest_or_bad_lines(bytes);
    if let Some(windows) = str::from_utf8(bytes).ok().and_then(with_crlf_and_bom) {
        assert_eq!(digest_or_bad_lines(windows.as_bytes()), plan);
    }
}

fn digest_or_bad_lines(bytes: &[u8]) -> Result<String, Vec<(u64, String)>> {
    let describe = |step: &Step| (step.index, step.line, step.canonical_form());
    let mut checked = Vec::new();
    let mut plan = match Plan::check(bytes, |step| {
        checked.push(describe(step));
        Ok(())
    }) {
        Err(PlanError::Bad(problems)) => return Err(problems.shown().to_vec()),
        plan => plan.unwrap(),
    };
    let run = plan.steps().unwrap().map(|step| describe(&step.unwrap()));
    assert_eq!(Vec::from_iter(run), checked);
    Ok(plan.digest().into())
}

const STEPS: usize = 4;

fn steps() -> impl Iterator<Item = Step> {
    (0..STEPS).map(|index| Step::parse(index, index as u64 + 1, br#"{"path":"/"}"#).unwrap())
}

fn open(path: &Path) -> Option<Journal> {
    let (mut journal, mut keys) = (Journal::open(path, Access::Append).ok()?, Keys::default());
    steps().for_each(|step| keys.add(&step));
    journal
        .bind(Header::new("api", "plan"), keys.into_keys())
        .ok()?;
    Some(journal)
}

fn begin(journal: &mut Journal) -> std::io::Result<()> {
    journal.begin(steps().map(|step| Ok((step, true))))
}

/// A journal that is refused stays untouched. One that is taken can be added to, and forgets nothing.
pub fn journal(bytes: &[u8]) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let Some(mut journal) = open(file.path()) else {
        return assert_eq!(fs::read(&file).unwrap(), bytes);
    };
    let states_of =
        |journal: &Journal| Vec::from_iter((0..STEPS).map(|index| journal.state(index)));
    let mut states = states_of(&journal);
    if begin(&mut journal).is_err() {
        return;
    }
    journal.sending(0, 1).unwrap();
    states[0] = State::InDoubt;
    drop(journal);

    let mut journal = open(file.path()).unwrap();
    assert_eq!(states_of(&journal), states);
    for state in states {
        if let State::Done { outcome, offset } = state {
            assert_eq!(journal.answer_at(offset).unwrap().outcome, outcome);
        }
    }
}

/// Whatever text is filled into a line, its path keeps its segments and its query's pairs, and its
/// body keeps its fields.
pub fn filling(line: &[u8], text: &str) {
    let Ok(mut step) = Step::parse_strictly(0, 1, line) else {
        return;
    };
    step.is_template = true;
    let filled = fill::request(&step, &mut |_| Ok(Value::from(text).to_string()));
    let (Ok((path, body)), Ok((plain_path, plain_body))) = (filled, fill::with_stand_ins(&step))
    else {
        return;
    };
    let delimiters = |path: &str| path.replace(|it| !"/?&=#:\\".contains(it), "");
    assert_eq!(delimiters(&path), delimiters(&plain_path));
    if step.is_json() && !body.is_empty() {
        let shape_of = |body: &[u8]| shape(serde_json::from_slice(body).unwrap());
        assert_eq!(shape_of(&body), shape_of(&plain_body));
    }
}

fn shape(value: Value) -> Value {
    match value {
        Value::String(_) => "".into(),
        Value::Array(items) => items.into_iter().map(shape).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, it)| (key, shape(it)))
            .collect(),
        other => other,
    }
}

/// An answer prints as one harmless line, and the same after a journal has kept it. If its record
/// is cut short, the write is in doubt.
pub fn answer(headers: &HeaderMap, body: &[u8]) {
    if let Ok(json) = serde_json::from_slice::<Value>(body) {
        let line = one_line(&String::from_utf8_lossy(body));
        assert_eq!(line.parse::<Value>().unwrap(), json);
    }
    let step = Step::parse(0, 1, br#"{"path":"/"}"#).unwrap();
    let answer = StepResult::new(Outcome::Ok).with_body(headers, body);
    let result = answer.to_line_of_output(&step).unwrap();
    assert!(!result.contains(char::is_control));

    let file = NamedTempFile::new().unwrap();
    let length = || file.as_file().metadata().unwrap().len();
    let mut journal = open(file.path()).unwrap();
    begin(&mut journal).unwrap();
    journal.sending(0, 1).unwrap();
    let start = length();
    journal.done(0, Kind::Write, &answer).unwrap();
    let kept = journal.answer_at(start).unwrap();
    assert_eq!(kept.to_line_of_output(&step).unwrap(), result);
    assert_eq!(kept.reason(), answer.reason());
    drop(journal);

    file.as_file().set_len(start.midpoint(length())).unwrap();
    assert_eq!(open(file.path()).unwrap().state(0), State::InDoubt);
}
