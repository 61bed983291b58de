//! Joins pages as they arrive, so that the output is whole JSON wherever the pages stop.

use std::io::Write;

use anyhow::{Context, ensure};

/// Writes only whole pages; [`Merge::finish`] must be called however the run ends.
pub(super) struct Merge {
    slurp: bool,
    line_end: &'static [u8],
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Start,
    /// Pages that are not arrays follow each other as they are.
    Sequence,
    EmptyArray,
    Array,
}

impl Merge {
    pub(super) fn new(slurp: bool, pretty: bool) -> Self {
        let line_end: &[u8] = if pretty { b"\n" } else { b"" };
        Self {
            slurp,
            line_end,
            state: State::Start,
        }
    }

    /// Adds a page that is valid JSON.
    pub(super) fn page(&mut self, json: &[u8], out: &mut impl Write) -> anyhow::Result<()> {
        const MIXED: &str = "some pages are arrays and some are not; --slurp keeps them apart";
        let json = json.trim_ascii();
        let items = match self.slurp {
            true => Some(json),
            false => json
                .strip_prefix(b"[")
                .and_then(|rest| rest.strip_suffix(b"]")),
        };
        if self.state == State::Start {
            self.state = items.map_or(State::Sequence, |_| State::EmptyArray);
            if items.is_some() {
                out.write_all(b"[")?;
            }
        }
        if self.state == State::Sequence {
            ensure!(items.is_none(), MIXED);
            out.write_all(json)?;
            return Ok(out.write_all(self.line_end)?);
        }
        let items = items.context(MIXED)?.trim_ascii_end();
        if !items.is_empty() {
            if self.state == State::Array {
                out.write_all(b",")?;
            }
            out.write_all(items)?;
            self.state = State::Array;
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, out: &mut impl Write) -> std::io::Result<()> {
        match std::mem::replace(&mut self.state, State::Start) {
            State::Array => out.write_all(&[self.line_end, b"]"].concat()),
            State::EmptyArray => out.write_all(b"]"),
            State::Start | State::Sequence => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(slurp: bool, pages: &[&str]) -> (String, bool) {
        let (mut merge, mut out) = (Merge::new(slurp, false), Vec::new());
        let added = pages
            .iter()
            .try_for_each(|page| merge.page(page.as_bytes(), &mut out));
        merge.finish(&mut out).unwrap();
        (String::from_utf8(out).unwrap(), added.is_ok())
    }

    #[test]
    fn arrays_become_one_whichever_are_empty() {
        assert_eq!(
            merged(false, &["[]", " [1.50,[2]]\n", "[ ]", "[\"]\"]"]).0,
            "[1.50,[2],\"]\"]"
        );
        assert_eq!(merged(false, &["[]"]).0, "[]");
        assert_eq!(merged(false, &[]).0, "");
    }

    #[test]
    fn objects_follow_each_other_unless_slurped() {
        assert_eq!(merged(false, &["{}", "{\"a\":1}"]).0, "{}{\"a\":1}");
        assert_eq!(merged(true, &["{}", "[]", "[1]"]).0, "[{},[],[1]]");
    }

    #[test]
    fn a_page_of_another_shape_is_refused_and_breaks_nothing() {
        assert_eq!(merged(false, &["[1]", "{}"]), ("[1]".into(), false));
        assert_eq!(merged(false, &["{}", "[1]"]), ("{}".into(), false));
    }
}
