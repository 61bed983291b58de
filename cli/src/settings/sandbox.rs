//! The sandbox's flags. Each name and id starts with `sandbox`, since they stand beside every command's own.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU64;
use std::time::Duration;

/// The limits that the sandbox enforces and the faults that it injects. The defaults are GitHub's.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "sandbox-options")]
pub struct SandboxOptions {
    /// Where to listen; loopback only. Only the `sandbox` command has a flag for it.
    #[arg(skip = Self::default().listen)]
    pub listen: SocketAddr,

    /// Writes a minute
    #[arg(id = "sandbox-write-limit", long, value_name = "N", help_heading = HEADING)]
    #[arg(default_value_t = Self::default().write_limit)]
    pub write_limit: u64,

    /// New issues, pull requests, comments and reviews an hour
    #[arg(id = "sandbox-content-limit", long, value_name = "N", help_heading = HEADING)]
    #[arg(default_value_t = Self::default().content_limit)]
    pub content_limit: u64,

    /// Points a minute for each REST endpoint; GraphQL's 2,000 scale with it
    #[arg(id = "sandbox-points", long, value_name = "N", help_heading = HEADING)]
    #[arg(default_value_t = Self::default().points)]
    pub points: u64,

    /// Requests in flight
    #[arg(id = "sandbox-in-flight", long, value_name = "N", help_heading = HEADING)]
    #[arg(default_value_t = Self::default().in_flight)]
    pub in_flight: usize,

    /// Server time a minute, of which GraphQL may take two thirds
    #[arg(id = "sandbox-server-time", long, value_name = "TIME", help_heading = HEADING)]
    #[arg(default_value = "90s", value_parser = duration)]
    pub server_time: Duration,

    /// Each user's primary budget; it caps the search and anonymous budgets too
    #[arg(id = "sandbox-budget", long, value_name = "N", help_heading = HEADING)]
    #[arg(default_value_t = Self::default().budget)]
    pub budget: u64,

    /// How long a primary budget lasts
    #[arg(id = "sandbox-reset", long, value_name = "TIME", help_heading = HEADING)]
    #[arg(default_value = "1h", value_parser = duration)]
    pub reset: Duration,

    /// How long the other limits' minute lasts; their hour is 60 of these
    #[arg(id = "sandbox-minute", long, value_name = "TIME", help_heading = HEADING)]
    #[arg(default_value = "60s", value_parser = duration)]
    pub minute: Duration,

    /// The shortest block after a secondary limit; it lasts until the window has room
    #[arg(id = "sandbox-penalty", long, value_name = "TIME", help_heading = HEADING)]
    #[arg(default_value = "60s", value_parser = duration)]
    pub penalty: Duration,

    /// Refuse without saying for how long
    #[arg(id = "sandbox-no-retry-after", long, help_heading = HEADING)]
    pub no_retry_after: bool,

    /// Enforce and report no limits, as Enterprise Server does by default
    #[arg(id = "sandbox-unlimited", long, help_heading = HEADING)]
    pub unlimited: bool,

    /// Take any path, body and GraphQL field, not only those that GitHub describes
    #[arg(id = "sandbox-lenient", long, help_heading = HEADING)]
    pub lenient: bool,

    /// Refuse every Nth request with a secondary limit
    #[arg(id = "sandbox-refuse-every", long, value_name = "N", help_heading = HEADING)]
    pub refuse_every: Option<NonZeroU64>,

    /// Answer every Nth request with a 502, after it took effect
    #[arg(id = "sandbox-fail-every", long, value_name = "N", help_heading = HEADING)]
    pub fail_every: Option<NonZeroU64>,

    /// The network's part of each round trip, which is not server time
    #[arg(id = "sandbox-latency", long, value_name = "TIME", help_heading = HEADING)]
    #[arg(default_value = "0s", value_parser = duration)]
    pub latency: Duration,

    /// The server's part of each round trip, which counts toward --sandbox-server-time
    #[arg(id = "sandbox-processing-time", long, value_name = "TIME", help_heading = HEADING)]
    #[arg(default_value = "0s", value_parser = duration)]
    pub processing_time: Duration,

    /// Sample items in a collection that is listed before anything was written to it
    #[arg(id = "sandbox-items", long, value_name = "N", help_heading = HEADING)]
    #[arg(default_value_t = Self::default().items)]
    pub items: u16,

    /// How long an App installation's token lasts; ghpace counts on at least 20s
    #[arg(id = "sandbox-token-lifetime", long, value_name = "TIME", help_heading = HEADING)]
    #[arg(default_value = "1h", value_parser = duration)]
    pub token_lifetime: Duration,

    /// For this long after a refusal, a request is taken to have been on its way, and is no early send.
    #[arg(skip = Self::default().grace)]
    pub grace: Duration,
}

const HEADING: &str = "Sandbox";

impl Default for SandboxOptions {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            write_limit: 80,
            content_limit: 500,
            points: 900,
            in_flight: 100,
            server_time: Duration::from_secs(90),
            budget: 5000,
            reset: Duration::from_hours(1),
            minute: Duration::from_mins(1),
            penalty: Duration::from_mins(1),
            no_retry_after: false,
            unlimited: false,
            lenient: false,
            refuse_every: None,
            fail_every: None,
            latency: Duration::ZERO,
            processing_time: Duration::ZERO,
            items: 250,
            token_lifetime: Duration::from_hours(1),
            grace: Duration::from_millis(500),
        }
    }
}

/// The bound keeps all later arithmetic on times from overflowing.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if duration > Duration::from_hours(365 * 24) {
        return Err("at most 365 days".into());
    }
    Ok(duration)
}
