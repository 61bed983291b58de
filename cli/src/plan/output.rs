//! The form that a result takes on stdout.

use std::io::{self, IsTerminal};

use super::result::StepResult;
use super::sequencer::Finished;
use crate::api::Jq;
use crate::ui::format::shorten;
use crate::ui::{escape_controls, usage};

pub enum Form {
    Json,
    /// One short line, for a terminal.
    Short,
    Filtered(Box<Jq>),
}

impl Form {
    pub fn choose(jq: Option<&str>, as_json: bool) -> anyhow::Result<Self> {
        Ok(match jq {
            Some(code) => Self::Filtered(Jq::compile(code).map_err(usage)?.into()),
            None if io::stdout().is_terminal() && !as_json => Self::Short,
            None => Self::Json,
        })
    }

    /// With its line ending. An error is the filter's.
    pub fn text(
        &self,
        finished: &Finished,
        result: &StepResult,
        is_terminal: bool,
    ) -> anyhow::Result<Vec<u8>> {
        let json = || result.to_line_of_output(&finished.step);
        let text = match self {
            Self::Json => return Ok((json()? + "\n").into()),
            Self::Short => short(finished, result) + "\n",
            Self::Filtered(jq) => {
                let mut text = Vec::new();
                jq.run(json()?.as_bytes(), false, &mut text)?;
                if !is_terminal {
                    return Ok(text);
                }
                String::from_utf8_lossy(&text).into()
            }
        };
        Ok(escape_controls(&text).into_owned().into())
    }
}

fn short(finished: &Finished, result: &StepResult) -> String {
    let Finished { step, path, .. } = finished;
    let status = result
        .status
        .map_or("-".into(), |status| status.to_string());
    let mut text = step.summary(path.as_ref().unwrap_or(&step.path));
    text.extend(result.page.map(|page| format!(" · page {page}")));
    text.extend(result.settled.then_some(" · settled"));
    text.extend(result.incomplete.as_ref().map(|_| " · incomplete"));
    let line = format!(
        "{:>5}  {:<9}  {status:>3}  {}",
        step.line,
        result.outcome.name(),
        text.replace(['\n', '\t'], " ")
    );
    let columns = console::Term::stdout().size().1;
    shorten(&line, usize::from(columns).max(40) - 1)
}
