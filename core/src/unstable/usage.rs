use std::cmp::Reverse;
use std::time::Duration;

use crate::report::usage::Usage;
use crate::report::waiting::Queue;
use crate::usage::archive::seconds;
use crate::usage::caller::Launch;
use crate::usage::inbox::UsageJob;
use crate::usage::{Counts, Grouping};
use crate::{BudgetStatus, Config, Pacer, StoreOp};

/// Who spends the quota. Requests are counted only where there is a store.
pub trait UsageExt {
    /// The operation that tells the store of counts that no call has carried there, if any are due.
    /// On the `last_chance`, all are. Pass it to [`Pacer::refreshed`] once it has run, and ask again,
    /// up to [`FLUSHES_IN_A_ROW`] times.
    fn flush_usage(&self, now: Duration, last_chance: bool) -> Option<StoreOp>;

    /// The operation that reads the counts of all processes.
    fn read_usage(&self) -> StoreOp;

    /// What that operation found, with what this process has yet to tell the store. `None` if the
    /// store failed.
    fn usage(&self, now: Duration, op: StoreOp) -> Option<Usage>;

    /// All that this process has counted, under at most 101 names. No count ever falls.
    fn own_usage(&self, grouping: Grouping) -> Vec<(String, Counts)>;

    /// The queues that wait, in all processes and of all identities, as of the last
    /// [`Pacer::refresh`]. The longest wait comes first.
    fn queues(&self, now: Duration) -> Vec<Queue>;

    /// Where one of the budgets in this pacer's [`Pacer::status`] is heading.
    fn forecast(&self, usage: &Usage, budget: &BudgetStatus) -> super::Forecast;
}

/// A delivery can lead to a fold, and after an outage to one more delivery.
pub const FLUSHES_IN_A_ROW: usize = 3;

/// Says which process started this one, and where, for the name of a caller that gives none.
pub fn launched(mut config: Config, parent: Option<String>, directory: Option<String>) -> Config {
    config.launch = Launch { parent, directory };
    config
}

/// Counts nothing, as the baseline of a benchmark.
pub fn uncounted(mut config: Config) -> Config {
    config.counts_usage = false;
    config
}

impl UsageExt for Pacer {
    fn flush_usage(&self, now: Duration, last_chance: bool) -> Option<StoreOp> {
        let mut engine = self.shared.lock();
        engine.set_time(now);
        engine.flush_usage(last_chance)
    }

    fn read_usage(&self) -> StoreOp {
        UsageJob::read(&self.shared.home)
    }

    fn usage(&self, now: Duration, op: StoreOp) -> Option<Usage> {
        let (inbox, mut archive) = UsageJob::found(op)?;
        archive.add_inbox(&inbox);
        let own = self.shared.lock().meter.undelivered(&self.shared.home);
        for batch in &own {
            archive.add(batch, now.into(), inbox.read_at);
        }
        let now = seconds(inbox.read_at);
        archive.age(now);
        Some(Usage { archive, now })
    }

    fn own_usage(&self, grouping: Grouping) -> Vec<(String, Counts)> {
        let totals = self.shared.lock().meter.totals();
        let rows = totals.0[grouping as usize].iter();
        rows.map(|(name, it)| (name.to_string(), *it)).collect()
    }

    fn queues(&self, now: Duration) -> Vec<Queue> {
        let mut engine = self.shared.lock();
        engine.set_time(now);
        let (now, mut queues) = (engine.now, Vec::new());
        let state = &mut engine.host(&self.shared.home).state;
        for (identity, ledger) in state.ledgers(now, &self.shared.config.limits) {
            queues.extend(ledger.queues(identity));
        }
        queues.sort_by_key(|queue| Reverse(queue.remaining));
        queues
    }

    fn forecast(&self, usage: &Usage, budget: &BudgetStatus) -> super::Forecast {
        usage.forecast(&self.identity, budget)
    }
}
