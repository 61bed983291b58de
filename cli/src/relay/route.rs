//! Where on GitHub a request goes. Only one user's own relay lets their gh go anywhere else.

use std::num::NonZeroUsize;

use ghpace_tokio::{ApiUrl, Error};
use http::header::{AUTHORIZATION, CACHE_CONTROL, COOKIE, LOCATION};
use http::uri::{Authority, Scheme};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, request};
use lru::LruCache;
use parking_lot::Mutex;

use super::hosts::is_loopback;
use super::reply::Rejection;
use super::rewrite::UrlMap;

const REST: &str = "/api/v3";
const UPLOADS: &str = "/api/uploads";
/// Downloads come from a few dozen storage hosts.
const MAX_DOWNLOAD_HOSTS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

pub struct Routes {
    api: ApiUrl,
    rest: String,
    /// `None` if the API takes its uploads itself.
    uploads: Option<String>,
    /// An API on loopback is a rehearsal: it answers for all of `sites`, and the real ones are never reached.
    is_loopback_api: bool,
    /// The GitHubs that gh may name on a Unix socket.
    sites: Vec<String>,
    /// Whether gh may reach any host, as it could without the relay: it fetches attestations and trust
    /// roots from hosts that no redirect names.
    reaches_any_host: bool,
    /// The hosts that GitHub has lately redirected gh to, each with its scheme.
    downloads: Mutex<LruCache<Authority, Scheme>>,
}

pub struct Route {
    pub uri: Uri,
    /// What turns GitHub's URLs into ones that lead back through the relay.
    pub urls: UrlMap,
}

impl Routes {
    pub fn new(api: &ApiUrl, other_sites: Vec<String>) -> Result<Self, Error> {
        let rest = api.to_string();
        let cloud = format!("https://uploads.{}", api.hostname());
        let uploads = match rest.strip_suffix(REST) {
            Some(root) => Some(format!("{root}{UPLOADS}")),
            None => api.resolve(&cloud).is_ok().then_some(cloud),
        };
        Ok(Self {
            is_loopback_api: api.resolve("")?.host().is_some_and(is_loopback),
            sites: other_sites
                .into_iter()
                .chain([api.hostname()])
                .map(|site| site.to_ascii_lowercase())
                .collect(),
            reaches_any_host: false,
            api: api.clone(),
            rest,
            uploads,
            downloads: LruCache::sparse(MAX_DOWNLOAD_HOSTS).into(),
        })
    }

    /// For a socket that only one user's processes can reach.
    pub fn for_one_user(self) -> Self {
        Self {
            reaches_any_host: true,
            ..self
        }
    }

    /// For a request to the relay's own `origin`, in github.com's layout or in Enterprise Server's.
    pub fn direct(&self, head: &request::Parts, origin: &str) -> Result<Route, Rejection> {
        let is_enterprise = head.uri.path().starts_with("/api/");
        let rest = format!("{origin}{}", if is_enterprise { REST } else { "" });
        self.on_api(head, rest, format!("{origin}{UPLOADS}"))
    }

    /// For a request on a Unix socket, where gh sends the traffic of every host.
    pub fn by_host(&self, head: &mut request::Parts, host: &Authority) -> Result<Route, Rejection> {
        // `elsewhere:1.github.com` ends like one of GitHub's hosts, and would connect to `elsewhere`.
        let port = host.port().map(|port| format!(":{port}"));
        if host.as_str() != format!("{}{}", host.host(), port.unwrap_or_default()) {
            return Err(malformed(format!("{host} is not a host and a port")));
        }
        let name = host.as_str().to_ascii_lowercase();
        let name = name.strip_suffix(":443").unwrap_or(&name);
        let is_under = |domain: &str| {
            name.strip_suffix(domain)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let site = self.sites.iter().find(|site| {
            is_under(site) || (*site == "github.com" && is_under("githubusercontent.com"))
        });
        let own_scheme = self.rest.split(':').next().unwrap_or_default();
        let is_api_of =
            |site| [format!("api.{site}"), format!("uploads.{site}")].contains(&name.to_owned());
        let scheme = match site {
            _ if self.api.resolve(&format!("{own_scheme}://{name}/")).is_ok() => {
                own_scheme.to_owned()
            }
            Some(_) if !self.is_loopback_api => "https".to_owned(),
            Some(site) if name == site && head.uri.path().starts_with("/api/") => {
                return self.direct(head, &format!("https://{site}"));
            }
            Some(site) if is_api_of(site) => {
                let uploads = format!("https://uploads.{site}");
                return self.on_api(head, format!("https://api.{site}"), uploads);
            }
            _ => self.download_scheme(head, host)?,
        };
        let uri = format!("{scheme}://{name}{}", target(head))
            .parse()
            .map_err(malformed)?;
        Ok(Route {
            uri,
            urls: UrlMap::default(),
        })
    }

    /// Lets gh follow the redirect in an answer.
    pub fn note_redirect(&self, headers: &HeaderMap) {
        if let Some(location) = headers.get(LOCATION)
            && let Ok(uri) = Uri::try_from(location.as_bytes())
            && let (Some(host), Some(scheme)) = (uri.authority(), uri.scheme())
        {
            self.downloads.lock().put(host.clone(), scheme.clone());
        }
    }

    fn download_scheme(
        &self,
        head: &mut request::Parts,
        host: &Authority,
    ) -> Result<String, Rejection> {
        let scheme = self.downloads.lock().peek(host).map(Scheme::to_string);
        let scheme = scheme.filter(|_| matches!(head.method, Method::GET | Method::HEAD));
        let scheme = scheme.or_else(|| self.scheme_elsewhere(host));
        // One user's gh sends a host only what it would send without the relay.
        if !self.reaches_any_host {
            head.headers.remove(AUTHORIZATION);
            head.headers.remove(COOKIE);
        }
        // A download's URL is signed and used once, so caching it would only waste room.
        head.headers
            .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        scheme.ok_or_else(|| {
            let why = format!("this relay serves {}, and does not go to {host}", self.api);
            Rejection::new(StatusCode::MISDIRECTED_REQUEST, why)
        })
    }

    /// A request on a socket does not say its scheme. A rehearsal stays on loopback.
    fn scheme_elsewhere(&self, host: &Authority) -> Option<String> {
        let scheme = match self.is_loopback_api {
            true if is_loopback(host.host()) => self.rest.split(':').next()?,
            true => return None,
            false => "https",
        };
        self.reaches_any_host.then(|| scheme.into())
    }

    /// `rest` and `uploads` are the roots of those two as the client knows them.
    fn on_api(
        &self,
        head: &request::Parts,
        rest: String,
        uploads: String,
    ) -> Result<Route, Rejection> {
        let target = target(head);
        let below = |prefix: &str| {
            target
                .strip_prefix(prefix)
                .filter(|tail| tail.is_empty() || tail.starts_with(['/', '?']))
        };
        let endpoint = below(REST).unwrap_or(target);
        let graphql = below("/graphql").or(below("/api/graphql"));
        let url = match (graphql, self.uploads.as_ref(), below(UPLOADS)) {
            (Some(tail), ..) => {
                format!("{}{tail}", self.api.resolve("graphql").map_err(malformed)?)
            }
            (_, Some(root), Some(tail)) => format!("{root}{tail}"),
            (_, Some(root), _) if head.method == Method::POST && is_assets(head.uri.path()) => {
                format!("{root}{endpoint}")
            }
            _ => format!("{}{endpoint}", self.rest),
        };
        let uploads = self.uploads.clone().map(|root| (root, uploads));
        let roots = uploads.into_iter().chain([(self.rest.clone(), rest)]);
        Ok(Route {
            uri: self.api.resolve(&url).map_err(malformed)?,
            urls: roots.collect(),
        })
    }
}

fn target(head: &request::Parts) -> &str {
    head.uri
        .path_and_query()
        .map_or("/", |target| target.as_str())
}

fn is_assets(path: &str) -> bool {
    matches!(
        path.split('/').collect::<Vec<_>>()[..],
        [.., "repos", _, _, "releases", _, "assets"]
    )
}

fn malformed(error: impl ToString) -> Rejection {
    Rejection::new(StatusCode::BAD_REQUEST, error)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes(api: &str) -> Routes {
        Routes::new(&api.parse().unwrap(), vec!["ghe.example".into()]).unwrap()
    }

    fn head(line: &str) -> request::Parts {
        let (method, target) = line.split_once(' ').unwrap();
        let request = http::Request::builder().method(method).uri(target);
        request.body(()).unwrap().into_parts().0
    }

    fn by_host(routes: &Routes, host: &str, line: &str) -> Option<String> {
        routes
            .by_host(&mut head(line), &host.parse().unwrap())
            .ok()
            .map(|route| route.uri.to_string())
    }

    #[test]
    fn either_layout_reaches_either_kind_of_github() {
        let cloud = routes("https://api.github.com");
        let server = routes("https://ghe.example/api/v3");
        // `@` is the path of a release's assets.
        let spelt = |text: &str| text.replace('@', "/repos/a/b/releases/1/assets?name=x");
        for (line, on_cloud, on_server) in [
            ("GET /user?a=1", "api.github.com/user?a=1", "/v3/user?a=1"),
            ("GET /api/v3/user", "api.github.com/user", "/v3/user"),
            (
                "GET //other.example/x",
                "api.github.com//other.example/x",
                "/v3//other.example/x",
            ),
            ("POST /graphql", "api.github.com/graphql", "/graphql"),
            ("POST /api/graphql", "api.github.com/graphql", "/graphql"),
            ("GET @", "api.github.com@", "/v3@"),
            ("POST @", "uploads.github.com@", "/uploads@"),
            ("POST /api/uploads@", "uploads.github.com@", "/uploads@"),
        ] {
            let head = head(&spelt(line));
            let to = |it: &Routes| it.direct(&head, "http://relay").unwrap().uri.to_string();
            assert_eq!(to(&cloud), spelt(&format!("https://{on_cloud}")));
            assert_eq!(
                to(&server),
                spelt(&format!("https://ghe.example/api{on_server}"))
            );
        }
        let escaping = head("GET /%2e%2e/../setup");
        assert!(server.direct(&escaping, "http://relay").is_err());
    }

    #[test]
    fn a_socket_reaches_only_githubs_hosts() {
        let routes = routes("https://api.github.com");
        for host in [
            "api.github.com",
            "uploads.github.com",
            "gist.githubusercontent.com",
            "ghe.example",
            "api.github.com:443",
        ] {
            assert_eq!(
                by_host(&routes, host, "GET /x"),
                Some(format!("https://{}/x", host.trim_end_matches(":443")))
            );
        }
        for host in [
            "notgithub.com",
            "github.com.example",
            "api.github.com:8443",
            "storage.example",
            "elsewhere.example:1.github.com",
            "[::1].github.com",
            "[::1].github.com:443",
        ] {
            assert_eq!(by_host(&routes, host, "GET /x"), None, "{host}");
        }
    }

    #[test]
    fn a_redirect_opens_its_host_for_reading() {
        let routes = routes("https://api.github.com");
        routes.note_redirect(&HeaderMap::from_iter([(
            LOCATION,
            HeaderValue::from_static("https://storage.example/a?sig=1"),
        )]));
        assert_eq!(
            by_host(&routes, "storage.example", "GET /a").as_deref(),
            Some("https://storage.example/a")
        );
        assert_eq!(by_host(&routes, "storage.example", "PUT /a"), None);
    }

    #[test]
    fn one_users_socket_reaches_other_hosts_with_just_what_gh_sent() {
        let real = routes("https://api.github.com").for_one_user();
        let mut head = head("GET /bundle?sig=1");
        head.headers
            .insert(AUTHORIZATION, HeaderValue::from_static("token a"));
        let route = real.by_host(&mut head, &"blob.example".parse().unwrap());
        assert_eq!(route.unwrap().uri, "https://blob.example/bundle?sig=1");
        assert_eq!(head.headers[AUTHORIZATION], "token a");

        let rehearsal = routes("http://127.0.0.1:9").for_one_user();
        assert_eq!(by_host(&rehearsal, "blob.example", "GET /a"), None);
        assert_eq!(
            by_host(&rehearsal, "127.0.0.1:10", "GET /a").as_deref(),
            Some("http://127.0.0.1:10/a")
        );
    }

    #[test]
    fn nothing_gets_past_a_stand_in() {
        let routes = routes("http://127.0.0.1:9");
        assert_eq!(
            by_host(&routes, "api.github.com", "GET /user").as_deref(),
            Some("http://127.0.0.1:9/user")
        );
        assert_eq!(
            by_host(&routes, "ghe.example", "GET /api/v3/user").as_deref(),
            Some("http://127.0.0.1:9/user")
        );
        assert_eq!(by_host(&routes, "github.com", "GET /login"), None);
        assert_eq!(
            by_host(&routes, "raw.githubusercontent.com", "GET /x"),
            None
        );
    }
}
