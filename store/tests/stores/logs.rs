//! A store that appends to a log by its own means does exactly what `Slot::apply` does.

use std::time::Duration;

use ghpace_core::http::{Request, Response};
use ghpace_core::unstable::{Append, StoreOpExt, append_of};
use ghpace_core::{
    Access, Call, Capabilities, Command, Config, Event, Pacer, Payload, Slot, StoreOp,
};
use ghpace_store::{Backend, Store};

use crate::conformance::{Open, put, record};

const LOG: &str = "log:https://api.github.com";

/// How many exchanges of each kind were compared.
#[derive(Debug, Default)]
struct Seen {
    appends: u32,
    snapshots: u32,
    reads: u32,
}

fn without_padding(record: &[u8]) -> &[u8] {
    let zeros = record.iter().rev().take_while(|byte| **byte == 0).count();
    &record[..record.len() - zeros]
}

/// What an exchange asked and what it read, less the clock.
fn outcome(slot: &mut Slot) -> String {
    let text = format!("{:?}", append_of(slot).unwrap());
    text.split("clock").next().unwrap().into()
}

/// Runs `op` on the store, and then again through `Slot::apply` on what the store held before.
fn compare(store: &Store, op: StoreOp, seen: &mut Seen) -> StoreOp {
    let before = record(store, LOG);
    let op = store.execute(op);
    let after = record(store, LOG);
    let after = after.as_deref().map(without_padding);
    op.run_together(|accesses| {
        for access in accesses {
            let (Access::Read(slot) | Access::Update(slot)) = access else {
                continue;
            };
            let is_usage = slot.key().starts_with("usage");
            let Some(append) = append_of(slot).filter(|_| !is_usage) else {
                continue;
            };
            seen.snapshots += u32::from(append.snapshot().is_some());
            let clock = if let Some(entry) = append.entry() {
                seen.appends += 1;
                let before_entry = after.unwrap().strip_suffix(entry).unwrap();
                Duration::from_micros(u64::from_le_bytes(*before_entry.last_chunk().unwrap()))
            } else {
                seen.reads += 1;
                store.read(LOG).unwrap().1
            };
            assert!(store.read(LOG).unwrap().1.abs_diff(clock) < Duration::from_hours(1));
            assert_eq!(slot.key(), LOG);
            let native = outcome(slot);
            let expected = slot.apply(before.as_deref(), clock).or(before.clone());
            assert_eq!(native, outcome(slot));
            assert_eq!(after, expected.as_deref().map(without_padding));
        }
        Ok::<_, String>(())
    })
}

fn damage(store: &Store, random: &mut fastrand::Rng) {
    let log = record(store, LOG).unwrap_or_default();
    let log = without_padding(&log);
    let damaged = match random.u8(..6) {
        0 => Vec::new(),
        1 => b"something else".to_vec(),
        2 => Append::HEADER.to_vec(),
        3 => [log, &[0; 100]].concat(),
        4 => [log, b"junk"].concat(),
        _ => log[..random.usize(..=log.len())].to_vec(),
    };
    put(store, LOG, &damaged);
}

pub fn pacer(seed: u64) -> Pacer {
    let config = Config::default().cache_ttl(Duration::from_hours(1));
    Pacer::new(config, Capabilities::default().store(true), seed)
}

/// Reads a document to the end, and gives each of its operations to `execute`.
pub fn read(pacer: &Pacer, now: Duration, name: u32, mut execute: impl FnMut(StoreOp) -> StoreOp) {
    let request = Request::get(format!("/repos/acme/web/pulls/{name}"));
    let request = request.header("authorization", "Bearer made-up");
    let (head, ()) = request.body(()).unwrap().into_parts();
    let (mut call, mut event): (Call, _) = (pacer.begin(head, Payload::Bytes(b"")), Event::Ready);
    loop {
        event = match call.step(now, event) {
            Command::Store(op) => Event::Stored(execute(op)),
            Command::Send(_) => {
                let reply = Response::builder().header("etag", "\"one\"").body(());
                Event::Head(reply.unwrap().into_parts().0)
            }
            Command::Read { .. } => Event::Body {
                bytes: "{}".into(),
                complete: true,
            },
            Command::Done(_) | Command::Sleep(_) => return,
            other => panic!("{other:?}"),
        };
    }
}

pub fn appends_are_those_of_the_core(open: Open) {
    let (store, mut random, mut seen) = (open(), fastrand::Rng::with_seed(7), Seen::default());
    let pacers = [1, 2, 3].map(pacer);
    for step in 0..300 {
        if step >= 100 && random.u8(..8) == 0 {
            damage(&store, &mut random);
        }
        let (pacer, now) = (&pacers[random.usize(..3)], Duration::from_secs(step));
        read(pacer, now, random.u32(..200), |op| {
            compare(&store, op, &mut seen)
        });
    }
    assert!(
        seen.appends > 100 && seen.snapshots > 10 && seen.reads > 100,
        "{seen:?}"
    );
}
