//! The options of a relay, and of a member who asks a team's relay.

use std::time::Duration;

use super::values::{duration, positive_duration, size};

/// What `serve` and `exec` both let the user choose.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Relay")]
pub struct RelayOptions {
    /// How long to hold a request of a client whose timeout is not known [default: while it waits]
    #[arg(long, env = "GHPACE_HOLD", value_name = "TIME", value_parser = duration)]
    pub hold: Option<Duration>,

    /// Leave GitHub's own URLs in Link, Location and JSON
    #[arg(long, env = "GHPACE_NO_REWRITE", value_parser = clap::builder::BoolishValueParser::new())]
    pub no_rewrite: bool,

    /// The largest request body
    #[arg(long, env = "GHPACE_MAX_BODY", value_name = "SIZE", default_value = "2GiB", value_parser = size, hide_short_help = true)]
    pub max_body: u64,

    /// The most requests that may wait at once; one caller may have half of them
    #[arg(long, env = "GHPACE_MAX_QUEUE", value_name = "N", default_value_t = 4096, value_parser = clap::value_parser!(u32).range(2..=1_000_000), hide_short_help = true)]
    pub max_queue: u32,

    /// How long a connection may be idle, or stall in a request or an answer
    #[arg(long, env = "GHPACE_IDLE_TIMEOUT", value_name = "TIME", default_value = "90s", value_parser = positive_duration, hide_short_help = true)]
    pub idle_timeout: Duration,
}

#[derive(clap::Args)]
#[command(next_help_heading = "After `ghpace login`")]
pub struct MemberOptions {
    /// Do not ask the team's relay
    #[arg(long, env = "GHPACE_NO_TEAM", value_parser = clap::builder::BoolishValueParser::new(), hide_short_help = true)]
    pub no_team: bool,

    /// How long the team's relay has to answer, before your own token is used
    #[arg(long, env = "GHPACE_TEAM_TIMEOUT", value_name = "TIME", default_value = "5s", value_parser = positive_duration, hide_short_help = true)]
    pub team_timeout: Duration,
}
