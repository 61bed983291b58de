//! How often each thing happened, to show what a range of seeds has and has not exercised.

use std::collections::BTreeMap;
use std::fmt;

use ghpace_core::{ErrorKind, Limits, Receipt};

use crate::history::End;
use crate::invariants::{ensure, excuse};
use crate::knowledge::Knowledge;
use crate::simulation::Simulation;

/// The largest share of all requests that may trip a limit with an excuse.
const EXCUSED_PERCENT: f64 = 2.5;

#[derive(Default)]
pub struct Tally {
    counts: BTreeMap<String, u64>,
    largest_record: usize,
    requests: u64,
    excused_trips: u64,
}

impl Tally {
    pub fn add(&mut self, run: &Simulation<'_>) {
        let history = &run.history;
        self.largest_record = self.largest_record.max(history.largest_record);
        self.count("seeds", 1);
        self.count(
            "seeds with 64 processes",
            (run.scenario.processes.len() == 64).into(),
        );
        self.count("calls", history.calls.len() as u64);
        self.count(
            "seeds with GitHub's real limits",
            (run.scenario.limits == Limits::default()).into(),
        );
        self.requests += history.attempts.len() as u64;
        self.count("rejections seen", history.pauses.len() as u64);
        self.count("store operations", history.operations.len() as u64);
        for failure in history
            .operations
            .iter()
            .filter_map(|operation| operation.failure)
        {
            self.count(&format!("store operations that failed: {failure:?}"), 1);
        }
        let known = Knowledge::new(run);
        for trip in &run.github.trips {
            let excuse = excuse(&known, trip);
            self.excused_trips += u64::from(excuse.is_some());
            self.count(&format!("trips: {}", excuse.unwrap_or("with no excuse")), 1);
        }
        for (_, end) in history.calls.iter().filter_map(|call| call.end.as_ref()) {
            let how = match end {
                End::Answered(response) => format!("{:?}", Receipt::of(response).unwrap().source()),
                End::Failed(error) => match error.kind() {
                    ErrorKind::MaxWaitExceeded(exceeded) => {
                        format!("max-wait, {:?}", exceeded.limit)
                    }
                    ErrorKind::Limited { .. } => "patience".into(),
                    other => format!("{other:?}"),
                },
                End::Cancelled { .. } => "cancelled".into(),
                End::Killed => "killed".into(),
            };
            self.count(&format!("calls ended: {}", how.to_lowercase()), 1);
        }
    }

    pub fn few_trips_are_excused(&self) -> Result<(), String> {
        let percent = self.excused_percent();
        ensure!(
            percent <= EXCUSED_PERCENT,
            "{percent:.2}% of requests tripped a limit with an excuse, and {EXCUSED_PERCENT}% may"
        );
        Ok(())
    }

    fn excused_percent(&self) -> f64 {
        100.0 * self.excused_trips as f64 / self.requests.max(1) as f64
    }

    fn count(&mut self, what: &str, times: u64) {
        *self.counts.entry(what.into()).or_default() += times;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (what, times) in &self.counts {
            writeln!(f, "{times:>12} {what}")?;
        }
        writeln!(
            f,
            "{:>12} requests, of which {:.2}% tripped a limit with an excuse",
            self.requests,
            self.excused_percent()
        )?;
        write!(f, "{:>12} bytes in the largest record", self.largest_record)
    }
}
