//! Limits that single routes have beside their budget. No header reports them.

use std::time::Duration;

const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

/// How often GitHub lets one kind of thing be done.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Quota {
    /// What is counted, in the plural.
    pub what: &'static str,
    /// How many every account may do in a period.
    pub count: u32,
    /// How many a paid organization, or one over a month old, may do, if that is more.
    pub raised: Option<u32>,
    /// The time over which they are counted.
    pub period: Duration,
    /// The path parameters for whose values it is counted apart. With none, it is the caller's.
    pub per: &'static [&'static str],
}

pub(super) static ORG_INVITATIONS: Quota = Quota {
    what: "invitations",
    count: 50,
    raised: Some(500),
    period: DAY,
    per: &["org"],
};

pub(super) static REPOSITORY_INVITATIONS: Quota = Quota {
    what: "invitations",
    count: 50,
    raised: None,
    period: DAY,
    per: &["owner", "repo"],
};

pub(super) static SARIF_UPLOADS: Quota = hourly("SARIF uploads", 1000);
pub(super) static AUDIT_LOG_QUERIES: Quota = hourly("queries of the audit log", 1750);
pub(super) static REVOCATIONS: Quota = hourly("requests to revoke credentials", 60);

const fn hourly(what: &'static str, count: u32) -> Quota {
    Quota {
        what,
        count,
        raised: None,
        period: HOUR,
        per: &[],
    }
}
