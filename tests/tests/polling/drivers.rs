//! Both drivers send a query's probes side by side.

use std::time::Duration;

use ghpace::sandbox::{Action, Options, Sandbox};
use ghpace_core::{Config, Source, Token};
use ghpace_store::Store;
use ghpace_tests::{TOKEN, eventually};

use crate::queries::{CHECKS, of_pull};
use crate::rig::{TIME, arrange, graphql, source};

fn start() -> (Sandbox, Config) {
    let github = Sandbox::start(Options::default()).unwrap();
    arrange(&mut github.model());
    let config = Config::default().api(github.url().parse().unwrap());
    (github, config.revalidate_graphql(TIME))
}

/// No probe is answered until all three have arrived.
fn check(github: &Sandbox, ask: impl Fn() -> Source + Sync) {
    assert_eq!([ask(), ask()], [Source::Fetched; 2]);
    let before = github.summary();
    github.model().intercept(|_| Action::Hold);
    std::thread::scope(|scope| {
        let asking = scope.spawn(&ask);
        eventually("all probes arrive", || {
            github.summary().requests == before.requests + 3
        });
        github.release();
        assert_eq!(asking.join().unwrap(), Source::Probed);
    });
    assert_eq!(github.summary().quota, before.quota);
}

#[test]
fn the_blocking_driver_probes_side_by_side() {
    let (github, config) = start();
    let builder = ghpace_blocking::Builder::new(config).store(Store::memory());
    let client = builder
        .credentials(Token::new(TOKEN).unwrap())
        .build()
        .with_run(Duration::ZERO);
    check(&github, || {
        source(&client.send(graphql(&of_pull(CHECKS))).unwrap())
    });
    let summary = client.summary();
    assert_eq!((summary.quota_spent, summary.quota_saved), (5, 1));
}

#[test]
fn the_tokio_driver_probes_side_by_side_and_a_cancelled_call_leaves_nothing_in_flight() {
    let (github, config) = start();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let builder = ghpace_tokio::Builder::new(config).store(Store::memory());
    let client = builder.credentials(Token::new(TOKEN).unwrap()).build();
    let ask = || {
        let client = client.clone();
        async move { source(&client.send(graphql(&of_pull(CHECKS))).await.unwrap()) }
    };
    check(&github, || runtime.block_on(ask()));

    let (before, asking) = (github.summary().requests, runtime.spawn(ask()));
    eventually("the probes arrive", || {
        github.summary().requests == before + 3
    });
    asking.abort();
    assert!(runtime.block_on(asking).is_err());
    assert_eq!(runtime.block_on(client.status()).in_flight, 0);
}
