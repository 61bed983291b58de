//! Shows how far `--paginate` has got.

use std::time::{Duration, Instant};

use http::HeaderMap;
use http::header::LINK;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::ui::Console;

/// Off a terminal, a line is logged this often.
const LOG_EVERY: Duration = Duration::from_secs(10);

pub(super) struct PageProgress {
    console: Console,
    /// `None` while the pages themselves fill the terminal.
    bar: Option<ProgressBar>,
    pages: u64,
    /// How many there will be, if GitHub has said.
    total: Option<u64>,
    logged: Instant,
}

impl PageProgress {
    pub(super) fn new(console: &Console, has_the_screen: bool) -> Self {
        let style = ProgressStyle::with_template("{wide_msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
        Self {
            bar: has_the_screen.then(|| console.progress_bar(0).with_style(style)),
            console: console.clone(),
            pages: 0,
            total: None,
            logged: Instant::now(),
        }
    }

    /// Counts a page that has another after it.
    pub(super) fn count(&mut self, headers: &HeaderMap, is_split: bool) {
        self.pages += 1;
        self.total = last_page(headers).or(self.total).filter(|_| !is_split);
        let total = self
            .total
            .map(|total| format!(" of {total}"))
            .unwrap_or_default();
        let message = format!("fetching page {}{total}", self.pages + 1);
        match &self.bar {
            Some(bar) if !bar.is_hidden() => bar.set_message(message),
            Some(_) if self.logged.elapsed() >= LOG_EVERY => {
                self.logged = Instant::now();
                let fields = json!({ "pages": self.pages, "total": self.total });
                self.console.info_with("pages", &message, fields);
            }
            _ => {}
        }
    }
}

impl Drop for PageProgress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn last_page(headers: &HeaderMap) -> Option<u64> {
    let mut links = headers.get(LINK)?.to_str().ok()?.split('<');
    let (url, _) = links
        .find(|link| link.contains(r#"rel="last""#))?
        .split_once('>')?;
    url.split(['?', '&'])
        .find_map(|pair| pair.strip_prefix("page=")?.parse().ok())
}
