//! Ending a read with a stale answer, where the user prefers that to a wait or an error.

use super::Step;
use super::stage::Transition;
use crate::queue::Place;
use crate::time::spell;
use crate::{Answer, Limit, Outcome, Report, Source};

impl Step<'_> {
    /// The stale answer to give instead of waiting for `limit`. Pacing is short, and is sat out.
    pub(super) fn stale_answer_under(&mut self, limit: Limit) -> Option<Answer> {
        let is_error = !limit.is_pacing() && limit != Limit::PollInterval;
        is_error.then(|| self.stale_answer()).flatten()
    }

    /// The stale answer to give instead of an error, if there is one.
    pub(super) fn stale_answer(&mut self) -> Option<Answer> {
        let lookup = self.request.lookup.as_ref()?;
        let writes = &self.engine.host(&self.request.scope.host).state.writes;
        let (answer, age) = lookup.stale(writes, self.now)?;
        let text = format!(
            "GitHub is limiting requests or is down, so this answer is from {} ago",
            spell(age.as_secs())
        );
        self.warn_once_about("stale", &text, |message| Report::Stale { message });
        Some(answer)
    }

    pub(super) fn end_stale(&mut self, place: Option<Place>, answer: Answer) -> Transition {
        self.count_unsent(0);
        // So that a process which gets only stale answers still tells the store of them.
        self.claims_changed();
        self.end_from_cache(place, answer, (Outcome::Ok, Source::Stale, 0))
    }
}
