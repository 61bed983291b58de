//! `ghpace login` and `ghpace logout`.

use crate::member;
use crate::settings::Options;
use crate::ui::Exit;

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  ghpace login https://relay.example.com

Your GitHub token goes to the relay this once, to show that you belong to its organisation.")]
pub struct Args {
    /// The relay's URL: https, or http on loopback
    url: String,
}

pub async fn log_in(args: Args, options: &Options) -> anyhow::Result<Exit> {
    member::log_in(&args.url, options)
        .await
        .map(|()| Exit::Done)
}

pub async fn log_out(options: &Options) -> anyhow::Result<Exit> {
    member::log_out(options).await.map(|()| Exit::Done)
}
