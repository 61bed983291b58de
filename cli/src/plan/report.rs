//! Results on stdout; trouble and the summary on stderr.

use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use anyhow::Context;
use ghpace_core::Summary;
use serde_json::json;

use super::RunOptions;
use super::execute::Sink;
use super::output::Form;
use super::progress::PlanProgress;
use super::result::{Outcome, StepResult};
use super::sequencer::{Finished, MAX_CONSECUTIVE_401S, Stop};
use crate::ui::format::{duration_text, plural, round_to_second};
use crate::ui::{Console, Exit};

/// More would bury the summary, and every one is among the results.
const MAX_WARNINGS: u64 = 20;

pub struct ResultPrinter<'a> {
    console: &'a Console,
    args: &'a RunOptions,
    form: Form,
    progress: PlanProgress,
    shares_the_screen: bool,
    started: Instant,
    steps: u64,
    ok: u64,
    /// Those of the `ok` lines whose answers leave things out.
    incomplete: u64,
    unchanged: u64,
    settled: u64,
    skipped: u64,
    /// Results on which `--jq` failed.
    unfiltered: u64,
    /// Failed lines that `--retry-failed` would send again.
    retryable: u64,
    /// Whether a page of the current line was incomplete.
    is_incomplete: bool,
    has_sent: bool,
    failed: u64,
    unknown: u64,
    from_journal: u64,
}

impl<'a> ResultPrinter<'a> {
    pub fn new(
        console: &'a Console,
        args: &'a RunOptions,
        form: Form,
        steps: usize,
        progress: PlanProgress,
    ) -> Self {
        Self {
            console,
            args,
            form,
            progress,
            shares_the_screen: io::stdout().is_terminal(),
            started: Instant::now(),
            steps: steps as u64,
            ok: 0,
            incomplete: 0,
            unchanged: 0,
            settled: 0,
            skipped: 0,
            unfiltered: 0,
            retryable: 0,
            is_incomplete: false,
            has_sent: false,
            failed: 0,
            unknown: 0,
            from_journal: 0,
        }
    }

    async fn print(
        &mut self,
        finished: &Finished,
        answer: &StepResult,
        may_block: bool,
    ) -> anyhow::Result<()> {
        let line = finished.step.line;
        let text = match self.form.text(finished, answer, self.shares_the_screen) {
            Ok(text) => text,
            // The rest of the plan is still worth running.
            Err(error) => {
                self.unfiltered += 1;
                self.warn(
                    self.unfiltered,
                    "jq_failed",
                    &format!("line {line}: {error:#}"),
                    json!({ "line": line }),
                );
                return Ok(());
            }
        };
        let print = move || io::stdout().write_all(&text);
        let printed = if self.shares_the_screen {
            self.console.suspend(print)
        } else if may_block {
            print()
        } else {
            tokio::task::spawn_blocking(print).await?
        };
        printed.with_context(|| format!("cannot print the result of line {line}"))
    }

    fn count(&mut self, finished: &Finished, answer: &StepResult) {
        let Finished {
            step,
            completion,
            path,
        } = finished;
        self.has_sent |= path.is_some();
        self.is_incomplete |= answer.incomplete.is_some();
        if completion.has_more {
            return;
        }
        let is_incomplete = std::mem::take(&mut self.is_incomplete);
        self.progress.reached(step.index);
        self.from_journal += u64::from(completion.is_replayed);
        self.settled += u64::from(answer.settled);
        let (count, event, what) = match answer.outcome {
            Outcome::Ok => {
                self.ok += 1;
                return self.incomplete += u64::from(is_incomplete);
            }
            Outcome::Unchanged => return self.unchanged += 1,
            Outcome::Skipped => return self.skipped += 1,
            Outcome::Failed => {
                // Resuming sends a line again that drew a 401, or could not be filled.
                let is_recorded =
                    (completion.is_replayed || path.is_some()) && answer.status != Some(401);
                self.retryable += u64::from(is_recorded);
                (&mut self.failed, "line_failed", "failed")
            }
            Outcome::Unknown => (&mut self.unknown, "line_unknown", "may have happened"),
        };
        *count += 1;
        let (count, reason) = (*count, answer.reason().replace('\n', " "));
        let fields = json!({ "line": step.line, "status": answer.status });
        self.warn(
            count,
            event,
            &format!("line {} {what}: {reason}", step.line),
            fields,
        );
    }

    /// `count` says how many of its kind there have been.
    fn warn(&self, count: u64, event: &str, message: &str, fields: serde_json::Value) {
        let more = match count {
            ..MAX_WARNINGS => "",
            MAX_WARNINGS => " (any more of these are only in the results)",
            _ => return,
        };
        self.console
            .warn_with(event, &format!("{message}{more}"), fields);
    }

    /// Prints the summary and then, last of all, why the run stopped.
    pub fn conclude(self, stop: Option<Stop>, spent: &Summary) -> anyhow::Result<Exit> {
        self.progress.clear();
        self.console.clear();
        self.summarize(spent, matches!(stop, Some(Stop::Unauthorized)));
        if let Some(journal) = &self.args.journal
            && self.from_journal > 0
            && !self.has_sent
            && stop.is_none()
        {
            let message = format!(
                "nothing was sent: the results were replayed from the journal {}. For fresh results, delete it or name another",
                journal.display()
            );
            self.console.warn("replayed", &message);
        }
        match stop {
            None if self.ok + self.unchanged == self.steps && self.unfiltered == 0 => {
                Ok(Exit::Done)
            }
            None => Ok(Exit::Failed),
            Some(stop) => stopped(stop, self.console),
        }
    }

    fn summarize(&self, spent: &Summary, is_token_dead: bool) {
        let not_run =
            self.steps - self.ok - self.unchanged - self.failed - self.unknown - self.skipped;
        let elapsed = round_to_second(self.started.elapsed());
        let waited = round_to_second(spent.waited);
        let others = [
            (self.unchanged, "unchanged"),
            (self.failed, "failed"),
            (self.unknown, "unknown"),
            (self.skipped, "skipped"),
            (not_run, "not run"),
        ];
        let (lines, time) = (plural(self.steps, "line"), duration_text(elapsed));
        let mut text = format!("{lines} in {time}: {} ok", self.ok);
        if self.incomplete > 0 {
            text += &format!(" ({} incomplete)", self.incomplete);
        }
        if self.settled > 0 {
            text += &format!(" ({} settled)", self.settled);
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
        text.extend(
            self.advice(not_run, is_token_dead)
                .map(|advice| format!("\n{advice}")),
        );
        let fields = json!({
            "lines": self.steps,
            "ok": self.ok,
            "incomplete": self.incomplete,
            "settled": self.settled,
            "unchanged": self.unchanged,
            "skipped": self.skipped,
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

    fn advice(&self, not_run: u64, is_token_dead: bool) -> impl Iterator<Item = &'static str> {
        let has_journal = self.args.journal.is_some();
        let advice = [
            (
                (not_run > 0 || is_token_dead) && has_journal,
                "The same command resumes the run.",
            ),
            (
                not_run > 0 && !has_journal && self.ok > 0,
                "Without --journal, the same command starts again from the first line.",
            ),
            (
                self.retryable > 0 && has_journal,
                "Mend a failed line in the plan, or add --retry-failed to send it again as it is.",
            ),
            (
                self.unknown > 0,
                "An unknown line may or may not have happened: check on GitHub before you repeat it.",
            ),
            (
                self.unknown > 0 && has_journal,
                "`ghpace journal resolve` records what you find; --resend-missing sends what is surely absent.",
            ),
        ];
        advice
            .into_iter()
            .filter_map(|(applies, advice)| applies.then_some(advice))
    }
}

impl Sink for ResultPrinter<'_> {
    async fn result(&mut self, finished: &Finished, may_block: bool) -> anyhow::Result<()> {
        if let Some(answer) = &finished.completion.answer {
            self.print(finished, answer, may_block).await?;
            self.count(finished, answer);
        }
        Ok(())
    }
}

/// Says why a run stopped.
pub fn stopped(stop: Stop, console: &Console) -> anyhow::Result<Exit> {
    let message = match stop {
        Stop::Fatal(error) => return Err(error),
        Stop::Interrupted => {
            console.error("interrupted", "interrupted");
            return Ok(Exit::Interrupted);
        }
        Stop::FailFast { line } => format!("stopped at line {line}, because of --fail-fast"),
        Stop::Unauthorized => format!(
            "stopped after {MAX_CONSECUTIVE_401S} answers of 401 in a row: the token is missing, wrong or expired"
        ),
    };
    console.error("stopped", &message);
    Ok(Exit::Failed)
}
