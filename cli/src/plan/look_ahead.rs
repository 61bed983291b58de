//! Reads a plan's steps a little ahead, and makes the looks of coming writes while earlier ones are sent.

use std::collections::VecDeque;
use std::io;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::file::Step;
use super::send::Sender;
use super::sequencer::Task;

const MAX_STEPS: usize = 256;
const MAX_BYTES: usize = 4 << 20;

pub struct LookAhead<'a, I> {
    steps: I,
    /// Read, and not yet handed out.
    upcoming: VecDeque<Step>,
    bytes: usize,
    /// The looks begun for steps that have not started: the first step that needs each, its path,
    /// and whether it has ended.
    begun: VecDeque<(usize, String, bool)>,
    in_flight: FuturesUnordered<LocalBoxFuture<'a, usize>>,
    tasks: &'a [Task],
    sender: &'a Sender<'a>,
}

impl<'a, I: Iterator<Item = io::Result<Step>>> LookAhead<'a, I> {
    pub fn new(steps: I, tasks: &'a [Task], sender: &'a Sender<'a>) -> Self {
        Self {
            steps,
            upcoming: VecDeque::new(),
            bytes: 0,
            begun: VecDeque::new(),
            in_flight: FuturesUnordered::new(),
            tasks,
            sender,
        }
    }

    /// The next step, with no more looks begun.
    pub fn take(&mut self) -> io::Result<Step> {
        let step = self
            .upcoming
            .pop_front()
            .inspect(|step| self.bytes -= step.body.len());
        let step = step.map(Ok).or_else(|| self.steps.next());
        step.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    }

    /// Begins the looks of the coming steps, as many as may be in flight at once.
    pub fn top_up(&mut self) -> io::Result<()> {
        while self.begun.len() < self.sender.args.jobs.get()
            && self.upcoming.len() < MAX_STEPS
            && self.bytes < MAX_BYTES
        {
            let Some(step) = self.steps.next().transpose()? else {
                break;
            };
            let index = step.index;
            if let Some((path, look)) = self.sender.look_ahead(&step, self.tasks[index])
                && !self.begun.iter().any(|(_, other, _)| *other == path)
            {
                self.begun.push_back((index, path, false));
                self.in_flight.push(look.map(move |()| index).boxed_local());
            }
            self.bytes += step.body.len();
            self.upcoming.push_back(step);
        }
        Ok(())
    }

    /// Waits for the look that was begun for this step, if one was.
    pub async fn wait_for(&mut self, index: usize) {
        while let Some((_, _, has_ended)) = self.begun.front().filter(|(first, ..)| *first <= index)
        {
            if *has_ended {
                self.begun.pop_front();
            } else {
                self.progress().await;
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn cancel(&mut self) {
        self.in_flight.clear();
    }

    /// Ends when a look does, and never if none is in flight.
    pub async fn progress(&mut self) {
        let Some(index) = self.in_flight.next().await else {
            return std::future::pending().await;
        };
        let look = self.begun.iter_mut().find(|(first, ..)| *first == index);
        look.into_iter()
            .for_each(|(_, _, has_ended)| *has_ended = true);
    }
}
