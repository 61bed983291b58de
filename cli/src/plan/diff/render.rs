//! A [`Diff`] as text for people.

use std::io::{self, Write};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use console::{Color, Style};
use ghpace_core::unstable::{Difference, FieldChange};
use serde_json::Value;
use similar::TextDiff;

use super::{Change, Diff};
use crate::plan::json::one_line;
use crate::ui::escape_controls;
use crate::ui::format::{duration_text, plural, round_to_second, shorten};

const MAX_VALUE: usize = 100;
const MAX_TEXT_LINES: usize = 40;
/// Past this, a comparison of two texts settles for a longer diff.
const DIFF_TIME: Duration = Duration::from_millis(200);
const ACTIONS: [(&str, char, Color); 4] = [
    ("create", '+', Color::Green),
    ("update", '~', Color::Yellow),
    ("delete", '-', Color::Red),
    ("send", '!', Color::Cyan),
];

#[derive(Clone, Copy)]
struct Palette {
    has_colour: bool,
}

impl Palette {
    fn paint(self, text: &str, style: Style) -> String {
        let style = style.force_styling(self.has_colour);
        style
            .apply_to(escape_controls(&text.replace('\n', " ")))
            .to_string()
    }

    fn colour(self, text: &str, colour: Color) -> String {
        self.paint(text, Style::new().fg(colour))
    }

    fn dim(self, text: &str) -> String {
        self.paint(text, Style::new().dim())
    }
}

impl Diff {
    pub(super) fn render(
        &self,
        out: &mut impl Write,
        duration: Duration,
        has_colour: bool,
    ) -> io::Result<()> {
        let palette = Palette { has_colour };
        let unit = if self.is_of_script { "write" } else { "line" };
        for group in self.groups() {
            let name = group
                .first()
                .and_then(|change| change.repository.as_deref());
            writeln!(
                out,
                "{}",
                palette.paint(name.unwrap_or("Outside a repository"), Style::new().bold())
            )?;
            group
                .into_iter()
                .try_for_each(|change| render_change(out, change, unit, palette))?;
            writeln!(out)?;
        }
        for problem in &self.problems {
            let text = format!(
                "Line {} could not be judged: {}",
                problem.line, problem.error
            );
            writeln!(out, "{}", palette.colour(&text, Color::Red))?;
        }

        let count = |action| {
            self.changes
                .iter()
                .filter(|it| it.difference.action == action)
                .count()
        };
        let counts = ACTIONS.iter().map(|(action, ..)| (count(*action), action));
        let counts = counts
            .filter(|(count, _)| *count > 0)
            .map(|(count, action)| format!("{count} to {action}"));
        let mut parts = Vec::from_iter(counts);
        parts.push(format!("{} unchanged", self.unchanged));
        parts.extend(
            (self.from_journal > 0).then(|| format!("{} done in the journal", self.from_journal)),
        );
        let (heading, forecast) = match self.changes.len() as u64 {
            0 if !self.is_whole() => ("Of the other lines:", String::new()),
            0 => ("No changes:", String::new()),
            _ if self.is_of_script => ("Dry run:", String::new()),
            writes => {
                let time = duration_text(round_to_second(duration).max(Duration::from_secs(1)));
                (
                    "Plan:",
                    format!(" {} would take about {time}.", plural(writes, "write")),
                )
            }
        };
        writeln!(
            out,
            "{} {}.{forecast}",
            palette.paint(heading, Style::new().bold()),
            parts.join(", ")
        )
    }
}

fn render_change(
    out: &mut impl Write,
    change: &Change,
    unit: &str,
    palette: Palette,
) -> io::Result<()> {
    let Difference {
        action,
        kind,
        name,
        fields,
        caveat,
    } = &change.difference;
    let (_, sign, colour) = ACTIONS
        .into_iter()
        .find(|(it, ..)| it == action)
        .unwrap_or(ACTIONS[3]);
    let title = match *action {
        "send" => format!("{sign} {} {}", change.method, change.path),
        _ => format!("{sign} {kind} {}", shorten(name, MAX_VALUE)),
    };
    let note = caveat
        .as_ref()
        .map(|caveat| format!(": {caveat}"))
        .unwrap_or_default();
    let note = palette.dim(&format!("({unit} {}{note})", change.line));
    writeln!(
        out,
        "  {}  {note}",
        palette.colour(title.trim_end(), colour)
    )?;
    // The title has said the name.
    let fields = fields
        .iter()
        .filter(|it| it.old.is_some() || it.new != **name);
    for field in fields {
        let label = palette.paint(&format!("{}:", field.field), Style::new());
        if let Some((old, new)) = texts(field, kind) {
            writeln!(out, "      {label}")?;
            render_lines(out, &old, &new, palette)?;
            continue;
        }
        let text = |value: &Value| one_line(&value.to_string());
        // A long value is shown from a little before the place where it changes.
        let (old, new) = (
            field.old.as_ref().map(text).unwrap_or_default(),
            text(&field.new),
        );
        let alike = old
            .chars()
            .zip(new.chars())
            .take_while(|(a, b)| a == b)
            .count();
        let skipped = if alike > MAX_VALUE * 3 / 4 {
            alike - MAX_VALUE / 4
        } else {
            0
        };
        let shown = |value: &Value| {
            let (text, mark) = (text(value), (skipped > 0).then_some('…'));
            shorten(
                &String::from_iter(mark.into_iter().chain(text.chars().skip(skipped))),
                MAX_VALUE,
            )
        };
        let old = match (&field.old, *action) {
            (Some(old), _) => format!("{} → ", palette.colour(&shown(old), Color::Red)),
            (None, "update") => format!("{} → ", palette.dim("(not shown)")),
            (None, _) => String::new(),
        };
        writeln!(
            out,
            "      {label} {old}{}",
            palette.colour(&shown(&field.new), Color::Green)
        )?;
    }
    Ok(())
}

/// The old text and the new, if they are better shown line by line.
fn texts(change: &FieldChange, kind: &str) -> Option<(String, String)> {
    let is_file = kind == "file" && change.field == "content";
    let text = |value: &Value| match value.as_str().unwrap_or_default() {
        encoded if is_file => {
            String::from_utf8(BASE64.decode(encoded.replace(['\n', '\r'], "")).ok()?).ok()
        }
        text => Some(text.to_owned()),
    };
    let (old, new) = (
        text(change.old.as_ref().unwrap_or(&Value::Null))?,
        text(&change.new)?,
    );
    (is_file || (change.old.is_some() && (old.contains('\n') || new.contains('\n'))))
        .then_some((old, new))
}

fn render_lines(out: &mut impl Write, old: &str, new: &str, palette: Palette) -> io::Result<()> {
    let diff = TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(old, new);
    let text = diff.unified_diff().context_radius(2).to_string();
    let mut lines = text.split_terminator('\n').skip(1);
    for line in lines.by_ref().take(MAX_TEXT_LINES) {
        let line = shorten(&line.replace('\r', "␍"), 2 * MAX_VALUE);
        let line = match line.as_bytes().first() {
            Some(b'+') => palette.colour(&line, Color::Green),
            Some(b'-') => palette.colour(&line, Color::Red),
            Some(b'@') => palette.dim("…"),
            _ => palette.dim(&line),
        };
        writeln!(out, "        {line}")?;
    }
    match lines.count() as u64 {
        0 => Ok(()),
        more => writeln!(
            out,
            "        {}",
            palette.dim(&format!("and {} more", plural(more, "line")))
        ),
    }
}
