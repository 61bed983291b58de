//! What can go wrong with a store.

use std::fmt;

/// A store could not be opened or used. The message never holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text does not name a store that this build can open.
    Malformed,
    /// The server refused the password, the user or the database number.
    Denied,
    /// Something other than a ghpace store is there.
    Foreign,
    /// The store is in a later format than this version reads.
    Newer,
    /// The store cannot be reached for now. Opening never fails with this kind.
    Unavailable,
}

impl Error {
    /// An outage, for a [`Backend`](crate::Backend) to report.
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self { kind, message }
    }

    #[cfg(any(feature = "redis", feature = "sqlite"))]
    pub(crate) fn newer(store: impl fmt::Display, found: i64, known: i64) -> Self {
        let message = format!(
            "the store {store} has format version {found}, and this ghpace reads version {known}: \
             upgrade ghpace, or name another store"
        );
        Self::new(ErrorKind::Newer, message)
    }

    /// Ignores an outage when opening, since later operations try again.
    #[cfg(any(feature = "redis", feature = "sqlite"))]
    pub(crate) fn ignore_outage(self) -> Result<(), Self> {
        match self.kind {
            ErrorKind::Unavailable => Ok(()),
            _ => Err(self),
        }
    }
}
