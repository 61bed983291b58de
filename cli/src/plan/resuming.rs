//! Adjusts the tasks that a journal gives each line alone, for what other lines have done since.

use std::collections::{BTreeSet, HashMap};

use ghpace_core::unstable::outlook;

use super::job::Job;
use super::journal::State;
use super::named::{NamedAnswers, Standing};
use super::result::Outcome;
use super::schedule::Kind;
use super::sequencer::Task;

pub fn prepare(job: &mut Job) -> anyhow::Result<()> {
    prepare_settling(job)?;
    reread_sources_of_retries(job)
}

fn is_in_doubt(task: Task) -> bool {
    task.is_write() && task != Task::WRITE
}

/// Notes what the writes that are done have made, and which writes in doubt they have overtaken.
fn prepare_settling(job: &mut Job) -> anyhow::Result<()> {
    let has_doubt = job.tasks.iter().copied().any(is_in_doubt);
    let Some(journal) = job.journal.as_mut().filter(|_| has_doubt) else {
        return Ok(());
    };
    let mut named = NamedAnswers::new(job.plan.last_uses());
    let mut in_doubt = HashMap::<String, Vec<usize>>::new();
    for step in job.plan.steps()? {
        let step = step?;
        let (state, is_write) = (
            journal.state(step.index),
            job.kinds[step.index] == Kind::Write,
        );
        let outlook = named
            .fill(&step, true)
            .ok()
            .filter(|_| is_write)
            .and_then(|(path, body)| {
                outlook(&job.target.api, &job.target.head(&step, &path).ok()?, &body)
            });
        let things = outlook
            .into_iter()
            .filter(|it| it.can_be_unchanged)
            .flat_map(|it| it.keys);
        match state {
            State::Done { outcome, offset }
                if outcome.is_success() && (is_write || step.name.is_some()) =>
            {
                let answer = journal.answer_at(offset)?;
                named.bind(&step, Standing::Succeeded, answer.body(), step.index)?;
                if is_write && outcome == Outcome::Ok {
                    job.looks
                        .claim(answer.body().unwrap_or_default().as_bytes());
                }
                for index in things.filter_map(|thing| in_doubt.remove(&thing)).flatten() {
                    if let Task::Settle { is_overtaken, .. } = &mut job.tasks[index] {
                        *is_overtaken = true;
                    }
                }
            }
            _ if state.is_in_doubt() => {
                things.for_each(|it| in_doubt.entry(it).or_default().push(step.index))
            }
            _ => {}
        }
    }
    Ok(())
}

/// A line may have failed because a value that it took from a read, such as a file's `sha`, was old.
/// A write in doubt must be looked for with the values that it was sent with, so its reads stay.
fn reread_sources_of_retries(job: &mut Job) -> anyhow::Result<()> {
    let Some(journal) = &job.journal else {
        return Ok(());
    };
    let is_retry = |index: usize| {
        let has_failed = matches!(
            journal.state(index),
            State::Done {
                outcome: Outcome::Failed,
                ..
            }
        );
        has_failed && job.tasks[index].sends().is_some()
    };
    if !(0..job.tasks.len()).any(is_retry) {
        return Ok(());
    }
    let (mut stale, mut needed) = (BTreeSet::new(), BTreeSet::new());
    for step in job.plan.steps()? {
        let step = step?;
        let sources = step
            .sources
            .iter()
            .filter(|it| it.gives_values)
            .map(|it| it.index);
        if is_retry(step.index) {
            stale.extend(sources);
        } else if journal.state(step.index).is_in_doubt() {
            needed.extend(sources);
        }
    }
    for index in stale
        .difference(&needed)
        .filter(|it| job.kinds[**it] == Kind::Read)
    {
        job.tasks[*index] = Task::Send {
            kind: Kind::Read,
            in_doubt: false,
        };
    }
    Ok(())
}
