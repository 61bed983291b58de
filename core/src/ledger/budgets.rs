//! The primary budgets: which one a request draws on, and how much.

use serde::{Deserialize, Serialize};

use super::backoff::AttemptTimes;
use super::budget::Budget;
use super::estimates::Estimates;
use super::{Demand, Observation, push_bounded};
use crate::tag::Tag;
use crate::time::Moment;
use crate::{Account, BudgetStatus, Config, Limits};

/// Enough for a thousand tokens. Beyond it, the budget with the most left is forgotten.
const MAX_BUDGETS: usize = 4096;
/// Budgets that have been reset since they were read tell only their size, so fewer are kept.
const MAX_RESET_BUDGETS: usize = 32;
const MAX_LEARNT_RESOURCES: usize = 32;
/// What a GraphQL query in flight counts for until one like it has shown its cost.
const UNKNOWN_QUERY_COST: u32 = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Budgets {
    /// All tokens belong to one user, and so draw on the same budgets.
    is_one_user: bool,
    /// The least recently used comes first.
    list: Vec<Budget>,
    /// Endpoints whose resource turned out not to be the one guessed from their path.
    resources: Vec<(Tag, Tag)>,
    query_costs: Estimates,
    /// No budget has anything to forget before this.
    #[serde(skip)]
    next_change: Moment,
}

impl Budgets {
    pub(super) fn new(is_one_user: bool) -> Self {
        Self {
            is_one_user,
            ..Self::default()
        }
    }

    /// Takes the budgets of a version 1 ledger, which kept each token's apart. The latest stands.
    pub(super) fn import(
        &mut self,
        list: impl Iterator<Item = Budget>,
        resources: Vec<(Tag, Tag)>,
    ) {
        for budget in list {
            if let Some(earlier) = self.position(budget.account, budget.resource) {
                self.list.remove(earlier);
            }
            self.list.push(budget);
        }
        (self.resources, self.next_change) = (resources, Moment::default());
    }

    pub(super) fn advance(&mut self, now: Moment) {
        if now < self.next_change {
            return;
        }
        let changes = self.list.iter_mut().map(|budget| budget.advance(now));
        self.next_change = changes.min().unwrap_or(Moment::NEVER);
        let reset = self.list.iter().filter(|budget| budget.left().is_none());
        let excess = reset.count().saturating_sub(MAX_RESET_BUDGETS);
        let oldest = self.list.extract_if(.., |budget| budget.left().is_none());
        oldest.take(excess).for_each(drop);
    }

    fn is_same_owner(&self, one: Account, other: Account) -> bool {
        one == other || (self.is_one_user && ![one, other].contains(&Account::ANONYMOUS))
    }

    pub(super) fn are_shared(&self, one: &Demand, other: &Demand) -> bool {
        one.resource == other.resource && self.is_same_owner(one.account, other.account)
    }

    fn position(&self, account: Account, resource: Tag) -> Option<usize> {
        let is_it = |budget: &Budget| {
            budget.resource == resource && self.is_same_owner(budget.account, account)
        };
        self.list.iter().rposition(is_it)
    }

    pub(super) fn of(&self, demand: &Demand) -> Option<&Budget> {
        self.list
            .get(self.position(demand.account, demand.resource?)?)
    }

    /// The resource that `demand` really draws on.
    pub(super) fn resource_of(&self, demand: &Demand) -> Option<Tag> {
        let mut learnt = self.resources.iter();
        let learnt = learnt.find(|(endpoint, _)| *endpoint == demand.endpoint);
        learnt.map(|(_, resource)| *resource).or(demand.resource)
    }

    /// The most that `demand` is likely to cost.
    pub(super) fn cost_of(&self, demand: &Demand) -> u32 {
        let of_query = |query| self.query_costs.get(query).unwrap_or(UNKNOWN_QUERY_COST);
        demand.selection.map_or(1, of_query)
    }

    /// What `demand` has been seen to cost, or else the least that it can.
    pub(super) fn known_cost_of(&self, demand: &Demand) -> u32 {
        let learnt = demand
            .selection
            .and_then(|query| self.query_costs.get(query));
        learnt.unwrap_or(1)
    }

    /// Counts a request that brought no reading.
    pub(super) fn spend_unseen(&mut self, demand: &Demand, arrived_by: Moment, limits: &Limits) {
        let cost = self.known_cost_of(demand);
        let resource = self.resource_of(demand);
        let index = resource.and_then(|resource| self.position(demand.account, resource));
        if let Some(budget) = index.and_then(|index| self.list.get_mut(index)) {
            budget.spend_unseen(demand.endpoint, cost, arrived_by, limits);
            self.next_change = Moment::default();
        }
    }

    /// Takes in what the answer to `attempt` says of the budgets. `is_free` marks a 304.
    pub(super) fn observe(
        &mut self,
        observation: &Observation,
        demand: &Demand,
        attempt: AttemptTimes,
        is_free: bool,
        limits: &Limits,
    ) {
        let at = attempt.answered;
        for (resource, reading) in &observation.survey {
            self.update(demand.account, resource, at, |budget| {
                budget.survey(*reading, at)
            });
        }
        let Some(resource) = &observation.resource else {
            return;
        };
        let primary_refusal = observation.refusal.filter(|refusal| refusal.is_primary);
        // A secondary refusal often has no budget headers, which must not read as "no budget".
        let shows_no_budget = observation.is_conclusive && observation.refusal.is_none();
        if observation.reading.is_none() && primary_refusal.is_none() && !shows_no_budget {
            if observation.is_server_error {
                self.spend_unseen(demand, at, limits);
            }
            return;
        }

        let (reading, cost) = (observation.reading, self.known_cost_of(demand));
        let fall = self.update(demand.account, resource, at, |budget| {
            let fall = reading.map_or(0, |reading| budget.read(reading, demand.endpoint, attempt));
            match primary_refusal {
                Some(refusal) => budget.refused(attempt, refusal.hint, reading, limits),
                None => budget.accepted(attempt),
            }
            if !demand.is_low_priority && !is_free && observation.refusal.is_none() {
                budget.count_normal_use(cost, at, limits);
            }
            fall
        });
        // Others' spending may be in the fall too, so it is the most that this query cost.
        if let Some(query) = demand
            .selection
            .filter(|_| fall > 0 && observation.refusal.is_none())
        {
            self.query_costs.sample(query, fall, 1);
        }

        let resource = Tag::of([resource]);
        if self.resource_of(demand) != Some(resource) {
            let resources = &mut self.resources;
            resources.retain(|(endpoint, _)| *endpoint != demand.endpoint);
            push_bounded(resources, (demand.endpoint, resource), MAX_LEARNT_RESOURCES);
        }
    }

    /// Changes a budget, which is added if it is new, and becomes the most recently used.
    fn update<T>(
        &mut self,
        account: Account,
        name: &str,
        at: Moment,
        change: impl FnOnce(&mut Budget) -> T,
    ) -> T {
        let known = self.position(account, Tag::of([name]));
        let mut budget =
            known.map_or_else(|| Budget::new(account, name), |it| self.list.remove(it));
        if self.list.len() >= MAX_BUDGETS {
            let left = self
                .list
                .iter()
                .map(|budget| budget.left().unwrap_or(u32::MAX));
            let fullest = left.enumerate().rev().max_by_key(|(_, left)| *left);
            self.list.remove(fullest.map_or(0, |(index, _)| index));
        }
        budget.account = account;
        let result = change(&mut budget);
        self.next_change = self.next_change.min(budget.advance(at));
        self.list.push(budget);
        result
    }

    pub(super) fn status(&self, now: Moment, config: &Config) -> Vec<BudgetStatus> {
        let status = |budget: &Budget| {
            let is_shared = self.is_one_user && budget.account != Account::ANONYMOUS;
            budget.status(is_shared, now, config)
        };
        self.list.iter().filter_map(status).collect()
    }
}
