//! What a call is waiting for. Each stage owns whatever the call then holds in the engine, so leaving
//! a stage means passing that on or giving it back.

use std::sync::Arc;
use std::time::Duration;

use http::response;

use crate::cache::CachedAnswer;
use crate::ledger::{Applicant, Demand, LeaseId, Rank};
use crate::queue::Place;
use crate::report::Hold;
use crate::sharing::link::Synced;
use crate::time::Moment;
use crate::{Answer, Command, Error};

pub(super) type Transition = (Stage, Command);

pub(super) enum Stage {
    New,
    /// A token that may have expired in a wait is fetched again once the call has its claim.
    Authorizing(Option<Reservation>),
    Asleep(Sleeper),
    /// Another call is running the store's operation.
    AwaitingStore(AfterSync),
    RunningStore(AfterSync),
    /// A free read left at this time in place of the write, to see whether GitHub is up.
    Probing(Reservation, Moment),
    Sending(Attempt),
    Reading(Attempt, response::Parts),
    /// The call only went to the store for another, and this is what it heard.
    Visited(Option<Box<Synced>>),
    /// A warning is being shown, and this follows.
    Warning(Box<Transition>),
    Ended,
}

/// What a call does once it has heard from the store.
pub(super) enum AfterSync {
    /// Looks for an answer that spares it the queue. It may have one in hand already.
    LookUp(Option<Arc<CachedAnswer>>),
    Wake(Sleeper),
    Confirm(Reservation),
    Visit,
    End(Box<Result<Answer, Error>>),
}

pub(super) enum Sleeper {
    Queued(Queued),
    /// The pause before a retry.
    Pausing(Option<Place>, Hold),
    /// An identical read is in flight.
    Following(DuplicateRead),
    /// Its cached answer found no room in memory, and is loaded again at this time.
    AwaitingMemory(Moment),
}

pub(super) struct Queued {
    pub(super) place: Place,
    /// Its rank from a claim that it had to give back.
    pub(super) rank: Option<Rank>,
    pub(super) hold: Option<Hold>,
    /// When to ask the ledger again. `None` for a call that is not the head of its lane.
    pub(super) ask_at: Option<Moment>,
}

#[derive(Clone, Copy)]
pub(super) enum DuplicateRead {
    Local(LeaseId),
    /// It is another process's, and is looked for again at this time.
    Remote(Moment),
}

/// A lease that has yet to be checked against what other processes have claimed.
pub(super) struct Reservation {
    pub(super) lease: LeaseId,
    pub(super) applicant: Applicant,
    /// A write stays at the head of its lane until it is finally answered, so none can overtake its retry.
    pub(super) place: Option<Place>,
    pub(super) is_rechecked: bool,
}

/// A request that has left.
pub(super) struct Attempt {
    pub(super) lease: LeaseId,
    pub(super) demand: Demand,
    pub(super) place: Option<Place>,
    pub(super) sent: Moment,
    /// When the head of its answer came.
    pub(super) answered: Option<Moment>,
    /// The engine's count of lost time when it was sent.
    pub(super) time_lost: Duration,
}

impl Queued {
    pub(super) fn new(place: Place, rank: Option<Rank>) -> Self {
        Self {
            place,
            rank,
            hold: None,
            ask_at: None,
        }
    }
}

impl Sleeper {
    /// What holds it, and when it is to wake at the latest.
    pub(super) fn wait(&self) -> (Option<Hold>, Option<Moment>) {
        match self {
            Self::Queued(queued) => (queued.hold, queued.ask_at),
            Self::Pausing(_, hold) => (Some(*hold), Some(hold.until)),
            Self::Following(DuplicateRead::Local(_)) => (None, None),
            Self::Following(DuplicateRead::Remote(poll)) | Self::AwaitingMemory(poll) => {
                (None, Some(*poll))
            }
        }
    }

    pub(super) fn into_place(self) -> Option<Place> {
        match self {
            Self::Queued(queued) => Some(queued.place),
            Self::Pausing(place, _) => place,
            Self::Following(_) | Self::AwaitingMemory(_) => None,
        }
    }
}
