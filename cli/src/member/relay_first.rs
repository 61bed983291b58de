//! Asking the team's relay first. If anything goes wrong, the member's own token is used.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use ghpace_core::unstable::CallOptionsExt;
use ghpace_tokio::unstable::Shortcut;
use ghpace_tokio::{ApiUrl, Body, Client};
use http::header::{ACCEPT, CACHE_CONTROL, IF_NONE_MATCH};
use http::{Request, Response, StatusCode, request};
use parking_lot::Mutex;

use super::client_for;
use super::files::{ConfigDir, Login, TimestampFile};
use crate::settings::Options;
use crate::team_protocol::allowlist::{API_VERSION, AllowedRead};
use crate::team_protocol::path::RepoKey;
use crate::team_protocol::{
    API_HEADER, BufferedResponse, NOT_PUBLIC, REASON_HEADER, no_wait_options, requested_max_age,
};
use crate::ui::Console;

/// How long a relay that failed is left alone.
const FAILURE_COOLDOWN: Duration = Duration::from_secs(30);
/// How long a repository that the relay refused goes direct without asking.
const NOT_PUBLIC_TTL: Duration = Duration::from_mins(5);

pub struct RelayFirst {
    relay: Client,
    api: ApiUrl,
    config_dir: ConfigDir,
    timeout: Duration,
    /// The oldest answer that the options accept, if they say.
    max_age: Option<Duration>,
    console: Console,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_off: bool,
    has_warned: bool,
    failed: Option<Instant>,
    not_public: HashMap<RepoKey, Instant>,
}

impl RelayFirst {
    pub fn new(
        Login { relay, api, token }: Login,
        config_dir: ConfigDir,
        options: &Options,
    ) -> Self {
        let timeout = options.member.team_timeout;
        Self {
            relay: client_for(&relay, token, timeout),
            max_age: options.max_age(),
            console: options.console().clone(),
            // With --no-team, writes are still noted, for other commands that do ask the relay.
            state: Mutex::new(State {
                is_off: options.member.no_team,
                ..State::default()
            }),
            api,
            config_dir,
            timeout,
        }
    }

    async fn ask(&self, request: &request::Parts) -> Option<Response<Body>> {
        let read =
            AllowedRead::of(&self.api, request).filter(|read| self.is_worth_asking(&read.repo))?;
        let sent = BufferedResponse::send(&self.relay, self.request_for(&read, request)?);
        let answer = match tokio::time::timeout(self.timeout, sent).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) if error.is_limit() => return None,
            Ok(Err(_)) => return self.start_cooldown("cannot be reached"),
            Err(_) => {
                // Finding out costs the whole timeout, which the next command should not pay again.
                drop(self.config_dir.set(TimestampFile::RelaySlow));
                return self.start_cooldown("is slow");
            }
        };
        match (answer.head.status, answer.header(REASON_HEADER)) {
            _ if is_from_github(&answer) => {
                return Some(Response::from_parts(answer.head, answer.body.into()));
            }
            (StatusCode::FAILED_DEPENDENCY, Some(NOT_PUBLIC)) => {
                let not_public = &mut self.state.lock().not_public;
                not_public.retain(|_, when| when.elapsed() < NOT_PUBLIC_TTL);
                not_public.insert(read.repo, Instant::now());
            }
            (StatusCode::FAILED_DEPENDENCY, _) => {}
            (StatusCode::UNAUTHORIZED, _) => self.turn_off(&format!(
                "no longer knows you (run `ghpace login {}`)",
                self.relay.api()
            )),
            (status, _) => return self.start_cooldown(&format!("answered {}", status.as_u16())),
        }
        None
    }

    fn is_worth_asking(&self, repo: &RepoKey) -> bool {
        let state = self.state.lock();
        let has_cooled_down = |age: Option<Duration>| age.is_none_or(|age| age >= FAILURE_COOLDOWN);
        let not_public = state.not_public.get(repo);
        !state.is_off
            && not_public.is_none_or(|when| when.elapsed() >= NOT_PUBLIC_TTL)
            && has_cooled_down(state.failed.map(|when| when.elapsed()))
            && has_cooled_down(self.config_dir.age_of(TimestampFile::RelaySlow))
    }

    /// It is made afresh, so that no credential or other header of the member's goes along.
    fn request_for(&self, read: &AllowedRead, original: &request::Parts) -> Option<Request<()>> {
        let mut request = Request::get(read.target(&read.repo))
            .header(ACCEPT, read.media.media_type())
            .header(API_HEADER, self.api.to_string())
            .extension(no_wait_options().keep_links());
        // An answer from before the member's last write would hide that write from them.
        let ages = [
            self.config_dir.age_of(TimestampFile::LastWrite),
            self.max_age,
            requested_max_age(&original.headers),
        ];
        if let Some(age) = ages.into_iter().flatten().min() {
            request = request.header(CACHE_CONTROL, format!("max-age={}", age.as_secs()));
        }
        if let Some(version) = &read.api_version {
            request = request.header(API_VERSION, version);
        }
        for etag in original.headers.get_all(IF_NONE_MATCH) {
            request = request.header(IF_NONE_MATCH, etag);
        }
        request.body(()).ok()
    }

    fn start_cooldown<T>(&self, why: &str) -> Option<T> {
        self.state.lock().failed = Some(Instant::now());
        self.warn(why);
        None
    }

    fn turn_off(&self, why: &str) {
        self.state.lock().is_off = true;
        self.warn(why);
    }

    fn warn(&self, why: &str) {
        if !std::mem::replace(&mut self.state.lock().has_warned, true) {
            self.console.warn(
                "team_unusable",
                &format!("the team's relay {why}, so your own token is used"),
            );
        }
    }
}

/// A proxy on the way has its own 404s and login pages.
fn is_from_github(answer: &BufferedResponse) -> bool {
    match answer.head.status {
        StatusCode::OK | StatusCode::NOT_MODIFIED => !answer.is("text/html"),
        StatusCode::NOT_FOUND => answer.header(API_HEADER).is_some(),
        _ => false,
    }
}

impl Shortcut for RelayFirst {
    fn read<'a>(&'a self, request: &'a request::Parts) -> BoxFuture<'a, Option<Response<Body>>> {
        Box::pin(self.ask(request))
    }

    fn note_write(&self) {
        if let Err(error) = self.config_dir.set(TimestampFile::LastWrite) {
            self.turn_off(&format!(
                "might hide your writes, whose time cannot be noted ({error})"
            ));
        }
    }
}

impl fmt::Debug for RelayFirst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RelayFirst").field(self.relay.api()).finish()
    }
}
