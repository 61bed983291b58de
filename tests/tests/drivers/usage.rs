//! A client that is dropped leaves all its counts in the store, even in one that its user wrote.

use std::time::Duration;

use ghpace::sandbox::{Options, Sandbox, TOKEN};
use ghpace_core::unstable::{Grouping, Usage, UsageExt};
use ghpace_core::{Capabilities, Config, Pacer, Token};
use ghpace_store::Store;

const CALLS: u64 = 30;

fn check(work: impl Fn(Config, Store, Token)) {
    let github = Sandbox::start(Options::default()).unwrap();
    let config = Config::default().api(github.url().parse().unwrap());
    for store in [Store::memory(), Store::custom(Store::memory())] {
        work(
            config.clone().caller("mine"),
            store.clone(),
            Token::new(TOKEN).unwrap(),
        );
        let reader = Pacer::new(config.clone(), Capabilities::default().store(true), 0);
        let usage = reader.usage(Duration::ZERO, store.execute(reader.read_usage()));
        let rows = usage.unwrap().by(Grouping::Caller, Usage::KEPT);
        assert_eq!((&*rows[0].0, rows[0].1.requests), ("mine", CALLS));
    }
}

#[test]
fn the_blocking_client() {
    check(|config, store, token| {
        let builder = ghpace_blocking::Builder::new(config).store(store);
        let client = builder.credentials(token).build();
        (0..CALLS).for_each(|_| drop(client.get("user").unwrap()));
    });
}

#[test]
fn the_tokio_client() {
    check(|config, store, token| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build().unwrap().block_on(async {
            let builder = ghpace_tokio::Builder::new(config).store(store);
            let client = builder.credentials(token).build();
            for _ in 0..CALLS {
                client.get("user").await.unwrap();
            }
        });
    });
}
