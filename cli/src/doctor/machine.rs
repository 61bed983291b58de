//! The store and the shim.

use std::time::Instant;

use indicatif::HumanBytes;

use super::Verdict;
use crate::settings::Options;
use crate::shim;

pub async fn store(options: &Options) -> Verdict {
    let store = match options.store() {
        Ok(store) if store.blocks() => store,
        Ok(_) if options.uses_default_store() => {
            return Verdict::Failed("the default one cannot be used, so nothing is shared: delete it, or name a --store".into());
        }
        Ok(_) => {
            return Verdict::Skipped("it is in memory, and shared with no other process".into());
        }
        Err(error) => return Verdict::Failed(format!("{error:#}")),
    };
    let name = store.to_string();
    let timed = tokio::task::spawn_blocking(move || {
        // The first may have to connect.
        store.cache_usage()?;
        let began = Instant::now();
        anyhow::Ok((store.cache_usage()?, began.elapsed()))
    });
    match timed.await.unwrap_or_else(|error| Err(error.into())) {
        Ok((cache, round_trip)) => Verdict::Ok(format!(
            "{name} answers in {:.2} ms; its cache holds {} of {}",
            round_trip.as_secs_f64() * 1000.0,
            HumanBytes(cache.bytes()),
            HumanBytes(cache.limit()),
        )),
        Err(error) => Verdict::Failed(format!("{error:#}")),
    }
}

pub fn shim() -> Verdict {
    match shim::check() {
        Ok(Some(shim)) => Verdict::Ok(format!("{} sends gh through ghpace", shim.display())),
        Ok(None) => Verdict::Skipped("it is not installed; `ghpace shim install` does that".into()),
        Err(error) => Verdict::Failed(format!("{error:#}")),
    }
}
