//! Whose request this is.

use http::header::USER_AGENT;
use http::{HeaderMap, HeaderValue};

use crate::tag::Tag;
use crate::{CallOptions, Config};

/// The header in which a relay's client names itself. It never goes on to GitHub.
pub(crate) const HEADER: &str = "ghpace-caller";
/// Requests that ghpace makes for its own sake.
const ITSELF: &str = "(ghpace itself)";

/// Where a process was started, for the requests that it makes or relays.
#[derive(Clone, Debug, Default)]
pub(crate) struct Launch {
    pub(crate) parent: Option<String>,
    pub(crate) directory: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    name: &'a [u8],
    directory: Option<&'a str>,
}

impl<'a> Caller<'a> {
    /// `header` is the request's [`HEADER`].
    pub(crate) fn of(
        options: &'a CallOptions,
        header: Option<&'a HeaderValue>,
        headers: &'a HeaderMap,
        config: &'a Config,
    ) -> Self {
        if let Some(name) = given_name(options, header, config) {
            return Self {
                name,
                directory: None,
            };
        }
        let user_agent = headers.get(USER_AGENT).and_then(|it| it.to_str().ok());
        let user_agent = user_agent.unwrap_or_default();
        let name = agent_in(user_agent).or(config.launch.parent.as_deref());
        Self {
            name: name.unwrap_or_else(|| product_in(user_agent)).as_bytes(),
            directory: config.launch.directory.as_deref(),
        }
    }

    pub(crate) fn tag(self) -> Tag {
        Tag::of([self.name, self.directory.unwrap_or_default().as_bytes()])
    }

    pub(crate) fn name(self) -> String {
        let name = String::from_utf8_lossy(self.name);
        match self.directory {
            Some(directory) => format!("{name} in {directory}"),
            None => name.into_owned(),
        }
    }
}

/// The name that someone chose for the request's caller, if any.
pub(crate) fn given_name<'a>(
    options: &'a CallOptions,
    header: Option<&'a HeaderValue>,
    config: &'a Config,
) -> Option<&'a [u8]> {
    let names = [
        options.is_overhead.then_some(ITSELF.as_bytes()),
        options.caller_name.as_deref().map(str::as_bytes),
        header.map(HeaderValue::as_bytes),
        config.caller.as_deref().map(str::as_bytes),
    ];
    let mut names = names.into_iter().flatten().map(<[u8]>::trim_ascii);
    names.find(|name| !name.is_empty())
}

/// Under a coding agent, gh ends its `User-Agent` in `Agent/NAME`.
fn agent_in(user_agent: &str) -> Option<&str> {
    let mut words = user_agent.rsplit(' ');
    words.find_map(|word| word.strip_prefix("Agent/").filter(|name| !name.is_empty()))
}

/// The program that a `User-Agent` names first, without its version.
fn product_in(user_agent: &str) -> &str {
    match user_agent.split([' ', '/']).next() {
        _ if user_agent.starts_with("GitHub CLI") => "gh",
        Some("") | None => "(unnamed)",
        Some(product) => product,
    }
}
