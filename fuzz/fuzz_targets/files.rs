//! The files that the program reads, and the values of its options.
#![no_main]

use ghpace::fuzzing::{self, plan, team};
use ghpace_fuzz::{first_line, message};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (parser, bytes) = first_line(input);
    match (parser, str::from_utf8(bytes)) {
        ("plan", _) => plan::plan(bytes),
        ("journal", _) => plan::journal(bytes),
        ("fill", Ok(_)) => {
            let (line, text) = first_line(bytes);
            plan::filling(line.as_bytes(), &String::from_utf8_lossy(text));
        }
        ("answer", _) => {
            let (headers, body) = message(bytes);
            plan::answer(&headers, body);
        }
        ("config", Ok(text)) => fuzzing::config(text),
        ("value", Ok(text)) => fuzzing::value(text),
        ("team", Ok(text)) => team::file(text),
        ("login", Ok(text)) => fuzzing::login(text),
        ("gh", Ok(text)) => fuzzing::gh_config(text),
        _ => {}
    }
});
