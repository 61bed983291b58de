//! The child's environment.

use std::net::SocketAddr;

use ghpace_core::unstable::relay;
use ghpace_tokio::ApiUrl;
use tokio::process::Command;

use crate::sandbox;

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
    // A proxy would be sent the token unencrypted, and would look for the relay on its own loopback.
    for (name, other_case) in [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")] {
        match variable(name).or_else(|| variable(other_case)) {
            Some(hosts) if hosts == "*" => command.env(name, hosts),
            Some(hosts) => command.env(name, format!("{hosts},{}", address.ip())),
            None => command.env(name, address.ip().to_string()),
        };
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
