//! What makes the child's clients use the relay as their proxy, and trust its certificate.

mod roots;

use std::fs;
use std::net::SocketAddr;

use anyhow::Context;
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

pub use self::roots::GENERAL as GENERAL_ROOTS_VARIABLE;
use super::environment::variable;
use crate::relay::{Interceptor, Listener, Protocol};
use crate::ui::Console;

/// The files and ports that the child's environment names.
pub struct Interception {
    /// The files last as long as this does.
    pub folder: TempDir,
    pub listeners: [Listener; 2],
}

impl Interception {
    pub fn set_up(
        command: &mut Command,
        interceptor: &Interceptor,
        console: &Console,
    ) -> anyhow::Result<Self> {
        let (proxy, address) = Listener::loopback(Protocol::Proxy)?;
        let url = format!("http://{}@{address}", interceptor.policy.login);
        command.env("HTTPS_PROXY", &url).env("https_proxy", &url);

        let folder =
            crate::gh_config::private_folder().context("cannot make a temporary folder")?;
        roots::add_root(command, &interceptor.root, folder.path(), console)
            .context("cannot write the run's certificates")?;

        let (direct, address) = Listener::loopback(Protocol::Intercepted)?;
        preload_in_node(command, interceptor, address, &folder)
            .context("cannot write what Node is to preload")?;
        Ok(Self {
            folder,
            listeners: [proxy, direct],
        })
    }
}

/// Node 20 obeys no proxy variable, and later ones do not for a client with an agent of its own.
fn preload_in_node(
    command: &mut Command,
    interceptor: &Interceptor,
    relay: SocketAddr,
    folder: &TempDir,
) -> anyhow::Result<()> {
    let hosts = interceptor.policy.hosts.iter();
    let hosts = Vec::from_iter(hosts.map(|it| json!({ "host": it.host, "port": it.port })));
    let relay = json!({ "host": relay.ip().to_string(), "port": relay.port() });
    let (path, source) = (
        folder.path().join("preload.cjs"),
        include_str!("preload.cjs"),
    );
    fs::write(
        &path,
        format!("{source}\nredirect({}, {relay});\n", json!(hosts)),
    )?;

    let path = path.to_str().context("TMPDIR is not valid UTF-8")?;
    let quoted = path.replace('\\', r"\\").replace('"', r#"\""#);
    // The last to load is the first to see a connection, which suits a run inside another.
    let earlier = variable("NODE_OPTIONS").unwrap_or_default();
    let options = format!("{earlier} --require \"{quoted}\"");
    command.env("NODE_OPTIONS", options.trim_start());
    Ok(())
}
