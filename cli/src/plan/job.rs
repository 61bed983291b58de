//! A plan and its journal, and what is left to do.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, anyhow};
use ghpace_core::unstable::{CallOptionsExt, Looks, Outlook, PacerExt, endpoint_of, outlook};
use ghpace_core::{ApiUrl, CallOptions, Error, Pacer, Payload};
use http::{Request, request};
use serde_json::json;

use super::RunOptions;
use super::file::{Plan, PlanError, Step};
use super::fill;
use super::forecast::QuotaUse;
use super::journal::{Access, Header, Journal, Keys, State, name_of_api};
use super::lint::{self, Lint};
use super::schedule::Kind;
use super::sequencer::{Nature, Task};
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
    pub looks: Looks,
    pub kinds: Vec<Kind>,
    /// How many of its lines have `paginate`, and how many of its writes may prove needless.
    pub listings: u64,
    pub optional_writes: u64,
}

impl Job {
    pub fn load(args: &RunOptions, options: &Options, pacer: &Pacer) -> anyhow::Result<Self> {
        let rehearsed_api = options.sandbox.then(|| options.api()).transpose()?;
        let target = Target {
            api: pacer.api().clone(),
            rehearsed_api,
        };
        let (mut natures, mut keys) = (Vec::new(), Keys::default());
        let (mut listings, mut optional_writes) = (0, 0);
        let (mut lint, mut quota_use) = (Lint::default(), QuotaUse::default());
        let plan = Plan::check(open(&args.plan)?, |step| {
            if args.journal.is_some() {
                keys.add(step);
            }
            let (head, body) = target.likely_request(step)?;
            let is_write = pacer.is_write(&head, Payload::Bytes(&body));
            let outlook = is_write
                .then(|| outlook(&target.api, &head, &body))
                .flatten();
            check_options(step, is_write, outlook.as_ref())?;
            natures.push(Nature {
                kind: if is_write { Kind::Write } else { Kind::Read },
                is_repeatable: pacer.is_repeatable(&head, Payload::Bytes(&body)),
                can_settle: args.settles && outlook.is_some(),
            });
            listings += u64::from(step.paginate);
            let looks_first = args.skip_unchanged || step.upsert;
            optional_writes +=
                u64::from(looks_first && outlook.is_some_and(|it| it.can_be_unchanged));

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
        if natures.is_empty() {
            options.console().warn("empty_plan", "the plan is empty");
        }

        // A dry run or a comparison reads a journal, but creates none.
        let path = args.journal.as_ref();
        let path = path.filter(|path| !(args.dry_run || args.diff) || path.exists());
        let journal = path.map(|path| {
            let bound = Journal::open(path, Access::CreateOrAppend).and_then(|mut journal| {
                journal.bind(Header::new(&target.name(), plan.digest()), keys.into_keys())?;
                Ok(journal)
            });
            bound.map_err(|error| usage(anyhow!("the journal {} {error}", path.display())))
        });
        let journal = journal.transpose()?;
        let tasks = natures.iter().enumerate().map(|(index, nature)| {
            let state = journal.as_ref().map_or(State::Unsent, |it| it.state(index));
            Task::choose(state, *nature, args.retry_failed)
        });
        let tasks = Vec::from_iter(tasks);
        quota_use.narrow(|step| tasks[step].sends().is_some());
        let mut job = Self {
            kinds: natures.iter().map(|nature| nature.kind).collect(),
            looks: Looks::default(),
            listings,
            optional_writes,
            tasks,
            quota_use,
            plan,
            journal,
            target,
        };
        super::resuming::prepare(&mut job).context("cannot read the journal")?;
        Ok(job)
    }

    /// From here on, the journal records.
    pub fn begin(&mut self) -> io::Result<()> {
        let Some(journal) = &mut self.journal else {
            return Ok(());
        };
        let steps = self.plan.steps()?.zip(&self.kinds);
        journal.begin(steps.map(|(step, kind)| Ok((step?, *kind == Kind::Write))))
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

fn check_options(
    step: &Step,
    is_write: bool,
    outlook: Option<&Outlook>,
) -> Result<(), &'static str> {
    let is_graphql = step.is_graphql();
    let mentions = |word| String::from_utf8_lossy(&step.body).contains(word);
    if step.upsert && !outlook.is_some_and(|it| it.can_upsert) {
        Err(
            "`upsert` is for the POST that creates a label, milestone, ref, variable, release, pull request or repository, with the fields that name it, or the PUT of a file",
        )
    } else if step.paginate && (is_write || !(is_graphql || step.method == http::Method::GET)) {
        Err("`paginate` is for a GET or a GraphQL query")
    } else if step.paginate
        && is_graphql
        && !["$endCursor", "hasNextPage"].into_iter().all(mentions)
    {
        Err(
            "with `paginate`, a query needs `after: $endCursor` and `pageInfo { hasNextPage endCursor }`",
        )
    } else {
        Ok(())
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
    pub api: ApiUrl,
    /// With `--sandbox`, the GitHub that the plan was written for.
    rehearsed_api: Option<ApiUrl>,
}

impl Target {
    /// The step's request, with stand-ins for any values of earlier answers.
    pub fn likely_request(&self, step: &Step) -> Result<(request::Parts, bytes::Bytes), String> {
        let (path, body) = fill::with_stand_ins(step)?;
        let head = self.head(step, &path);
        Ok((head.map_err(|error| format!("`path`: {error}"))?, body))
    }

    /// `path` is the step's, filled.
    pub fn head(&self, step: &Step, path: &str) -> Result<request::Parts, Error> {
        let (mut head, ()) = Request::new(()).into_parts();
        head.uri = match (self.api.resolve(path), &self.rehearsed_api) {
            // A plan that spells out the real host's URLs can be rehearsed too.
            (Err(_), Some(real)) => {
                let uri = real.resolve(path)?;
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
            .accepting(&step.accept.statuses);
        head.extensions.insert(options);
        Ok(head)
    }

    fn name(&self) -> String {
        name_of_api(&self.api, self.rehearsed_api.is_some())
    }
}
