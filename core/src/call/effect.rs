//! Whether a write may have happened. It is decided here and nowhere else.

use http::StatusCode;

use crate::github::request::{Class, Profile};
use crate::github::response::{Judgement, Setback};
use crate::github::routes::Route;
use crate::{Error, Outcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    /// The request is a read.
    Impossible,
    /// Each attempt so far is known to have done nothing.
    None,
    /// The latest attempt has left, and nothing has shown that it did nothing.
    Sent,
    /// Some attempt ended without showing what it did. No later one can change that.
    InDoubt,
}

impl Effect {
    pub(super) fn new(class: Class) -> Self {
        if class.is_write() {
            Self::None
        } else {
            Self::Impossible
        }
    }

    pub(super) fn send(&mut self) {
        if *self == Self::None {
            *self = Self::Sent;
        }
    }

    /// The latest attempt never left, or was refused or redirected.
    pub(super) fn did_nothing(&mut self) {
        if *self == Self::Sent {
            *self = Self::None;
        }
    }

    /// The latest attempt drew a 5xx, or no whole answer.
    pub(super) fn doubt(&mut self) {
        if *self != Self::Impossible {
            *self = Self::InDoubt;
        }
    }

    pub(super) fn may_have_happened(self) -> bool {
        matches!(self, Self::Sent | Self::InDoubt)
    }

    pub(super) fn mark(self, error: Error) -> Error {
        error.with_doubt(self.may_have_happened())
    }

    /// What a final answer means. A DELETE that is retried after a 502 answers 404 if the first
    /// attempt did its work, so a failure after a doubt is no proof.
    pub(super) fn outcome(
        self,
        profile: &Profile,
        status: StatusCode,
        judgement: &Judgement,
    ) -> Outcome {
        let is_success = match status {
            StatusCode::NOT_MODIFIED => true,
            StatusCode::SEE_OTHER => profile.route.is_some_and(Route::exists_is_303),
            _ => status.is_success() && judgement.setback != Some(Setback::Computing),
        };
        let is_unclear = judgement.partly_done || matches!(status.as_u16(), 302 | 303);
        match self {
            _ if is_success && !judgement.has_errors => Outcome::Ok,
            Self::InDoubt => Outcome::Unknown,
            Self::Sent if is_unclear => Outcome::Unknown,
            _ => Outcome::Failed,
        }
    }
}
