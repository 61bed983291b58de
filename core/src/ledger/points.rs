//! The minute's points, by endpoint.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::window::Window;
use crate::tag::Tag;
use crate::time::Moment;

const MAX_ENDPOINTS: usize = 24;

/// Endpoints beyond the bound share one window, which errs on the slow side.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Points {
    endpoints: BTreeMap<Tag, Window>,
    overflow: Window,
}

impl Points {
    pub(super) fn window(&self, endpoint: Tag) -> &Window {
        self.endpoints.get(&endpoint).unwrap_or(&self.overflow)
    }

    fn window_mut(&mut self, endpoint: Tag) -> &mut Window {
        if self.endpoints.len() >= MAX_ENDPOINTS && !self.endpoints.contains_key(&endpoint) {
            return &mut self.overflow;
        }
        // Some of the overflow may be this endpoint's.
        self.endpoints
            .entry(endpoint)
            .or_insert_with(|| self.overflow.clone())
    }

    pub(super) fn spend(&mut self, endpoint: Tag, points: u32, now: Moment, minute: Duration) {
        self.window_mut(endpoint)
            .spend(points, now + minute, minute / 60);
    }

    pub(super) fn advance(&mut self, now: Moment) {
        self.overflow.advance(now);
        self.endpoints.retain(|_, window| {
            window.advance(now);
            window.total() > 0
        });
    }
}
