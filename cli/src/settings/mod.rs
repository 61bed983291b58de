//! The options that every command takes, before or after its name.

mod app;
mod caller;
mod file;
mod keys;
mod limits;
mod relay;
pub mod sandbox;
mod values;

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, ValueHint};
use etcetera::BaseStrategy;
use ghpace_core::unstable::with_token_series;
use ghpace_tokio::{ApiUrl, Config, Store};

use self::app::AppOptions;
pub use self::app::{
    APP_KEY_VARIABLE, APP_VARIABLES, LENT_APP_VARIABLE, NamedApp, NamedInstallation,
    RELAY_TOKEN_VARIABLE,
};
use self::caller::CallerOptions;
use self::file::Setting;
pub use self::file::{ConfigFile, read_if_present};
pub use self::keys::{COMMAND_KEYS, map_keys};
pub use self::limits::HEADING as LIMITS_HEADING;
use self::limits::LimitOptions;
use self::relay::MemberOptions;
pub use self::relay::RelayOptions;
pub use self::values::{duration, size};
use crate::ui::{Console, ProgressForm, actions, usage};

/// A long plan of reads would otherwise grow the process to the size of a cache on disk.
const MEMORY_CACHE_BYTES: u64 = 16 << 20;

const API_URL: &str = "--api-url (GITHUB_API_URL)";

/// It has no `Debug`, since `store` may hold a password.
#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Options {
    /// GitHub's API [default: https://api.github.com]
    #[arg(long, env = "GITHUB_API_URL", value_name = "URL")]
    api_url: Option<String>,

    /// Another GitHub, such as an Enterprise Server, by the host of its pages
    #[arg(long, env = "GH_HOST", value_name = "HOST", hide_short_help = true)]
    pub hostname: Option<String>,

    /// The most that a run may sleep for limits
    ///
    /// All of its waits count together. 0 refuses every one, and `unlimited` none. Pacing within
    /// the minute's limits does not count.
    #[arg(long, env = "GHPACE_MAX_WAIT", value_name = "TIME", default_value = "15m", value_parser = values::max_wait)]
    pub max_wait: Duration,

    /// Who goes first when work shares the limits [default: low for `batch` and a journal, else normal]
    ///
    /// Low gives way to normal, but keeps one turn in five. It also leaves 5% of each minute's
    /// limits, and twice the reserve, so that a single call beside it need not wait.
    #[arg(
        long,
        env = "GHPACE_PRIORITY",
        value_name = "PRIORITY",
        hide_short_help = true,
        ignore_case = true
    )]
    pub priority: Option<Priority>,

    /// Where limits and answers are shared: memory, FILE or redis://…
    ///
    /// By default it is an SQLite file in the user's cache directory.
    #[arg(long, env = "GHPACE_STORE", value_name = "STORE", value_hint = ValueHint::FilePath)]
    store: Option<String>,

    /// Whose token this is. Tokens of different users need not share one pace
    #[arg(
        long,
        env = "GHPACE_IDENTITY",
        value_name = "NAME",
        hide_short_help = true
    )]
    pub identity: Option<String>,

    /// Use a stored answer this young without asking GitHub
    ///
    /// By default every read asks, which is free if nothing has changed.
    #[arg(long, env = "GHPACE_CACHE", value_name = "TIME", value_parser = duration)]
    cache: Option<Duration>,

    /// Reuse a GraphQL answer for this long, while free REST reads show no change
    ///
    /// A few fields, such as display names and reactions, can then be this old.
    #[arg(long, env = "GHPACE_REVALIDATE_GRAPHQL", value_name = "TIME", value_parser = duration, hide_short_help = true)]
    pub revalidate_graphql: Option<Duration>,

    /// In a limit or an outage, use a stored answer this young instead of waiting
    #[arg(long, env = "GHPACE_STALE_IF_ERROR", value_name = "TIME", value_parser = duration, hide_short_help = true)]
    stale_if_error: Option<Duration>,

    /// Neither keep nor use answers
    #[arg(long, env = "GHPACE_NO_CACHE", value_parser = clap::builder::BoolishValueParser::new(), hide_short_help = true)]
    no_cache: bool,

    /// How waits are shown on stderr
    #[arg(
        long,
        env = "GHPACE_PROGRESS",
        value_name = "FORM",
        default_value = "auto",
        ignore_case = true
    )]
    progress: ProgressForm,

    /// Rehearse against a built-in stand-in for GitHub
    ///
    /// It needs no token and keeps no state. `ghpace sandbox --help` lists its flags.
    #[arg(long, env = "GHPACE_SANDBOX", value_parser = clap::builder::BoolishValueParser::new())]
    pub sandbox: bool,

    /// A TOML file of these options [default: ~/.config/ghpace/config.toml]
    ///
    /// Each line sets one option or limit by its long name, as in max-wait = "30m".
    #[arg(
        long,
        env = "GHPACE_CONFIG",
        value_name = "FILE",
        hide_short_help = true
    )]
    config: Option<PathBuf>,

    /// The most that the cache holds [default: 512MiB, or 16MiB in memory]
    #[arg(long, env = "GHPACE_CACHE_SIZE", value_name = "SIZE", value_parser = size, hide_short_help = true)]
    cache_size: Option<u64>,

    /// How long a connection may stall
    #[arg(long, env = "GHPACE_TIMEOUT", value_name = "TIME", default_value = "60s", value_parser = values::positive_duration, hide_short_help = true)]
    pub timeout: Duration,

    /// Let the token travel over plain HTTP beyond loopback
    #[arg(long, hide_short_help = true)]
    allow_plain_http: bool,

    #[command(flatten)]
    pub callers: CallerOptions,

    #[command(flatten)]
    app: AppOptions,

    #[command(flatten)]
    pub member: MemberOptions,

    #[command(flatten)]
    limits: LimitOptions,

    #[command(flatten)]
    pub sandbox_options: sandbox::SandboxOptions,

    #[arg(skip)]
    console: OnceLock<Console>,

    /// The lines of the configuration file that nothing overrode.
    #[arg(skip)]
    file_settings: Vec<Setting>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Priority {
    Low,
    Normal,
}

impl Options {
    /// Where two options say the same thing, a flag beats the environment, which beats the file.
    pub fn apply_precedence(
        &mut self,
        matches: &ArgMatches,
        mut file_settings: Vec<Setting>,
    ) -> Result<(), clap::Error> {
        let source = |id: &str| matches.value_source(id);
        // One command's own options are not among these matches.
        let is_default = |id: &str| {
            matches.ids().any(|it| it == id) && source(id) == Some(ValueSource::DefaultValue)
        };
        file_settings.retain(|setting| is_default(setting.id.as_str()));
        self.file_settings = file_settings;
        if source("hostname") > source("api_url") {
            self.api_url = None;
        }
        if source("cache") > source("no_cache") {
            self.no_cache = false;
        }
        let is_in_file = |id| self.file_settings.iter().any(|setting| setting.id == id);
        if source("reserve_divisor") == Some(ValueSource::DefaultValue)
            && !is_in_file("reserve_divisor")
        {
            self.limits.fit_divisor_to_reserve();
        }
        // Someone who did not type --sandbox may believe that the work is real.
        if self.sandbox && source("sandbox") != Some(ValueSource::CommandLine) {
            let origin = self.origin("sandbox", "GHPACE_SANDBOX");
            let message = format!("{origin} makes this a rehearsal: nothing reaches GitHub");
            self.console().warn("sandbox", &message);
        }
        // Someone who typed a --sandbox-* flag believes that they are rehearsing, so send nothing real.
        let is_typed = |id: &&str| source(id) == Some(ValueSource::CommandLine);
        let stray = matches
            .ids()
            .map(clap::Id::as_str)
            .filter(|id| id.starts_with("sandbox-") && *id != "sandbox-options")
            .find(is_typed);
        match stray.filter(|_| !self.sandbox && matches.subcommand_name() != Some("sandbox")) {
            Some(flag) => Err(clap::Error::raw(
                ErrorKind::MissingRequiredArgument,
                format!("--{flag} needs --sandbox\n"),
            )),
            None => Ok(()),
        }
    }

    /// Where the user gave an option, for a message about its value.
    fn origin(&self, id: &str, otherwise: &str) -> String {
        let setting = self.file_settings.iter().find(|setting| setting.id == id);
        setting.map_or(otherwise, |it| &it.place).to_owned()
    }

    pub fn console(&self) -> &Console {
        self.console.get_or_init(|| Console::new(self.progress))
    }

    /// The GitHub that the options name, whether or not a sandbox stands in for it.
    pub fn api(&self) -> anyhow::Result<ApiUrl> {
        let (option, api) = match (&self.api_url, &self.hostname) {
            (Some(url), _) if !url.contains("://") => {
                let option = self.origin("api_url", API_URL);
                let advice =
                    "write the whole URL, as in https://HOST/api/v3 or http://127.0.0.1:4000";
                return Err(usage(anyhow::anyhow!("{option}: {advice}")));
            }
            (Some(url), _) => (self.origin("api_url", API_URL), url.parse()),
            (None, Some(hostname)) => (
                self.origin("hostname", "--hostname (GH_HOST)"),
                ApiUrl::for_hostname(hostname),
            ),
            (None, None) => return Ok(ApiUrl::default()),
        };
        api.map_err(|error| usage(anyhow::Error::new(error).context(option)))
    }

    pub fn config(&self, api: ApiUrl) -> Config {
        let config = Config::default()
            .api(api)
            .limits(self.limits.resolve())
            .max_wait(self.max_wait)
            .priority(match self.priority {
                Some(Priority::Low) => ghpace_tokio::Priority::Low,
                Some(Priority::Normal) | None => ghpace_tokio::Priority::Normal,
            })
            .cache_ttl(self.cache.unwrap_or_default())
            .revalidate_graphql(self.revalidate_graphql.unwrap_or_default())
            .stale_if_error(self.stale_if_error.unwrap_or_default())
            .allow_plain_http(self.allow_plain_http);
        let config = self.identity.iter().fold(config, Config::identity);
        // Each job has a new GITHUB_TOKEN. An identity would tie its budgets to the job's other tokens.
        let series = actions::is_running().then(|| {
            let repository = env::var("GITHUB_REPOSITORY").unwrap_or_default();
            format!("actions:{repository}")
        });
        let config = series.into_iter().fold(config, with_token_series);
        let config = self.callers.apply(config);
        if self.no_cache {
            config.no_cache()
        } else {
            config
        }
    }

    /// How long a stored answer is used without asking. `None` if there is no cache.
    pub fn cache_ttl(&self) -> Option<Duration> {
        (!self.no_cache).then(|| self.cache.unwrap_or_default())
    }

    /// The oldest answer that the user accepts, if they said.
    pub fn max_age(&self) -> Option<Duration> {
        if self.no_cache {
            Some(Duration::ZERO)
        } else {
            self.cache
        }
    }

    pub fn store(&self) -> anyhow::Result<Store> {
        let store = match &self.store {
            _ if self.sandbox => Ok(Store::memory()),
            Some(spec) => Store::open(spec),
            None => self.default_store(),
        };
        let store = store.map_err(|error| {
            usage(anyhow::Error::new(error).context(self.origin("store", "cannot use the store")))
        })?;
        let in_memory = (!store.blocks()).then_some(MEMORY_CACHE_BYTES);
        let limit = self.cache_size.or(in_memory);
        Ok(limit.into_iter().fold(store, Store::with_cache_limit))
    }

    pub fn uses_default_store(&self) -> bool {
        self.store.is_none() && !self.sandbox
    }

    /// The user did not choose this file, so if it is not a store, the work goes on in memory.
    fn default_store(&self) -> Result<Store, ghpace_store::Error> {
        let trouble = match etcetera::choose_base_strategy() {
            Ok(places) => {
                match Store::sqlite(places.cache_dir().join("ghpace").join("store.sqlite")) {
                    // It may be a damaged store of ours, or someone else's file, so it is left as it is.
                    Err(error) if error.kind() == ghpace_store::ErrorKind::Foreign => {
                        format!("{error}; delete it, or name a --store")
                    }
                    opened => return opened,
                }
            }
            Err(error) => format!("{error}; name a --store"),
        };
        let message = format!("this process shares no limits with others: {trouble}");
        self.console().warn("store_lost", &message);
        Ok(Store::memory())
    }
}
