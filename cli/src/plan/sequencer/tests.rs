use fastrand::Rng;

use super::*;

const JOBS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

/// A step of the plan, with what all runs so far have made of it.
struct Line {
    kind: Kind,
    is_repeatable: bool,
    state: State,
    effects: u32,
}

fn result(outcome: Outcome, status: u16) -> Completion {
    let mut result = StepResult::new(outcome);
    result.status = Some(status);
    Completion::answered(result)
}

fn replayed(completion: Completion) -> Completion {
    Completion {
        is_replayed: true,
        ..completion
    }
}

fn step(index: usize) -> Step {
    Step::parse(index, 1, br#"{"path":"x"}"#).unwrap()
}

/// Sends a step to a GitHub that may do anything, or replays it, and keeps its state as a journal does.
fn complete(line: &mut Line, task: Task, rng: &mut Rng) -> Completion {
    let (outcome, status) = match (task, line.state, rng.u8(..20)) {
        (Task::Replay { .. }, State::Done { outcome, .. }, _) => {
            return replayed(result(outcome, 401));
        }
        (Task::LeaveUnknown | Task::Settle { .. }, ..) => return replayed(Completion::in_doubt()),
        (.., 0) => return Completion::fatal(anyhow::anyhow!("limited")),
        (.., 1) => (Outcome::Unknown, 502),
        (.., 2) => (Outcome::Failed, 422),
        (.., 3..=8) => (Outcome::Failed, 401),
        _ => (Outcome::Ok, 200),
    };
    line.effects += u32::from(outcome != Outcome::Failed);
    line.state = State::Done { outcome, offset: 0 };
    result(outcome, status)
}

/// One run, which may be interrupted or killed. Returns why it stopped.
fn run(lines: &mut [Line], rng: &mut Rng) -> Option<Stop> {
    let (fail_fast, retry_failed) = (rng.u8(..4) == 0, rng.bool());
    let choose = |it: &Line| {
        let nature = Nature {
            kind: it.kind,
            is_repeatable: it.is_repeatable,
            can_settle: false,
        };
        Task::choose(it.state, nature, retry_failed)
    };
    let tasks = Vec::from_iter(lines.iter().map(choose));
    let is_write = |index: usize| tasks[index].sends() == Some(Kind::Write);
    let mut sequencer = Sequencer::new(&tasks, JOBS, fail_fast);
    let (mut running, mut finished, mut printed) = (Vec::new(), Vec::new(), Vec::new());
    let (mut started, mut is_interrupted, mut must_stop) = (0, false, false);
    let (mut drew_401, mut consecutive_401s) = (Vec::new(), 0);
    loop {
        is_interrupted |= rng.u8(..) == 0;
        match sequencer.next(is_interrupted) {
            Command::Start(index) => {
                running.push(index);
                assert!(!is_interrupted && running.len() <= JOBS.get());
            }
            Command::Admit(task) => {
                assert!(!is_interrupted && !must_stop && task == tasks[started]);
                let mut open = printed.len()..=started;
                assert!(
                    printed.len() == started || !open.any(is_write),
                    "a write is not alone"
                );
                sequencer.admit(&step(started));
                started += 1;
            }
            Command::Print(result) => {
                assert_eq!(result.step.index, printed.len());
                if drew_401.contains(&printed.len()) {
                    consecutive_401s += 1;
                } else if tasks[result.step.index].sends().is_some() {
                    consecutive_401s = 0;
                }
                must_stop |= consecutive_401s == MAX_CONSECUTIVE_401S;
                printed.push(result.step.index);
            }
            Command::Wait => {
                let index = running.swap_remove(rng.usize(..running.len()));
                if is_write(index) && rng.u8(..20) == 0 {
                    // Killed, after the write took effect and before its answer was recorded.
                    (lines[index].state, lines[index].effects) =
                        (State::InDoubt, lines[index].effects + 1);
                    return None;
                }
                let task = tasks[index];
                let completion = complete(&mut lines[index], task, rng);
                let answer = completion.answer.as_ref();
                let is_failed = answer.is_some_and(|it| it.outcome == Outcome::Failed);
                must_stop |= completion.fatal.is_some() || (fail_fast && is_failed);
                if task.sends().is_some() && answer.is_some_and(|it| it.status == Some(401)) {
                    drew_401.push(index);
                }
                finished.push(index);
                let (step, path) = (step(index).into(), Some("x".into()));
                sequencer.finish(Finished {
                    step,
                    path,
                    completion,
                });
            }
            Command::Close => break,
        }
    }
    assert!(
        running.iter().all(|index| !is_write(*index)),
        "a write is cancelled"
    );
    let closing = sequencer.close(is_interrupted);
    printed.extend(closing.finished.iter().map(|it| it.step.index));
    finished.sort_unstable();
    assert_eq!(printed, finished, "each result is printed once, in order");
    assert!(closing.stop.is_some() || printed.len() == lines.len());
    let never_printed = &tasks[started + closing.recorded.len()..];
    assert!(never_printed.iter().all(|task| task.sends().is_some()));
    let is_token_dead = consecutive_401s == MAX_CONSECUTIVE_401S && !fail_fast;
    assert_eq!(
        matches!(closing.stop, Some(Stop::Unauthorized)),
        is_token_dead && !is_interrupted
    );
    closing.stop
}

#[test]
fn however_runs_end_results_keep_their_order_and_no_write_is_done_twice() {
    let mut stops = std::collections::HashSet::new();
    for seed in 0..300 {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let line = |_| Line {
            kind: [Kind::Write, Kind::Read, Kind::Read][rng.usize(..3)],
            is_repeatable: rng.bool(),
            state: State::Unsent,
            effects: 0,
        };
        let mut lines = Vec::from_iter((0..24).map(line));
        for _ in 0..5 {
            stops.insert(
                run(&mut lines, &mut rng)
                    .as_ref()
                    .map(std::mem::discriminant),
            );
        }
        assert!(lines.iter().all(|it| it.is_repeatable || it.effects <= 1));
    }
    assert_eq!(stops.len(), 5, "every way to end is tried");
}
