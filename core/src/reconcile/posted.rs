//! Finds what a creation with no key has made: something by this user, with this content, made since
//! the attempt left, that no other write has claimed.
//!
//! If two fit and either could be the earlier, or something of this user's from that time has been
//! edited, the write stays in doubt. Search is never used.

use std::hash::Hasher;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::compare::changes;
use super::finding::{Blocked, Finding, View};
use super::intent::Intent;
use super::looks::Look;
use crate::time::Moment;

/// GitHub's servers may disagree about the time by this much, in milliseconds.
const CLOCK_MARGIN: i64 = 1000;

/// When an attempt left: `age` before `at`, since that may be before this process began.
#[derive(Clone, Copy)]
pub(super) struct Departure {
    pub(super) at: Moment,
    pub(super) age: Duration,
    /// How long after it left it can have taken effect.
    pub(super) window: Duration,
}

pub(super) struct Search<'a> {
    pub(super) departure: Departure,
    pub(super) is_claimed: &'a dyn Fn(u64) -> bool,
    /// False behind a relay or while the store is down, when processes do not hear of each other's claims.
    pub(super) knows_all_claims: bool,
    pub(super) has_waited_for_lists: bool,
}

/// Names something that was made, the same in the answer to its creation and in a list.
pub(crate) fn fingerprint(item: &Value) -> Option<u64> {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(&item.get("id")?.as_u64()?.to_le_bytes());
    hasher.write(item["node_id"].as_str().unwrap_or_default().as_bytes());
    Some(hasher.finish())
}

impl Search<'_> {
    pub(super) fn run(&self, intent: &Intent, view: &View<'_>) -> Result<Finding, Blocked> {
        let unsure = |why: &str| Blocked::Unsure(why.into());
        let (login, look) = view.login()?;
        let (rough, _) = self
            .bounds(look)
            .ok_or_else(|| unsure("GitHub gave no date"))?;
        let since = whole_second(rough) - CLOCK_MARGIN;
        let mut path = intent
            .list
            .as_ref()
            .map_or("", |list| &list.path)
            .to_owned();
        if path.ends_with("since=") {
            path.extend(Timestamp::from_millisecond(since).map(|it| it.to_string()));
        }

        let is_newest_first = matches!(intent.kind, "issue" | "status");
        let (mut matches, mut has_edited) = (Vec::new(), false);
        view.each_item(&path, |item| {
            let made = item.get("created_at").unwrap_or(&item["submitted_at"]);
            let made = made.as_str().and_then(|it| it.parse::<Timestamp>().ok());
            let Some(made) = made.map(Timestamp::as_millisecond) else {
                return true;
            };
            let author = item.get("user").unwrap_or(&item["creator"])["login"].as_str();
            let is_own = author.is_some_and(|it| bare(it).eq_ignore_ascii_case(bare(login)));
            if made >= since
                && is_own
                && item.get("pull_request").is_none()
                && !fingerprint(item).is_some_and(self.is_claimed)
            {
                match changes(&intent.wanted, item, false).is_empty() {
                    true => matches.push((made, item.clone())),
                    false => has_edited |= item.get("updated_at") != item.get("created_at"),
                }
            }
            made >= since || !is_newest_first
        })?;

        // A date is cut to whole seconds, so each look narrows the time at which the attempt left.
        let bounds = view.seen.values().filter_map(|look| self.bounds(look));
        let (earliest, latest) =
            bounds.fold((rough, i64::MAX), |(a, b), (c, d)| (a.max(c), b.min(d)));
        let earliest = whole_second(earliest);
        let has_near_miss = matches
            .iter()
            .any(|(made, _)| (earliest - CLOCK_MARGIN..earliest).contains(made));
        matches.retain(|(made, _)| *made >= earliest);
        matches.sort_by_key(|(made, item)| (*made, item["id"].as_u64()));
        let is_alone = matches.len() == 1 && self.knows_all_claims;
        let window = i64::try_from(self.departure.window.as_millis()).unwrap_or(i64::MAX);
        match matches.into_iter().next() {
            Some((made, _)) if made > latest.saturating_add(window) => {
                Err(unsure("one like it was made later"))
            }
            // It may be a later twin, listed ahead of this write's own.
            Some((made, _)) if made > latest && !self.has_waited_for_lists => {
                Err(Blocked::TooEarly)
            }
            Some((made, item)) if made > latest || is_alone => Ok(Finding::Same(Some(item))),
            None if !has_near_miss && !has_edited => Ok(Finding::Differs {
                found: None,
                changes: Vec::new(),
            }),
            None if has_edited => Err(unsure(
                "something that this user made at that time has been edited",
            )),
            _ => Err(unsure("one like it was made at about the same time")),
        }
    }

    /// The earliest and the latest that the attempt can have left by GitHub's clock, in milliseconds.
    fn bounds(&self, look: &Look) -> Option<(i64, i64)> {
        let millis = |span: Duration| i64::try_from(span.as_millis()).ok();
        let Departure { at, age, .. } = self.departure;
        let elapsed = |until: Moment| millis(until.since(at).saturating_add(age));
        let date = millis(look.date?)?;
        Some((
            date - elapsed(look.received)? - 1,
            date + 1000 - elapsed(look.asked)?,
        ))
    }
}

fn whole_second(millis: i64) -> i64 {
    millis - millis.rem_euclid(1000)
}

/// REST ends an App's login with `[bot]`, and GraphQL may not.
fn bare(login: &str) -> &str {
    login.strip_suffix("[bot]").unwrap_or(login)
}
