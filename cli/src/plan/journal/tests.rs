use std::fs;

use http::HeaderMap;
use tempfile::NamedTempFile;

use super::*;
use crate::plan::file::Step;

const STEPS: usize = 4;

fn open(file: &NamedTempFile) -> Result<Journal, JournalError> {
    Journal::open(
        file.path(),
        Header::new("https://api.github.com", "abc"),
        STEPS,
    )
}

fn file_with(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

/// Step 0 is done, 1 was refused, 2 is cut off and 3 was never reached.
fn sample() -> String {
    let file = file_with("");
    let mut journal = open(&file).unwrap();
    journal.begin().unwrap();
    journal.sending(0).unwrap();
    let answer = StepResult::new(Outcome::Ok).with_body(&HeaderMap::new(), b"{\n\"z\": 1.10}");
    journal.done(0, Kind::Write, &answer).unwrap();
    journal.sending(1).unwrap();
    journal.unsent(1).unwrap();
    journal.sending(2).unwrap();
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
        let &[
            State::Done {
                outcome: Outcome::Ok,
                offset,
            },
            State::Unsent,
            State::InDoubt,
            State::Unsent,
        ] = journal.states()
        else {
            panic!("{text}: {:?}", journal.states());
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
fn cut_at_any_byte_it_keeps_its_whole_records_and_takes_more() {
    let sample = sample();
    let header = || Header::new("https://api.github.com", "abc");
    for cut in 0..=sample.len() {
        let whole_records = sample[..sample.len().min(cut + 1)].rfind('\n').unwrap_or(0);
        let mut expected = scan(&sample.as_bytes()[..whole_records], &header(), STEPS)
            .unwrap()
            .states;
        expected[3] = State::InDoubt;

        let file = file_with(&sample[..cut]);
        let mut journal = open(&file).unwrap();
        journal.begin().unwrap();
        journal.sending(3).unwrap();
        drop(journal);
        assert_eq!(open(&file).unwrap().states(), expected, "cut at {cut}");
    }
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
            "{\"ghpace_journal\":2,\"other\":[]}\n?".to_owned(),
            "has format version 2",
        ),
        (
            sample.replace("https://api.github.com", "the sandbox"),
            "against the sandbox, not https://api.github.com",
        ),
        (sample.replace("abc", "abd"), "different plan"),
        (sample.replace("unsent", "unse"), "damaged at line 5"),
        (format!("{sample}{{\"sending\":4}}"), "damaged at line 7"),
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
    let mut journal = open(&file).unwrap();
    let writable = std::mem::replace(&mut journal.file, File::open(&file).unwrap());
    assert!(journal.sending(3).is_err());
    journal.file = writable;
    assert!(journal.sending(3).is_err());
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;
    let file = file_with("");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    open(&file).unwrap().begin().unwrap();
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
}
