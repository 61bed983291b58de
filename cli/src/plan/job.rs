//! A plan and its journal, and what is left to do.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, anyhow};
use ghpace_core::unstable::{CallOptionsExt, PacerExt, endpoint_of, relay};
use ghpace_core::{ApiUrl, CallOptions, Error, Pacer, Payload};
use http::{Request, request};
use serde_json::json;

use super::RunOptions;
use super::file::{Plan, PlanError, Step};
use super::forecast::QuotaUse;
use super::journal::{Header, Journal, State};
use super::lint::{self, Lint};
use super::schedule::Kind;
use super::sequencer::Task;
use crate::description;
use crate::settings::Options;
use crate::ui::format::plural;
use crate::ui::{Console, usage};

pub struct Job {
    pub plan: Plan,
    pub journal: Option<Journal>,
    /// One for each step.
    pub tasks: Vec<Task>,
    pub target: Target,
    pub quota_use: QuotaUse,
}

impl Job {
    pub fn load(args: &RunOptions, options: &Options, pacer: &Pacer) -> anyhow::Result<Self> {
        let rehearsed_api = options.sandbox.then(|| options.api()).transpose()?;
        let target = Target {
            api: pacer.api().clone(),
            rehearsed_api,
        };
        let mut classes = Vec::new();
        let (mut lint, mut quota_use) = (Lint::default(), QuotaUse::default());
        let plan = Plan::check(open(&args.plan)?, |step| {
            let head = target
                .head(step)
                .map_err(|error| format!("`path`: {error}"))?;
            let body = Payload::Bytes(&step.body);
            let is_write = pacer.is_write(&head, body);
            let kind = if is_write { Kind::Write } else { Kind::Read };
            classes.push((kind, pacer.is_repeatable(&head, body)));

            let (uri, path) = (&head.uri, endpoint_of(&target.api, head.uri.path()));
            let found = description::find(&step.method, path);
            let found = found.as_ref();
            lint.check(&lint::Request {
                step,
                uri,
                path,
                found,
            });
            if let Some(found) = found {
                quota_use.add(step.index, found);
            }
            Ok(())
        });
        let plan = plan.map_err(|error| report_bad_plan(error, options.console()))?;

        lint.report(options.console(), args.strict);
        if args.strict && lint.suspect_lines() > 0 {
            let lines = plural(lint.suspect_lines(), "line");
            return Err(usage(anyhow!(
                "--strict refuses {lines} of the plan; nothing was sent"
            )));
        }
        if classes.is_empty() {
            options.console().warn("empty_plan", "the plan is empty");
        }

        // A dry run reads a journal, but creates none.
        let path = args
            .journal
            .as_ref()
            .filter(|path| !args.dry_run || path.exists());
        let journal = path.map(|path| {
            Journal::open(path, Header::new(&target.name(), plan.digest()), plan.len())
                .map_err(|error| usage(anyhow!("the journal {} {error}", path.display())))
        });
        let journal = journal.transpose()?;
        let states = journal
            .iter()
            .flat_map(Journal::states)
            .chain(std::iter::repeat(&State::Unsent));
        let tasks = classes
            .into_iter()
            .zip(states)
            .map(|((kind, is_repeatable), state)| {
                Task::choose(*state, kind, is_repeatable, args.retry_failed)
            });
        let tasks = Vec::from_iter(tasks);
        quota_use.narrow(|step| tasks[step].sends().is_some());
        Ok(Self {
            tasks,
            quota_use,
            plan,
            journal,
            target,
        })
    }

    pub fn reads(&self) -> u64 {
        self.count(Some(Kind::Read))
    }

    pub fn writes(&self) -> u64 {
        self.count(Some(Kind::Write))
    }

    /// Steps whose result is in the journal.
    pub fn recorded(&self) -> u64 {
        self.count(None)
    }

    fn count(&self, kind: Option<Kind>) -> u64 {
        self.tasks.iter().filter(|it| it.sends() == kind).count() as u64
    }
}

fn open(path: &Path) -> anyhow::Result<Box<dyn BufRead>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin().lock()));
    }
    let file = File::open(path).with_context(|| format!("cannot read the plan {}", path.display()));
    Ok(Box::new(BufReader::new(file.map_err(usage)?)))
}

fn report_bad_plan(error: PlanError, console: &Console) -> anyhow::Error {
    if let PlanError::Bad(problems) = &error {
        for (line, cause) in problems.shown() {
            let message = format!("line {line}: {cause}");
            console.error_with("bad_line", &message, json!({ "line": line }));
        }
    }
    match error {
        PlanError::Spool(_) => error.into(),
        PlanError::Read(_) | PlanError::Bad(_) => usage(error),
    }
}

/// Where the requests go.
pub struct Target {
    api: ApiUrl,
    /// With `--sandbox`, the GitHub that the plan was written for.
    rehearsed_api: Option<ApiUrl>,
}

impl Target {
    pub fn head(&self, step: &Step) -> Result<request::Parts, Error> {
        let (mut head, ()) = Request::new(()).into_parts();
        head.uri = match (self.api.resolve(&step.path), &self.rehearsed_api) {
            // A plan that spells out the real host's URLs can be rehearsed too.
            (Err(_), Some(real)) => {
                let uri = real.resolve(&step.path)?;
                let whole = uri.to_string();
                let path = whole
                    .strip_prefix(&real.to_string())
                    .or(uri.path_and_query().map(|path| path.as_str()));
                self.api.resolve(path.unwrap_or_default())?
            }
            (resolved, _) => resolved?,
        };
        head.method = step.method.clone();
        head.headers = step.headers.clone();
        let options = CallOptions::new()
            .repeatable(step.retry)
            .ignores_last_page(true)
            .verbatim(step.accept.contains(&http::StatusCode::ACCEPTED));
        head.extensions.insert(options);
        Ok(head)
    }

    /// What a journal is bound to. The built-in sandbox has another port each time, and its journal
    /// must never pass for a record of real writes. A private relay's port changes too.
    fn name(&self) -> String {
        match self.rehearsed_api {
            Some(_) => "the built-in sandbox".into(),
            None => relay::upstream(&self.api, |name| std::env::var(name).ok()).to_string(),
        }
    }
}
