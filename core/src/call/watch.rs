//! Telling a caller, as it changes, whether its write may have happened.

use std::sync::Arc;
use std::{fmt, io, mem};

use crate::{Call, Command, Error, ErrorKind};

/// Follows whether one write may have happened. Put it in the request's extensions.
///
/// It is called with `true` just before the write leaves, and with `false` if that attempt then
/// proves to have done nothing. An error stops the call, so a journal can insist on recording first.
#[derive(Clone)]
pub struct WriteWatch {
    pub(crate) changed: Arc<dyn Fn(bool) -> io::Result<()> + Send + Sync>,
    told: bool,
    /// The attempt that it was told of has proved to have done nothing, which it has yet to hear.
    did_nothing: bool,
}

impl WriteWatch {
    /// A watch that calls `changed`.
    pub fn new(changed: impl Fn(bool) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self {
            changed: Arc::new(changed),
            told: false,
            did_nothing: false,
        }
    }

    /// For a driver to call after each [`Call::step`], before it executes the command. On an error
    /// it must cancel the call instead.
    pub fn follow(&mut self, call: &Call, command: &Command) -> Result<(), Error> {
        self.did_nothing |= self.told && !call.may_have_happened();
        // A store operation has to run whatever becomes of the call, so the news waits for it.
        if matches!(command, Command::Store(_)) {
            return Ok(());
        }
        if mem::take(&mut self.did_nothing) {
            self.tell(false)?;
        }
        if call.may_have_happened() && !self.told {
            self.tell(true)?;
        }
        Ok(())
    }

    fn tell(&mut self, may_have_happened: bool) -> Result<(), Error> {
        self.told = may_have_happened;
        (self.changed)(may_have_happened).map_err(|cause| {
            Error::new(ErrorKind::Aborted, "the write was stopped").caused_by(cause)
        })
    }
}

impl fmt::Debug for WriteWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteWatch").finish_non_exhaustive()
    }
}
