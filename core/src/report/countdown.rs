//! The countdown's three forms, as text. Writing it is the driver's job.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::time::{SECOND, seconds_up};
use crate::{Report, Wait};

const CLEAR_LINE: &str = "\r\x1b[2K";
/// A line that wrapped could not be drawn over, so wrapping is off while it is written.
const NO_WRAP: (&str, &str) = ("\x1b[?7l", "\x1b[?7h");

/// How waits are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Countdown {
    /// One line, drawn in place every second and cleared at the end.
    Terminal,
    /// A line at the start of a wait and every 30 s.
    Log,
    /// As `Log`, with each line a JSON object.
    Json,
}

impl Countdown {
    /// How often this form wants a tick.
    pub fn interval(self) -> Duration {
        match self {
            Self::Terminal => SECOND,
            Self::Log | Self::Json => 30 * SECOND,
        }
    }

    /// The text to write for `report`, which may be none. `now` dates the end of a wait in JSON.
    pub fn render(self, report: &Report, now: SystemTime) -> String {
        let warning = |event: &str| match self {
            Self::Terminal => format!("{CLEAR_LINE}warning: {report}\n"),
            Self::Log => format!("warning: {report}\n"),
            Self::Json => {
                json_line(&[
                    ("level", "warn".into()),
                    ("event", event.into()),
                    ("message", report.to_string().into()),
                ]) + "\n"
            }
        };
        match (self, report) {
            (Self::Terminal, Report::Waiting(wait)) => {
                format!("{CLEAR_LINE}{}{wait}{}", NO_WRAP.0, NO_WRAP.1)
            }
            (Self::Log, Report::Waiting(wait)) => format!("{wait}\n"),
            (Self::Json, Report::Waiting(wait)) => wait_json(wait, now) + "\n",
            (Self::Terminal, Report::Resumed) => CLEAR_LINE.into(),
            (_, Report::Resumed) => String::new(),
            (_, Report::StoreLost { .. }) => warning("store_lost"),
            (_, Report::StoreSlow { .. }) => warning("store_slow"),
            (_, Report::Incomplete { .. }) => warning("incomplete"),
            (_, Report::Deprecated { .. }) => warning("deprecated"),
            (_, Report::Stale { .. }) => warning("stale"),
        }
    }
}

fn wait_json(wait: &Wait, now: SystemTime) -> String {
    let resume_at = now
        .duration_since(SystemTime::UNIX_EPOCH)
        .ok()
        .and_then(|now| i64::try_from(seconds_up(now.saturating_add(wait.remaining))).ok())
        .and_then(|second| jiff::Timestamp::from_second(second).ok());
    json_line(&[
        ("level", "warn".into()),
        ("event", "rate_limit_wait".into()),
        ("kind", wait.limit.kind().into()),
        ("seconds", seconds_up(wait.remaining).into()),
        ("resume_at", resume_at.map(|at| at.to_string()).into()),
        ("writes_remaining", wait.writes_remaining.into()),
    ])
}

/// An object of the fields that are not null, in the order given.
pub(crate) fn json_line(fields: &[(&str, Value)]) -> String {
    let present = fields.iter().filter(|(_, value)| !value.is_null());
    let members: Vec<_> = present
        .map(|(name, value)| format!("\"{name}\":{value}"))
        .collect();
    format!("{{{}}}", members.join(","))
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = seconds_up(self.remaining);
        write!(f, "⏳ {} — resuming in ", self.limit.headline())?;
        if seconds >= 3600 {
            write!(f, "{}:", seconds / 3600)?;
        }
        write!(f, "{:02}:{:02}", seconds / 60 % 60, seconds % 60)?;
        match self.writes_remaining.filter(|writes| *writes > 0) {
            Some(1) => write!(f, " · 1 write remaining"),
            Some(writes) => write!(f, " · {writes} writes remaining"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting(wait) => wait.fmt(f),
            Self::Resumed => f.write_str("resuming"),
            Self::Incomplete { message }
            | Self::Deprecated { message }
            | Self::Stale { message } => f.write_str(&message.replace(char::is_control, " ")),
            Self::StoreLost { cause } => write!(
                f,
                "the store failed ({}); going on with this process's own limits and no cache until it is back",
                cause.replace(char::is_control, " ")
            ),
            Self::StoreSlow { round_trip } => write!(
                f,
                "the store takes {} ms to answer, so work that shares it goes slower than GitHub allows; use a nearer or less busy one",
                round_trip.as_millis()
            ),
        }
    }
}
