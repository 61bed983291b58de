//! Listing and revoking callers, directly in the store of a team's relay.

use std::io::{self, Write};
use std::path::Path;

use anyhow::bail;
use serde_json::json;

use super::audit::Audit;
use super::file::TeamFile;
use super::roster::{Roster, SharedRoster, short_id};
use crate::settings::Options;
use crate::ui::escape_controls;

/// Ends the tokens of `who`, a user or a caller's id. The audit log of `team_file` records it.
pub async fn revoke(
    who: String,
    team_file: Option<&Path>,
    options: &Options,
) -> anyhow::Result<()> {
    let (store, console) = (options.store()?, options.console());
    let file = team_file.map(TeamFile::read).transpose()?;
    let log = file.and_then(|file| file.audit_log);
    let audit = log
        .map(|log| Audit::open(Some(&log), console))
        .transpose()?;
    let is_who = move |name: &str| name.eq_ignore_ascii_case(who.trim());
    let remove = move |roster: &mut Roster, _| {
        roster.remove(|hash, caller| is_who(short_id(hash)) || is_who(&caller.user))
    };
    let removed = SharedRoster::new(store.clone()).change(remove).await?;
    if removed.is_empty() {
        bail!("no caller in {store} has that user name or id: see `ghpace team callers`");
    }
    for (hash, caller) in removed {
        let fields = json!({ "user": caller.user, "caller": short_id(&hash) });
        let message = format!("revoked {} of {}", short_id(&hash), caller.user);
        console.info_with("revoked", &message, fields.clone());
        if let Some(audit) = &audit {
            audit.record("revoked", fields);
        }
    }
    Ok(())
}

pub async fn list_callers(as_json: bool, options: &Options) -> anyhow::Result<()> {
    let store = options.store()?;
    let (roster, _) = SharedRoster::new(store.clone()).read().await?;
    if roster.callers.is_empty() {
        let message = format!("nobody has logged in to a relay whose store is {store}");
        options.console().info("no_callers", &message);
        return Ok(());
    }
    let time = |seconds: u64| {
        jiff::Timestamp::from_second(seconds.cast_signed())
            .unwrap_or_default()
            .to_string()
    };
    let mut callers = Vec::from_iter(&roster.callers);
    callers.sort_by_key(|(_, caller)| (&caller.user, caller.joined));
    let mut out = io::stdout().lock();
    if !as_json {
        let (id, joined, confirmed) = ("ID", "LOGGED IN", "LAST CONFIRMED");
        writeln!(out, "{id:12}  {joined:20}  {confirmed:20}  USER")?;
    }
    for (hash, caller) in callers {
        let (id, joined, confirmed) = (short_id(hash), time(caller.joined), time(caller.confirmed));
        if as_json {
            let row = json!({ "id": id, "user": caller.user, "team": caller.team, "logged_in": joined, "confirmed": confirmed });
            writeln!(out, "{row}")?;
        } else {
            let user = escape_controls(&caller.user);
            writeln!(out, "{id}  {joined}  {confirmed}  {user}")?;
        }
    }
    Ok(())
}
