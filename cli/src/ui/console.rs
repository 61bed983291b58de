//! Everything that goes to stderr: messages, the countdown and progress bars.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use ghpace_tokio::{Countdown, Report};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Exit;
use super::actions::{self, Annotation, StepReport, escape_commands};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ProgressForm {
    /// In place on a terminal, else as `log`
    Auto,
    /// A line at the start of a wait and every 30 s
    Log,
    /// As `log`, and every line on stderr is a JSON object
    Json,
    /// Only warnings and errors
    None,
}

#[derive(Clone)]
pub struct Console {
    /// `None` if only warnings and errors are shown.
    form: Option<Countdown>,
    /// The lines that are drawn in place.
    screen: MultiProgress,
    countdown: Arc<Mutex<Option<ProgressBar>>>,
    child_shares_screen: Arc<AtomicBool>,
    /// The countdown's value. A progress bar reads it while drawing, when the lock above may be held.
    seconds_to_wait: Arc<AtomicU64>,
    step: Arc<Mutex<Option<StepReport>>>,
}

impl Console {
    pub fn new(progress: ProgressForm) -> Self {
        let can_draw = !ProgressDrawTarget::stderr().is_hidden();
        let form = match progress {
            ProgressForm::Auto if io::stderr().is_terminal() && can_draw => {
                Some(Countdown::Terminal)
            }
            ProgressForm::Auto | ProgressForm::Log => Some(Countdown::Log),
            ProgressForm::Json => Some(Countdown::Json),
            ProgressForm::None => None,
        };
        let target = if form == Some(Countdown::Terminal) {
            super::terminal::draw_target()
        } else {
            ProgressDrawTarget::hidden()
        };
        Self {
            form,
            screen: MultiProgress::with_draw_target(target),
            countdown: Arc::default(),
            child_shares_screen: Arc::default(),
            seconds_to_wait: Arc::default(),
            step: Arc::default(),
        }
    }

    /// Under Actions, the messages from here on also make annotations and the step's summary.
    pub fn report_to_step(&self, command: &str, is_rehearsal: bool, plan: Option<&Path>) {
        let mode = if is_rehearsal { " (rehearsal)" } else { "" };
        let report = || StepReport::new(format!("ghpace {command}{mode}"), plan);
        *self.step.lock() = actions::is_running().then(report);
    }

    pub fn reports_to_step(&self) -> bool {
        self.step.lock().is_some()
    }

    /// Writes the step's summary, if one is due. The work is done, so a failure here only warns.
    pub fn conclude_step(&self, exit: Exit) {
        let step = self.step.lock().take();
        if let Some(Err(error)) = step.map(|step| step.append_to_summary(exit)) {
            self.warn(
                "no_step_summary",
                &format!("cannot write to $GITHUB_STEP_SUMMARY: {error}"),
            );
        }
    }

    /// Keeps the countdown above the cursor's line, which a child's spinner would wipe.
    pub fn share_with_child(&self) {
        self.child_shares_screen.store(true, Ordering::Relaxed);
    }

    pub fn shows_info(&self) -> bool {
        self.form.is_some()
    }

    pub fn is_json(&self) -> bool {
        self.form == Some(Countdown::Json)
    }

    /// `event` appears only in JSON.
    pub fn info(&self, event: &str, message: &str) {
        self.info_with(event, message, Value::Null);
    }

    pub fn warn(&self, event: &str, message: &str) {
        self.warn_with(event, message, Value::Null);
    }

    pub fn error(&self, event: &str, message: &str) {
        self.error_with(event, message, Value::Null);
    }

    /// `fields`, an object, also appear only in JSON.
    pub fn info_with(&self, event: &str, message: &str, fields: Value) {
        self.message("info", "", event, message, fields);
    }

    pub fn warn_with(&self, event: &str, message: &str, fields: Value) {
        self.message("warn", "warning: ", event, message, fields);
    }

    pub fn error_with(&self, event: &str, message: &str, fields: Value) {
        self.message("error", "ghpace: ", event, message, fields);
    }

    fn message(&self, level: &str, prefix: &str, event: &str, message: &str, fields: Value) {
        let annotation = self.step.lock().as_mut().and_then(|step| {
            step.note(level, event, message, &fields);
            Some(step.annotate(
                Annotation::of(level, event)?,
                message,
                fields["line"].as_u64(),
            ))
        });
        if level == "info" && !self.shows_info() {
            return;
        }
        if !self.is_json() {
            // The runner shows an annotation in the log too.
            let plain = || format!("{prefix}{}\n", escape_controls(message));
            return self.write(&annotation.unwrap_or_else(plain));
        }
        let mut line = json!({ "level": level, "event": event });
        if let (Value::Object(line), Value::Object(fields)) = (&mut line, fields) {
            line.extend(fields);
        }
        line["message"] = message.into();
        self.write(&escape_commands(&format!("{line}\n")));
    }

    /// Writes whole lines as they are. A closed stderr is no reason to stop the work.
    pub fn write(&self, lines: &str) {
        self.suspend(|| drop(io::stderr().write_all(lines.as_bytes())));
    }

    /// Takes the lines that are drawn in place off the screen while `print` writes to it.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.screen.suspend(print)
    }

    /// A bar below the countdown. It is hidden unless the form is the terminal's.
    pub fn progress_bar(&self, length: u64) -> ProgressBar {
        self.screen.add(ProgressBar::with_draw_target(
            Some(length),
            ProgressDrawTarget::hidden(),
        ))
    }

    pub fn tick_interval(&self) -> Duration {
        self.form.unwrap_or(Countdown::Log).interval()
    }

    pub fn show(&self, report: &Report) {
        match (self.form, report) {
            (Some(Countdown::Terminal), Report::Waiting(wait)) => {
                let seconds = super::format::ceil_seconds(wait.remaining);
                self.seconds_to_wait.store(seconds, Ordering::Relaxed);
                let columns = ::console::Term::stderr().size().1.into();
                let mut line = self.countdown.lock();
                line.get_or_insert_with(|| self.countdown_line())
                    .set_message(shorten_countdown(&wait.to_string(), columns));
            }
            (_, Report::Resumed) => self.clear(),
            (None, Report::Waiting(_)) => {}
            _ => {
                let form = if self.is_json() {
                    Countdown::Json
                } else {
                    Countdown::Log
                };
                self.write(&escape_commands(&form.render(report, SystemTime::now())));
            }
        }
    }

    /// What is left of the wait that is drawn in place, if there is one.
    pub fn time_to_wait(&self) -> Duration {
        Duration::from_secs(self.seconds_to_wait.load(Ordering::Relaxed))
    }

    /// Takes the countdown off the screen.
    pub fn clear(&self) {
        self.seconds_to_wait.store(0, Ordering::Relaxed);
        if let Some(line) = self.countdown.lock().take() {
            line.finish_and_clear();
            self.screen.remove(&line);
        }
    }

    fn countdown_line(&self) -> ProgressBar {
        let child_shares_screen = self.child_shares_screen.load(Ordering::Relaxed);
        if child_shares_screen {
            // A line is drawn as wide as the terminal, so it must start at the margin.
            self.write("\r");
        }
        let style = ProgressStyle::with_template(if child_shares_screen {
            "{msg}\n "
        } else {
            "{wide_msg}"
        })
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
        self.screen
            .insert(0, ProgressBar::hidden().with_style(style))
    }
}

/// Shortens a countdown for a narrow terminal, where cutting off its end would lose the time.
fn shorten_countdown(countdown: &str, columns: usize) -> String {
    let uncounted = countdown.split(" · ").next().unwrap_or_default();
    let time = uncounted.rsplit(" — ").next().unwrap_or_default();
    [countdown, uncounted]
        .into_iter()
        .find(|line| ::console::measure_text_width(line) <= columns)
        .map_or_else(|| format!("⏳ {time}"), str::to_owned)
}

/// Spells out what could steer a terminal, or the runner of a workflow. Newlines and tabs stay.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    if !text.contains(is_unsafe) {
        return escape_commands(text);
    }
    let escape = |character: char| {
        if is_unsafe(character) {
            format!("\\u{:04x}", character as u32)
        } else {
            character.into()
        }
    };
    let escaped = String::from_iter(text.replace("\r\n", "\n").chars().map(escape));
    escape_commands(&escaped).into_owned().into()
}

#[cfg(test)]
mod tests {
    use super::{escape_controls, shorten_countdown};

    #[test]
    fn a_narrow_terminal_keeps_the_time() {
        let line = "⏳ Pacing writes — resuming in 04:32 · 143 writes remaining";
        assert_eq!(shorten_countdown(line, 59), line);
        assert_eq!(
            shorten_countdown(line, 58),
            "⏳ Pacing writes — resuming in 04:32"
        );
        assert_eq!(shorten_countdown(line, 30), "⏳ resuming in 04:32");
    }

    #[test]
    fn escapes_are_spelt_out_and_text_is_left() {
        assert_eq!(
            escape_controls("a\x1b[2Jb\u{9b}c\rd"),
            r"a\u001b[2Jb\u009bc\u000dd"
        );
        assert_eq!(escape_controls("é\tx\r\ny\n"), "é\tx\ny\n");
    }
}
