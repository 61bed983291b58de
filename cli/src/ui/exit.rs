//! How the program ends.

use std::io;

use ghpace_tokio::ErrorKind;
use serde_json::{Value, json};

use super::Console;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done,
    /// GitHub or the network said no.
    Failed,
    Usage,
    /// With `--diff --exit-code`, a plan would change something.
    Differs,
    /// Refused because of a limit.
    Limit,
    Interrupted,
    /// The reader of stdout left before the writes were done. A shell reports the same for SIGPIPE.
    BrokenPipe,
    /// The child of `exec` or `gh` ended with this code, as a shell reports it, or by this signal.
    Child(u8, Option<i32>),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Usage => 2,
            Self::Differs => 3,
            Self::Limit => 75,
            Self::Interrupted => 130,
            Self::BrokenPipe => 141,
            Self::Child(code, _) => code,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Usage(anyhow::Error);

/// Marks an error as bad usage or bad input.
pub fn usage(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Usage(error.into()).into()
}

/// Whether the reader of stdout has gone.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    // A connection to GitHub can fail with a broken pipe too, which is a real error.
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>());
    !error.chain().any(|cause| cause.is::<ghpace_tokio::Error>())
        && causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Tells the user of `error`, and returns the exit that goes with it.
pub fn report(error: &anyhow::Error, console: &Console) -> Exit {
    let core = error
        .chain()
        .find_map(|cause| cause.downcast_ref::<ghpace_tokio::Error>());
    if is_closed_pipe(error) {
        return Exit::Done;
    }
    let (exit, event) = match core.map(ghpace_tokio::Error::kind) {
        _ if error.is::<Usage>() => (Exit::Usage, "usage"),
        Some(ErrorKind::MaxWaitExceeded(exceeded)) if console.is_json() => {
            console.write(&(ghpace_core::unstable::exceeded_event(&exceeded) + "\n"));
            return Exit::Limit;
        }
        Some(ErrorKind::MaxWaitExceeded(_) | ErrorKind::Limited { .. }) => (Exit::Limit, "limited"),
        Some(ErrorKind::Credential) => (Exit::Usage, "usage"),
        _ => (Exit::Failed, "failed"),
    };
    let fields = match core.is_some_and(ghpace_tokio::Error::may_have_happened) {
        true => json!({ "outcome": "unknown" }),
        false => Value::Null,
    };
    console.error_with(event, &format!("{error:#}"), fields);
    exit
}
