//! Decides what becomes of a request to the proxy. It does no IO.

use std::fmt;
use std::net::Ipv6Addr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ghpace_tokio::ApiUrl;
use http::header::{PROXY_AUTHORIZATION, USER_AGENT};
use http::uri::{Authority, Scheme};
use http::{Method, request};
use sha2::{Digest, Sha256};

const USER: &str = "ghpace";
const HTTPS_PORT: u16 = 443;

/// A server, in one spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostPort {
    /// In lower case, with no brackets and no final dot.
    pub host: String,
    pub port: u16,
}

impl HostPort {
    /// `None` unless it is a host with at most a port, which is otherwise that of HTTPS.
    pub fn parse(authority: &Authority) -> Option<Self> {
        let port = match authority.as_str().strip_prefix(authority.host())? {
            "" => HTTPS_PORT,
            rest => rest.strip_prefix(':')?.parse().ok()?,
        };
        let host = authority.host().to_ascii_lowercase();
        let host = match host.strip_prefix('[') {
            Some(address) => address
                .strip_suffix(']')?
                .parse::<Ipv6Addr>()
                .ok()?
                .to_string(),
            None => {
                let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
                let name = host.trim_end_matches('.');
                (!name.is_empty() && name.chars().all(is_plain)).then(|| name.to_owned())?
            }
        };
        Some(Self { host, port })
    }

    /// The hosts of a GitHub's API, as a client would have them written in.
    pub fn of_api(github: &ApiUrl) -> Vec<Self> {
        let site = github.hostname();
        let api = ApiUrl::for_hostname(&site).unwrap_or_default();
        let urls = [api.to_string(), format!("https://uploads.{site}")];
        let host = |url: &String| Self::parse(api.resolve(url).ok()?.authority()?);
        urls.iter().filter_map(host).collect()
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Disposition {
    AskForPassword,
    Malformed,
    /// A CONNECT to the API: end its TLS here.
    Intercept,
    /// A CONNECT to anything else.
    Tunnel(HostPort),
    /// A request with a whole URL of the API, as some clients send in place of a CONNECT.
    Answer,
    /// The same, with any other URL.
    Forward(HostPort),
}

/// It has no `Debug`, since it holds a password.
pub struct ProxyPolicy {
    pub hosts: Vec<HostPort>,
    /// `USER:PASSWORD`. A tunnel is made with the user's own proxy login, so only the child may ask.
    pub login: String,
}

impl ProxyPolicy {
    pub fn new(hosts: Vec<HostPort>, password: &str) -> Self {
        let login = format!("{USER}:{password}");
        Self { hosts, login }
    }

    pub fn disposition(&self, head: &request::Parts) -> Disposition {
        if !self.has_login(head) {
            return Disposition::AskForPassword;
        }
        let Some(mut target) = head.uri.authority().and_then(HostPort::parse) else {
            return Disposition::Malformed;
        };
        let is_api = self.hosts.contains(&target);
        // An Enterprise Server has git on its API's host, and git has roots of its own.
        let agent = head.headers.get(USER_AGENT);
        let is_git = agent.is_some_and(|agent| agent.as_bytes().starts_with(b"git/"));
        match (head.method == Method::CONNECT, head.uri.scheme()) {
            (true, None) if is_api && !is_git => Disposition::Intercept,
            (true, None) => Disposition::Tunnel(target),
            (false, Some(scheme)) if *scheme == Scheme::HTTPS && is_api => Disposition::Answer,
            (false, Some(scheme)) if *scheme == Scheme::HTTPS => Disposition::Forward(target),
            (false, Some(scheme)) if *scheme == Scheme::HTTP => {
                target.port = head.uri.port_u16().unwrap_or(80);
                Disposition::Forward(target)
            }
            _ => Disposition::Malformed,
        }
    }

    /// Digests are compared, so that the time taken says nothing of the password.
    fn has_login(&self, head: &request::Parts) -> bool {
        let given = head.headers.get(PROXY_AUTHORIZATION).and_then(|value| {
            let (scheme, login) = value.to_str().ok()?.split_once(' ')?;
            let login = BASE64_STANDARD.decode(login.trim()).ok();
            login.filter(|_| scheme.eq_ignore_ascii_case("basic"))
        });
        given.is_some_and(|given| Sha256::digest(given) == Sha256::digest(&self.login))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn disposition(api: &str, line: &str, header: (&str, &str)) -> Disposition {
        let (method, target) = line.split_once(' ').unwrap();
        let login = format!("Basic {}", BASE64_STANDARD.encode("ghpace:secret"));
        let request = http::Request::builder().method(method).uri(target);
        let request = request.header(header.0, header.1);
        let request = request.header(PROXY_AUTHORIZATION, login).body(());
        let policy = ProxyPolicy::new(HostPort::of_api(&api.parse().unwrap()), "secret");
        policy.disposition(&request.unwrap().into_parts().0)
    }

    #[test]
    fn only_the_apis_own_hosts_are_intercepted() {
        use Disposition::*;
        let to = |host: &str, port| HostPort {
            host: host.into(),
            port,
        };
        for api in ["https://api.github.com", "http://127.0.0.1:9"] {
            for (line, expected) in [
                ("CONNECT api.github.com:443", Intercept),
                ("CONNECT Uploads.GitHub.com.:443", Intercept),
                ("CONNECT github.com:443", Tunnel(to("github.com", 443))),
                (
                    "CONNECT api.github.com:22",
                    Tunnel(to("api.github.com", 22)),
                ),
                (
                    "CONNECT a.api.github.com:443",
                    Tunnel(to("a.api.github.com", 443)),
                ),
                ("CONNECT [::1]:8443", Tunnel(to("::1", 8443))),
                ("CONNECT api.github.com@other.test:443", Malformed),
                ("CONNECT other.test:1.github.com", Malformed),
                ("CONNECT other.test:99999", Malformed),
                ("POST https://api.github.com/graphql", Answer),
                ("GET http://other.test/a", Forward(to("other.test", 80))),
                ("GET ftp://other.test/a", Malformed),
                ("GET /user", Malformed),
            ] {
                assert_eq!(disposition(api, line, ("a", "b")), expected, "{line}");
            }
        }
    }

    #[test]
    fn an_enterprise_server_is_intercepted_for_all_but_git() {
        let from =
            |agent, line| disposition("https://ghe.test:8443/api/v3", line, ("user-agent", agent));
        assert_eq!(
            from("curl/8", "CONNECT ghe.test:8443"),
            Disposition::Intercept
        );
        for (agent, line) in [
            ("git/2.47.3", "CONNECT ghe.test:8443"),
            ("curl/8", "CONNECT api.github.com:443"),
        ] {
            assert!(matches!(from(agent, line), Disposition::Tunnel(_)));
        }
    }

    #[test]
    fn another_password_opens_nothing() {
        let other = format!("Basic {}", BASE64_STANDARD.encode("ghpace:other"));
        for given in ["", "Basic", "Bearer secret", &other] {
            let header = ("proxy-authorization", given);
            assert_eq!(
                disposition("https://api.github.com", "CONNECT a.test:443", header),
                Disposition::AskForPassword
            );
        }
    }
}
