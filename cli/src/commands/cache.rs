//! `ghpace cache`.

use anyhow::Context;
use indicatif::HumanBytes;
use serde_json::json;

use crate::settings::Options;
use crate::ui::Exit;

pub const EXAMPLES: &str = "Example:\n  ghpace cache clear";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Remove every stored answer. What is known of the limits stays
    #[command(after_help = EXAMPLES)]
    Clear,
}

pub fn run(Command::Clear: Command, options: &Options) -> anyhow::Result<Exit> {
    let store = options.store()?;
    let cleared = store
        .cache_usage()
        .and_then(|usage| store.clear_cache().map(|()| usage));
    let usage = cleared.with_context(|| format!("cannot clear the cache in {store}"))?;
    let (entries, bytes) = (usage.entries(), usage.bytes());
    let size = HumanBytes(bytes);
    let message = format!("Removed {entries} cached answers ({size}) from {store}");
    let fields = json!({ "entries": entries, "bytes": bytes });
    options
        .console()
        .info_with("cache_cleared", &message, fields);
    Ok(Exit::Done)
}
