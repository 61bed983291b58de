//! Ending a call, by its own course or by cancellation, with nothing left behind.

use std::task::Waker;

use super::Step;
use super::stage::{AfterSync, Stage, Transition};
use crate::queue::Place;
use crate::{Answer, Command, Error};

impl Step<'_> {
    /// The store is told before the caller is, since the process may then exit.
    pub(super) fn end(
        &mut self,
        place: Option<Place>,
        result: Result<Answer, Error>,
    ) -> Transition {
        self.stop_charging();
        if let Some(place) = place {
            self.leave_lane(place);
        }
        self.count_end(Some(&result));
        if self.progress.has_unsent_changes {
            return self.sync(Vec::new(), AfterSync::End(result.into()));
        }
        self.finish(result)
    }

    pub(super) fn finish(&mut self, result: Result<Answer, Error>) -> Transition {
        let is_whole_write = self.request.profile.class.is_write() && !self.request.options.is_part;
        if is_whole_write && !result.as_ref().is_err_and(Error::is_limit) {
            self.run().count_write();
        }
        if let Some(probe) = &self.request.options.probe {
            probe.fill(&result);
        }
        let fail = |error| Command::Fail(self.progress.effect.mark(error));
        (Stage::Ended, result.map_or_else(fail, Command::Done))
    }

    /// Gives back whatever a cancelled call holds. Returns whether the store has to be told, and the
    /// call's waker.
    pub(super) fn abandon(&mut self, stage: Stage) -> (bool, Option<Waker>) {
        let place = match stage {
            Stage::Warning(transition) => return self.abandon(transition.0),
            Stage::New | Stage::Ended | Stage::Visited(_) | Stage::Authorizing(None) => None,
            Stage::Authorizing(Some(claim)) | Stage::Probing(claim, _) => self.withdraw(claim),
            Stage::Asleep(sleeper) => sleeper.into_place(),
            Stage::Sending(attempt) => self.give_up(attempt, None),
            Stage::Reading(attempt, head) => self.give_up(attempt, Some(&head)),
            Stage::AwaitingStore(then) | Stage::RunningStore(then) => {
                // The operation that was to carry its news may now never run.
                self.progress.has_unsent_changes = true;
                self.engine.link.leave(self.progress.id, self.now);
                self.engine.wake_next_leader();
                match then {
                    AfterSync::LookUp(_) | AfterSync::Visit | AfterSync::End(_) => None,
                    AfterSync::Wake(sleeper) => sleeper.into_place(),
                    AfterSync::Confirm(claim) => self.withdraw(claim),
                }
            }
        };
        self.stop_charging();
        if let Some(place) = place {
            self.leave_lane(place);
        }
        self.count_end(None);
        (self.progress.has_unsent_changes, self.unregister())
    }

    /// Returns the call's waker, to be dropped outside the lock.
    pub(super) fn unregister(&mut self) -> Option<Waker> {
        self.engine.signals.remove(self.progress.id)
    }
}
