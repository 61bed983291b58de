use std::time::Duration;

use http::request;

use crate::cache::{Freshness, LoadLimit};
use crate::github::request::Profile;
use crate::sharing::entry::Fact;
use crate::tag::Tag;
use crate::time::Moment;
use crate::usage::Counts;
use crate::{Account, Capabilities, Config, Limits, Pacer, Payload, StoreOp};

/// What the program asks of a [`Pacer`].
pub trait PacerExt {
    /// Whose budgets the latest request drew on.
    fn account(&self) -> Option<Account>;

    /// The operation that ends the freshness of a repository's cached answers, as a write to it
    /// would, if there is a store. It is for news from elsewhere, such as a webhook. Pass it to
    /// [`Pacer::refreshed`] once it has run.
    fn invalidate(&self, now: Duration, owner: &str, name: &str) -> Option<StoreOp>;

    /// The operation that tells the store of writes that it missed in an outage, if there are any and
    /// a try is due. On the `last_chance`, one is. Pass it to [`Pacer::refreshed`] once it has run.
    fn catch_up(&self, now: Duration, last_chance: bool) -> Option<StoreOp>;

    /// Whether an earlier hit is also the answer to an identical request, which then counts as a hit.
    /// It needs a [`Pacer::refresh`] that began after that request arrived.
    fn reuse(&self, now: Duration, hit: &Freshness) -> bool;

    /// From now on, a large cached answer waits while those that were loaded before it, and are
    /// still held anywhere, leave it no room in this many bytes.
    fn limit_loaded_answers(&self, bytes: usize);

    /// A separate limiter that starts from what this one knows, with no run, store or reporter.
    /// Drive it in virtual time, on the same clock, to rehearse a job. It asks for tokens if this
    /// one does, and any will do that names the same [`account`](Self::account).
    #[must_use]
    fn detached(&self) -> Self;

    /// Makes a [detached](Self::detached) limiter count all of a response's time as the server's,
    /// as one does after a refusal that only this explains.
    fn count_whole_response_times(&self, now: Duration);

    /// How long answers from a request's endpoint have lately taken, as far as is known now.
    fn response_times(&self) -> impl Fn(&request::Parts, Payload<'_>) -> Option<Duration>;

    /// For a shutdown: ends the [patience](crate::CallOptions::patience) of all calls, present and
    /// future, at `deadline`. Requests in flight go on.
    fn wind_down(&self, deadline: Duration);

    /// Whether a request counts as a write: by its route or, for GraphQL, by its operation.
    fn is_write(&self, head: &request::Parts, body: Payload<'_>) -> bool;

    /// Whether a request is retried after a failure that may have come after it took effect.
    fn is_repeatable(&self, head: &request::Parts, body: Payload<'_>) -> bool;

    /// The primary budget that a request's path suggests, such as `core`, if it draws on any.
    fn resource(&self, head: &request::Parts, body: Payload<'_>) -> Option<&'static str>;

    /// The limits that it keeps to.
    fn limits(&self) -> &Limits;
}

impl PacerExt for Pacer {
    fn account(&self) -> Option<Account> {
        self.shared
            .lock()
            .projected(&self.scope(), Moment::default())
            .last_account
    }

    fn invalidate(&self, now: Duration, owner: &str, name: &str) -> Option<StoreOp> {
        let repository = Tag::of([owner.to_ascii_lowercase(), name.to_ascii_lowercase()]);
        let mut engine = self.shared.lock();
        engine.set_time(now);
        let now = engine.now;
        let host = engine.host(&self.shared.home);
        host.replica.as_mut()?.force_append();
        host.record(&Fact::Wrote(Some(repository)), now, self.limits());
        Some(engine.issue(None, &self.shared.home))
    }

    fn catch_up(&self, now: Duration, last_chance: bool) -> Option<StoreOp> {
        let mut engine = self.shared.lock();
        if engine.link.is_up() || !engine.host(&self.shared.home).has_unsent_write() {
            return None;
        }
        if last_chance {
            engine.link.retry_now(now.into());
            engine
                .host(&self.shared.home)
                .replica
                .as_mut()?
                .force_append();
        }
        drop(engine);
        self.refresh(now)
    }

    fn reuse(&self, now: Duration, hit: &Freshness) -> bool {
        let mut engine = self.shared.lock();
        engine.set_time(now);
        let (now, is_refreshed) = (engine.now, engine.link.is_up());
        let host = engine.host(&self.shared.home);
        if !(is_refreshed
            && hit.scope.host == self.shared.home
            && hit.holds(&host.state.writes, now))
        {
            return false;
        }
        host.count_hit(&hit.scope.identity);
        if let Some(labels) = &hit.labels {
            engine.meter.count(labels, &Counts::HIT, now);
        }
        if let Some(run) = self.run.as_ref().and_then(|it| engine.runs.get_mut(&it.id)) {
            run.summary.quota_saved += 1;
        }
        true
    }

    fn limit_loaded_answers(&self, bytes: usize) {
        self.shared.lock().memory = LoadLimit::of(bytes);
    }

    fn detached(&self) -> Self {
        let capabilities =
            Capabilities::default().credentials(self.shared.capabilities.credentials);
        let config = Config {
            relay: None,
            ..Config::clone(&self.shared.config)
        };
        let copy = Self {
            identity: self.identity.clone(),
            ..Self::new(config, capabilities, 0)
        };
        let (scope, limits) = (self.scope(), self.limits());
        let mut ledger = self.shared.lock().projected(&scope, Moment::default());
        ledger.end_all_claims(limits);
        let mut engine = copy.shared.lock();
        let state = &mut engine.host(&scope.host).state;
        *state.ledger(&scope.identity, Moment::default(), limits) = ledger;
        drop(engine);
        copy
    }

    fn count_whole_response_times(&self, now: Duration) {
        let (scope, limits) = (self.scope(), self.limits());
        let mut engine = self.shared.lock();
        let state = &mut engine.host(&scope.host).state;
        let ledger = state.ledger(&scope.identity, now.into(), limits);
        ledger.count_whole_response_times(limits);
    }

    fn response_times(&self) -> impl Fn(&request::Parts, Payload<'_>) -> Option<Duration> {
        let ledger = (self.shared.lock()).projected(&self.scope(), Moment::default());
        move |head, body| ledger.response_time(Profile::of(self.api(), head, body).endpoint)
    }

    fn wind_down(&self, deadline: Duration) {
        self.shared.lock().wind_down(deadline.into());
    }

    fn is_write(&self, head: &request::Parts, body: Payload<'_>) -> bool {
        Profile::of(self.api(), head, body).class.is_write()
    }

    fn is_repeatable(&self, head: &request::Parts, body: Payload<'_>) -> bool {
        Profile::of(self.api(), head, body).repeatable
    }

    fn resource(&self, head: &request::Parts, body: Payload<'_>) -> Option<&'static str> {
        Profile::of(self.api(), head, body).resource
    }

    fn limits(&self) -> &Limits {
        &self.shared.config.limits
    }
}
