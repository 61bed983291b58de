//! Looking before and after a write. For each common write there is a read that shows whether it is
//! already so. Made before, that *look* lets the write be left out, turned into an update, or shown
//! as a difference. Made after, it settles a write whose answer was lost.
//!
//! When a look is unclear, the write is sent, or stays in doubt.

mod adoption;
mod compare;
mod difference;
mod finding;
mod intent;
mod looks;
mod options;
mod posted;
mod requests;
mod settling;

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::request;
use serde_json::Value;

use self::adoption::Adoption;
pub use self::compare::FieldChange;
pub use self::difference::Difference;
use self::difference::Update;
pub use self::finding::AcceptedRefusals;
use self::finding::{Blocked, Finding, View};
use self::intent::{Action, Intent};
pub use self::looks::Looks;
use self::looks::{Look, Subject};
pub use self::options::{EarlierAttempt, Purpose, Reconciliation};
pub(crate) use self::posted::fingerprint;
use self::posted::{Departure, Search};
use self::requests::Original;
pub(crate) use self::requests::Part;
use self::settling::{Doubt, LATE_EFFECT, LONGEST_REQUEST, Miss, Verdict};
use crate::github::lag;
use crate::github::request::Profile;
use crate::ledger::Creation;
use crate::time::{Moment, SECOND};
use crate::{Answer, ApiUrl, CallOptions, Error, ErrorKind, Outcome, Pacer, Receipt};

/// Decides which request a write's call makes next.
pub(crate) struct Reconciler {
    original: Original,
    body: Bytes,
    profile: Profile,
    intent: Option<Intent>,
    options: Reconciliation,
    adoption: Adoption,
    phase: Phase,
    /// The looks of this round, by path.
    seen: BTreeMap<String, Arc<Look>>,
    /// The look that is on its way: its path, its ticket among the shared ones, and when it was due.
    awaited: Option<(String, Option<u64>, Moment)>,
    resends: u32,
    has_looked_after_refusal: bool,
    /// An attempt of this call's may have happened, and no look has shown otherwise.
    is_in_doubt: bool,
    has_ended: bool,
}

enum Phase {
    Before,
    Writing,
    InDoubt(Doubt),
    /// GitHub said that the thing exists or has changed, which an earlier look may have missed.
    Refused(Answer),
}

pub(crate) enum Next {
    Send(Part),
    /// Record this, hear from the store, and call [`Reconciler::go_on`].
    Claim(Creation),
    End(Result<Answer, Error>),
}

/// What a job needs to know of a write in advance.
#[derive(Clone, Debug)]
pub struct Outlook {
    /// The path of its first look. Writes that have the same one share it.
    pub first_look: String,
    /// The same for every write to one thing. A renaming has two.
    pub keys: Vec<String>,
    /// False for a creation with no key, which is looked for only afterwards.
    pub can_be_unchanged: bool,
    /// Whether it is a creation under a key, or of a file.
    pub can_upsert: bool,
}

pub(crate) fn outlook(api: &ApiUrl, head: &request::Parts, body: &[u8]) -> Option<Outlook> {
    let intent = intent_of(api, head, body)?;
    Some(Outlook {
        keys: keys(&intent).collect(),
        can_be_unchanged: intent.action != Action::Post,
        can_upsert: match intent.action {
            Action::Create { .. } | Action::Edit { adds: true, .. } => true,
            Action::Put => intent.kind == "file",
            _ => false,
        },
        first_look: intent.list.map(|list| list.path).or(intent.item)?,
    })
}

/// GitHub also takes a write's fields from its query, where no comparison would see them.
fn intent_of(api: &ApiUrl, head: &request::Parts, body: &[u8]) -> Option<Intent> {
    let is_plain = api.owns(&head.uri) && head.uri.query().is_none_or(str::is_empty);
    is_plain.then(|| Intent::of(&head.method, api.endpoint_of(head.uri.path()), body))?
}

impl Reconciler {
    /// `body` is `None` if it is a stream.
    pub(crate) fn new(
        pacer: &Pacer,
        head: request::Parts,
        mut options: CallOptions,
        profile: Profile,
        body: Option<Bytes>,
    ) -> Self {
        let writer = options.reconciliation.writer;
        Self {
            adoption: Adoption::new(writer.unwrap_or_else(|| pacer.shared.lock().rng.u64(..))),
            intent: body
                .as_ref()
                .and_then(|body| intent_of(pacer.api(), &head, body)),
            options: mem::take(&mut options.reconciliation),
            original: Original { head, options },
            body: body.unwrap_or_default(),
            profile,
            phase: Phase::Before,
            seen: BTreeMap::new(),
            awaited: None,
            resends: 0,
            has_looked_after_refusal: false,
            is_in_doubt: false,
            has_ended: false,
        }
    }

    /// Whether this call has made an attempt that may have happened, other than the current one.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    /// From now on it asks for nothing more.
    pub(crate) fn end(&mut self) {
        self.has_ended = true;
    }

    /// Whether its end is one write fewer to go.
    pub(crate) fn counts_as_write(&self) -> bool {
        self.options.purpose == Purpose::Write
    }

    pub(crate) fn start(&mut self, pacer: &Pacer, now: Moment) -> Next {
        if let Some(EarlierAttempt {
            age,
            followed_after,
            ..
        }) = self.options.doubt
        {
            // Each of the two times is known only to a second.
            let until_next = followed_after.map(|it| it.saturating_sub(2 * SECOND));
            let window = until_next.unwrap_or(Duration::MAX).min(LONGEST_REQUEST);
            let departure = age.map(|age| Departure {
                at: now,
                age,
                window,
            });
            self.phase = Phase::InDoubt(Doubt::new(None, departure, now));
        } else if !self.options.looks_first() {
            return self.write(pacer, None, now);
        }
        if let Some((looks, intent)) = self.options.looks.as_ref().zip(self.intent.as_ref()) {
            for key in keys(intent) {
                looks.forget_if_caught_up(&key, now);
            }
            // Another process may have made it so lately that no list has it.
            let name = lag::named(self.profile.repository, &intent.name);
            let is_new = pacer.with_ledger(now, |ledger| ledger.noted_for(name).is_some());
            if is_new && intent.list.is_some() && intent.item.is_some() {
                self.note_write(pacer, now);
            }
        }
        self.go_on(pacer, Duration::ZERO, now)
    }

    /// Takes the result of the last part. `left` is when its first attempt that may count was sent.
    pub(crate) fn step(
        &mut self,
        pacer: &Pacer,
        result: Result<Answer, Error>,
        left: Moment,
        now: Moment,
    ) -> Next {
        if self.has_ended
            || result
                .as_ref()
                .is_err_and(|it| it.kind() == ErrorKind::Aborted)
        {
            let is_in_doubt = self.is_in_doubt;
            return Next::End(result.map_err(|it| {
                let doubt = is_in_doubt || it.may_have_happened();
                it.with_doubt(doubt)
            }));
        }
        let Some((path, ticket, asked)) = self.awaited.take() else {
            return self.written(pacer, result, left, now);
        };
        let result = match result {
            Err(error) if error.is_limit() || error.kind() == ErrorKind::Credential => {
                return self.give_up(error);
            }
            result => result,
        };
        let look = Arc::new(Look::of(result, asked, now));
        if let Some((looks, ticket)) = self.options.looks.as_ref().zip(ticket) {
            looks.keep(&path, ticket, &look);
        }
        self.seen.insert(path, look);
        self.go_on(pacer, Duration::ZERO, now)
    }

    fn written(
        &mut self,
        pacer: &Pacer,
        result: Result<Answer, Error>,
        left: Moment,
        now: Moment,
    ) -> Next {
        self.note_write(pacer, now);
        let is_in_doubt = match &result {
            // Later lines may need what the answer would have said.
            Ok(answer)
                if self.claimant().is_some() && answer.body.is_empty() && !answer.complete =>
            {
                true
            }
            Ok(answer) => {
                answer.head.extensions.get().map(Receipt::outcome) == Some(Outcome::Unknown)
            }
            Err(error) => error.may_have_happened() && error.kind() == ErrorKind::Network,
        };
        let may_have_raced =
            (self.options.upserts || self.resends > 0) && !self.has_looked_after_refusal;
        let settles = self.options.settles || self.options.resends_missing;
        // The driver drops a response at the next request, so what was read of it has to do.
        let kept = |answer| Answer {
            complete: true,
            ..answer
        };
        self.phase = match result {
            _ if self.intent.is_none() => return Next::End(result),
            _ if is_in_doubt && settles => {
                self.is_in_doubt = true;
                let departure = Departure {
                    at: left,
                    age: Duration::ZERO,
                    window: now.since(left) + LATE_EFFECT,
                };
                Phase::InDoubt(Doubt::new(Some(result.map(kept)), Some(departure), now))
            }
            Ok(answer)
                if may_have_raced && matches!(answer.head.status.as_u16(), 404 | 409 | 422) =>
            {
                self.has_looked_after_refusal = true;
                Phase::Refused(kept(answer))
            }
            result => return Next::End(result),
        };
        self.seen.clear();
        self.go_on(pacer, Duration::ZERO, now)
    }

    /// Judges the write from the looks so far. The next one, if any, leaves after `delay`.
    pub(crate) fn go_on(&mut self, pacer: &Pacer, delay: Duration, now: Moment) -> Next {
        let judgement = loop {
            let path = match self.judge(pacer, now) {
                Ok(finding) => break Ok(finding),
                Err(Blocked::Unsure(why)) => break Err(why),
                Err(Blocked::TooEarly) => return self.undecided(pacer, now),
                Err(Blocked::Needs(path)) => path,
            };
            let oldest = now - pacer.shared.config.limits.minute / 6;
            if let Some(look) = self.shared_looks().and_then(|it| it.get(&path, oldest)) {
                self.seen.insert(path, look);
                continue;
            }
            let Ok(part) = self.original.look(pacer.api(), &path, delay) else {
                break Err("it has no path to be read at".into());
            };
            let ticket = self
                .shared_looks()
                .map(|it| it.expect(&path, self.subject()));
            self.awaited = Some((path, ticket, now + delay));
            return Next::Send(part);
        };
        if let Ok(Finding::Same(Some(found))) = &judgement
            && let Some(fingerprint) = self.claimant().and(fingerprint(found))
        {
            match self.adoption.next(fingerprint, pacer, now) {
                adoption::Step::Wait => return self.undecided(pacer, now),
                adoption::Step::Claim(creation) => return Next::Claim(creation),
                adoption::Step::Take => {}
            }
        }
        match (mem::replace(&mut self.phase, Phase::Writing), judgement) {
            (Phase::InDoubt(_), Ok(Finding::Same(found))) => self.settled(found.as_ref()),
            (
                Phase::InDoubt(_),
                Ok(Finding::Differs {
                    found: Some(found),
                    changes,
                }),
            ) if self.is_creation()
                && changes.iter().all(|it| it.old.is_none())
                && !self.options.upserts =>
            {
                self.settled(Some(&found))
            }
            (Phase::InDoubt(doubt), judgement) => self.missed(pacer, doubt, judgement, now),
            (_, Ok(Finding::Same(found))) if self.resends > 0 => self.settled(found.as_ref()),
            (_, Ok(Finding::Same(found))) => {
                let answer = self
                    .original
                    .answer(Outcome::Unchanged, false, found.as_ref());
                Next::End(Ok(answer))
            }
            (Phase::Refused(refusal), judgement) => match self.update_for(&judgement) {
                Some(update) => self.write(pacer, Some(update), now),
                None => Next::End(Ok(refusal)),
            },
            (_, judgement) if self.options.purpose != Purpose::Write => self.report(judgement),
            (_, judgement) => self.write(pacer, self.update_for(&judgement), now),
        }
    }

    fn judge(&self, pacer: &Pacer, now: Moment) -> Result<Finding, Blocked> {
        let unsure = |why: &str| Blocked::Unsure(why.into());
        let intent = self
            .intent
            .as_ref()
            .ok_or_else(|| unsure("no read shows it"))?;
        let view = self.view();
        match (&intent.action, &self.phase) {
            (Action::Post, Phase::InDoubt(doubt)) => {
                let looks = self.options.looks.as_ref();
                let mut engine = pacer.shared.lock();
                let knows_all_claims =
                    engine.link.is_up() && !engine.host(&pacer.shared.home).is_relay;
                drop(engine);
                let search = Search {
                    departure: doubt
                        .departure
                        .ok_or_else(|| unsure("the time at which it was sent is not known"))?,
                    is_claimed: &|it| self.adoption.is_taken(it, looks, pacer, now),
                    knows_all_claims,
                    has_waited_for_lists: doubt
                        .has_waited_for_lists(now, pacer.shared.config.limits.minute),
                };
                search.run(intent, &view)
            }
            (Action::Post, _) => Err(unsure("")),
            _ if self.options.upserts => view.judge_upsert(intent),
            _ => view.judge(intent, self.options.accepted),
        }
    }

    fn undecided(&mut self, pacer: &Pacer, now: Moment) -> Next {
        let why = "one like it may be another write's";
        match mem::replace(&mut self.phase, Phase::Writing) {
            Phase::InDoubt(doubt) => {
                self.look_again(pacer, doubt, (Miss::Undecided, why), None, now)
            }
            _ => self.write(pacer, None, now),
        }
    }

    fn missed(
        &mut self,
        pacer: &Pacer,
        doubt: Doubt,
        judgement: Result<Finding, String>,
        now: Moment,
    ) -> Next {
        let (miss, why) = match &judgement {
            Ok(Finding::Differs { found: Some(_), .. })
                if self.is_creation() && !self.options.upserts =>
            {
                (Miss::Unclear, "it exists, with other values")
            }
            Ok(Finding::Differs {
                found: Some(_),
                changes,
            }) if !changes.is_empty() && changes.iter().all(|it| it.old.is_none()) => {
                (Miss::Unclear, "no read shows all of its fields")
            }
            Ok(_) => (Miss::Absent, "it was not found"),
            Err(why) if self.seen.values().any(|look| look.has_passing_fault()) => {
                (Miss::Failed, &**why)
            }
            Err(why) => (Miss::Unclear, &**why),
        };
        self.look_again(pacer, doubt, (miss, why), self.update_for(&judgement), now)
    }

    /// Or else gives up, or resends the write as `update`.
    fn look_again(
        &mut self,
        pacer: &Pacer,
        mut doubt: Doubt,
        (miss, why): (Miss, &str),
        update: Option<Update>,
        now: Moment,
    ) -> Next {
        let limits = &pacer.shared.config.limits;
        let may_resend = (self.options.resends_missing || self.options.upserts)
            && self.resends < limits.retries
            && !doubt.is_confirmed();
        let verdict = match doubt.result {
            None if self.options.doubt.is_some_and(|it| it.resends_at_once) => Verdict::Resend,
            _ => doubt.after(miss, may_resend, now, limits.minute),
        };
        match verdict {
            Verdict::Resend => {
                (self.resends, self.is_in_doubt) = (self.resends + 1, false);
                self.write(pacer, update, now)
            }
            Verdict::LookAgain { after } => {
                self.phase = Phase::InDoubt(doubt);
                self.seen.clear();
                self.go_on(pacer, after, now)
            }
            Verdict::GiveUp => {
                let error = Error::new(ErrorKind::Network, why).with_doubt(true);
                Next::End(doubt.result.unwrap_or(Err(error)))
            }
        }
    }

    /// Ends the call when no further look can be made.
    fn give_up(&mut self, error: Error) -> Next {
        let result = match mem::replace(&mut self.phase, Phase::Writing) {
            Phase::InDoubt(Doubt {
                result: Some(result),
                ..
            }) => result,
            Phase::Refused(refusal) => Ok(refusal),
            _ => Err(error),
        };
        Next::End(result)
    }

    fn write(&mut self, pacer: &Pacer, update: Option<Update>, now: Moment) -> Next {
        self.phase = Phase::Writing;
        self.note_write(pacer, now);
        let part = self.original.write(pacer.api(), update, self.claimant());
        part.map_or_else(|error| Next::End(Err(error)), Next::Send)
    }

    fn update_for(&self, judgement: &Result<Finding, String>) -> Option<Update> {
        let intent = self.intent.as_ref().filter(|_| self.options.upserts)?;
        let Ok(Finding::Differs { found, changes }) = judgement else {
            return None;
        };
        let mut update = Update::of(intent, found.as_ref()?, changes, &self.body)?;
        if let Some((_, path)) = &mut update.target {
            *path = self.view().with_login(path).ok()?;
        }
        Some(update)
    }

    fn settled(&self, found: Option<&Value>) -> Next {
        Next::End(Ok(self.original.answer(Outcome::Ok, true, found)))
    }

    fn report(&self, judgement: Result<Finding, String>) -> Next {
        let intent = self
            .intent
            .as_ref()
            .filter(|_| self.options.purpose == Purpose::Compare);
        let mut looks = self.seen.values();
        let failure = looks.find(|look| look.has_passing_fault() || look.status == 401);
        let (thing, difference) = match (intent, judgement, failure) {
            (_, Err(_), Some(look)) => return Next::End(Ok(self.original.failure(look))),
            (Some(intent), Ok(Finding::Differs { found, changes }), _) => {
                let upserts = self.options.upserts;
                let difference = Difference::found(intent, found.as_ref(), changes, upserts);
                let looks = self.options.looks.as_ref();
                (
                    looks.and_then(|looks| difference.pretend(intent, found, looks)),
                    Some(difference),
                )
            }
            (Some(intent), Err(why), _) => (None, Some(Difference::unseen(intent, &why))),
            _ => (None, None),
        };
        let mut answer = self.original.answer(Outcome::Ok, false, thing.as_ref());
        difference.and_then(|it| answer.head.extensions.insert(it));
        Next::End(Ok(answer))
    }

    /// A list may lag for as long as a look is kept, and that look is then kept as long again.
    fn note_write(&self, pacer: &Pacer, now: Moment) {
        if let Some(looks) = &self.options.looks {
            let keys = self
                .intent
                .iter()
                .filter(|it| it.list.is_some())
                .flat_map(keys);
            let until = now + pacer.shared.config.limits.minute / 2;
            looks.note_write(&self.subject(), keys.collect(), now, until);
        }
    }

    fn is_creation(&self) -> bool {
        self.intent
            .as_ref()
            .is_some_and(|it| matches!(it.action, Action::Create { .. }))
    }

    /// In whose name a creation with no key is claimed.
    fn claimant(&self) -> Option<u64> {
        let is_post = self.intent.as_ref()?.action == Action::Post;
        is_post.then_some(self.adoption.writer)
    }

    /// A look after the write is always made anew.
    fn shared_looks(&self) -> Option<&Looks> {
        let looks = self.options.looks.as_ref();
        looks.filter(|_| matches!(self.phase, Phase::Before))
    }

    fn view(&self) -> View<'_> {
        View {
            seen: &self.seen,
            shared: self.shared_looks(),
        }
    }

    fn subject(&self) -> Subject {
        Subject::of(self.profile.repository, self.intent.as_ref())
    }
}

/// The keys under which the thing is known, before the write and after it.
fn keys(intent: &Intent) -> impl Iterator<Item = String> + use<> {
    let renamed = intent.renamed().map(|it| it.key());
    [intent.key()].into_iter().chain(renamed)
}
