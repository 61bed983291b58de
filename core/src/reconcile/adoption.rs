//! Whether a write in doubt may take something that it has found for its own. Another process may
//! have just made the same thing, or be looking for it too.

use super::Looks;
use crate::Pacer;
use crate::ledger::Creation;
use crate::time::Moment;

pub(super) struct Adoption {
    /// The name in which this write claims.
    pub(super) writer: u64,
    /// What it has found last, and when it first did.
    sighting: Option<(u64, Moment)>,
    /// What it has claimed in this call.
    claims: Vec<u64>,
}

pub(super) enum Step {
    /// A write that was in flight when it was found may be about to claim it.
    Wait,
    /// Tell the store, hear what others have told it, and judge again.
    Claim(Creation),
    Take,
}

impl Adoption {
    pub(super) fn new(writer: u64) -> Self {
        Self {
            writer,
            sighting: None,
            claims: Vec::new(),
        }
    }

    /// Of two that claim at once, only the later in the log hears of the other, and gives way. A
    /// process can also die between telling the store and its journal, so a writer whose claim came
    /// first may take the thing again.
    pub(super) fn is_taken(
        &self,
        fingerprint: u64,
        looks: Option<&Looks>,
        pacer: &Pacer,
        now: Moment,
    ) -> bool {
        let writers = pacer.with_ledger(now, |ledger| ledger.claimants(fingerprint));
        let rivals = if self.claims.contains(&fingerprint) {
            writers.len()
        } else {
            1
        };
        writers
            .iter()
            .take(rivals)
            .any(|writer| *writer != self.writer)
            || looks.is_some_and(|looks| looks.is_claimed(fingerprint))
    }

    pub(super) fn next(&mut self, fingerprint: u64, pacer: &Pacer, now: Moment) -> Step {
        if self.claims.contains(&fingerprint) {
            return Step::Take;
        }
        self.sighting.take_if(|(seen, _)| *seen != fingerprint);
        let (_, since) = *self.sighting.get_or_insert((fingerprint, now));
        if pacer.with_ledger(now, |ledger| {
            ledger.has_write_in_flight_for(now.since(since))
        }) {
            return Step::Wait;
        }
        self.claims.push(fingerprint);
        let writer = self.writer;
        Step::Claim(Creation {
            fingerprint,
            writer,
        })
    }
}
