//! Sends one write, or looks for it, with the journal told before it leaves and after its answer.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use ghpace_core::unstable::{CallOptionsExt, EarlierAttempt, Reconciliation, outlook, tell};
use ghpace_tokio::{Body, CallOptions, Receipt, WriteWatch, unstable};
use http::{Request, Response};
use tokio_util::sync::CancellationToken;

use super::answer;
use super::machine::{Entry, Standing, Ticket};
use super::request::Asked;
use super::state::{Flight, Shared};
use super::stop::Stop;
use crate::plan::script_journal::{IN_DOUBT_MESSAGE, Outcome, StepResult};
use crate::relay::{Caller, ResendableWrite, Responder};
use crate::ui::error_message;

const LARGEST_ERROR: usize = 64 << 10;

struct Write {
    shared: Arc<Shared>,
    ticket: Ticket,
    asked: Asked,
    /// The mark by which it claims what it makes.
    writer: u64,
    /// It is repeated though an earlier run's attempt may have happened, so no failure clears it.
    stays_in_doubt: bool,
    can_be_looked_for: bool,
}

/// `None` if the caller went before the write had left.
pub async fn send(
    inner: Arc<impl Responder>,
    mut request: Request<Body>,
    asked: Asked,
    flight: Flight,
    caller_gone: CancellationToken,
) -> Option<(Response<Body>, Flight)> {
    let (shared, earlier) = (&flight.shared, flight.entry().filter(Entry::is_in_doubt));
    let options = &shared.options;
    let mut reconciliation = Reconciliation {
        skips_unchanged: options.skip_unchanged,
        settles: options.settles,
        resends_missing: options.resend_missing,
        looks: Some(shared.looks.clone()),
        ..Reconciliation::default()
    };
    let (head, body) = request.into_parts();
    let outlook = unstable::whole(&body).and_then(|it| outlook(shared.client.api(), &head, it));
    request = Request::from_parts(head, body);
    let mut write = Write {
        shared: shared.clone(),
        ticket: flight.ticket,
        writer: fastrand::u64(1..),
        stays_in_doubt: earlier.is_some() && asked.is_repeatable,
        can_be_looked_for: outlook.is_some(),
        asked,
    };
    if let Some(entry) = earlier
        && let Err(stop) = write.resume(entry, &mut request, &mut reconciliation)
    {
        return Some((shared.stop(*stop), flight));
    }
    reconciliation.writer = Some(write.writer);

    let (write, extensions) = (Arc::new(write), request.extensions_mut());
    // The journal joins a resend to its write. The relay's own way would let it outlive this task.
    extensions.remove::<ResendableWrite>();
    let (watched, relays) = (write.clone(), extensions.remove::<WriteWatch>());
    extensions.insert(WriteWatch::new(move |is_leaving| {
        watched.watch(is_leaving, relays.as_ref())
    }));
    let call_options: CallOptions = extensions.remove().unwrap_or_default();
    extensions.insert(call_options.reconcile(reconciliation));

    let response = {
        let mut sending = pin!(inner.answer(request));
        match caller_gone.run_until_cancelled(&mut sending).await {
            Some(response) => response,
            None if write.slot_in_doubt().is_some() => sending.await,
            None => {
                if let Err(error) = write.record_if_new() {
                    flight.shared.stop(Stop::CannotWrite(error));
                }
                return None;
            }
        }
    };
    let concluded = write.conclude(response, &flight).await;
    let response = concluded.unwrap_or_else(|stop| flight.shared.stop(*stop));
    Some((response, flight))
}

impl Write {
    /// Makes the call one that looks for the attempt of an earlier run.
    fn resume(
        &mut self,
        entry: Entry,
        request: &mut Request<Body>,
        reconciliation: &mut Reconciliation,
    ) -> Result<(), Box<Stop>> {
        let mut state = self.shared.state.lock();
        let (attempt, followed_after) = state.journal.attempt(entry.slot).unzip();
        let is_overtaken = entry.standing == Standing::InDoubt { is_overtaken: true };
        // It differs in an ignored field, and what is to be found is what was sent then.
        if entry.identity.key != self.asked.identity.key {
            let sent = state.journal.sent_request(entry.slot);
            let sent = sent.map_err(Stop::CannotRead)?.filter(|it| !it.partial);
            let uri = sent
                .as_ref()
                .map(|it| self.shared.client.api().resolve(&it.url));
            let Some((sent, Ok(uri))) = sent.zip(uri) else {
                self.can_be_looked_for = false;
                let why = "the journal has too little of it to look for it";
                return Err(self.in_doubt(entry.slot, why.into()));
            };
            (*request.uri_mut(), *request.body_mut()) = (uri, sent.body.clone().into());
            self.asked.kept = sent;
        }
        drop(state);
        let resends_at_once = self.asked.is_repeatable && !is_overtaken;
        if !reconciliation.settles {
            return match resends_at_once {
                true => Ok(()),
                false => Err(self.in_doubt(entry.slot, IN_DOUBT_MESSAGE.into())),
            };
        }
        self.writer = attempt.map_or(self.writer, |it| it.writer);
        reconciliation.resends_missing &= !is_overtaken;
        reconciliation.doubt = Some(EarlierAttempt {
            age: attempt.and_then(|it| it.age()),
            followed_after: followed_after.flatten(),
            resends_at_once,
        });
        // The looks go on if the client gives up, and its resend joins them.
        if let Some(caller) = request.extensions_mut().get_mut::<Caller>() {
            caller.patience = None;
        }
        Ok(())
    }

    /// `relays` is the relay's own watch, which stops a write whose caller has gone.
    fn watch(&self, is_leaving: bool, relays: Option<&WriteWatch>) -> io::Result<()> {
        let mut allowed = relays.map_or(Ok(()), |watch| tell(watch, is_leaving));
        if is_leaving && self.shared.state.lock().machine.is_stopped() {
            allowed = Err(io::Error::other("the script is stopped"));
        }
        let recorded = match is_leaving && allowed.is_ok() {
            true => self.record_leaving(),
            false => self.record_no_effect(),
        };
        if let Err(error) = recorded {
            let kind = error.kind();
            self.shared.stop(Stop::CannotWrite(error));
            return Err(kind.into());
        }
        allowed
    }

    fn record_leaving(&self) -> io::Result<()> {
        let mut state = self.shared.state.lock();
        let slot = state.slot(self.ticket, &self.asked)?;
        state.journal.sending(slot, self.writer)?;
        (state.machine).on_recorded(self.ticket, slot, Standing::IN_DOUBT);
        Ok(())
    }

    fn record_no_effect(&self) -> io::Result<()> {
        if let Some(slot) = self.slot_in_doubt().filter(|_| !self.stays_in_doubt) {
            let mut state = self.shared.state.lock();
            state.journal.unsent(slot)?;
            (state.machine).on_recorded(self.ticket, slot, Standing::Unsent);
        }
        Ok(())
    }

    /// Notes a write that never left. If the script goes on without it, the next run must not take it
    /// for a sign that the script has changed.
    fn record_if_new(&self) -> io::Result<()> {
        let mut state = self.shared.state.lock();
        if state.machine.entry(self.ticket).is_none() {
            let slot = state.slot(self.ticket, &self.asked)?;
            (state.machine).on_recorded(self.ticket, slot, Standing::Unsent);
        }
        Ok(())
    }

    fn slot_in_doubt(&self) -> Option<usize> {
        let entry = self.shared.state.lock().machine.entry(self.ticket);
        entry.filter(Entry::is_in_doubt).map(|entry| entry.slot)
    }

    /// A script never goes on past a write in doubt: it might send it again, or take another path.
    async fn conclude(
        &self,
        response: Response<Body>,
        flight: &Flight,
    ) -> Result<Response<Body>, Box<Stop>> {
        let has_failed =
            Receipt::of(&response).map(Receipt::outcome) == Some(ghpace_core::Outcome::Failed);
        // A repeated DELETE answers 404 if the first one did its work.
        let outcome = answer::outcome(&response).filter(|_| !(has_failed && self.stays_in_doubt));
        if let Some(outcome) = outcome {
            let (response, record) =
                answer::to_record(response, outcome, &self.asked, &self.shared.root).await;
            flight
                .record(&self.asked, &record)
                .map_err(Stop::CannotWrite)?;
            return Ok(response);
        }
        if has_failed {
            self.record_no_effect().map_err(Stop::CannotWrite)?;
        }
        let Some(slot) = self.slot_in_doubt() else {
            self.record_if_new().map_err(Stop::CannotWrite)?;
            return Ok(response);
        };
        let why = self.asked.secrets.mask_text(&reason(response).await);
        let record = StepResult::new(Outcome::Unknown).with_error(&why);
        let recorded = self.shared.state.lock().journal.done(slot, &record, false);
        recorded.map_err(Stop::CannotWrite)?;
        Err(self.in_doubt(slot, why))
    }

    fn in_doubt(&self, slot: usize, why: String) -> Box<Stop> {
        Box::new(Stop::InDoubt {
            request: self.asked.kept.clone(),
            may_be_missing: self.can_be_looked_for && !self.shared.options.resend_missing,
            slot,
            why,
        })
    }
}

/// What GitHub or the relay said.
async fn reason(response: Response<Body>) -> String {
    let status = Receipt::of(&response).map(|_| format!("HTTP {}", response.status().as_u16()));
    let body = response.into_body().bytes(LARGEST_ERROR).await;
    let said = error_message(&body.unwrap_or_default());
    let said = said.map(|it| it.trim_start_matches("ghpace: ").to_owned());
    Vec::from_iter(status.into_iter().chain(said)).join(": ")
}
