//! Telling the store what has changed, and waiting to hear what others have done.

use std::time::Duration;

use super::Step;
use super::stage::{AfterSync, Stage, Transition};
use crate::sharing::entry::{Fact, LedgerFact};
use crate::sharing::link::{SyncStatus, Synced, Wanted};
use crate::time::Moment;
use crate::{Command, Fault, StoreOp};

impl Step<'_> {
    /// Notes that this process's leases or tickets are not what others last saw.
    pub(super) fn claims_changed(&mut self) {
        if let Some(replica) = &mut self.engine.host(&self.request.scope.host).replica {
            replica.edit();
            self.progress.has_unsent_changes = true;
        }
    }

    pub(super) fn record(&mut self, fact: &Fact) {
        let host = self.engine.host(&self.request.scope.host);
        host.record(fact, self.now, &self.config.limits);
        self.progress.has_unsent_changes |= host.replica.is_some();
    }

    pub(super) fn tell_ledger(&mut self, fact: LedgerFact) {
        self.record(&Fact::Ledger(self.request.scope.identity.clone(), fact));
    }

    /// Waits for an operation that begins from now on, and has it load the answers under `keys`.
    /// Without a store, or while it is down, the call goes straight on.
    pub(super) fn sync(&mut self, keys: Vec<String>, then: AfterSync) -> Transition {
        self.sync_for(Wanted::Answers(keys), then)
    }

    pub(super) fn sync_for(&mut self, wanted: Wanted, then: AfterSync) -> Transition {
        self.progress.has_unsent_changes = false;
        if !self.engine.may_sync(&self.request.scope) {
            return self.after_sync(then, None);
        }
        let host = self.request.scope.host.clone();
        self.engine.link.join(self.progress.id, host, wanted);
        self.poll_sync(then)
    }

    pub(super) fn poll_sync(&mut self, then: AfterSync) -> Transition {
        let deadline = self.deadline().unwrap_or(Moment::NEVER);
        match self
            .engine
            .link
            .status_of(self.progress.id, self.now, deadline)
        {
            SyncStatus::Done(synced) => self.after_sync(then, synced),
            SyncStatus::Lead => {
                let op = self
                    .engine
                    .issue(Some(self.progress.id), &self.request.scope.host);
                (Stage::RunningStore(then), Command::Store(op))
            }
            SyncStatus::WaitUntil(overdue) => {
                let sleep = Command::Sleep(Some(overdue.since(self.now)));
                (Stage::AwaitingStore(then), sleep)
            }
        }
    }

    pub(super) fn stored(&mut self, op: Result<StoreOp, Fault>, then: AfterSync) -> Transition {
        match op {
            Ok(op) => self.engine.receive(op),
            Err(fault) => self
                .engine
                .lose_store(fault.into_cause().to_string(), Duration::ZERO),
        }
        // Serving the waiters has also woken this call, which would cut its next sleep short.
        self.engine.signals.take(self.progress.id);
        self.poll_sync(then)
    }

    fn should_retry_store(&self) -> bool {
        self.progress.effect.may_have_happened()
            && !self.progress.has_retried_store
            && self.engine.link.fails_quickly()
    }

    fn after_sync(&mut self, then: AfterSync, synced: Option<Synced>) -> Transition {
        match then {
            AfterSync::LookUp(recent) => self.looked_up(recent, synced),
            AfterSync::Wake(sleeper) => self.resume(sleeper, true),
            AfterSync::Visit => Self::visited(synced),
            AfterSync::Confirm(claim) => self.confirm(claim, synced),
            // Until the store hears of a write, other processes serve what it has outdated.
            AfterSync::End(result) if self.should_retry_store() => {
                self.progress.has_retried_store = true;
                self.engine.link.retry_now(self.now);
                self.sync(Vec::new(), AfterSync::End(result))
            }
            AfterSync::End(result) if synced.is_some() && self.engine.meter.take_on_fold() => {
                self.sync(Vec::new(), AfterSync::End(result))
            }
            AfterSync::End(result) => self.finish(*result),
        }
    }
}
