//! Telling a caller, as it changes, whether its write may have happened.

use std::sync::Arc;
use std::{fmt, io};

use crate::{Call, Command, Error, ErrorKind};

/// Follows whether one write may have happened. Put it in the request's extensions.
///
/// It is called with `true` just before the write leaves, and with `false` if that attempt then
/// proves to have done nothing. An error stops the call, so a journal can insist on recording first.
#[derive(Clone)]
pub struct WriteWatch {
    changed: Arc<dyn Fn(bool) -> io::Result<()> + Send + Sync>,
    told: bool,
}

impl WriteWatch {
    /// A watch that calls `changed`.
    pub fn new(changed: impl Fn(bool) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self {
            changed: Arc::new(changed),
            told: false,
        }
    }

    /// For a driver to call after each [`Call::step`], before it executes the command. On an error
    /// it must cancel the call instead.
    pub fn follow(&mut self, call: &Call, command: &Command) -> Result<(), Error> {
        // A store operation has to run whatever becomes of the call, so the news waits for it.
        if call.may_have_happened() == self.told || matches!(command, Command::Store(_)) {
            return Ok(());
        }
        self.told = !self.told;
        (self.changed)(self.told).map_err(|cause| {
            Error::new(ErrorKind::Aborted, "the write was stopped").caused_by(cause)
        })
    }
}

impl fmt::Debug for WriteWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteWatch").finish_non_exhaustive()
    }
}
