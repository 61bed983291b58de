//! Serving GitHub's own answer to a GraphQL query again, while free REST reads show no change.
//!
//! ```text
//! load → [probe…] → serve
//!            └────→ [load again → serve] → query → [probe again] → save
//! ```
//!
//! Probes come before the query, so a change between the two makes the next probes differ. A
//! [`Revalidator`] decides each step, and `call::revalidating` carries it out.

mod answer;
mod comparison;
mod credit;
mod document;
mod evidence;
mod fields;
mod listing;
mod plan;
mod probe;
mod records;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use http::header::AGE;
use serde_json::Value;

use self::answer::{Reading, lacks_only_access};
pub use self::comparison::{PullComparison, PullFindings};
use self::evidence::{Documents, Evidence, Gap, Known};
pub(crate) use self::listing::is_name;
pub(crate) use self::plan::Plan;
pub(crate) use self::probe::ProbeSlot;
pub use self::records::disproved_fields;
use self::records::{Disproved, History, Location};
use crate::cache::{Lookup, digest, notes};
use crate::sharing::link::Synced;
use crate::tag::Tag;
use crate::time::Moment;
use crate::{Account, Answer, Outcome, Pacer};

/// Keys and values for the cache.
pub(crate) type Saves = Vec<(String, Vec<u8>)>;

pub(crate) enum Next {
    /// Load these keys, and call [`Revalidator::loaded`].
    Load(Vec<String>),
    /// Read these paths side by side, and call [`Revalidator::probed`].
    Probe(Vec<String>),
    /// Send the query, and call [`Revalidator::answered`].
    Query,
    /// Send the query as if there were no revalidation.
    StandAside,
    /// End with the kept answer.
    Serve(Answer, Outcome, Saves),
    /// End with the query's answer.
    Save(Saves),
}

/// How things stand at one step.
#[derive(Clone, Copy)]
pub(crate) struct Situation<'a> {
    pub(crate) pacer: &'a Pacer,
    pub(crate) now: Moment,
    /// The quota that the query is known to cost.
    pub(crate) query_cost: u32,
}

#[derive(Default)]
pub(crate) struct Revalidator {
    plan: Plan,
    max_age: Duration,
    /// An answer this young needs no probe, since the cache serves it.
    cache_ttl: Duration,
    account: Option<Account>,
    key: String,
    /// Stands for the host and the token in the keys of locations.
    owner: Vec<u8>,
    /// The store's clock and the driver's, read at the same time.
    clocks: (Moment, Moment),
    last_write: Moment,
    history: History,
    kept: Option<Answer>,
    locations: BTreeMap<String, Location>,
    disproved: Disproved,
    documents: Documents,
    /// The quota that this call's probes have cost. `None` if it has made none.
    spent: Option<u32>,
    evidence: Option<Evidence>,
    /// Fields that the query showed to have changed unseen, and what is to be saved in any case.
    suspects: Option<(Disproved, Saves)>,
}

impl Revalidator {
    pub(crate) fn new(plan: Plan, max_age: Duration) -> Self {
        Self {
            plan,
            max_age,
            ..Self::default()
        }
    }

    pub(crate) fn start(&mut self, lookup: &Lookup, account: Account, pacer: &Pacer) -> Next {
        (self.account, self.cache_ttl) = (Some(account), lookup.ttl);
        self.key = records::key("query", &[lookup.key().as_bytes()]);
        self.owner = [pacer.api().to_string().as_bytes(), lookup.credential()].concat();
        let locations = self.plan.node_ids.iter().map(|id| self.location_key(id));
        let keys = [self.key.clone(), records::disproved_key(pacer.api())];
        Next::Load(locations.chain(keys).collect())
    }

    /// The repository of a node that the query names by its id.
    pub(crate) fn node_repository(&self) -> Option<String> {
        Some(self.locations.values().next()?.repository.clone())
    }

    fn location_key(&self, node_id: &str) -> String {
        records::key("node", &[&self.owner, node_id.as_bytes()])
    }

    pub(crate) fn loaded(&mut self, synced: Option<Synced>, at: Situation<'_>) -> Next {
        let Some(synced) = synced else {
            return Next::StandAside;
        };
        let found = notes::find::<History>(&synced.entries, &self.key);
        if self.evidence.is_some() {
            // Another process may have met the same change a moment ago.
            let served = found.filter(|(history, _)| self.confirms(history, at));
            return served.map_or(Next::Query, |(history, kept)| self.serve(history, kept, at));
        }
        for id in &self.plan.node_ids {
            let Some((location, _)) = notes::find(&synced.entries, &self.location_key(id)) else {
                return Next::StandAside;
            };
            self.locations.insert(id.clone(), location);
        }
        let disproved = notes::find(&synced.entries, &records::disproved_key(at.pacer.api()));
        self.disproved = disproved.map(|(fields, _)| fields).unwrap_or_default();
        if !self.disproved.is_disjoint(&self.plan.proofs) {
            return Next::StandAside;
        }
        self.clocks = (synced.store_clock, synced.began);
        self.last_write = at.pacer.with_writes(|writes| writes.latest());
        let Some((history, kept)) = found else {
            return Next::Query;
        };
        (self.history, self.kept) = (history, Some(kept));
        let (history, age) = (&self.history, self.age(&self.history, at));
        if age < self.cache_ttl && !history.has_errors && !self.is_written_since(history, at) {
            return Next::StandAside;
        }
        // A query that comes less often than that could never be served.
        let repeats = age < self.max_age || history.evidence.is_some();
        if !(repeats && history.is_provable && history.credit.allows_probes())
            || self.is_rest_scarcer(at)
        {
            return Next::Query;
        }
        self.spent = Some(0);
        match self.history.probes.clone() {
            probes if probes.is_empty() => self.probed(Vec::new(), at),
            probes => Next::Probe(probes),
        }
    }

    pub(crate) fn probed(&mut self, probes: Vec<(String, ProbeSlot)>, at: Situation<'_>) -> Next {
        for (path, probe) in probes {
            self.spent = self
                .spent
                .map(|spent| spent + u32::from(probe.is_charged()));
            self.documents.insert(path, probe.document());
        }
        let known = Known {
            locations: &self.locations,
            members: &self.history.members,
        };
        let gathered = match evidence::gather(&self.plan, &self.documents, known) {
            Err(Gap::Unread(paths)) => return Next::Probe(paths),
            gathered => gathered,
        };
        self.documents.clear();
        if let Some((suspects, saves)) = self.suspects.take() {
            return self.convict(suspects, saves, gathered.ok(), at);
        }
        let spent = self.spent.unwrap_or_default();
        match gathered {
            Ok(evidence) => self.evidence = Some(evidence),
            Err(Gap::Interrupted) => self.history.credit.account(spent.max(1), 0),
            Err(_) => self.history.credit.stop(),
        }
        let is_confirmed = self.confirms(&self.history, at);
        match (self.kept.take_if(|_| is_confirmed), &self.evidence) {
            (Some(kept), _) => self.serve(self.history.clone(), kept, at),
            (None, Some(_)) => Next::Load(vec![self.key.clone()]),
            (None, None) => Next::Query,
        }
    }

    /// `may_keep` says that the cache's own rules allow this answer to be kept.
    pub(crate) fn answered(
        &mut self,
        answer: &Answer,
        outcome: Outcome,
        may_keep: bool,
        at: Situation<'_>,
    ) -> Next {
        let document: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let reading = Reading::of(&self.plan, &document);
        let has_errors = outcome != Outcome::Ok;
        // gh asks for project items apart, and most tokens are refused them every time.
        let is_usable =
            !has_errors || (!self.plan.has_proven_values && lacks_only_access(&document));
        let is_provable = may_keep && is_usable && !reading.is_out_of_reach;
        let answer_digest = digest([&answer.body[..]]);
        let suspects = match (&self.kept, self.stood_still(&self.history, at)) {
            (Some(kept), true) if !has_errors && !self.history.has_errors && may_keep => {
                let earlier = serde_json::from_slice(&kept.body).unwrap_or_default();
                reading.differences(&Reading::of(&self.plan, &earlier))
            }
            _ => Disproved::new(),
        };
        // Where only one of the two APIs has shown a change, the other may be about to. So this
        // answer is not tied to these probes, and the next is.
        let is_in_step = |evidence: &Evidence| {
            let has_changed = self
                .history
                .evidence
                .is_some_and(|it| it != evidence.digest);
            suspects.is_empty() && !(has_changed && answer_digest == self.history.answer_digest)
        };
        let evidence = self.evidence.as_ref();
        let proof = evidence.filter(|it| is_provable && is_in_step(it) && reading.agrees_with(it));

        let mut credit = self.history.credit;
        match (evidence, self.spent) {
            (Some(_), _) => credit.account(self.cost_of_probes() + u32::from(proof.is_none()), 0),
            (None, Some(_)) => {}
            (None, None) => credit.observe(answer_digest == self.history.answer_digest),
        }
        let probes = evidence.map_or(&self.history.probes, |it| &it.paths);
        let is_probed_again = self.spent.is_some() && credit.allows_probes();
        let history = History {
            asked: self.clocks.0,
            last_write: self.last_write,
            answer_digest,
            has_errors,
            is_provable,
            members: reading.members.iter().copied().collect(),
            evidence: proof.map(|it| it.digest).filter(|_| is_probed_again),
            probes: probes.iter().filter(|_| is_probed_again).cloned().collect(),
            credit,
        };
        let kept = history.evidence.map(|_| answer);
        let mut saves = vec![notes::encode(&self.key, &history, kept)];
        for (id, location) in reading.locations.iter().filter(|_| may_keep) {
            saves.push(notes::encode(&self.location_key(id), location, None));
        }

        if suspects.is_empty() {
            return Next::Save(saves);
        }
        // The change may have come after the probes, so they get another chance to show it.
        self.suspects = Some((suspects, saves));
        Next::Probe(self.history.probes.clone())
    }

    fn convict(
        &mut self,
        suspects: Disproved,
        mut saves: Saves,
        again: Option<Evidence>,
        at: Situation<'_>,
    ) -> Next {
        self.evidence = again;
        if self.stood_still(&self.history, at) {
            let mut disproved = mem::take(&mut self.disproved);
            disproved.extend(suspects);
            saves.push(notes::encode(
                &records::disproved_key(at.pacer.api()),
                &disproved,
                None,
            ));
        }
        Next::Save(saves)
    }

    fn serve(&mut self, mut history: History, mut kept: Answer, at: Situation<'_>) -> Next {
        let before = history.credit;
        history.credit.account(self.cost_of_probes(), at.query_cost);
        let update =
            (history.credit != before).then(|| notes::encode(&self.key, &history, Some(&kept)));
        let age = self.age(&history, at).as_secs();
        kept.head.headers.insert(AGE, age.into());
        let outcome = if history.has_errors {
            Outcome::Failed
        } else {
            Outcome::Ok
        };
        Next::Serve(kept, outcome, update.into_iter().collect())
    }

    /// The first probes of a query have no ETags yet, and are not held against it.
    fn cost_of_probes(&self) -> u32 {
        self.spent
            .filter(|_| !self.history.probes.is_empty())
            .unwrap_or_default()
    }

    fn confirms(&self, history: &History, at: Situation<'_>) -> bool {
        self.age(history, at) < self.max_age && self.stood_still(history, at)
    }

    fn stood_still(&self, history: &History, at: Situation<'_>) -> bool {
        let is_same = |evidence: &Evidence| history.evidence == Some(evidence.digest);
        self.evidence.as_ref().is_some_and(is_same) && !self.is_written_since(history, at)
    }

    /// A write through ghpace shows at once, even in a slow field or a list that lags.
    fn is_written_since(&self, history: &History, at: Situation<'_>) -> bool {
        let located = self.locations.values().map(|it| &it.repository);
        let mut repositories = self.plan.repositories.iter().chain(located);
        at.pacer.with_writes(|writes| {
            repositories.any(|name| {
                let repository = Tag::of(name.to_ascii_lowercase().split('/'));
                writes.touched_since(history.last_write, Some(repository))
            })
        })
    }

    /// If the store's clock has been set back, the answer may be of any age.
    fn age(&self, history: &History, at: Situation<'_>) -> Duration {
        match self.clocks.0 + at.now.since(self.clocks.1) {
            now if now < history.asked => Duration::MAX,
            now => now.since(history.asked),
        }
    }

    /// Whether REST has less than half as much left as GraphQL. Probes that find a change spend it.
    fn is_rest_scarcer(&self, at: Situation<'_>) -> bool {
        let config = &at.pacer.shared.config;
        let status = at.pacer.with_ledger(at.now, |ledger| ledger.status(config));
        let left = |resource| Some(status.budget(self.account?, resource)?.spendable());
        left("core")
            .zip(left("graphql"))
            .is_some_and(|(core, graphql)| core < graphql / 2)
    }
}
