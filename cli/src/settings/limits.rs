//! A flag for each of the core's limits. Their defaults are the core's.

use std::time::Duration;

use clap::value_parser;
use ghpace_tokio::Limits;
use humantime::format_duration;

use super::values::{duration, positive_duration};

pub const HEADING: &str = "Limits";

const USUAL_BUDGET: u32 = 5000;

macro_rules! limit_options {
    ($($(#[$help:meta])* $name:ident: $kind:ty = $parser:expr,)*) => {
        #[derive(clap::Args)]
        #[command(next_help_heading = HEADING)]
        pub struct LimitOptions {
            $(
                $(#[$help])*
                #[arg(
                    long,
                    env = concat!("GHPACE_", stringify!($name)).to_uppercase(),
                    value_name = <$kind>::NAME,
                    value_parser = $parser,
                    default_value = Limits::default().$name.to_argument(),
                )]
                $name: $kind,
            )*
        }

        impl LimitOptions {
            pub fn resolve(&self) -> Limits {
                let mut limits = Limits::default();
                $(limits.$name = self.$name;)*
                limits
            }
        }
    };
}

limit_options! {
    /// Writes a minute, after a first burst of as many
    write_rate: u32 = value_parser!(u32).range(1..),
    /// The most writes in any minute, whatever --write-rate says
    write_window: u32 = value_parser!(u32).range(1..),
    /// Writes in flight at once, across processes
    concurrent_writes: u32 = value_parser!(u32).range(1..),
    /// The gap between writes that notify people, such as issues and comments
    notify_spacing: Duration = duration,
    /// The most such writes in any hour
    notify_per_hour: u32 = value_parser!(u32).range(1..),
    /// Requests in flight at once, across processes
    in_flight: u32 = value_parser!(u32).range(1..),
    /// Points a minute for each REST endpoint; a read costs one
    rest_points: u32 = value_parser!(u32).range(1..),
    /// Points a minute for GraphQL; a query costs one
    graphql_points: u32 = value_parser!(u32).range(1..),
    /// The points that a write or a mutation costs
    write_points: u32 = value_parser!(u32),
    /// Server time a minute, judged from response times
    server_time: Duration = duration,
    /// The part of that which GraphQL may take
    graphql_server_time: Duration = duration,
    /// A request this quick is not counted or held for its server time
    quick_response: Duration = duration,
    /// What is left unspent of a primary budget of 5,000, and the most of any
    reserve: u32 = value_parser!(u32),
    /// A small budget leaves only one part in this many; a --reserve above 100 lowers the default
    reserve_divisor: u32 = value_parser!(u32).range(1..),
    /// The first wait after a refusal that names no time; it doubles
    backoff: Duration = positive_duration,
    /// Where that doubling stops
    max_backoff: Duration = positive_duration,
    /// How far a backoff varies either way
    jitter_percent: u32 = value_parser!(u32).range(..=100),
    /// Retries after a 5xx or a lost connection, where repeating is safe
    retries: u32 = value_parser!(u32),
    /// The delay before the first retry; it doubles
    retry_delay: Duration = duration,
    /// Redirects followed for one request
    redirects: u32 = value_parser!(u32),
    /// Pacing is shown only when it lasts longer than this
    quiet_pacing: Duration = duration,
    /// How long a killed process's requests still count as in flight
    lease: Duration = positive_duration,
    /// The span of the limits that count by the minute
    minute: Duration = positive_duration,
    /// The span of the limits that count by the hour
    hour: Duration = positive_duration,
}

impl LimitOptions {
    /// Lets the whole reserve apply to a user's usual budget, and the same share to smaller ones.
    pub fn fit_divisor_to_reserve(&mut self) {
        let fitting = USUAL_BUDGET.checked_div(self.reserve).unwrap_or(u32::MAX);
        self.reserve_divisor = self.reserve_divisor.min(fitting.max(1));
    }
}

trait Value {
    const NAME: &str;

    fn to_argument(self) -> String;
}

impl Value for u32 {
    const NAME: &str = "N";

    fn to_argument(self) -> String {
        self.to_string()
    }
}

impl Value for Duration {
    const NAME: &str = "TIME";

    fn to_argument(self) -> String {
        format_duration(self).to_string().replace(' ', "")
    }
}
