//! Results on stdout; trouble and the summary on stderr.

use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use anyhow::Context;
use ghpace_core::Summary;
use serde_json::json;

use super::RunOptions;
use super::progress::PlanProgress;
use super::result::Outcome;
use super::sequencer::{Finished, MAX_CONSECUTIVE_401S, Stop};
use crate::ui::format::{duration_text, plural, round_to_second};
use crate::ui::{Console, Exit};

/// More would bury the summary, and every one is among the results.
const MAX_WARNINGS: u64 = 20;

pub struct ResultPrinter<'a> {
    console: &'a Console,
    args: &'a RunOptions,
    progress: PlanProgress,
    shares_the_screen: bool,
    started: Instant,
    steps: u64,
    ok: u64,
    /// Those of the `ok` lines whose answers leave things out.
    incomplete: u64,
    failed: u64,
    unknown: u64,
    from_journal: u64,
}

impl<'a> ResultPrinter<'a> {
    pub fn new(
        console: &'a Console,
        args: &'a RunOptions,
        steps: usize,
        progress: PlanProgress,
    ) -> Self {
        Self {
            console,
            args,
            progress,
            shares_the_screen: io::stdout().is_terminal(),
            started: Instant::now(),
            steps: steps as u64,
            ok: 0,
            incomplete: 0,
            failed: 0,
            unknown: 0,
            from_journal: 0,
        }
    }

    /// Unless it `may_block`, a reader that has paused holds up only this future.
    pub async fn result(&mut self, finished: &Finished, may_block: bool) -> anyhow::Result<()> {
        let Finished { step, task, .. } = finished;
        let Some(answer) = &finished.completion.answer else {
            return Ok(());
        };
        let line = answer.to_line_of_output(step)? + "\n";
        let print = move || io::stdout().write_all(line.as_bytes());
        let printed = if self.shares_the_screen {
            self.console.suspend(print)
        } else if may_block {
            print()
        } else {
            tokio::task::spawn_blocking(print).await?
        };
        printed.with_context(|| format!("cannot print the result of line {}", step.line))?;

        self.progress.reached(step.index);
        self.from_journal += u64::from(task.sends().is_none());
        let (count, event, what) = match answer.outcome {
            Outcome::Ok => {
                self.ok += 1;
                self.incomplete += u64::from(answer.incomplete.is_some());
                return Ok(());
            }
            Outcome::Failed => (&mut self.failed, "line_failed", "failed"),
            Outcome::Unknown => (&mut self.unknown, "line_unknown", "may have happened"),
        };
        *count += 1;
        let more = match *count {
            ..MAX_WARNINGS => "",
            MAX_WARNINGS => " (any more of these are only in the results)",
            _ => return Ok(()),
        };
        let reason = answer.reason().replace('\n', " ");
        let message = format!("line {} {what}: {reason}{more}", step.line);
        let fields = json!({ "line": step.line, "status": answer.status });
        self.console.warn_with(event, &message, fields);
        Ok(())
    }

    /// Prints the summary and then, last of all, why the run stopped.
    pub fn conclude(self, stop: Option<Stop>, spent: &Summary) -> anyhow::Result<Exit> {
        self.progress.clear();
        self.console.clear();
        self.summarize(spent);
        let message = match stop {
            None if self.ok == self.steps => return Ok(Exit::Done),
            None => return Ok(Exit::Failed),
            Some(Stop::Fatal(error)) => return Err(error),
            Some(Stop::Interrupted) => {
                self.console.error("interrupted", "interrupted");
                return Ok(Exit::Interrupted);
            }
            Some(Stop::FailFast { line }) => {
                format!("stopped at line {line}, because of --fail-fast")
            }
            Some(Stop::Unauthorized) => format!(
                "stopped after {MAX_CONSECUTIVE_401S} answers of 401 in a row: the token is missing, wrong or expired"
            ),
        };
        self.console.error("stopped", &message);
        Ok(Exit::Failed)
    }

    fn summarize(&self, spent: &Summary) {
        let not_run = self.steps - self.ok - self.failed - self.unknown;
        let elapsed = round_to_second(self.started.elapsed());
        let waited = round_to_second(spent.waited);
        let others = [
            (self.failed, "failed"),
            (self.unknown, "unknown"),
            (not_run, "not run"),
        ];
        let (lines, time) = (plural(self.steps, "line"), duration_text(elapsed));
        let mut text = format!("{lines} in {time}: {} ok", self.ok);
        if self.incomplete > 0 {
            text += &format!(" ({} incomplete)", self.incomplete);
        }
        for (lines, what) in others.into_iter().filter(|(lines, _)| *lines > 0) {
            text += &format!(", {lines} {what}");
        }
        if self.from_journal > 0 {
            text += &format!(" ({} from the journal)", self.from_journal);
        }
        text += &format!(
            " · quota: {} spent, {} saved",
            spent.quota_spent, spent.quota_saved
        );
        if !waited.is_zero() {
            text += &format!(" · waited {} for limits", duration_text(waited));
        }
        text.extend(self.advice(not_run).map(|advice| format!("\n{advice}")));
        let fields = json!({
            "lines": self.steps,
            "ok": self.ok,
            "incomplete": self.incomplete,
            "failed": self.failed,
            "unknown": self.unknown,
            "not_run": not_run,
            "from_journal": self.from_journal,
            "quota_spent": spent.quota_spent,
            "quota_saved": spent.quota_saved,
            "seconds": elapsed.as_secs(),
            "waited_seconds": waited.as_secs(),
        });
        self.console.info_with("summary", &text, fields);
    }

    fn advice(&self, not_run: u64) -> impl Iterator<Item = &'static str> {
        let has_journal = self.args.journal.is_some();
        let advice = [
            (
                not_run > 0 && has_journal,
                "The same command resumes the run.",
            ),
            (
                not_run > 0 && !has_journal && self.ok > 0,
                "Without --journal, the same command starts again from the first line.",
            ),
            (
                self.failed > 0 && has_journal,
                "Add --retry-failed to send failed lines again.",
            ),
            (
                self.unknown > 0,
                "An unknown line may or may not have happened: check on GitHub before you repeat it.",
            ),
        ];
        advice
            .into_iter()
            .filter_map(|(applies, advice)| applies.then_some(advice))
    }
}
