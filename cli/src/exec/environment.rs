//! The child's environment.

use std::net::SocketAddr;

use ghpace_core::unstable::relay;
use ghpace_tokio::ApiUrl;
use tokio::process::Command;

use crate::credentials::Installation;
use crate::relay::HostPort;
use crate::sandbox;
use crate::settings::{APP_VARIABLES, LENT_APP_VARIABLE};

pub const TOKEN_VARIABLES: [&str; 4] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
];

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `github` is what stands behind the relay at `address`.
pub fn point_at(command: &mut Command, address: SocketAddr, github: &ApiUrl) {
    command
        .env("GITHUB_API_URL", format!("http://{address}"))
        .env("GITHUB_GRAPHQL_URL", format!("http://{address}/graphql"))
        .env(relay::URL, format!("http://{address}"))
        .env(relay::UPSTREAM, github.to_string());
}

/// Keeps the relay at `address` from any proxy, which would be sent the token unencrypted and would
/// look for the relay on its own loopback. What would exempt one of `intercepted` is taken out; the
/// relay's own proxy still applies it to other hosts.
pub fn set_no_proxy(command: &mut Command, address: SocketAddr, intercepted: &[HostPort]) {
    let exempts_api = |entry: &str| {
        let entry = entry.to_ascii_lowercase();
        let name = entry.split(':').next().unwrap_or_default();
        // Some clients compare the ends of names with no regard for dots.
        let end = name.trim_start_matches(['*', '.']);
        !name.is_empty() && intercepted.iter().any(|it| it.host.ends_with(end))
    };
    let own = address.ip().to_string();
    for (name, other_case) in [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")] {
        let given = variable(name).or_else(|| variable(other_case));
        let entries = given.iter().flat_map(|hosts| hosts.split([',', ' ']));
        let mut kept = Vec::from_iter(entries.filter(|it| !it.is_empty() && !exempts_api(it)));
        // Most clients take `*` for all hosts only if it stands alone.
        if kept != ["*"] {
            kept.push(&own);
        }
        command.env(name, kept.join(","));
    }
}

/// Gives the child the token that the relay takes for the App's, and tells a ghpace in it so.
pub fn lend_app(command: &mut Command, app: &Installation, relay_token: &str) {
    let owner = String::from_iter(app.owner.iter().map(|owner| format!(" @{owner}")));
    command.env(
        LENT_APP_VARIABLE,
        format!("{} {}{owner}", app.app_id, app.id),
    );
    command.envs(TOKEN_VARIABLES.map(|name| (name, relay_token)));
    for name in APP_VARIABLES {
        command.env_remove(name);
    }
}

/// Gives the child the sandbox's token, and no other.
pub fn hide_tokens(command: &mut Command) {
    command
        .env("GH_TOKEN", sandbox::TOKEN)
        .env("GITHUB_TOKEN", sandbox::TOKEN);
    for name in ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_HOST"] {
        command.env_remove(name);
    }
}
