//! `ghpace exec --journal`: a script that starts from its top on every run, is given the recorded
//! answers at once, and goes on live where they end.

mod answer;
mod budgets;
mod load;
mod machine;
mod request;
mod responder;
mod state;
mod stop;
mod write;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use ghpace_core::unstable::{Looks, PacerExt};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::answer::ApiRoot;
use self::machine::{Machine, Policy};
use self::responder::Journalled;
use self::state::{Counts, Shared, State};
use crate::plan::script_journal::{ScriptJournal, name_of_api};
use crate::relay::Responder;
use crate::session::Session;
use crate::ui::format::plural;
use crate::ui::{Exit, usage};

/// How long a write that is under way may take to end, once a signal has ended the script.
const GRACE: Duration = Duration::from_secs(5);
/// However short the limits' minute, a script's threads need this long to show that they are going on.
const SHORTEST_HOLD: Duration = Duration::from_secs(2);

/// `ghpace exec --help` describes each field.
pub struct ResumeOptions {
    pub journal: PathBuf,
    pub retry_failed: bool,
    pub skip_unchanged: bool,
    pub settles: bool,
    pub resend_missing: bool,
    pub ignored_fields: Vec<String>,
    pub allow_new_writes: bool,
}

/// One run of a script with its journal.
#[derive(Clone)]
pub struct ScriptRun(Arc<Shared>);

impl ScriptRun {
    pub fn open(
        options: ResumeOptions,
        session: &Session,
        is_sandbox: bool,
    ) -> anyhow::Result<Self> {
        let (client, path) = (&session.client, options.journal.display());
        let api = name_of_api(client.api(), is_sandbox);
        let mut journal = ScriptJournal::open(&options.journal, &api)
            .map_err(|error| usage(anyhow!("the journal {path} {error}")))?;
        let looks = Looks::default();
        let entries =
            load::entries(&mut journal, &options.ignored_fields).and_then(|mut entries| {
                load::prepare_settling(&mut entries, &mut journal, client.api(), &looks)?;
                Ok(entries)
            });
        let entries = entries.with_context(|| format!("cannot read the journal {path}"))?;
        let policy = Policy {
            retries_failed: options.retry_failed,
            allows_new_writes: options.allow_new_writes,
            patience: SHORTEST_HOLD.max(client.pacer().limits().minute / 6),
        };
        let (machine, forgotten) = Machine::resume(entries, policy);
        (journal.begin(&api))
            .and_then(|()| forgotten.iter().try_for_each(|slot| journal.forget(*slot)))
            .with_context(|| format!("cannot write to the journal {path}, so nothing was run"))?;
        Ok(Self(Arc::new(Shared {
            root: ApiRoot::new(client.api(), &api),
            client: client.clone(),
            console: session.console.clone(),
            state: Mutex::new(State {
                machine,
                journal,
                stop: None,
                held: None,
                counts: Counts::default(),
            }),
            options,
            looks,
            budgets: Default::default(),
            changed: Default::default(),
            stopped: Default::default(),
            terminated: Default::default(),
            writes: Default::default(),
        })))
    }

    /// `inner` answers what the journal cannot.
    pub fn responder<R: Responder>(&self, inner: R) -> impl Responder + use<R> {
        Journalled {
            inner: Arc::new(inner),
            shared: self.0.clone(),
        }
    }

    /// It is cancelled when the script must end.
    pub fn stopped(&self) -> CancellationToken {
        self.0.stopped.clone()
    }

    /// The script has been told to end, or has ended.
    pub fn on_terminated(&self) {
        self.0.terminated.cancel();
    }

    /// Lets the writes that the script has left behind come to an end, so that they are not in doubt.
    pub async fn finish_writes(&self, exit: Exit) {
        let Shared { writes, client, .. } = &*self.0;
        let longest = match exit {
            Exit::Child(_, Some(_)) | Exit::Child(130, _) => GRACE,
            _ => GRACE.max(client.pacer().limits().minute / 2),
        };
        self.on_terminated();
        writes.close();
        drop(timeout(longest, writes.wait()).await);
    }

    /// Says how the run went. `exit` is the script's, and stands unless the script was stopped.
    pub fn conclude(&self, exit: Exit) -> Exit {
        let Shared {
            options, console, ..
        } = &*self.0;
        let (mut state, ignored) = (self.0.state.lock(), &options.ignored_fields);
        let (counts, has_succeeded) = (state.counts, exit.code() == 0);
        // A client may time out on a held write before the script is taken to have changed.
        let held = state
            .held
            .take()
            .filter(|_| !matches!(exit, Exit::Child(_, Some(_))));
        let stop = state.stop.take();
        let stop = stop.or_else(|| held.and_then(|(path, new)| state.change(path, new, ignored)));

        let (replayed, recorded, settled) = (counts.replayed, counts.recorded, counts.settled);
        let mut message = format!("Journal: {replayed} replayed, {recorded} recorded");
        if settled > 0 {
            message += &format!(" ({settled} found by a look)");
        }
        let fields = json!({ "replayed": replayed, "recorded": recorded, "settled": settled });
        console.info_with("journal", &message, fields);
        if let Some(stop) = stop {
            return stop.report(&options.journal, ignored, console);
        }

        let journal = options.journal.display();
        let (in_doubt, awaited) = (
            state.machine.count_in_doubt(),
            state.machine.count_awaited(),
        );
        if in_doubt > 0 {
            let writes = plural(in_doubt as u64, "write");
            let message = format!("{writes} in doubt: see `ghpace journal show {journal}`");
            console.warn("in_doubt", &message);
        }
        if has_succeeded && awaited > 0 {
            let writes = plural(awaited as u64, "recorded write");
            let message =
                format!("the script did not ask for {writes} of {journal}, so it may have changed");
            console.warn("unclaimed", &message);
        } else if has_succeeded && replayed > 0 && recorded == 0 {
            let message = format!(
                "every answer came from the journal; delete {journal} to run the script afresh"
            );
            console.warn("replayed", &message);
        } else if !has_succeeded && counts.replayed_failed_writes > 0 {
            let writes = plural(counts.replayed_failed_writes, "failed write");
            let message =
                format!("{writes} came from the journal; --retry-failed sends such writes again");
            console.warn("replayed", &message);
        }
        exit
    }
}
