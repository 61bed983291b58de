//! The limits that single routes have, such as invitations in a day. ghpace does not pace for them,
//! since no header reports what is left of one, so the forecast warns.

use std::collections::HashMap;
use std::time::Duration;

use ghpace_core::unstable::routes::{Match, Quota};

use crate::ui::format::duration_text;

/// The steps that count toward each quota, by what it is counted for, such as `acme/web`.
#[derive(Default)]
pub struct QuotaUse(HashMap<(&'static Quota, String), Vec<usize>>);

/// A quota that the plan would pass.
pub struct Excess<'a> {
    pub quota: &'static Quota,
    /// Empty if the quota is the caller's own.
    pub subject: &'a str,
    /// The most that the plan does in one period.
    pub planned: usize,
}

impl QuotaUse {
    pub fn add(&mut self, step: usize, found: &Match<'_>) {
        let Some(quota) = found.route.quota() else {
            return;
        };
        let names = found
            .parameters()
            .filter(|(name, _)| quota.per.contains(name));
        let subject = Vec::from_iter(names.map(|(_, value)| value)).join("/");
        let key = (quota, subject.to_ascii_lowercase());
        self.0.entry(key).or_default().push(step);
    }

    /// Keeps the steps that `will_be_sent`, of the quotas that those could pass.
    pub fn narrow(&mut self, will_be_sent: impl Fn(usize) -> bool) {
        self.0.retain(|(quota, _), steps| {
            steps.retain(|step| will_be_sent(*step));
            steps.len() > quota.count as usize
        });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In the order in which the plan first draws on them. `timeline` has each step's time.
    pub fn excesses(&self, timeline: &[Duration]) -> Vec<Excess<'_>> {
        let mut uses = Vec::from_iter(&self.0);
        uses.sort_unstable_by_key(|(_, steps)| steps.first());
        let excesses = uses.into_iter().filter_map(|((quota, subject), steps)| {
            let times = Vec::from_iter(steps.iter().filter_map(|step| timeline.get(*step)));
            let in_period = |(first, start): (usize, &&Duration)| {
                times[first..].partition_point(|time| **time < **start + quota.period)
            };
            let planned = times.iter().enumerate().map(in_period).max()?;
            (planned > quota.count as usize).then_some(Excess {
                quota,
                subject,
                planned,
            })
        });
        excesses.collect()
    }
}

impl Excess<'_> {
    pub fn message(&self) -> String {
        let Self {
            quota,
            subject,
            planned,
        } = self;
        let to = if subject.is_empty() { "" } else { " to " };
        let raised = quota.raised.map(|count| {
            format!(" ({count} for an organization that is paid for or over a month old)")
        });
        format!(
            "the plan has {planned} {}{to}{subject} within {}, and GitHub allows {}{}; it may refuse the rest, so split the plan",
            quota.what,
            duration_text(quota.period),
            quota.count,
            raised.unwrap_or_default(),
        )
    }
}
