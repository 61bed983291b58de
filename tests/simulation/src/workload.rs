//! The calls that are made, and the tokens that they are made with.

use std::time::Duration;

use fastrand::Rng;
use ghpace_core::unstable::CallOptionsExt;
use ghpace_core::{Account, CallOptions, Token};
use http::{Request, request};

use crate::chance::{Chance, secs};
use crate::scenario::{REPOSITORIES, Scenario};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Read,
    /// A read of a repository's old name, which is redirected.
    MovedRead,
    Search,
    Query,
    Put,
    Post,
    /// A POST that its caller says is safe to repeat.
    SafePost,
    Comment,
    Mutation,
    CommentMutation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Core,
    Graphql,
    Search,
}

impl Kind {
    const ALL: [Self; 10] = [
        Self::Read,
        Self::MovedRead,
        Self::Search,
        Self::Query,
        Self::Put,
        Self::Post,
        Self::SafePost,
        Self::Comment,
        Self::Mutation,
        Self::CommentMutation,
    ];

    pub fn is_write(self) -> bool {
        self >= Self::Put
    }

    pub fn is_unsafe(self) -> bool {
        self.is_write() && !matches!(self, Self::Put | Self::SafePost)
    }

    pub fn notifies(self) -> bool {
        matches!(self, Self::Comment | Self::CommentMutation)
    }

    pub fn resource(self) -> Resource {
        match self {
            Self::Search => Resource::Search,
            Self::Query | Self::Mutation | Self::CommentMutation => Resource::Graphql,
            _ => Resource::Core,
        }
    }

    /// The kind that stands for all that use the same endpoint.
    pub fn endpoint(self) -> Self {
        match self {
            Self::MovedRead => Self::Read,
            Self::SafePost => Self::Post,
            Self::Mutation | Self::CommentMutation => Self::Query,
            other => other,
        }
    }
}

/// One call.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub kind: Kind,
    pub process: usize,
    pub user: usize,
    pub repository: usize,
    /// Reads of different pages cannot share an answer.
    pub page: usize,
    /// With `None`, it begins the moment that the job before it ends.
    pub begins: Option<Duration>,
    pub caller: u64,
    pub patience: Option<Duration>,
    /// What happens soon after the call's command of this number.
    pub interruption: Option<(u32, Interruption)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Interruption {
    Cancelled,
    ProcessKilled,
}

/// The outline of a seed's calls.
pub struct Load {
    pub calls: u32,
    /// Calls begin, and faults occur, within this time.
    pub span: Duration,
    /// The kind that most of them are.
    pub favourite: Option<Kind>,
}

pub fn draw(rng: &mut Rng, scenario: &Scenario, load: &Load) -> Vec<Job> {
    // A few kinds in each seed crowd one limit, where an even mix would reach none.
    let mut kinds: Vec<_> = (0..rng.u32(1..=5)).map(|_| rng.pick(&Kind::ALL)).collect();
    kinds.extend([Kind::Read].repeat(rng.pick(&[0, 1, 3])));
    if let Some(favourite) = load.favourite {
        kinds.extend([favourite].repeat(kinds.len() * 6));
    }
    let has_pages = load.favourite.is_some() || rng.percent(40);
    let bursts: Vec<_> = (0..rng.u32(1..=12)).map(|_| rng.up_to(load.span)).collect();
    let chained = rng.pick(&[0, 50, 90]);
    let faults = &scenario.faults;
    let job = |number: usize| {
        let process = number % scenario.processes.len();
        let any_user = rng.u32(..scenario.users as u32) as usize;
        let interruption = if rng.percent(faults.kills) {
            Some(Interruption::ProcessKilled)
        } else {
            rng.percent(faults.cancellations)
                .then_some(Interruption::Cancelled)
        };
        Job {
            kind: rng.pick(&kinds),
            process,
            user: scenario.processes[process].source.unwrap_or(any_user),
            repository: rng.u32(..REPOSITORIES as u32) as usize,
            page: if has_pages { number } else { 0 },
            begins: (number == 0 || !rng.percent(chained)).then(|| rng.pick(&bursts)),
            caller: rng.pick(&[0, 0, 0, 1]),
            patience: rng.percent(3).then(|| rng.up_to(secs(20))),
            interruption: interruption.map(|interruption| (rng.u32(1..=9), interruption)),
        }
    };
    let mut jobs: Vec<_> = (0..load.calls as usize).map(job).collect();
    // A process that follows its own write with a read is the likeliest to see a stale answer.
    for next in 1..jobs.len() {
        if jobs[next].begins.is_none() && rng.bool() {
            let Job {
                process,
                user,
                repository,
                ..
            } = jobs[next - 1];
            jobs[next] = Job {
                process,
                user,
                repository,
                ..jobs[next]
            };
        }
    }
    jobs
}

impl Job {
    pub fn request(&self, options: CallOptions) -> (request::Parts, String) {
        let (repository, page) = (self.repository, self.page);
        let rest = |method: &str, path: String| {
            (Request::builder().method(method).uri(path), String::new())
        };
        let graphql = |document: String| {
            (
                Request::post("/graphql"),
                format!(r#"{{"query":"{document}"}}"#),
            )
        };
        let (request, body) = match self.kind {
            Kind::Read => rest(
                "GET",
                format!("/repos/acme/r{repository}/labels?page={page}"),
            ),
            Kind::MovedRead => rest("GET", format!("/repos/old/r{repository}/labels")),
            Kind::Search => rest(
                "GET",
                format!("/search/labels?repository_id={repository}&page={page}"),
            ),
            Kind::Put => rest("PUT", format!("/repos/acme/r{repository}/topics")),
            Kind::Post | Kind::SafePost => {
                rest("POST", format!("/repos/acme/r{repository}/labels"))
            }
            Kind::Comment => rest(
                "POST",
                format!("/repos/acme/r{repository}/issues/1/comments"),
            ),
            Kind::Query => graphql(format!(
                "{{ node(id: {repository}, page: {page}) {{ id }} }}"
            )),
            Kind::Mutation => graphql(format!("mutation {{ addStar(id: {repository}) {{ id }} }}")),
            Kind::CommentMutation => graphql(format!(
                "mutation {{ addComment(id: {repository}) {{ id }} }}"
            )),
        };
        let mut options = options
            .caller(self.caller)
            .repeatable(self.kind == Kind::SafePost);
        if let Some(patience) = self.patience {
            options = options.patience(patience);
        }
        (
            request.extension(options).body(()).unwrap().into_parts().0,
            body,
        )
    }
}

/// One of a user's tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Credential {
    pub user: usize,
    pub serial: u32,
    /// Whether it comes from a source that says whose it is.
    pub is_named: bool,
}

impl Credential {
    pub fn current(job: &Job, scenario: &Scenario, now: Duration) -> Self {
        let life = scenario.faults.token_life;
        let generation = life.map_or(0, |life| (now.as_nanos() / life.as_nanos()) as u32);
        let tokens = scenario.tokens_per_user;
        Self {
            user: job.user,
            serial: generation * tokens + job.process as u32 % tokens,
            is_named: scenario.names_accounts && scenario.processes[job.process].source.is_some(),
        }
    }

    /// The last six characters tell tokens apart without giving one away.
    pub fn secret(self) -> String {
        format!("simulated-token-{}{:05}", self.user, self.serial)
    }

    pub fn token(self) -> Token {
        let token = Token::new(&self.secret()).unwrap();
        if self.is_named {
            token.with_account(Account::named(&self.user.to_string()))
        } else {
            token
        }
    }

    /// Whether the tokens themselves show that the two draw on the same quotas.
    pub fn is_same_account(self, other: Self) -> bool {
        self == other || (self.user == other.user && self.is_named && other.is_named)
    }
}
