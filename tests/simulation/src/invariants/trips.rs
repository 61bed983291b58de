//! Keeping within GitHub's limits.

use std::time::Duration;

use super::ensure;
use crate::github::{Charge, Rule, Trip};
use crate::history::Attempt;
use crate::knowledge::{Knowledge, NEWS_DELAY};
use crate::workload::Kind;

/// How many requests may be out at once to endpoints whose server time nobody has seen yet.
const UNTIMED_REQUESTS: usize = 16;
/// One rejection could have any reason. A second at the same count shows a ceiling.
const TRIPS_TO_LEARN_A_CEILING: usize = 2;

/// No request passes a limit of the model's, unless it has an [`excuse`].
pub fn no_limit_is_tripped(known: &Knowledge<'_>) -> Result<(), String> {
    let attempts = &known.run.history.attempts;
    for trip in &known.run.github.trips {
        ensure!(
            excuse(known, trip).is_some(),
            "{:?} at {:?} by {:?}, with room for {} after jobs {:?}",
            trip.rule,
            trip.at,
            attempts[trip.attempt],
            trip.room,
            trip.charges
                .iter()
                .map(|charge| attempts[charge.attempt].job)
                .collect::<Vec<_>>()
        );
    }
    Ok(())
}

/// Why no limiter could have avoided `trip`, if none could. Whatever its process could not know at
/// that moment is taken off the count, and the request must then have fitted.
pub fn excuse(known: &Knowledge<'_>, trip: &Trip) -> Option<&'static str> {
    let attempts = &known.run.history.attempts;
    let rejected = &attempts[trip.attempt];
    // A request that is slow on its way can be overtaken. The one that was too many is then the last sent.
    let counted = trip.charges.iter().map(|charge| &attempts[charge.attempt]);
    let last = counted.max_by_key(|attempt| attempt.sent);
    let overtaker = last.filter(|last| last.sent > rejected.sent);
    excuse_of(known, trip, rejected).or_else(|| excuse_of(known, trip, overtaker?))
}

fn excuse_of(known: &Knowledge<'_>, trip: &Trip, own: &Attempt) -> Option<&'static str> {
    let case = Case { known, trip, own };
    match trip.rule {
        Rule::Primary {
            resets,
            was_drained,
        } => case.primary(resets, was_drained),
        Rule::HiddenCeiling => case.hidden_ceiling(),
        Rule::ServerTime | Rule::GraphqlServerTime => case.server_time(),
        _ => case.fits(&trip.charges, trip.room, |_, _| None),
    }
}

struct Case<'a> {
    known: &'a Knowledge<'a>,
    trip: &'a Trip,
    own: &'a Attempt,
}

/// The part of a charge that could be known, and why the rest could not.
type Discount = (u64, &'static str);

impl Case<'_> {
    /// The reason for the first discount, if the discounted `charges` fit in `room`.
    fn fits(
        &self,
        charges: &[Charge],
        room: u64,
        mut discount: impl FnMut(&Charge, &Attempt) -> Option<Discount>,
    ) -> Option<&'static str> {
        let (mut total, mut reason) = (0, None);
        for charge in charges {
            let other = &self.attempts()[charge.attempt];
            let discount = self
                .why_unknown(charge, other)
                .map(|why| (0, why))
                .or_else(|| discount(charge, other));
            total += discount.map_or(charge.amount, |(amount, _)| amount.min(charge.amount));
            reason = reason.or(discount.map(|(_, why)| why));
        }
        reason.filter(|_| total <= room)
    }

    /// Why all of `charge` was unknown, under any rule.
    fn why_unknown(&self, charge: &Charge, other: &Attempt) -> Option<&'static str> {
        let (known, own, at) = (self.known, self.own, self.trip.at);
        let (scenario, is_in_flight) = (known.run.scenario, self.trip.rule.is_in_flight());
        let lease = scenario.limits.lease;
        let jumped = |attempt: &Attempt| {
            scenario.faults.store.jumped(attempt.decided..at) * u32::from(scenario.has_store)
        };
        let lease_seems_over = |attempt: &Attempt| {
            !jumped(attempt).is_zero() && at + jumped(attempt) >= attempt.decided + lease
        };
        let charge_seems_over = if is_in_flight {
            lease_seems_over(other)
        } else {
            at + jumped(other) >= charge.during.end
        };
        if charge_seems_over || (lease_seems_over(own) && other.sent > own.decided) {
            return Some("the store's clock jumped ahead");
        }
        if let Some(why) = known.why_unaware(own, other) {
            return Some(why);
        }

        if !is_in_flight || at < other.decided + lease || known.is_same_process(own, other) {
            return None;
        }
        // Only a renewal tells a slow request from that of a process that has died.
        let process = known.run.jobs[other.job].process;
        let was_suspended = scenario.faults.suspensions.iter().any(|suspension| {
            suspension.process == Some(process)
                && suspension.during.start < at
                && other.decided < suspension.during.end
        });
        let why = known.why_out_of_date(own, other);
        why.or(was_suspended.then_some("a suspended process could not renew its lease"))
    }

    /// A quota is known from the latest answer that showed it, and from what has been sent since.
    fn primary(&self, resets: Duration, was_drained: bool) -> Option<&'static str> {
        let (known, own, run) = (self.known, self.own, self.known.run);
        let kind = |attempt: &Attempt| run.jobs[attempt.job].kind;
        let shows_quota = |to: &Attempt, attempt: &Attempt| {
            attempt.reading.is_some()
                && kind(attempt).resource() == kind(own).resource()
                && known.is_same_account(to, attempt)
                && known.has_answer(to, attempt)
        };
        let answers: Vec<_> = self
            .attempts()
            .iter()
            .filter(|attempt| shows_quota(own, attempt))
            .collect();
        if answers.is_empty() {
            return Some("no answer had yet shown the quota");
        }
        // Of two processes that claim at once, the later decides what fits, by the answers that it has.
        let rivals: Vec<_> = (self.trip.charges.iter())
            .map(|charge| &self.attempts()[charge.attempt])
            .filter(|other| !known.is_same_process(own, other) && known.is_same_account(own, other))
            .filter(|other| other.sent + NEWS_DELAY > own.sent)
            .collect();
        let latest = answers
            .iter()
            .filter(|answer| rivals.iter().all(|rival| known.has_answer(rival, answer)))
            .filter_map(|answer| answer.reading)
            .filter(|reading| reading.resets == resets)
            .max_by_key(|reading| reading.taken);
        let began = self.trip.charges.first().map_or(Duration::ZERO, |charge| {
            self.attempts()[charge.attempt].decided
        });
        if self.trip.at + run.scenario.faults.store.jumped(began..self.trip.at) >= resets {
            return Some("the store's clock jumped ahead");
        }
        let (since, room) = match latest {
            Some(reading) => (reading.taken, reading.remaining.checked_sub(1)?),
            None => (Duration::ZERO, self.trip.room),
        };
        let charges = &self.trip.charges;
        let charges = &charges[charges.partition_point(|charge| charge.during.start <= since)..];
        if was_drained && charges.iter().map(|charge| charge.amount).sum::<u64>() <= room {
            return Some("another client spent the quota");
        }
        self.fits(charges, room, |charge, other| {
            // A cost shows as the difference between two answers.
            let is_cost_known = || {
                let mut queries = self
                    .attempts()
                    .iter()
                    .filter(|attempt| kind(attempt) == Kind::Query && shows_quota(other, attempt));
                queries.nth(1).is_some()
            };
            if !known.is_same_account(own, other) {
                Some((0, "tokens shared a quota, and the cores were not told"))
            } else {
                (charge.amount > 1 && !is_cost_known())
                    .then_some((1, "no answers had yet shown what a query costs"))
            }
        })
    }

    /// Server time shows only in an answer, and mixed with the network's.
    fn server_time(&self) -> Option<&'static str> {
        let (known, own, run) = (self.known, self.own, self.known.run);
        let quick = run.scenario.limits.quick_response.as_millis() as u64;
        let least = run.scenario.faults.server.least.as_millis() as u64;
        let was_warned = self.earlier_trips().next().is_some();
        // Until GitHub has objected, a quick answer is put down to the network, as is that much of a slow one.
        let seen = |time: u64| match time {
            _ if was_warned => time,
            _ if time <= 2 * quick => 0,
            _ => time - quick,
        };
        let endpoint = |attempt: &Attempt| run.jobs[attempt.job].kind.endpoint();
        let mut untimed = 0;
        self.fits(&self.trip.charges, self.trip.room, |charge, other| {
            if known.has_answer(own, other) {
                let seen = seen(charge.amount);
                return (seen < charge.amount)
                    .then_some((seen, "server time looked like the network's"));
            }
            let mut served = self
                .trip
                .charges
                .iter()
                .map(|charge| &self.attempts()[charge.attempt]);
            let was_timed = served
                .any(|timed| endpoint(timed) == endpoint(other) && known.has_answer(other, timed));
            untimed += usize::from(!was_timed);
            let is_one_of_few = untimed <= UNTIMED_REQUESTS;
            let foreseen = if !other.was_answered || (!was_timed && is_one_of_few) {
                0
            } else {
                seen(least)
            };
            Some((foreseen, "no answer had yet shown the server time"))
        })
    }

    /// A rejection teaches a ceiling only if no other came with it, since either might be the one that
    /// GitHub objected to. A ceiling that has been learnt may be tried again after half an hour.
    fn hidden_ceiling(&self) -> Option<&'static str> {
        let half_hour = self.known.run.scenario.limits.hour / 2;
        let recent = self
            .earlier_trips()
            .filter(|earlier| self.trip.at < earlier.at + half_hour);
        let (pauses, minute) = (
            &self.known.run.history.pauses,
            self.known.run.scenario.limits.minute,
        );
        let lessons = recent.filter(|earlier| {
            let block = earlier.at..earlier.at + minute;
            pauses
                .iter()
                .filter(|pause| block.contains(&pause.seen))
                .count()
                == 1
        });
        (lessons.count() < TRIPS_TO_LEARN_A_CEILING).then_some("a ceiling was not published")
    }

    /// The trips of this rule and this user whose rejection the process knew of.
    fn earlier_trips(&self) -> impl Iterator<Item = &Trip> {
        self.known.run.github.trips.iter().filter(|earlier| {
            let rejected = &self.attempts()[earlier.attempt];
            earlier.rule == self.trip.rule
                && rejected.credential.user == self.own.credential.user
                && self
                    .known
                    .run
                    .history
                    .pauses
                    .iter()
                    .any(|pause| pause.attempt == earlier.attempt)
                && self.known.has_answer(self.own, rejected)
        })
    }

    fn attempts(&self) -> &[Attempt] {
        &self.known.run.history.attempts
    }
}
