//! The core, a store and the sandbox's model on one virtual clock. Each call is a new process, as each
//! `gh` is, and sends its probes in turn.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use ghpace::sandbox::{Model, Options};
use ghpace_core::unstable::{Grouping, Usage, UsageExt, disproved_fields};
use ghpace_core::{
    Access, BodyOverride, Capabilities, Command, Config, Error, Event, Fault, Pacer, Payload,
    Receipt, Report, Source, StoreOp,
};
use http::{Request, Response};
use serde_json::{Value, json};

pub const REPO: &str = "/repos/acme/web";
pub const TIME: Duration = Duration::from_secs(300);
const ORIGIN: &str = "http://127.0.0.1:1";
const START: Duration = Duration::from_secs(1_800_000_000);

type Hook = Box<dyn FnOnce(&mut Rig)>;

pub struct Rig {
    pub github: Model,
    pub config: Config,
    pub now: Duration,
    pub token: &'static str,
    /// What the last call sent, as its target and the status that it drew.
    pub sent: Vec<(String, u16)>,
    pub warnings: Vec<String>,
    pub is_store_down: bool,
    /// Runs just before the next GraphQL request leaves.
    pub before_query: Option<Hook>,
    pub cache: HashMap<String, Vec<u8>>,
    records: HashMap<String, Vec<u8>>,
    processes: u64,
}

/// A private repository with issues 1 and 2, and pull requests 3 from `topic` and 4 from `other`.
pub fn arrange(github: &mut Model) {
    github.set_private("acme/web", true);
    for login in ["alice", "bob"] {
        github.set_member("acme", login, true);
    }
    for list in ["issues", "pulls", "labels", "milestones"] {
        github.seed(&format!("{REPO}/{list}"), []);
    }
    let mut write = |line: &str, body| act(github, Duration::ZERO, line, body).expect(line);
    write("POST /labels", json!({"name": "bug", "color": "ff0000"}));
    write("POST /milestones", json!({"title": "v1"}));
    write(
        "POST /issues",
        json!({"title": "One", "labels": ["bug"], "milestone": 1}),
    );
    write("POST /issues", json!({"title": "Two"}));
    let main = write("GET /branches/main", Value::Null)["commit"]["sha"].take();
    for branch in ["topic", "other"] {
        write(
            "POST /git/refs",
            json!({"ref": format!("refs/heads/{branch}"), "sha": main}),
        );
        let file = json!({"message": "Add a file", "content": "YQ==", "branch": branch});
        let head = write(&format!("PUT /contents/{branch}.txt"), file)["commit"]["sha"].take();
        write(
            "POST /pulls",
            json!({"title": branch, "head": branch, "base": "main"}),
        );
        write(
            "POST /check-runs",
            json!({"name": "build", "head_sha": head, "status": "in_progress"}),
        );
    }
}

/// What another user's request, such as `POST /labels` in `REPO`, answers if it succeeds.
pub fn act(github: &mut Model, now: Duration, line: &str, body: Value) -> Option<Value> {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Request::builder()
        .method(method)
        .uri(format!("{REPO}{path}"));
    let body = if body.is_null() {
        String::new()
    } else {
        body.to_string()
    };
    let request = request
        .header("authorization", "token bob.1")
        .body(body.into());
    let response = github.handle(now, &request.unwrap()).response?;
    let is_success = response.status().is_success();
    is_success.then(|| serde_json::from_slice(response.body()).unwrap_or_default())
}

pub fn source<B>(response: &Response<B>) -> Source {
    Receipt::of(response).unwrap().source()
}

pub fn json_of(response: &Response<Bytes>) -> Value {
    serde_json::from_slice(response.body()).unwrap()
}

pub fn graphql(query: &str) -> Request<String> {
    Request::post("/graphql")
        .body(json!({"query": query}).to_string())
        .unwrap()
}

pub fn get(path: &str) -> Request<String> {
    Request::get(format!("{REPO}{path}"))
        .body(String::new())
        .unwrap()
}

pub fn with_directive(mut request: Request<String>, directive: &str) -> Request<String> {
    request
        .headers_mut()
        .insert("cache-control", directive.parse().unwrap());
    request
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|config| config.revalidate_graphql(TIME))
    }

    pub fn with(choose: impl FnOnce(Config) -> Config) -> Self {
        let mut github = Model::new(Options::default(), ORIGIN, UNIX_EPOCH + START);
        arrange(&mut github);
        Self {
            github,
            config: choose(Config::default().api(ORIGIN.parse().unwrap())),
            now: Duration::from_secs(1),
            token: "alice.s3cr3t-of-some-length",
            sent: Vec::new(),
            warnings: Vec::new(),
            is_store_down: false,
            before_query: None,
            cache: HashMap::new(),
            records: HashMap::new(),
            processes: 0,
        }
    }

    /// A change that does not go through ghpace.
    #[track_caller]
    pub fn act(&mut self, line: &str, body: Value) -> Value {
        act(&mut self.github, self.now, line, body).expect(line)
    }

    pub fn head_of(&mut self, pull: u64) -> String {
        let pull = self.act(&format!("GET /pulls/{pull}"), Value::Null);
        pull["head"]["sha"].as_str().unwrap().into()
    }

    /// What GitHub would answer now.
    pub fn live(&mut self, query: &str) -> Value {
        let mut request = graphql(query).map(Bytes::from);
        self.authorize(&mut request);
        json_of(&self.github.handle(self.now, &request).response.unwrap())
    }

    pub fn ask(&mut self, query: &str) -> Response<Bytes> {
        self.call(graphql(query)).unwrap()
    }

    /// Asks until the answer is served after probes, and returns how many askings that took.
    #[track_caller]
    pub fn warm(&mut self, query: &str) -> usize {
        let served = (1..300).find(|_| source(&self.ask(query)) == Source::Probed);
        served.unwrap_or_else(|| panic!("never served: {query}\n{}", self.live(query)))
    }

    /// The quota that the last call spent, on REST and on GraphQL.
    pub fn cost(&self) -> (usize, usize) {
        let charged = self.sent.iter().filter(|(_, status)| *status != 304);
        let queries = charged
            .clone()
            .filter(|(target, _)| target == "/graphql")
            .count();
        (charged.count() - queries, queries)
    }

    pub fn disproved(&mut self) -> Vec<String> {
        let api = self.config.api_url().clone();
        disproved_fields(&api, |op| self.execute(op))
    }

    /// Each name with its requests, spent, saved and refusals.
    pub fn usage(&mut self, by: Grouping) -> Value {
        let reader = Pacer::new(self.config.clone(), Capabilities::default().store(true), 0);
        let op = self.execute(reader.read_usage());
        let usage = reader.usage(Duration::ZERO, op).unwrap();
        assert_eq!(usage.outside(Usage::KEPT), 0);
        let rows = usage.by(by, Usage::KEPT).into_iter();
        rows.map(|(name, it)| (name, json!([it.requests, it.spent, it.saved, it.refusals])))
            .collect()
    }

    pub fn call(&mut self, mut request: Request<String>) -> Result<Response<Bytes>, Error> {
        self.authorize(&mut request);
        (self.processes, self.sent) = (self.processes + 1, Vec::new());
        self.now += Duration::from_millis(100);
        let capabilities = Capabilities::default().store(true).body_override(true);
        let capabilities = capabilities.ticks(Some(Duration::from_secs(60)));
        let pacer = Pacer::new(self.config.clone(), capabilities, self.processes);
        let (head, body) = request.map(Bytes::from).into_parts();
        let mut call = pacer.begin(head, Payload::Bytes(&body));
        let (began, mut event, mut incoming) = (self.now, Event::Ready, Bytes::new());
        loop {
            event = match call.step(self.now - began, event) {
                Command::Send(head) => {
                    let own = head.extensions.get().map(BodyOverride::bytes);
                    match self.send(Request::from_parts(head, own.unwrap_or(body.clone()))) {
                        Some(response) => {
                            let head;
                            (head, incoming) = response.into_parts();
                            Event::Head(head)
                        }
                        None => Event::Failed(Fault::MaybeSent("reset".into())),
                    }
                }
                Command::Read { .. } => Event::Body {
                    bytes: incoming.clone(),
                    complete: true,
                },
                Command::Sleep(span) => {
                    self.now += span.expect("no other call could wake it");
                    Event::Ready
                }
                Command::Tick(report) => {
                    if let Report::Stale { .. } = report {
                        self.warnings.push(report.to_string());
                    }
                    Event::Ready
                }
                Command::Authorize => unreachable!("not asked for"),
                Command::Store(op) if self.is_store_down => Event::Stored(op.run(|_| Err("down"))),
                Command::Store(op) => Event::Stored(self.execute(op)),
                Command::Done(answer) => {
                    return Ok(
                        answer.into_response(|start, all| if all { start } else { incoming })
                    );
                }
                Command::Fail(error) => return Err(error),
            };
        }
    }

    fn authorize<B>(&self, request: &mut Request<B>) {
        let value = format!("token {}", self.token).parse().unwrap();
        request.headers_mut().insert("authorization", value);
    }

    fn send(&mut self, request: Request<Bytes>) -> Option<Response<Bytes>> {
        let target = request.uri().path_and_query().unwrap().to_string();
        if let Some(hook) = self.before_query.take_if(|_| target == "/graphql") {
            hook(self);
        }
        let response = self.github.handle(self.now, &request).response;
        self.now += Duration::from_millis(1);
        let status = response.as_ref().map_or(0, |it| it.status().as_u16());
        self.sent.push((target, status));
        response
    }

    fn execute(&mut self, op: StoreOp) -> StoreOp {
        let clock = START + self.now;
        op.run(|access| {
            match access {
                Access::Read(slot) | Access::Update(slot) => {
                    let changed =
                        slot.apply(self.records.get(slot.key()).map(Vec::as_slice), clock);
                    self.records
                        .extend(changed.map(|bytes| (slot.key().into(), bytes)));
                }
                Access::Load(slot) => {
                    drop(slot.apply(self.cache.get(slot.key()).map(Vec::as_slice), clock))
                }
                Access::Save { key, value, .. } => {
                    drop(self.cache.insert(key.into(), value.into()))
                }
            }
            Ok::<_, Infallible>(())
        })
    }
}
