//! Who is asking, and how their HTTP client behaves.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;
use std::time::Duration;

use http::HeaderMap;
use http::header::{AUTHORIZATION, USER_AGENT};

use crate::http_syntax::header_list;

/// Node gives up on an answer after 300 s, and Octokit then sends the request again.
const NODE_PATIENCE: Duration = Duration::from_secs(280);
/// PyGithub does the same after 15 s.
const PYGITHUB_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub struct Caller {
    /// The same for one credential, address and program. Not the connection: a caller's writes keep
    /// their order however many it opens, and opening more buys it no more turns.
    pub id: u64,
    /// `None` on a Unix socket.
    pub address: Option<IpAddr>,
    pub kind: ClientKind,
    /// How long the request may be held. `None` is for as long as it takes.
    pub patience: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientKind {
    Gh,
    Curl,
    Octokit,
    PyGithub,
    Other,
}

impl Caller {
    /// `hold` is how long to hold the request of a client whose timeout is not known.
    pub(super) fn of(headers: &HeaderMap, address: Option<IpAddr>, hold: Duration) -> Self {
        let agent = headers.get(USER_AGENT);
        let name = agent.and_then(|agent| agent.to_str().ok());
        let kind = ClientKind::named(name.unwrap_or_default());
        let usual = match kind {
            ClientKind::Gh | ClientKind::Curl => None,
            ClientKind::Octokit => Some(NODE_PATIENCE),
            ClientKind::PyGithub => Some(PYGITHUB_PATIENCE),
            ClientKind::Other => Some(hold),
        };
        let mut id = DefaultHasher::new();
        (headers.get(AUTHORIZATION), address, agent).hash(&mut id);
        Self {
            id: id.finish(),
            address,
            kind,
            patience: preferred_wait(headers).or(usual),
        }
    }
}

impl ClientKind {
    fn named(agent: &str) -> Self {
        let starts = |names: &[&str]| names.iter().any(|name| agent.starts_with(name));
        match () {
            // An application's own name comes before Octokit's.
            () if agent.contains("octokit") && agent.contains(".js/") => Self::Octokit,
            () if starts(&["GitHub CLI", "go-gh"]) => Self::Gh,
            () if starts(&["curl/"]) => Self::Curl,
            () if starts(&["PyGithub"]) => Self::PyGithub,
            () => Self::Other,
        }
    }

    /// Whether it sleeps out a limit, and repeats a POST after a 5xx, without being asked to.
    pub fn retries_by_itself(self) -> bool {
        matches!(self, Self::Octokit | Self::PyGithub)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gh => "gh",
            Self::Curl => "curl",
            Self::Octokit => "octokit",
            Self::PyGithub => "pygithub",
            Self::Other => "other",
        }
    }
}

/// `Prefer: wait=SECONDS`, from RFC 7240.
fn preferred_wait(headers: &HeaderMap) -> Option<Duration> {
    header_list(headers, "prefer").find_map(|preference| {
        let (name, seconds) = preference.split(';').next()?.split_once('=')?;
        let seconds: u32 = seconds.trim_matches([' ', '"']).parse().ok()?;
        name.trim()
            .eq_ignore_ascii_case("wait")
            .then(|| Duration::from_secs(seconds.into()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_held_as_long_as_its_client_waits() {
        for (agent, prefer, seconds) in [
            ("GitHub CLI 2.102.0", "", None),
            ("curl/8.5.0", "", None),
            (
                "my-app octokit.js/5.0.7 octokit-core.js/7.0.6 Node.js/20",
                "",
                Some(280),
            ),
            ("PyGithub/Python", "", Some(10)),
            ("Octokit Ruby Gem 9.2.0", "", Some(7)),
            ("curl/8.5.0", "respond-async, Wait=3", Some(3)),
            ("PyGithub/Python", "wait=-1", Some(10)),
        ] {
            let request = http::Request::get("/")
                .header(USER_AGENT, agent)
                .header("prefer", prefer)
                .body(());
            let caller = Caller::of(request.unwrap().headers(), None, Duration::from_secs(7));
            assert_eq!(
                caller.patience,
                seconds.map(Duration::from_secs),
                "{agent}, {prefer}"
            );
        }
    }
}
