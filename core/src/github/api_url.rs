//! Where GitHub is, and which URLs are its own.

use core::net::IpAddr;
use std::fmt;
use std::str::FromStr;

use http::Uri;
use url::Url;

use crate::{Error, ErrorKind};

const ENTERPRISE_PREFIX: &str = "/api/v3";

/// The root of a GitHub REST API, such as `https://api.github.com` (the default) or
/// `https://github.example.com/api/v3`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiUrl {
    origin: Origin,
    prefix: String,
}

impl Default for ApiUrl {
    fn default() -> Self {
        let origin = Origin {
            secure: true,
            host: "api.github.com".into(),
            port: 443,
        };
        Self {
            origin,
            prefix: String::new(),
        }
    }
}

impl FromStr for ApiUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let uri = parse(text.trim())?;
        let origin = Origin::of(&uri)
            .filter(|origin| !is_dot_segment(&origin.host) && uri.query().is_none());
        let origin =
            origin.ok_or_else(|| invalid("an API URL is http(s)://HOST[/PATH], with no query"))?;
        Ok(Self {
            origin,
            prefix: uri.path().trim_end_matches('/').into(),
        })
    }
}

impl fmt::Display for ApiUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.prefix)
    }
}

impl ApiUrl {
    /// The API of the GitHub whose web pages are at `hostname`.
    pub fn for_hostname(hostname: &str) -> Result<Self, Error> {
        let hostname = hostname.trim().to_ascii_lowercase();
        if hostname.is_empty() || hostname.contains(['/', '?', '#']) {
            return Err(invalid(
                "a hostname is a name such as github.example.com, not a URL",
            ));
        }
        let site = hostname.strip_prefix("api.").unwrap_or(&hostname);
        if is_cloud(site) {
            format!("https://api.{site}").parse()
        } else {
            format!("https://{hostname}{ENTERPRISE_PREFIX}").parse()
        }
    }

    /// The API that `GITHUB_API_URL` or else `GH_HOST` names, if either does. `variable` reads the
    /// environment.
    pub fn discover(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, Error> {
        let variable = |name| variable(name).filter(|value| !value.trim().is_empty());
        let api = match (variable("GITHUB_API_URL"), variable("GH_HOST")) {
            (Some(url), _) => url
                .parse()
                .map_err(|error: Error| error.context("GITHUB_API_URL")),
            (None, Some(hostname)) => {
                Self::for_hostname(&hostname).map_err(|error| error.context("GH_HOST"))
            }
            (None, None) => return Ok(None),
        };
        api.map(Some)
    }

    /// The name under which gh knows this GitHub. A loopback URL stands in for github.com.
    pub fn hostname(&self) -> String {
        match self.cloud_site() {
            Some(site) => site.into(),
            None if self.origin.is_loopback() => "github.com".into(),
            None => self.origin.authority(),
        }
    }

    /// The URL of `endpoint`: a path, with or without its first slash; `graphql`; or a whole URL of
    /// this GitHub. Characters that a URL cannot hold are escaped.
    pub fn resolve(&self, endpoint: &str) -> Result<Uri, Error> {
        if endpoint.contains(char::is_control) {
            return Err(invalid("a path cannot hold a control character"));
        }
        let path = endpoint.split('?').next().unwrap_or_default();
        // `DELETE …/labels/..` would otherwise be aimed at the repository.
        if path.split('/').any(is_dot_segment) {
            return Err(invalid("a path cannot hold `.` or `..` as a segment"));
        }
        // A URL parser would drop or reread these, and so name another thing: `c#` is not `c`.
        let text = escape_bare_percents(endpoint)
            .replace('#', "%23")
            .replace('\\', "%5C")
            .replace(' ', "%20");
        let is_url = path
            .split_once("://")
            .is_some_and(|(scheme, _)| !scheme.contains('/'));
        let uri = match text.strip_prefix('/').unwrap_or(&text) {
            _ if is_url => parse(&text)?,
            "graphql" => parse(&self.graphql())?,
            path if path.starts_with('/') => {
                return Err(invalid("a path starts with one slash at most"));
            }
            path => parse(&format!("{self}/{path}"))?,
        };
        if !self.owns(&uri) {
            return Err(invalid(format!("the URL is not one of {self}")));
        }
        Ok(uri)
    }

    /// Whether `uri` belongs to this GitHub's API or its uploads host, and so may be sent its token.
    pub fn owns(&self, uri: &Uri) -> bool {
        Origin::of(uri).is_some_and(|origin| self.owns_origin(&origin))
    }

    /// Whether it is on this machine, where plain HTTP crosses no network.
    pub fn is_loopback(&self) -> bool {
        self.origin.is_loopback()
    }

    pub(crate) fn owns_origin(&self, other: &Origin) -> bool {
        let is_uploads = || {
            self.cloud_site()
                .is_some_and(|site| other.host.strip_prefix("uploads.") == Some(site))
                && (other.secure, other.port) == (self.origin.secure, self.origin.port)
        };
        *other == self.origin || is_uploads()
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }

    /// `path` as it would be on github.com.
    pub(crate) fn endpoint_of<'a>(&self, path: &'a str) -> &'a str {
        [
            self.prefix.as_str(),
            ENTERPRISE_PREFIX,
            "/api/uploads",
            "/api",
        ]
        .into_iter()
        .filter(|prefix| !prefix.is_empty())
        .find_map(|prefix| {
            path.strip_prefix(prefix)
                .filter(|rest| rest.starts_with('/'))
        })
        .unwrap_or(path)
    }

    /// Whether this is an Enterprise Server, which has tokens of its own.
    pub(crate) fn is_enterprise_server(&self) -> bool {
        self.cloud_site().is_none() && !self.origin.is_loopback()
    }

    fn cloud_site(&self) -> Option<&str> {
        self.origin
            .host
            .strip_prefix("api.")
            .filter(|site| is_cloud(site))
    }

    fn graphql(&self) -> String {
        match self.prefix.strip_suffix(ENTERPRISE_PREFIX) {
            Some(root) => format!("{}{root}/api/graphql", self.origin),
            None => format!("{self}/graphql"),
        }
    }
}

/// A `%` that starts no escape stands for itself, as in a label called `100%`.
fn escape_bare_percents(text: &str) -> String {
    let mut parts = text.split('%');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |escaped, part| {
        let digits = part.bytes().take(2).filter(u8::is_ascii_hexdigit).count();
        escaped + if digits == 2 { "%" } else { "%25" } + part
    })
}

fn is_cloud(site: &str) -> bool {
    site == "github.com" || site.ends_with(".ghe.com")
}

fn is_dot_segment(segment: &str) -> bool {
    [".", "..", "%2e", ".%2e", "%2e.", "%2e%2e"]
        .iter()
        .any(|dots| segment.eq_ignore_ascii_case(dots))
}

/// Errors never quote the URL, which may hold a secret.
fn parse(text: &str) -> Result<Uri, Error> {
    to_uri(Url::parse(text).map_err(|error| invalid(format!("not a URL: {error}")))?)
}

/// Where a `Location` or a `Link` in the answer to `base` points.
pub(crate) fn join(base: &Uri, reference: &str) -> Option<Uri> {
    to_uri(Url::parse(&base.to_string()).ok()?.join(reference).ok()?).ok()
}

fn to_uri(url: Url) -> Result<Uri, Error> {
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid("a URL cannot hold a user name or a password"));
    }
    Uri::try_from(String::from(url)).map_err(|error| invalid(format!("not a URL: {error}")))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message.into())
}

/// A scheme, host and port, in one spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub(crate) secure: bool,
    host: String,
    port: u16,
}

impl Origin {
    pub(crate) fn of(uri: &Uri) -> Option<Self> {
        let secure = match uri.scheme_str()? {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let port = uri.port_u16().unwrap_or(default_port(secure));
        Some(Self {
            secure,
            host: uri.host()?.to_ascii_lowercase(),
            port,
        })
    }

    pub(crate) fn is_loopback(&self) -> bool {
        let address = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }

    fn authority(&self) -> String {
        if self.port == default_port(self.secure) {
            self.host.clone()
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }
}

fn default_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "http{}://{}",
            if self.secure { "s" } else { "" },
            self.authority()
        )
    }
}
