use std::collections::VecDeque;

use fastrand::Rng;

use super::*;

const PATIENCE: Duration = Duration::from_secs(10);
const POLICY: Policy = Policy {
    retries_failed: false,
    allows_new_writes: false,
    patience: PATIENCE,
};
const NOW: Duration = Duration::ZERO;
const DONE: Standing = Standing::Done(0, None);
const FAILED: Standing = Standing::Failed(0);

fn write(path: u64, text: u128) -> Identity {
    Identity {
        key: Key((text << 8 | u128::from(path)).to_le_bytes()),
        loose_key: None,
        path,
        is_write: true,
    }
}

fn read(path: u64) -> Identity {
    Identity {
        is_write: false,
        ..write(path, u128::MAX)
    }
}

fn resume(journal: &[(Identity, Standing)], policy: Policy) -> (Machine, Vec<usize>) {
    let entry = |(slot, (identity, standing))| Entry {
        slot,
        identity,
        standing,
    };
    Machine::resume(
        journal.iter().copied().enumerate().map(entry).collect(),
        policy,
    )
}

/// The slot that is replayed, or `None` if it is sent.
#[track_caller]
fn ask(machine: &mut Machine, identity: Identity) -> Option<usize> {
    match machine.on_request(identity, NOW) {
        Decision::Replay { slot, .. } => Some(slot),
        Decision::Send(ticket) => {
            machine.on_end(ticket, true);
            None
        }
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn send(machine: &mut Machine, identity: Identity) -> Ticket {
    match machine.on_request(identity, NOW) {
        Decision::Send(ticket) => ticket,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_new_write_is_held_only_behind_its_own_path_and_stops_a_quiet_script() {
    let (mut machine, _) = resume(&[(write(1, 1), DONE), (write(1, 2), DONE)], POLICY);
    let (new, half) = (write(1, 3), PATIENCE / 2);
    assert_eq!(ask(&mut machine, write(2, 3)), None);
    let until = |time| Decision::Hold { until: Some(time) };
    assert_eq!(machine.on_request(new, NOW), until(PATIENCE));
    assert_eq!(ask(&mut machine, write(1, 2)), Some(1));
    assert_eq!(machine.on_request(new, half), until(half + PATIENCE));

    let (poll, late) = (send(&mut machine, read(9)), 2 * PATIENCE);
    assert_eq!(
        machine.on_request(new, late),
        Decision::Hold { until: None }
    );
    machine.on_end(poll, true);
    assert_eq!(machine.on_request(new, late), Decision::Stop);
    assert_eq!(machine.on_request(write(1, 1), late), Decision::Refuse);
}

#[test]
fn a_write_whose_record_went_to_an_equal_one_is_not_held() {
    let (mut machine, _) = resume(&[(write(1, 1), DONE), (write(1, 2), DONE)], POLICY);
    let replayed = [1, 1, 2].map(|text| ask(&mut machine, write(1, text)));
    assert_eq!(replayed, [Some(0), None, Some(1)]);
}

#[test]
fn only_failures_that_no_write_came_after_are_tried_again() {
    let mut journal = vec![
        (read(1), FAILED),
        (write(1, 1), FAILED),
        (write(1, 2), DONE),
        (read(2), DONE),
        (read(3), FAILED),
    ];
    assert_eq!(resume(&journal, POLICY).1, [4]);
    journal.push((write(2, 1), FAILED));
    let retrying = Policy {
        retries_failed: true,
        ..POLICY
    };
    for (policy, first_write) in [(POLICY, Some(1)), (retrying, None)] {
        let (mut machine, forgotten) = resume(&journal, policy);
        assert_eq!(forgotten, [3, 4]);
        let replayed = Vec::from_iter(journal.iter().map(|(it, _)| ask(&mut machine, *it)));
        assert_eq!(replayed, [Some(0), first_write, Some(2), None, None, None]);
    }
}

#[test]
fn a_write_that_was_refused_and_then_made_is_not_made_again() {
    let stamped = |time| Identity {
        loose_key: Some(write(1, 0).key),
        ..write(1, time)
    };
    for (first, second, now) in [(1, 1, 1), (1, 2, 3)] {
        let journal = [(stamped(first), Standing::Unsent), (stamped(second), DONE)];
        assert_eq!(ask(&mut resume(&journal, POLICY).0, stamped(now)), Some(1));
    }
}

#[test]
fn an_answer_without_its_signatures_serves_only_if_a_write_there_is_awaited() {
    let unsigned = Standing::Done(0, Some(Withheld::Signatures));
    let journal = [
        (read(1), unsigned),
        (write(1, 1), DONE),
        (read(1), unsigned),
    ];
    let (mut machine, _) = resume(&journal, POLICY);
    let replayed = journal.map(|(it, _)| ask(&mut machine, it));
    assert_eq!(replayed, [Some(0), Some(1), None]);
}

/// A pool of workers that share a list of jobs, each a few writes in order. Many are twins.
struct Script {
    jobs: Vec<Vec<Identity>>,
    workers: usize,
}

/// What outlasts a run.
#[derive(Default)]
struct World {
    journal: Vec<(Identity, Standing)>,
    /// The slots of the writes that took effect, which is what a look would tell.
    made: Vec<usize>,
}

#[derive(Debug, PartialEq)]
enum End {
    Finished,
    Killed,
    Stopped,
}

/// A write that the relay is carrying out. Its worker is gone if it timed out.
struct UnderWay {
    ticket: Ticket,
    identity: Identity,
    worker: Option<usize>,
}

impl Script {
    fn draw(rng: &mut Rng) -> Self {
        let job = |_| {
            let length = rng.usize(1..4);
            Vec::from_iter((0..length).map(|_| write(rng.u64(..3), rng.u128(..5))))
        };
        Self {
            jobs: (0..12).map(job).collect(),
            workers: rng.usize(1..5),
        }
    }

    /// Steps the workers and their writes in a random order, for at most `life` steps.
    fn run(&self, world: &mut World, life: usize, rng: &mut Rng) -> End {
        let (mut machine, mut now) = (resume(&world.journal, POLICY).0, NOW);
        let mut queue = VecDeque::from_iter(self.jobs.iter().cloned().map(VecDeque::from));
        let mut workers = vec![VecDeque::new(); self.workers];
        let (mut under_way, mut held) = (Vec::<UnderWay>::new(), BTreeSet::new());
        for _ in 0..life {
            let is_idle = |job: &VecDeque<_>| job.is_empty() && queue.is_empty();
            if workers.iter().all(is_idle) {
                return End::Finished;
            }
            // Time passes only while no worker can go on.
            if (0..self.workers).all(|it| is_idle(&workers[it]) || held.contains(&it)) {
                now += PATIENCE;
            }
            if !under_way.is_empty() && rng.bool() {
                let write = under_way.swap_remove(rng.usize(..under_way.len()));
                let (ticket, worker) = (write.ticket, write.worker);
                match world.advance(&mut machine, write, rng) {
                    Some(write) => under_way.push(write),
                    None => {
                        machine.on_end(ticket, worker.is_some());
                        worker.and_then(|it| workers[it].pop_front());
                    }
                }
                held.clear();
                continue;
            }
            let worker = rng.usize(..self.workers);
            if workers[worker].is_empty() {
                workers[worker] = queue.pop_front().unwrap_or_default();
            }
            let is_waiting = under_way.iter().any(|it| it.worker == Some(worker));
            let Some(&identity) = workers[worker].front().filter(|_| !is_waiting) else {
                continue;
            };
            match machine.on_request(identity, now) {
                Decision::Hold { .. } => {
                    held.insert(worker);
                    continue;
                }
                Decision::Join => {}
                Decision::Replay { .. } => drop(workers[worker].pop_front()),
                Decision::Send(ticket) => under_way.push(UnderWay {
                    ticket,
                    identity,
                    worker: Some(worker),
                }),
                Decision::Stop | Decision::Refuse => return End::Stopped,
            }
            held.clear();
        }
        End::Killed
    }
}

impl World {
    /// Takes a write one step on. `None` once its answer is recorded.
    fn advance(
        &mut self,
        machine: &mut Machine,
        mut write: UnderWay,
        rng: &mut Rng,
    ) -> Option<UnderWay> {
        let Some(Entry { slot, .. }) = machine.entry(write.ticket) else {
            machine.on_recorded(write.ticket, self.journal.len(), Standing::IN_DOUBT);
            self.journal.push((write.identity, Standing::IN_DOUBT));
            return Some(write);
        };
        if rng.u8(..5) == 0 {
            machine.on_hang_up(write.ticket);
            write.worker = None;
        } else if !self.made.contains(&slot) {
            self.made.push(slot);
        } else {
            self.journal[slot].1 = DONE;
            machine.on_recorded(write.ticket, slot, DONE);
            return None;
        }
        Some(write)
    }

    fn writes(&self) -> Vec<Key> {
        sorted(self.made.iter().map(|slot| self.journal[*slot].0))
    }
}

fn sorted(writes: impl Iterator<Item = Identity>) -> Vec<Key> {
    let mut keys = Vec::from_iter(writes.map(|it| it.key));
    keys.sort_unstable();
    keys
}

#[test]
fn through_kills_timeouts_and_any_order_each_write_is_made_once() {
    let mut kills = 0;
    for seed in 0..300 {
        let (mut rng, mut world) = (Rng::with_seed(seed), World::default());
        let script = Script::draw(&mut rng);
        for life in (10..).step_by(10) {
            match script.run(&mut world, life, &mut rng) {
                End::Killed => kills += 1,
                End::Finished => break,
                End::Stopped => panic!("seed {seed}: an unchanged script was stopped"),
            }
        }
        let wanted = sorted(script.jobs.concat().into_iter());
        assert_eq!(world.writes(), wanted, "seed {seed}");
    }
    assert!(kills > 1000, "{kills}");
}

#[test]
fn a_script_whose_texts_have_changed_is_stopped_with_no_write_to_a_recorded_path() {
    for seed in 0..300 {
        let (mut rng, mut world) = (Rng::with_seed(seed), World::default());
        let mut script = Script::draw(&mut rng);
        script.run(&mut world, rng.usize(5..100), &mut rng);
        let recorded = world.journal.clone();
        for it in script.jobs.iter_mut().flatten() {
            *it = write(it.path, rng.u128(5..1000));
        }
        let end = script.run(&mut world, 100_000, &mut rng);
        assert_eq!(end == End::Stopped, !recorded.is_empty(), "seed {seed}");
        for (new, _) in &world.journal[recorded.len()..] {
            let is_at_new_path = recorded.iter().all(|(old, _)| old.path != new.path);
            assert!(is_at_new_path, "seed {seed}");
        }
    }
}
