//! Who spends the quota, as a table.

use std::time::Duration;

use ghpace_core::unstable::{Grouping, Usage};

use super::{Overview, Row};
use crate::ui::format::{duration_text, round_to_second};

/// The name comes last, so that a long one moves no column and is never cut.
type Line = ([String; 5], String);

impl Overview {
    pub fn table(&self, grouping: Grouping, since: Duration) -> String {
        if self.cache.is_none() {
            return format!(
                "The store {} is out of reach, so nothing is known of usage.\n",
                self.store
            );
        }
        let span = match since >= Usage::KEPT {
            true => "week".into(),
            false => duration_text(since),
        };
        let rows = self.rows(grouping, since);
        if rows.is_empty() {
            let (api, store) = (&self.api, &self.store);
            return format!("No request to {api} has gone through {store} in the last {span}.\n");
        }
        let headings = ["SPENT", "SAVED", "REQUESTS", "WAITED", "REFUSALS"].map(String::from);
        let mut lines = vec![(headings, grouping.as_str().to_uppercase())];
        lines.extend(rows.into_iter().map(line));
        let width = |column: usize| lines.iter().map(|(cells, _)| cells[column].len()).max();
        let widths = [0, 1, 2, 3, 4].map(|column| width(column).unwrap_or_default());
        let mut text = format!("{}, in the last {span}\n\n", self.api);
        for (cells, name) in &lines {
            for (cell, width) in cells.iter().zip(widths) {
                text += &format!("{cell:>width$}  ");
            }
            text += &format!("{name}\n");
        }
        text
    }
}

fn line(row: Row) -> Line {
    let counts = row.counts;
    let waited = round_to_second(Duration::from_millis(counts.waited_millis));
    let mut cells = [
        counts.spent.to_string(),
        counts.saved.to_string(),
        counts.requests.to_string(),
        duration_text(waited),
        counts.refusals.to_string(),
    ];
    if row.is_outside {
        cells[1..].fill("-".into());
    }
    (cells, row.name.replace(char::is_control, "\u{fffd}"))
}
