//! Who is asking, and how their HTTP client behaves.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;
use std::time::Duration;

use http::HeaderMap;
use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONNECTION, HOST, USER_AGENT};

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
    /// Whether it may time out on a write that is in flight, and then send it again.
    pub may_resend: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientKind {
    Gh,
    Curl,
    Octokit,
    PyGithub,
    /// Python's requests under another name: a plain script, or PyGithub with a `user_agent`.
    RenamedRequests,
    Other,
}

impl Caller {
    /// `hold` is how long to hold the request of a client whose timeout is not known, if the
    /// user has said. Most such clients wait for ever, and fail on a 403.
    pub(super) fn of(headers: &HeaderMap, address: Option<IpAddr>, hold: Option<Duration>) -> Self {
        let agent = headers.get(USER_AGENT);
        let name = agent.and_then(|agent| agent.to_str().ok());
        let kind = ClientKind::of(name.unwrap_or_default(), headers);
        let usual = match kind {
            ClientKind::Gh | ClientKind::Curl => None,
            ClientKind::Octokit => Some(NODE_PATIENCE),
            ClientKind::PyGithub => Some(PYGITHUB_PATIENCE),
            ClientKind::RenamedRequests | ClientKind::Other => hold,
        };
        let preferred = preferred_wait(headers);
        let mut id = DefaultHasher::new();
        (headers.get(AUTHORIZATION), address, agent).hash(&mut id);
        Self {
            id: id.finish(),
            address,
            kind,
            patience: preferred.or(usual),
            may_resend: kind.retries_by_itself() || (kind != ClientKind::Gh && preferred.is_none()),
        }
    }

    pub(super) fn into_pygithub(self) -> Self {
        let patience = self.patience.unwrap_or(Duration::MAX);
        Self {
            kind: ClientKind::PyGithub,
            patience: Some(patience.min(PYGITHUB_PATIENCE)),
            ..self
        }
    }
}

impl ClientKind {
    fn of(agent: &str, headers: &HeaderMap) -> Self {
        let starts = |names: &[&str]| names.iter().any(|name| agent.starts_with(name));
        match () {
            // An application's own name comes before Octokit's.
            () if agent.contains("octokit") && agent.contains(".js/") => Self::Octokit,
            () if starts(&["GitHub CLI", "go-gh"]) => Self::Gh,
            () if starts(&["curl/"]) => Self::Curl,
            () if starts(&["PyGithub"]) => Self::PyGithub,
            () if !starts(&["python-requests/"]) && is_from_requests(headers) => {
                Self::RenamedRequests
            }
            () => Self::Other,
        }
    }

    /// Whether it may sleep out a limit, and repeat a POST after a 5xx, without being asked to.
    pub fn retries_by_itself(self) -> bool {
        matches!(self, Self::Octokit | Self::PyGithub | Self::RenamedRequests)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gh => "gh",
            Self::Curl => "curl",
            Self::Octokit => "octokit",
            Self::PyGithub => "pygithub",
            Self::RenamedRequests | Self::Other => "other",
        }
    }
}

/// requests starts with its own default headers, in an order that no other common client has.
fn is_from_requests(headers: &HeaderMap) -> bool {
    let first = [HOST, USER_AGENT, ACCEPT_ENCODING, ACCEPT, CONNECTION];
    headers.keys().take(first.len()).eq(&first)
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
pub(super) mod tests {
    use super::*;

    pub const REQUESTS: &str = "accept-encoding:gzip accept:*/* connection:keep-alive";

    /// `others` are headers as `NAME:VALUE`, with spaces between them.
    pub fn caller(agent: &str, others: &str, hold: Option<u64>) -> Caller {
        let mut request = http::Request::get("/")
            .header(HOST, "localhost")
            .header(USER_AGENT, agent);
        for (name, value) in others.split(' ').filter_map(|it| it.split_once(':')) {
            request = request.header(name, value);
        }
        let hold = hold.map(Duration::from_secs);
        Caller::of(request.headers_ref().unwrap(), None, hold)
    }

    #[test]
    fn a_request_is_held_as_long_as_its_client_waits() {
        let octokit = "my-app octokit.js/5.0.7 octokit-core.js/7.0.6 Node.js/20";
        for (agent, others, hold, seconds) in [
            ("GitHub CLI 2.102.0", "", Some(7), None),
            ("curl/8.5.0", "", None, None),
            (octokit, "", None, Some(280)),
            ("PyGithub/Python", "", None, Some(10)),
            ("Python-urllib/3.11", "", None, None),
            ("Go-http-client/1.1", "", None, None),
            ("my-bot", REQUESTS, None, None),
            ("my-bot", REQUESTS, Some(7), Some(7)),
            ("Octokit Ruby Gem 9.2.0", "", Some(7), Some(7)),
            ("curl/8.5.0", "prefer:respond-async,Wait=3", None, Some(3)),
            ("PyGithub/Python", "prefer:wait=-1", None, Some(10)),
        ] {
            assert_eq!(
                caller(agent, others, hold).patience,
                seconds.map(Duration::from_secs),
                "{agent}, {others}"
            );
        }
    }
}
