//! `ghpace sandbox`: prints the URL, then serves until Ctrl-C or SIGTERM.

use std::io::{self, Write};
use std::net::SocketAddr;

use anyhow::Context;

use crate::sandbox::Sandbox;
use crate::settings::Options;
use crate::ui::{Exit, StopSignals, usage};

pub async fn run(listen: SocketAddr, options: &Options) -> anyhow::Result<Exit> {
    let mut options = options.sandbox_options.clone();
    options.listen = listen;
    // Whoever reads the URL may signal at once, so the handlers come first.
    let mut signals = StopSignals::new()?;
    let sandbox = Sandbox::start(options).with_context(|| format!("cannot listen on {listen}"));
    let sandbox = sandbox.map_err(usage)?;
    writeln!(io::stdout(), "{}", sandbox.url())?;
    signals.next().await;
    Ok(Exit::Done)
}
