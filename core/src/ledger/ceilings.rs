//! Ceilings that GitHub does not publish, learnt from its refusals.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::window::Window;
use super::{Demand, Ledger, Settlement, push_bounded};
use crate::tag::Tag;
use crate::time::Moment;
use crate::{Counted, LearntCeiling, Limit, Limits};

const MAX_METERS: usize = 8;
/// Two refusals further apart than this many hours say nothing about each other.
const COMPARABLE_HOURS: u32 = 3;
/// A ceiling that has drawn no refusal for this many hours is forgotten.
const MEMORY_HOURS: u32 = 24;

/// A count that GitHub might be keeping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Meter {
    NotificationsPerMinute,
    WritesPerMinute,
    NotificationsPerHour,
    WritesPerHour,
    ReadsPerMinute(Tag),
}

impl Meter {
    /// Those that count `demand`. The narrower comes first, since a ceiling on it slows the least.
    pub(super) fn of(demand: &Demand) -> impl Iterator<Item = Self> + use<> {
        let (notifies, writes) = (demand.notifications > 0, demand.class.is_write());
        [
            (Self::NotificationsPerMinute, notifies),
            (Self::WritesPerMinute, writes),
            (Self::NotificationsPerHour, notifies),
            (Self::WritesPerHour, writes),
            (Self::ReadsPerMinute(demand.endpoint), !writes),
        ]
        .into_iter()
        .filter_map(|(meter, counts)| counts.then_some(meter))
    }

    fn is_hourly(self) -> bool {
        matches!(self, Self::NotificationsPerHour | Self::WritesPerHour)
    }

    pub(super) fn limit(self) -> Limit {
        if self.is_hourly() {
            Limit::Hourly
        } else {
            Limit::Learnt
        }
    }

    /// A refusal below this count has some other cause, and learning from it would cripple the work.
    fn lowest_credible(self) -> u64 {
        match self {
            Self::NotificationsPerMinute | Self::WritesPerMinute => 5,
            Self::NotificationsPerHour | Self::WritesPerHour | Self::ReadsPerMinute(_) => 50,
        }
    }
}

/// The last refusal on one meter, and the ceiling that has been concluded, if any.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RefusalSample {
    meter: Meter,
    count: u64,
    at: Moment,
    /// When the window starts to let go of what it then held. Until then a count that is about the
    /// same is merely a count that has not grown much.
    slides_at: Moment,
    ceiling: Option<(u64, Moment)>,
}

/// What the process that drew a secondary refusal concluded from it. Only that process knows the
/// counts as they then stood.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CeilingUpdate {
    /// Each is dated at the refusal.
    samples: Vec<RefusalSample>,
    response_times_explain_it: bool,
}

impl RefusalSample {
    /// GitHub's own count is now somewhere from `least` to `most`.
    fn is_repeated_by(&self, (least, most): (u64, u64), now: Moment, limits: &Limits) -> bool {
        let tolerance = (self.count / 10).max(2);
        self.count.abs_diff(self.count.max(least).min(most)) <= tolerance
            && now >= self.slides_at
            && now.since(self.at) <= limits.hour.saturating_mul(COMPARABLE_HOURS)
    }

    /// The ceiling recovers by a twentieth each half hour, or every three hours if it is hourly.
    fn allowed(&self, now: Moment, limits: &Limits) -> Option<u32> {
        let (count, learnt) = self.ceiling?;
        let period = if self.meter.is_hourly() {
            limits.hour.saturating_mul(3)
        } else {
            limits.hour / 2
        };
        let steps = now
            .since(learnt)
            .as_nanos()
            .checked_div(period.as_nanos())?;
        u32::try_from(u128::from(count) + steps * u128::from(twentieth(count))).ok()
    }
}

fn twentieth(count: u64) -> u64 {
    (count / 20).max(1)
}

impl Ledger {
    pub(super) fn meter(&self, meter: Meter) -> &Window {
        match meter {
            Meter::NotificationsPerMinute => &self.notifications_in_minute,
            Meter::WritesPerMinute => &self.writes,
            Meter::NotificationsPerHour => &self.notifications_in_hour,
            Meter::WritesPerHour => &self.writes_in_hour,
            Meter::ReadsPerMinute(endpoint) => self.points.window(endpoint),
        }
    }

    pub(super) fn learnt_ceiling(&self, meter: Meter, limits: &Limits) -> Option<u32> {
        self.refusal_samples
            .iter()
            .find(|sample| sample.meter == meter)?
            .allowed(self.now, limits)
    }

    /// What an attempt that has just ended teaches, if it began a run of secondary refusals. Ask
    /// before it is settled, so that the counts do not include it.
    pub(crate) fn lesson(&self, settlement: &Settlement, limits: &Limits) -> Option<CeilingUpdate> {
        let is_first = self.pause.is_first_in_a_row(settlement.attempt(self.now));
        (!settlement.refusal()?.is_primary && is_first).then(|| CeilingUpdate {
            samples: self.samples(&settlement.demand, limits),
            response_times_explain_it: self.server_time.explains_a_refusal(limits),
        })
    }

    /// Takes in a lesson that was drawn `age` ago.
    pub(crate) fn learn(&mut self, lesson: &CeilingUpdate, age: Duration, limits: &Limits) {
        let at = self.now - age;
        if lesson.response_times_explain_it {
            self.server_time.count_whole_times(at, limits);
        }
        for sample in &lesson.samples {
            let translate = |moment: Moment| moment.translated(sample.at, at);
            let sample = RefusalSample {
                at,
                slides_at: translate(sample.slides_at),
                ceiling: sample.ceiling.map(|(count, at)| (count, translate(at))),
                ..*sample
            };
            self.refusal_samples
                .retain(|earlier| earlier.meter != sample.meter);
            push_bounded(&mut self.refusal_samples, sample, MAX_METERS);
        }
    }

    /// The counts at which `demand` has been refused, with any ceiling that they repeat.
    fn samples(&self, demand: &Demand, limits: &Limits) -> Vec<RefusalSample> {
        let (now, mut is_explained, mut samples) = (self.now, false, Vec::new());
        // A ceiling already known is the likeliest cause. Next comes the hour: two minutes that far
        // apart look alike merely because of our own pacing.
        let mut meters: Vec<_> = Meter::of(demand).collect();
        meters.sort_by_key(|meter| {
            (
                self.learnt_ceiling(*meter, limits).is_none(),
                !meter.is_hourly(),
            )
        });
        for meter in meters {
            let count = self.meter(meter).total();
            let Some(first_frees) = self
                .meter(meter)
                .first_frees()
                .filter(|_| count >= meter.lowest_credible())
            else {
                continue;
            };
            let earlier = self
                .refusal_samples
                .iter()
                .find(|sample| sample.meter == meter);
            // Our window frees a little later than GitHub's, because it rounds up. In an hour's, that
            // keeps a whole minute of writes which GitHub may have let go of.
            let (rounding, least) = if meter.is_hourly() {
                let rounding = limits.hour / 60;
                (rounding, self.meter(meter).total_at(now + rounding))
            } else {
                (limits.minute / 20, count)
            };
            let repeated = earlier.filter(|earlier| {
                !is_explained && earlier.is_repeated_by((least, count), now, limits)
            });
            let learnt = repeated
                .map(|earlier| earlier.count.min(count))
                .map(|count| (count - twentieth(count), now));
            is_explained |= learnt.is_some();
            let ceiling = learnt.or(earlier.and_then(|earlier| earlier.ceiling));
            samples.push(RefusalSample {
                meter,
                count,
                at: now,
                slides_at: first_frees - rounding,
                ceiling,
            });
        }
        samples
    }

    pub(super) fn forget_old_ceilings(&mut self, limits: &Limits) {
        let (now, memory) = (self.now, limits.hour.saturating_mul(MEMORY_HOURS));
        self.refusal_samples
            .retain(|sample| now.since(sample.at) < memory);
    }

    pub(super) fn learnt_ceilings(&self, limits: &Limits) -> Vec<LearntCeiling> {
        let describe = |sample: &RefusalSample| {
            let counts = match sample.meter {
                Meter::NotificationsPerMinute | Meter::NotificationsPerHour => {
                    Counted::NotifyingWrites
                }
                Meter::WritesPerMinute | Meter::WritesPerHour => Counted::Writes,
                Meter::ReadsPerMinute(_) => Counted::EndpointReads,
            };
            let per = if sample.meter.is_hourly() {
                limits.hour
            } else {
                limits.minute
            };
            Some(LearntCeiling {
                counts,
                allowed: sample.allowed(self.now, limits)?,
                per,
            })
        };
        self.refusal_samples.iter().filter_map(describe).collect()
    }
}
