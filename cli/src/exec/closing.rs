//! What `exec` says when its child has ended.

use std::time::Duration;

use ghpace_tokio::Summary;
use serde_json::json;

use super::interception::GENERAL_ROOTS_VARIABLE;
use crate::relay::Counts;
use crate::ui::Console;
use crate::ui::format::{duration_text, plural, round_to_second};

/// Warns if the counts suggest that the child's requests did not get to the relay.
pub fn warn_of_escapes(counts: &Counts, intercepts: bool, console: &Console) {
    // Node checks the certificate after the handshake, and then hangs up without an alert.
    if counts.refused_handshakes > 0 || (counts.handshakes > 0 && counts.intercepted == 0) {
        let message = format!(
            "a client refused ghpace's certificate for GitHub. Set its trusted roots to the file \
            that ${GENERAL_ROOTS_VARIABLE} names inside the command, or its base URL to $GITHUB_API_URL"
        );
        console.warn("certificate_refused", &message);
    } else if counts.requests == 0 {
        let advice = match intercepts {
            true => "make it obey HTTPS_PROXY",
            false => "add --intercept",
        };
        let message = format!(
            "no request came to ghpace, so the command may have gone straight to GitHub: \
            {advice}, or set its base URL to $GITHUB_API_URL"
        );
        console.warn("no_requests", &message);
    }
}

pub fn summarise(
    counts: &Counts,
    spent: &Summary,
    elapsed: Duration,
    is_dry_run: bool,
    console: &Console,
) {
    let pacing = spent.held.iter().filter(|(limit, _)| limit.is_pacing());
    let pacing: Duration = pacing.map(|(_, time)| *time).sum();
    // Queues wait side by side, so their times can add up to more than the run's.
    let waited = round_to_second((spent.waited + pacing).min(elapsed));
    let elapsed = round_to_second(elapsed);
    let text = format!(
        "ghpace: {} ({}) in {} · quota: {} spent, {} saved · waited {} for limits",
        plural(counts.requests, "request"),
        plural(
            counts.writes,
            if is_dry_run {
                "pretended write"
            } else {
                "write"
            }
        ),
        duration_text(elapsed),
        spent.quota_spent,
        spent.quota_saved,
        duration_text(waited),
    );
    let fields = json!({
        "requests": counts.requests,
        "writes": counts.writes,
        "intercepted": counts.intercepted,
        "quota_spent": spent.quota_spent,
        "quota_saved": spent.quota_saved,
        "seconds": elapsed.as_secs(),
        "waited_seconds": waited.as_secs(),
    });
    console.info_with("summary", &text, fields);
}
