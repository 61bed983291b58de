//! Reads what earlier runs did. Only the places of their answers stay in memory.

use std::collections::HashMap;
use std::io;

use ghpace_core::unstable::{Looks, outlook};
use ghpace_tokio::ApiUrl;
use http::Request;

use super::machine::{Entry, Identity, Standing};
use super::request::identity;
use crate::plan::script_journal::{Outcome, Recorded, ScriptJournal, State};

pub fn entries(journal: &mut ScriptJournal, ignored: &[String]) -> io::Result<Vec<Entry>> {
    let recorded = Vec::from_iter(journal.recorded());
    let entry = |recorded: Recorded| {
        let Recorded { slot, key, .. } = recorded;
        let identity = if recorded.is_write {
            let sent = journal.sent_request(slot)?;
            let sent = sent.ok_or_else(|| io::Error::other("a write's request is missing"))?;
            identity(key, true, &sent, ignored)
        } else {
            Identity {
                key,
                loose_key: None,
                path: 0,
                is_write: false,
            }
        };
        let standing = standing(journal, recorded)?;
        Ok(Entry {
            slot,
            identity,
            standing,
        })
    };
    recorded.into_iter().map(entry).collect()
}

fn standing(journal: &mut ScriptJournal, recorded: Recorded) -> io::Result<Standing> {
    Ok(match recorded.state {
        State::Unsent => Standing::Unsent,
        State::InDoubt => Standing::IN_DOUBT,
        // An answer has headers only if the script was given it.
        State::Done {
            outcome: Outcome::Unknown,
            offset,
        } if journal.answer_at(offset)?.headers.is_none() => Standing::IN_DOUBT,
        State::Done { outcome, offset } => Standing::answered(outcome, offset, recorded.withheld),
    })
}

/// Notes what the writes that are done have made, and which writes in doubt they have overtaken.
pub fn prepare_settling(
    entries: &mut [Entry],
    journal: &mut ScriptJournal,
    api: &ApiUrl,
    looks: &Looks,
) -> io::Result<()> {
    if !entries.iter().any(Entry::is_in_doubt) {
        return Ok(());
    }
    let mut in_doubt = HashMap::<String, Vec<usize>>::new();
    for index in 0..entries.len() {
        let entry = entries[index];
        match entry.standing {
            Standing::Done(offset, _) if entry.identity.is_write => {
                looks.claim(&journal.answer_at(offset)?.exact_body().unwrap_or_default());
                if in_doubt.is_empty() {
                    continue;
                }
                for thing in things(journal, entry.slot, api)? {
                    for index in in_doubt.remove(&thing).unwrap_or_default() {
                        entries[index].standing = Standing::InDoubt { is_overtaken: true };
                    }
                }
            }
            Standing::InDoubt { .. } => {
                for thing in things(journal, entry.slot, api)? {
                    in_doubt.entry(thing).or_default().push(index);
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// What the write in `slot` is to, unless it makes something new each time.
fn things(journal: &mut ScriptJournal, slot: usize, api: &ApiUrl) -> io::Result<Vec<String>> {
    let outlook = journal.sent_request(slot)?.and_then(|sent| {
        let request = Request::builder().method(&*sent.method);
        let request = request.uri(api.resolve(&sent.url).ok()?).body(()).ok()?;
        outlook(api, &request.into_parts().0, sent.body.as_bytes())
    });
    let outlook = outlook.filter(|it| it.can_be_unchanged);
    Ok(outlook.map(|it| it.keys).unwrap_or_default())
}
