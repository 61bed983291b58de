//! The progress bar. Its ETA comes from the forecast: the rate so far would mislead, since the first
//! minute's writes go in a burst.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use parking_lot::Mutex;

use crate::ui::Console;
use crate::ui::format::duration_text;

const TEMPLATE: &str = "{wide_bar} {pos}/{len} · about {left} left";
const REDRAW: Duration = Duration::from_millis(250);
/// A step that is later than this met a wait, which says nothing about the steps to come.
const SLOW_ANSWER: Duration = Duration::from_secs(2);

pub struct PlanProgress {
    bar: ProgressBar,
    eta: Arc<Mutex<Eta>>,
}

impl PlanProgress {
    /// `timeline` says when each step is forecast to be done.
    pub fn start(bar: ProgressBar, timeline: Vec<Duration>, console: &Console) -> Self {
        let eta = Arc::new(Mutex::new(Eta {
            timeline,
            ..Eta::default()
        }));
        if !bar.is_hidden() {
            let (eta, console) = (eta.clone(), console.clone());
            let left = move |state: &ProgressState, text: &mut dyn Write| {
                let eta = eta.lock();
                text.write_str(&duration_text(
                    eta.left(state.elapsed(), console.time_to_wait()),
                ))
                .ok();
            };
            let style = ProgressStyle::with_template(TEMPLATE)
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            bar.set_style(style.with_key("left", left));
            bar.reset_elapsed();
            bar.enable_steady_tick(REDRAW);
        }
        Self { bar, eta }
    }

    pub fn reached(&self, index: usize) {
        let now = self.bar.elapsed();
        self.eta.lock().reached(index + 1, now);
        self.bar.set_position(index as u64 + 1);
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Drop for PlanProgress {
    fn drop(&mut self) {
        self.clear();
    }
}

#[derive(Default)]
struct Eta {
    timeline: Vec<Duration>,
    done: usize,
    latest_result: Duration,
    /// The time that the steps so far took, without waits that were not forecast.
    taken: Duration,
}

impl Eta {
    fn reached(&mut self, done: usize, now: Duration) {
        let forecast = self
            .forecast_for(done)
            .saturating_sub(self.forecast_for(self.done));
        self.taken += now
            .saturating_sub(self.latest_result)
            .min(forecast + SLOW_ANSWER);
        (self.done, self.latest_result) = (done, now);
    }

    fn left(&self, now: Duration, countdown: Duration) -> Duration {
        let total = self.forecast_for(self.timeline.len());
        // Real time over forecast time. A quarter of the run is added to both, so that a few slow
        // answers at the start do not inflate the whole estimate.
        let pace =
            (self.taken + total / 4).div_duration_f64(self.forecast_for(self.done) + total / 4);
        let between = |from: usize, to: usize| {
            let forecast = self
                .forecast_for(to)
                .saturating_sub(self.forecast_for(from));
            Duration::try_from_secs_f64(forecast.as_secs_f64() * pace).unwrap_or_default()
        };
        let next_step = between(self.done, self.done + 1)
            .saturating_sub(now.saturating_sub(self.latest_result));
        next_step.max(countdown) + between(self.done + 1, self.timeline.len())
    }

    /// When the forecast has this many steps done.
    fn forecast_for(&self, steps: usize) -> Duration {
        let done = self.timeline.get(..steps).unwrap_or(&self.timeline);
        done.last().copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All in seconds. `results` says when each step so far was really done.
    fn left(timeline: &[u64], results: &[u64], now: u64, countdown: u64) -> u64 {
        let timeline = timeline.iter().copied().map(Duration::from_secs).collect();
        let mut eta = Eta {
            timeline,
            ..Eta::default()
        };
        for (index, at) in results.iter().enumerate() {
            eta.reached(index + 1, Duration::from_secs(*at));
        }
        eta.left(Duration::from_secs(now), Duration::from_secs(countdown))
            .as_secs()
    }

    #[test]
    fn a_burst_does_not_shorten_it_and_a_wait_counts_it_down() {
        let timeline = [1, 2, 3, 63, 64, 124];
        assert_eq!(left(&timeline, &[], 0, 0), 124);
        assert_eq!(left(&timeline, &[1, 2, 3], 3, 0), 121);
        assert_eq!(left(&timeline, &[1, 2, 3], 33, 30), 91);
        assert_eq!(left(&timeline, &timeline, 124, 0), 0);
        assert_eq!(left(&[0, 0], &[5], 5, 0), 0);
    }

    #[test]
    fn a_wait_that_was_not_forecast_counts_while_it_lasts_and_little_after() {
        let timeline = [10, 20, 30, 40];
        assert_eq!(left(&timeline, &[10], 20, 300), 320);
        assert_eq!(left(&timeline, &[10, 320], 320, 0), 21);
    }

    #[test]
    fn it_learns_that_answers_are_slower_than_forecast() {
        let timeline: Vec<_> = (1..=100).collect();
        let results: Vec<_> = (1..=75).map(|step| step * 2).collect();
        assert_eq!(left(&timeline, &results, 150, 0), 43);
    }
}
