//! `ghpace dashboard`.

use std::io::{self, Write};
use std::net::SocketAddr;

use crate::relay::DASHBOARD;
use crate::session::Session;
use crate::settings::Options;
use crate::ui::Exit;
use crate::{dashboard, member};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ghpace dashboard
  ghpace dashboard --store redis://localhost --listen 7224
  ghpace dashboard --team

It prints a URL to open in a browser. It reads only the store, and sends no request to GitHub.")]
pub struct Args {
    /// The loopback address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = super::serve::address)]
    listen: SocketAddr,

    /// Print your link to the dashboard of the team's relay instead
    #[arg(long, conflicts_with = "listen")]
    team: bool,
}

pub async fn run(args: Args, options: &Options) -> anyhow::Result<Exit> {
    if args.team {
        let (relay, key) = member::dashboard_key(options).await?;
        writeln!(io::stdout(), "{relay}{DASHBOARD}#key={key}")?;
    } else {
        dashboard::run(&Session::for_viewing(options).await?, args.listen).await?;
    }
    Ok(Exit::Done)
}
