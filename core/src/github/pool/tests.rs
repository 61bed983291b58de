use http::{Request, Response, response};

use super::*;
use crate::unstable::CallOptionsExt;
use crate::{CallOptions, Capabilities, Command, Config, Event, Payload, Token};

struct Bench {
    pool: Pool,
    pacer: Pacer,
    now: Duration,
}

fn budget(status: u16, remaining: u32) -> response::Builder {
    Response::builder()
        .status(status)
        .header("date", "Thu, 01 Jan 1970 00:00:00 GMT")
        .header("x-ratelimit-limit", 5000)
        .header("x-ratelimit-remaining", remaining)
        .header("x-ratelimit-reset", 3600)
}

impl Bench {
    fn new<const N: usize>(members: [(&str, &str, u32); N]) -> (Self, [PoolKey; N]) {
        let pacer = Pacer::new(Config::default(), Capabilities::default(), 1);
        let mut bench = Self {
            pool: Pool::default(),
            pacer,
            now: Duration::ZERO,
        };
        let keys = members.map(|(user, owner, remaining)| {
            let key = bench.pool.add(user, &[owner]);
            assert!(!bench.fails_over(&key, budget(200, remaining)));
            key
        });
        (bench, keys)
    }

    fn pick(&mut self, second: u64, owner: &str) -> Option<PoolKey> {
        self.now = Duration::from_secs(second);
        self.pool
            .pick(&self.pacer, self.now, Some(owner), "core", None)
    }

    fn fails_over(&mut self, key: &PoolKey, answer: response::Builder) -> bool {
        let token = Token::new(&format!("token-{}", key.index))
            .unwrap()
            .with_account(key.account());
        let options = CallOptions::new().token(token).max_wait(Duration::ZERO);
        let (head, ()) = Request::get("/repos/acme/web")
            .extension(options)
            .body(())
            .unwrap()
            .into_parts();
        let mut call = self
            .pacer
            .with_identity(key.identity())
            .begin(head, Payload::Bytes(b""));
        let (answer, ()) = answer.body(()).unwrap().into_parts();
        let (mut now, mut event) = (self.now, Event::Ready);
        let result = loop {
            event = match call.step(now, event) {
                Command::Send(_) => Event::Head(answer.clone()),
                Command::Sleep(Some(pause)) => {
                    now += pause;
                    Event::Ready
                }
                Command::Read { .. } => Event::Body {
                    bytes: "".into(),
                    complete: true,
                },
                Command::Done(answer) => break Ok(answer.into_response(|_, _| ()).status()),
                Command::Fail(error) => break Err(error),
                _ => unreachable!("nothing else was asked for"),
            };
        };
        self.pool
            .fails_over(key, self.now, result.as_ref().copied())
    }
}

#[test]
fn the_most_headroom_wins_and_keeps_its_lease_for_ten_seconds() {
    let (mut bench, [low, high]) = Bench::new([("a", "acme", 3000), ("b", "acme", 4000)]);
    assert_eq!(bench.pick(0, "acme").as_ref(), Some(&high));
    bench.fails_over(&high, budget(200, 100));
    assert_eq!(bench.pick(9, "acme"), Some(high));
    assert_eq!(bench.pick(10, "acme"), Some(low));
}

#[test]
fn each_resource_has_its_own_headroom() {
    let (mut bench, [first, second]) = Bench::new([("a", "acme", 4000), ("b", "acme", 3000)]);
    bench.fails_over(
        &first,
        budget(200, 50).header("x-ratelimit-resource", "search"),
    );
    assert_eq!(bench.pick(0, "acme"), Some(first));
    assert_eq!(
        bench
            .pool
            .pick(&bench.pacer, bench.now, Some("acme"), "search", None),
        Some(second)
    );
}

#[test]
fn a_credential_is_used_only_for_its_owners() {
    let (mut bench, [acme, anyone]) = Bench::new([("a", "Acme", 4000), ("b", "*", 3000)]);
    assert_eq!(bench.pick(0, "aCME"), Some(acme));
    assert_eq!(bench.pick(0, "other"), Some(anyone));
    let (mut bench, _) = Bench::new([("a", "acme", 4000)]);
    assert_eq!(
        (bench.pick(0, "acme-labs"), bench.pool.serves("acme-labs")),
        (None, false)
    );
}

#[test]
fn a_spent_budget_ends_the_lease_for_all_of_that_users_tokens_until_the_reset() {
    let (mut bench, [first, _, other]) =
        Bench::new([("a", "acme", 4000), ("a", "acme", 4000), ("b", "acme", 100)]);
    assert_eq!(bench.pick(0, "acme").as_ref(), Some(&first));
    assert!(bench.fails_over(&first, budget(403, 0)));
    assert_eq!(bench.pick(1, "acme").as_ref(), Some(&other));
    bench.fails_over(&other, budget(200, 20));
    assert_eq!(bench.pick(2, "acme"), None);
    assert_eq!(bench.pick(3700, "acme"), Some(first));
}

#[test]
fn a_secondary_limit_is_never_dodged() {
    let (mut bench, [held, free]) = Bench::new([("a", "acme", 3000), ("b", "acme", 4000)]);
    assert!(!bench.fails_over(&held, budget(403, 3000).header("retry-after", 60)));
    assert_eq!(bench.pick(1, "acme").as_ref(), Some(&held));
    assert_eq!(bench.pick(55, "acme"), Some(held));
    assert_eq!(bench.pick(90, "acme"), Some(free));
}

#[test]
fn a_dead_credential_is_passed_over_and_later_tried_again() {
    let (mut bench, [dead, alive]) = Bench::new([("a", "acme", 4000), ("b", "acme", 3000)]);
    assert!(!bench.fails_over(&dead, budget(403, 4000)));
    assert!(bench.fails_over(&dead, budget(401, 59)));
    assert_eq!(bench.pick(1, "acme"), Some(alive));
    assert_eq!(bench.pick(301, "acme"), Some(dead));
}

#[test]
fn a_request_stays_with_whoever_made_it_last_until_they_are_spent() {
    let (mut bench, [low, high]) = Bench::new([("a", "acme", 3000), ("b", "acme", 4000)]);
    let again = |bench: &mut Bench| {
        bench
            .pool
            .pick(&bench.pacer, bench.now, Some("acme"), "core", Some(&low))
    };
    assert_eq!(again(&mut bench).as_ref(), Some(&low));
    assert_eq!(bench.pick(0, "acme").as_ref(), Some(&high));
    bench.fails_over(&low, budget(200, 20));
    assert_eq!(again(&mut bench), Some(high));
}

#[test]
fn a_credential_counts_as_dead_for_five_minutes_and_still_serves_its_owner() {
    let (mut bench, [alive, dead]) = Bench::new([("a", "other", 4000), ("b", "acme", 3000)]);
    bench.fails_over(&dead, budget(401, 59));
    let is_dead = |key, second| bench.pool.is_dead(key, Duration::from_secs(second));
    assert_eq!(
        [is_dead(&alive, 0), is_dead(&dead, 299), is_dead(&dead, 300)],
        [false, true, false]
    );
    assert!(bench.pool.serves("acme"));
}

#[test]
fn seats_are_numbered_in_the_order_that_they_were_added() {
    let (_, keys) = Bench::new([("b", "acme", 4000), ("a", "acme", 3000)]);
    assert_eq!(keys.map(|key| key.index()), [0, 1]);
}
