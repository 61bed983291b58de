use std::fs;

use http::HeaderMap;
use tempfile::NamedTempFile;

use super::*;
use crate::plan::file::Step;

/// Four writes, of which the last two are alike.
const PATHS: [&str; 4] = ["a", "b", "c", "c"];

fn steps(paths: &[&str]) -> Vec<Step> {
    let step = |(index, path)| {
        let line = format!(r#"{{"method":"POST","path":"{path}"}}"#);
        Step::parse(index, index as u64 + 1, line.as_bytes()).unwrap()
    };
    paths.iter().enumerate().map(step).collect()
}

fn open_for(file: &NamedTempFile, paths: &[&str]) -> Result<Journal, JournalError> {
    let (mut journal, mut keys) = (Journal::open(file.path(), Access::Append)?, Keys::default());
    steps(paths).iter().for_each(|step| keys.add(step));
    journal.bind(
        Header::new("https://api.github.com", &paths.concat()),
        keys.into_keys(),
    )?;
    Ok(journal)
}

fn open(file: &NamedTempFile) -> Result<Journal, JournalError> {
    open_for(file, &PATHS)
}

fn begin(file: &NamedTempFile, paths: &[&str]) -> Journal {
    let mut journal = open_for(file, paths).unwrap();
    journal
        .begin(steps(paths).into_iter().map(|step| Ok((step, true))))
        .unwrap();
    journal
}

fn states(journal: &Journal) -> [State; 4] {
    [0, 1, 2, 3].map(|index| journal.state(index))
}

fn file_with(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

/// Step 0 is done, 1 was refused, 2 is cut off and 3 was never reached.
fn sample() -> String {
    let file = file_with("");
    let mut journal = begin(&file, &PATHS);
    journal.sending(0, 7).unwrap();
    let answer = StepResult::new(Outcome::Ok).with_body(&HeaderMap::new(), b"{\n\"z\": 1.10}");
    journal.done(0, Kind::Write, &answer).unwrap();
    journal.sending(1, 7).unwrap();
    journal.unsent(1).unwrap();
    journal.sending(2, 7).unwrap();
    drop(journal);
    fs::read_to_string(&file).unwrap()
}

#[test]
fn the_last_record_of_a_step_stands_however_the_file_was_saved() {
    let sample = sample();
    let resaved = format!("\u{feff}{}", sample.replace('\n', "\r\n\r\n"));
    for text in [&sample, &resaved, sample.trim_end()] {
        let file = file_with(text);
        let mut journal = open(&file).unwrap();
        let [
            State::Done {
                outcome: Outcome::Ok,
                offset,
            },
            State::Unsent,
            State::InDoubt,
            State::Unsent,
        ] = states(&journal)
        else {
            panic!("{text}: {:?}", states(&journal));
        };
        let step = Step::parse(0, 1, br#"{"path":"x"}"#).unwrap();
        let result = journal
            .answer_at(offset)
            .unwrap()
            .to_line_of_output(&step)
            .unwrap();
        assert_eq!(result, r#"{"line":1,"outcome":"ok","body":{"z":1.10}}"#);
    }
}

#[test]
fn cut_anywhere_it_keeps_its_whole_records_and_takes_more() {
    let sample = sample();
    // Each cut takes a few writes to the disk.
    for cut in (0..=sample.len()).filter(|cut| cut % 7 == 0 || sample[*cut..].find('\n') < Some(2))
    {
        let whole_records = sample[..sample.len().min(cut + 1)].rfind('\n').unwrap_or(0);
        let mut expected = states(&open(&file_with(&sample[..whole_records])).unwrap());
        expected[3] = State::InDoubt;

        let file = file_with(&sample[..cut]);
        begin(&file, &PATHS).sending(3, 7).unwrap();
        assert_eq!(states(&open(&file).unwrap()), expected, "cut at {cut}");
    }
}

#[test]
fn lines_may_be_added_and_mended_but_no_write_that_may_count_can_go() {
    let file = file_with(sample());
    let changed = ["new", "c", "a", "mended"];
    let [new, first_c, a, mended] = states(&open_for(&file, &changed).unwrap());
    assert_eq!(
        [new, first_c, mended],
        [State::Unsent, State::InDoubt, State::Unsent]
    );
    assert!(matches!(a, State::Done { .. }));
    begin(&file, &changed).sending(0, 7).unwrap();

    let error = open_for(&file, &["c", "b"]).err().unwrap().to_string();
    assert!(
        error.ends_with("\n  line 3 (done): POST a\n  line 1 (in doubt): POST new"),
        "{error}"
    );
}

#[test]
fn version_1_needs_its_own_plan_once_and_is_then_version_2() {
    let old = "{\"ghpace_journal\":1,\"api\":\"https://api.github.com\",\"plan\":\"abcc\"}\n{\"sending\":1}\n";
    let (file, moved) = (file_with(old), ["b", "x", "y", "z"]);
    assert!(matches!(
        open_for(&file, &moved),
        Err(JournalError::OtherPlan)
    ));
    drop(begin(&file, &PATHS));
    assert!(
        fs::read_to_string(&file)
            .unwrap()
            .starts_with(&old.replacen('1', "2", 1))
    );
    assert_eq!(open_for(&file, &moved).unwrap().state(0), State::InDoubt);
}

#[test]
fn a_file_that_does_not_fit_is_refused_untouched() {
    let sample = sample();
    let cases = [
        ("my notes".to_owned(), "is not a ghpace journal"),
        (
            "{\"path\":\"user\"}\n".to_owned(),
            "is not a ghpace journal",
        ),
        ("x".repeat(100_000), "is not a ghpace journal"),
        (
            "{\"ghpace_journal\":3,\"other\":[]}\n?".to_owned(),
            "has format version 3",
        ),
        (
            sample.replace("https://api.github.com", "the sandbox"),
            "against the sandbox, not https://api.github.com",
        ),
        (sample.replace("unsent", "unse"), "damaged at line 9"),
        (
            format!("{sample}{{\"sending\":4000}}"),
            "damaged at line 11",
        ),
    ];
    for (text, expected) in cases {
        let file = file_with(&text);
        let error = open(&file).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
}

#[test]
fn one_run_holds_it_at_a_time() {
    let file = file_with("");
    let first = open(&file).unwrap();
    assert!(matches!(open(&file), Err(JournalError::InUse)));
    drop(first);
    assert!(open(&file).is_ok());
}

#[test]
fn nothing_follows_a_record_that_failed() {
    let file = file_with(sample());
    let mut journal = begin(&file, &PATHS);
    let writable = std::mem::replace(&mut journal.file, File::open(&file).unwrap());
    assert!(journal.sending(3, 7).is_err());
    journal.file = writable;
    assert!(journal.sending(3, 7).is_err());
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;
    let file = file_with("");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    begin(&file, &PATHS);
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
}
