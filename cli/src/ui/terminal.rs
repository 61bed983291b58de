//! stderr as a surface for lines that are drawn in place.

use std::io;

use ::console::Term;
use indicatif::{ProgressDrawTarget, TermLike};

const DRAWS_PER_SECOND: u8 = 20;

pub fn draw_target() -> ProgressDrawTarget {
    ProgressDrawTarget::term_like_with_hz(
        Box::new(CursorAtLineStart(Term::buffered_stderr())),
        DRAWS_PER_SECOND,
    )
}

/// Parks the cursor at the start of its line after each draw. indicatif leaves it at the right edge,
/// where the echo of Ctrl-C wraps onto a new row, so that the top row is never cleared.
#[derive(Debug)]
struct CursorAtLineStart(Term);

macro_rules! delegate {
    ($(fn $name:ident($($argument:ident: $kind:ty)?) -> $result:ty;)*) => {
        $(fn $name(&self $(, $argument: $kind)?) -> $result {
            TermLike::$name(&self.0 $(, $argument)?)
        })*
    };
}

impl TermLike for CursorAtLineStart {
    delegate! {
        fn width() -> u16;
        fn height() -> u16;
        fn move_cursor_up(rows: usize) -> io::Result<()>;
        fn move_cursor_down(rows: usize) -> io::Result<()>;
        fn move_cursor_right(columns: usize) -> io::Result<()>;
        fn move_cursor_left(columns: usize) -> io::Result<()>;
        fn write_line(text: &str) -> io::Result<()>;
        fn write_str(text: &str) -> io::Result<()>;
        fn clear_line() -> io::Result<()>;
    }

    fn flush(&self) -> io::Result<()> {
        self.0.write_str("\r")?;
        self.0.flush()
    }
}
