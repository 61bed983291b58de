//! The order among requests that wait, in all processes, and when each looks again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::claims::ProcessId;
use super::{Delay, Demand, Ledger, Mode};
use crate::tag::Tag;
use crate::time::{Moment, SECOND};
use crate::{Limit, Limits};

/// Beyond this many in one process, a waiter keeps no place in line until there is room.
const MAX_OWN_TICKETS: usize = 128;
/// How late its holder may be before a ticket lapses. The first in line renews it as often, so a killed
/// process holds the line for up to twice this.
const TICKET_GRACE: Duration = Duration::from_secs(2);
/// What each place further back adds to that, so that a long line is not forever being renewed.
const GRACE_STEP: Duration = Duration::from_millis(100);
/// No process can wake another, so waiters read the store. Each handover of the one write slot
/// costs half a poll, which is why the first in line polls this often.
const FIRST_POLL: Duration = Duration::from_millis(10);
/// What each place further back adds to a poll.
const POLL_STEP: Duration = Duration::from_millis(25);
/// How often a waiter of low priority looks whether it has been overtaken enough.
const OVERTAKEN_POLL: Duration = Duration::from_millis(250);
/// A waiter of low priority goes first once this many of normal priority have overtaken it. One
/// more may pass before the others hear of that, which leaves it one turn in five.
const MOST_OVERTAKERS: u64 = 3;

/// A place in line. The least goes first. Its holder chooses it, so all processes agree on the order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Rank {
    pub(super) is_low: bool,
    /// Greater than that of every ticket that its holder had seen.
    number: u64,
    tie_breaker: u32,
}

/// The first request of a lane, as it asks to go.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Applicant {
    pub(crate) demand: Demand,
    /// The ticket is the lane's, so that a place in line outlives any one request.
    pub(crate) lane: Tag,
    /// `None` puts it behind all who wait with its priority.
    pub(crate) rank: Option<Rank>,
}

/// Those behind a ticket leave room for it: until `due` under the limit that holds it, and from then
/// on under every limit, as if it were in flight.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ticket {
    /// `None` for this process's own.
    pub(super) owner: Option<ProcessId>,
    lane: Tag,
    rank: Rank,
    pub(super) demand: Demand,
    #[serde(with = "stored_limit")]
    pub(super) held_by: Option<Limit>,
    pub(super) due: Moment,
    pub(super) expires: Moment,
    /// For the first of low priority, the count of normal turns when it became first.
    #[serde(skip)]
    first_since: Option<u64>,
}

impl Ticket {
    /// One from a version 1 ledger. It is ahead of all that are taken later.
    pub(super) fn imported(owner: ProcessId, demand: Demand, due: Moment, expires: Moment) -> Self {
        Self {
            owner: Some(owner),
            lane: demand.endpoint,
            rank: Rank::default(),
            demand,
            held_by: None,
            due,
            expires,
            first_since: None,
        }
    }

    /// The limit under which `later` would put off this ticket's turn by going first, if any.
    pub(super) fn delayed_by(&self, later: &Demand) -> Option<Limit> {
        self.held_by.filter(|limit| match limit {
            Limit::WriteRate | Limit::WriteWindow => later.class.is_write(),
            Limit::NotifySpacing => later.notifications > 0,
            // What low priority leaves of the hour is meant for normal priority.
            Limit::Hourly => {
                later.notifications > 0 && (later.is_low_priority || !self.demand.is_low_priority)
            }
            Limit::Points => later.endpoint == self.demand.endpoint,
            Limit::ServerTime => later.server_time > 0,
            _ => false,
        })
    }

    fn is_of(&self, lane: Tag) -> bool {
        self.owner.is_none() && self.lane == lane
    }
}

impl Applicant {
    /// Whether it gives way to normal priority. One that has been overtaken enough no longer does.
    pub(super) fn gives_way(&self) -> bool {
        self.rank
            .map_or(self.demand.is_low_priority, |rank| rank.is_low)
    }
}

impl Ledger {
    pub(super) fn tickets_ahead(&self, applicant: Applicant) -> impl Iterator<Item = &Ticket> {
        let last = Rank {
            is_low: applicant.demand.is_low_priority,
            number: u64::MAX,
            tie_breaker: u32::MAX,
        };
        let rank = applicant.rank.unwrap_or(last);
        let tickets = self.claims.tickets.iter();
        tickets.filter(move |ticket| ticket.rank < rank && !ticket.is_of(applicant.lane))
    }

    /// How the first request of `lane` stands. `kept` is its rank from a lease that it had to give back.
    pub(crate) fn applicant(&mut self, demand: Demand, lane: Tag, kept: Option<Rank>) -> Applicant {
        let held = self.claims.tickets.iter().find(|ticket| ticket.is_of(lane));
        let rank = held.map(|ticket| ticket.rank).into_iter().chain(kept).min();
        let mut applicant = Applicant { demand, lane, rank };
        if applicant.gives_way() && self.is_overtaken_enough(applicant) {
            applicant.rank = rank.map(|rank| Rank {
                is_low: false,
                number: 0,
                ..rank
            });
        }
        applicant
    }

    /// Whether it gives way, and a request of normal priority is there to take its turn.
    pub(super) fn is_being_overtaken(&self, applicant: Applicant) -> bool {
        let leases = self.claims.leases.iter().map(|lease| &lease.demand);
        let mut others = leases.chain(self.claims.tickets.iter().map(|ticket| &ticket.demand));
        applicant.gives_way()
            && others.any(|other| !other.is_low_priority && other.class == applicant.demand.class)
    }

    /// Only the first of low priority counts, or all of them would go first together.
    fn is_overtaken_enough(&mut self, applicant: Applicant) -> bool {
        let class = applicant.demand.class;
        let is_rival = |ticket: &Ticket| {
            ticket.demand.is_low_priority
                && ticket.demand.class == class
                && ticket.held_by.is_none_or(Limit::is_pacing)
        };
        if self.tickets_ahead(applicant).any(is_rival) {
            return false;
        }
        let ended = self.normal_turns[usize::from(class.is_write())];
        let is_normal = |demand: &Demand| !demand.is_low_priority && demand.class == class;
        let leases = self.claims.leases.iter();
        let in_flight = leases.filter(|lease| is_normal(&lease.demand)).count() as u64;
        let mut tickets = self.claims.tickets.iter_mut();
        tickets
            .find(|ticket| ticket.is_of(applicant.lane))
            .is_some_and(|ticket| {
                let since = *ticket.first_since.get_or_insert(ended);
                ended.saturating_sub(since).saturating_add(in_flight) >= MOST_OVERTAKERS
            })
    }

    /// Takes or renews the applicant's ticket. Returns when to look again, and whether other
    /// processes have to be told.
    pub(crate) fn keep_place(
        &mut self,
        applicant: Applicant,
        delay: Delay,
        mode: Mode,
        limits: &Limits,
        tie_breaker: u32,
    ) -> (Duration, bool) {
        let Applicant { demand, lane, rank } = applicant;
        let ahead = self.tickets_ahead(applicant);
        let position = ahead.filter(|ticket| ticket.demand.class == demand.class);
        let position = u32::try_from(position.count()).unwrap_or(u32::MAX);
        let (now, wait) = (self.now, delay.hold.map(|(_, wait)| wait));
        let counts_turns = self.is_being_overtaken(applicant)
            && delay.hold.is_some_and(|(limit, _)| limit.is_pacing());
        let tickets = &mut self.claims.tickets;
        let greatest = tickets.iter().map(|ticket| ticket.rank.number).max();
        let mut ticket = Ticket {
            owner: None,
            lane,
            rank: rank.unwrap_or(Rank {
                is_low: demand.is_low_priority,
                number: greatest.unwrap_or_default().saturating_add(1),
                tie_breaker,
            }),
            demand,
            held_by: delay.hold.map(|(limit, _)| limit),
            due: now + wait.unwrap_or_default(),
            expires: now,
            first_since: Some(self.normal_turns[usize::from(demand.class.is_write())])
                .filter(|_| !tickets.iter().any(|ticket| ticket.demand.is_low_priority)),
        };

        let (sleep, grace) = if mode == Mode::Shared {
            let stagger = POLL_STEP.saturating_mul(position);
            let sleep = match wait {
                None => FIRST_POLL + stagger,
                Some(wait) if counts_turns => wait.min(OVERTAKEN_POLL) + stagger,
                // Others may be leaving room for it, so it has to keep showing that it is alive.
                Some(wait) if delay.depends_on_others || ticket.delayed_by(&demand).is_some() => {
                    let longest = (wait / 10).min(limits.minute).max(limits.renewal());
                    let by_place = TICKET_GRACE.saturating_mul(position.saturating_add(1));
                    wait.saturating_add(stagger).min(longest).min(by_place)
                }
                Some(wait) => wait.saturating_add(stagger),
            };
            (sleep, GRACE_STEP.saturating_mul(position).min(limits.lease))
        } else {
            // Within a process a waiter is woken, so this poll only notices a lapsed ticket.
            (wait.unwrap_or(SECOND), SECOND)
        };
        ticket.expires = now + sleep + TICKET_GRACE + grace;

        let own = tickets.iter().filter(|ticket| ticket.owner.is_none());
        let has_room = own.count() < MAX_OWN_TICKETS;
        let Some(held) = tickets.iter_mut().find(|held| held.is_of(lane)) else {
            tickets.extend(has_room.then_some(ticket));
            return (sleep, has_room);
        };
        let due = held.due.max(now);
        let must_publish = held.rank != ticket.rank
            || due.since(ticket.due).max(ticket.due.since(due)) > SECOND
            || (held.held_by != ticket.held_by && wait > Some(SECOND))
            || held.expires < now + sleep + TICKET_GRACE / 2;
        if must_publish || mode != Mode::Shared {
            ticket.first_since = held.first_since;
            *held = ticket;
        }
        (sleep, must_publish)
    }

    /// Whether the lane had a ticket.
    pub(crate) fn give_up_place(&mut self, lane: Tag) -> bool {
        let tickets = &mut self.claims.tickets;
        tickets.extract_if(.., |ticket| ticket.is_of(lane)).count() > 0
    }
}

/// Stores a limit as its index here. Only the limits that a ticket treats apart need one.
mod stored_limit {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Limit::{self, *};

    const STORED: [Limit; 10] = [
        Primary,
        Secondary,
        Budget,
        Hourly,
        WriteRate,
        WriteWindow,
        NotifySpacing,
        Points,
        ServerTime,
        Share,
    ];

    pub(super) fn serialize<S: Serializer>(
        limit: &Option<Limit>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        let index = STORED.iter().position(|known| Some(*known) == *limit);
        index.serialize(to)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Option<Limit>, D::Error> {
        let index = Option::<usize>::deserialize(from)?;
        Ok(index.and_then(|index| STORED.get(index).copied()))
    }
}
