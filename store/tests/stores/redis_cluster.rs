//! A real Redis Cluster of three primaries on loopback.

use std::thread;
use std::time::Duration;

use ghpace_store::{Backend, ErrorKind, Store};

use crate::conformance::{self, append, record};
use crate::redis_server::{Server, free_port, wait_until};

/// The hash slot of all our keys.
fn slot(node: &Server) -> u16 {
    node.ask("CLUSTER KEYSLOT {ghpace}")
}

fn id(node: &Server) -> String {
    node.ask("CLUSTER MYID")
}

/// Starts `N` nodes that know each other. The first has our slot, the next two have the rest, and
/// any others have none.
fn cluster<const N: usize>() -> [Server; N] {
    let buses = [(); N].map(|()| free_port());
    let nodes = buses.map(|bus| {
        Server::start(&format!(
            "--cluster-enabled yes --cluster-port {bus} --cluster-node-timeout 1000 \
             --cluster-require-full-coverage no --cluster-allow-replica-migration no \
             --repl-diskless-sync-delay 0"
        ))
    });
    let slot = slot(&nodes[0]);
    for (node, (first, last)) in
        nodes
            .iter()
            .zip([(slot, slot + 1), (0, slot - 1), (slot + 2, 16383)])
    {
        node.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {first} {last}"));
    }
    for (epoch, node) in (1..).zip(&nodes) {
        node.ask::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {epoch}"));
    }
    for (index, node) in nodes.iter().enumerate() {
        for (other, bus) in nodes.iter().zip(buses).take(index) {
            node.ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", other.port));
        }
    }
    for node in &nodes {
        wait_until("the cluster forms", || {
            let info: String = node.ask("CLUSTER INFO");
            let known: String = node.ask("CLUSTER NODES");
            info.contains("cluster_state:ok")
                && info.contains("cluster_slots_ok:16384")
                && nodes.iter().all(|other| known.contains(&id(other)))
        });
    }
    nodes
}

fn open(node: &Server) -> Store {
    Store::open(&node.url()).unwrap()
}

#[test]
#[ignore = "needs redis-server"]
fn any_node_can_be_named() {
    let [owner, second, third] = cluster();
    conformance::records_change_and_are_shared(&|| open(&second));
    conformance::the_least_recently_used_entry_goes_first(&|| open(&third));
    conformance::appends_are_those_of_the_core(&|| open(&third));
    assert_eq!(record(&open(&owner), "k").unwrap(), [1, 2]);
    assert_eq!(
        [&second, &third].map(|node| node.ask::<u32>("DBSIZE")),
        [0, 0]
    );

    // Once redirected, a store no longer depends on the node that was named.
    let store = open(&second);
    drop(second);
    owner.ask::<()>("CLIENT KILL TYPE normal");
    assert_eq!(record(&store, "k").unwrap(), [1, 2]);

    // The password also goes to the nodes that were not named.
    for node in [&owner, &third] {
        node.ask::<()>("CONFIG SET requirepass hunter2");
    }
    let store = Store::open(&format!("redis://:hunter2@127.0.0.1:{}", third.port)).unwrap();
    assert_eq!(record(&store, "k").unwrap(), [1, 2]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_migration_of_the_slot_loses_nothing() {
    let [source, target, third] = cluster();
    let slot = slot(&source);
    let stores = [&source, &target, &third].map(open);
    append(&stores[0], "k", 0);
    stores[0].save("answer", b"body").unwrap();

    target.ask::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(&source)));
    source.ask::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(&target)));
    for key in source.ask::<Vec<String>>("KEYS *") {
        source.ask::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 5000", target.port));
    }
    // The source now answers ASK, and the target runs a script all of whose keys exist.
    for store in &stores {
        assert_eq!(store.load("answer").unwrap().unwrap(), b"body");
    }
    // A script that names a missing key gets TRYAGAIN from the target until the migration ends.
    assert_eq!(
        stores[0].read("new").unwrap_err().kind(),
        ErrorKind::Unavailable
    );
    let owner = format!("CLUSTER SETSLOT {slot} NODE {}", id(&target));
    thread::scope(|scope| {
        target.ask::<()>("CONFIG RESETSTAT");
        for store in &stores {
            scope.spawn(|| append(store, "new", 1));
        }
        wait_until("an update has to wait", || {
            target.ask::<String>("INFO errorstats").contains("TRYAGAIN")
        });
        for node in [&target, &source, &third] {
            node.ask::<()>(&owner);
        }
    });
    for store in &stores {
        assert_eq!(record(store, "k").unwrap(), [0]);
        assert_eq!(record(store, "new").unwrap(), [1, 1, 1]);
    }
    assert_eq!(source.ask::<u32>("DBSIZE"), 0);
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_takes_over_from_a_killed_primary() {
    let [primary, second, _third, replica] = cluster();
    replica.ask::<()>(&format!("CLUSTER REPLICATE {}", id(&primary)));
    let stores = [&second, &replica].map(open);
    append(&stores[0], "k", 1);
    wait_until("the replica has the record", || {
        replica
            .ask::<String>("INFO replication")
            .contains("master_link_status:up")
            && replica.ask::<u32>("DBSIZE") == 2
    });

    drop(primary);
    for store in &stores {
        wait_until("the replica is promoted", || match store.read("k") {
            Ok(_) => true,
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
                false
            }
        });
        append(store, "k", 2);
    }
    assert_eq!(record(&open(&replica), "k").unwrap(), [1, 2, 2]);
}

#[test]
#[ignore = "needs redis-server"]
fn an_update_whose_reply_is_late_is_applied_once() {
    let [owner, second, third] = cluster();
    let store = open(&second);
    // Otherwise the cluster would count the owner as failed, and refuse the swap.
    for node in [&owner, &second, &third] {
        node.ask::<()>("CONFIG SET cluster-node-timeout 60000");
    }
    let mut is_first_run = true;
    thread::scope(|scope| {
        let _may_time_out = store.update("k", &mut |old, _| {
            if std::mem::take(&mut is_first_run) {
                owner.signal("STOP");
                scope.spawn(|| {
                    // Longer than the store waits for a reply.
                    thread::sleep(Duration::from_secs(2));
                    owner.signal("CONT");
                });
            }
            Some([old.unwrap_or_default(), &[1]].concat())
        });
    });
    assert_eq!(record(&store, "k").unwrap(), [1]);
}
