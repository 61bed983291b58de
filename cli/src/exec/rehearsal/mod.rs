//! `exec --dry-run`: reads go to GitHub, and writes to a sandbox.

mod decoy;
mod pretence;
mod report;
mod stand_in;

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use ghpace_core::unstable::{
    AcceptedRefusals, CallOptionsExt, Looks, Purpose, Reconciliation, endpoint_of, outlook,
};
use ghpace_tokio::{Body, Client, Outcome, Receipt, WriteWatch, unstable};
use http::header::{CONTENT_LENGTH, ETAG};
use http::{Method, Request, Response, StatusCode, request};
use parking_lot::Mutex;
use serde_json::Value;

pub use self::decoy::Decoy;
use self::pretence::Pretence;
use self::stand_in::{Sent, StandIn};
use crate::plan::{RehearsedScript, WriteEffect};
use crate::relay::{PassThrough, Responder, is_write, reply};
use crate::secrets::Secrets;
use crate::ui::error_message;

/// Each is kept until the end, for the forecast.
const MAX_REQUESTS: usize = 100_000;
/// It may list 500 repositories.
const LARGEST_LOGIN: usize = 8 << 20;

pub struct Rehearsal {
    github: PassThrough,
    client: Client,
    decoy: Decoy,
    looks: Looks,
    stand_in: StandIn,
    pretence: Mutex<Pretence>,
    script: Mutex<RehearsedScript>,
}

/// What the real GitHub says of a write.
enum Look {
    /// The thing to be changed or deleted is not there.
    Absent,
    /// The write's effect, and the thing as the write would leave it, if that is known.
    Found(WriteEffect, Value),
}

impl Responder for Arc<Rehearsal> {
    async fn answer(&self, request: Request<Body>) -> Response<Body> {
        if self.script.lock().requests() >= MAX_REQUESTS {
            let why = format!("a dry run takes at most {MAX_REQUESTS} requests");
            return reply::error(StatusCode::FORBIDDEN, &why);
        }
        let (mut head, body) = request.into_parts();
        self.decoy.exchange(&mut head, self.client.api());
        let is_pretended = is_write(&self.client, &head, &body) && !self.is_app_login(&head);
        let whole = unstable::whole(&body).cloned().unwrap_or_default();
        self.script.lock().add_request(&head, &whole);
        match is_pretended {
            true => self.write(head, Sent::read(body).await).await,
            false => self.read(head, body).await,
        }
    }
}

impl Rehearsal {
    pub fn new(github: PassThrough, client: &Client, decoy: Decoy) -> Arc<Self> {
        Arc::new(Self {
            github,
            client: client.clone(),
            decoy,
            looks: Looks::default(),
            stand_in: StandIn::new(client.api()),
            pretence: Mutex::default(),
            script: Mutex::new(RehearsedScript::new()),
        })
    }

    /// An App must ask for a token before it can read, and that changes nothing.
    fn is_app_login(&self, head: &request::Parts) -> bool {
        let segments = Vec::from_iter(self.endpoint(head).split('/'));
        head.method == Method::POST
            && matches!(
                segments[..],
                ["", "app", "installations", _, "access_tokens"]
            )
    }

    /// The path as on github.com. For another host it is empty, and so names nothing pretended.
    fn endpoint<'a>(&self, head: &'a request::Parts) -> &'a str {
        match self.client.api() {
            api if api.owns(&head.uri) => endpoint_of(api, head.uri.path()),
            _ => "",
        }
    }

    async fn read(&self, mut head: request::Parts, body: Body) -> Response<Body> {
        let (endpoint, query) = (self.endpoint(&head).to_owned(), head.uri.query());
        let whole = unstable::whole(&body).cloned().unwrap_or_default();
        if self.pretence.lock().covers(&endpoint, query, &whole) {
            let answer = self.stand_in.answer(&head, &Sent::from(whole));
            return answer.map(Body::from);
        }
        let at_commit = self.pretence.lock().query_by_commit(&endpoint, query);
        if let Some(query) = at_commit {
            let url = head.uri.to_string();
            let url = format!("{}?{query}", url.split('?').next().unwrap_or_default());
            head.uri = url.parse().unwrap_or(head.uri);
        }
        let is_app_login = self.is_app_login(&head);
        if !is_app_login {
            head.extensions.insert(stops_any_write());
        }
        let mut response = self.github.answer(Request::from_parts(head, body)).await;
        if is_app_login {
            return self.with_decoy(response).await;
        }
        let document = unstable::whole(response.body()).filter(|_| response.status() == 200);
        let updated = document.and_then(|it| self.pretence.lock().updated(&endpoint, it));
        if let Some(updated) = updated {
            for outdated in [CONTENT_LENGTH, ETAG] {
                response.headers_mut().remove(outdated);
            }
            *response.body_mut() = updated.to_string().into();
        }
        response
    }

    /// The answer to an App's login, with a decoy for its token.
    async fn with_decoy(&self, response: Response<Body>) -> Response<Body> {
        let (mut head, body) = response.into_parts();
        let body = body.bytes(LARGEST_LOGIN).await.unwrap_or_default();
        let mut login: Value = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(Value::String(token)) = login.get_mut("token") {
            *token = self.decoy.standing_for(token);
        }
        head.headers.remove(CONTENT_LENGTH);
        Response::from_parts(head, login.to_string().into())
    }

    async fn write(&self, head: request::Parts, sent: Sent) -> Response<Body> {
        let fields = serde_json::from_slice(&sent.bytes).unwrap_or_default();
        let (mut effect, mut answer) = match self.look(&head, &sent.bytes).await {
            Look::Absent => (WriteEffect::Unchanged, stand_in::not_found()),
            // The first time makes the sandbox as GitHub is, and the second gets what GitHub would give.
            Look::Found(WriteEffect::Unchanged, _) if head.method == Method::POST => {
                self.stand_in.accept(&head, &sent);
                (WriteEffect::Unchanged, self.stand_in.answer(&head, &sent))
            }
            Look::Found(effect, thing) => {
                let mut answer = self.stand_in.accept(&head, &sent);
                if answer.status().is_success() && !self.endpoint(&head).is_empty() {
                    let write = pretence::Write {
                        method: &head.method,
                        endpoint: self.endpoint(&head),
                        fields: &fields,
                        is_known_kind: matches!(effect, WriteEffect::Changes(Some(_))),
                    };
                    let mut pretence = self.pretence.lock();
                    pretence.note(&write, &mut answer, thing, self.client.api());
                }
                (effect, answer)
            }
        };
        if let Some(why) = refusal(&answer) {
            effect = WriteEffect::Doubtful(format!("it would be refused: {why}"));
        }
        let url = head.uri.to_string();
        let path = match (self.endpoint(&head), head.uri.query()) {
            ("", _) => url,
            (endpoint, None) => endpoint.into(),
            (endpoint, Some(query)) => format!("{endpoint}?{query}"),
        };
        let shown = report::shown_fields(&path, fields);
        (self.script.lock()).add_write(&head.method, &path, &shown, effect);
        answer.headers_mut().remove(CONTENT_LENGTH);
        answer.map(Body::from)
    }

    async fn look(&self, head: &request::Parts, body: &Bytes) -> Look {
        let is_on_pretended = self.pretence.lock().is_within_new(self.endpoint(head));
        let outlook = outlook(self.client.api(), head, body);
        if outlook.is_none_or(|it| it.can_be_unchanged && is_on_pretended) {
            return Look::Found(WriteEffect::Changes(None), Value::Null);
        }
        let reconciliation = Reconciliation {
            purpose: Purpose::Compare,
            accepted: AcceptedRefusals {
                exists: true,
                absent: true,
            },
            looks: Some(self.looks.clone()),
            ..Reconciliation::default()
        };
        let mut head = head.clone();
        let options: ghpace_tokio::CallOptions = head.extensions.remove().unwrap_or_default();
        head.extensions.insert(options.reconcile(reconciliation));
        head.extensions.insert(stops_any_write());
        let not_compared = |why: String| {
            let effect = WriteEffect::Doubtful(format!("not compared: {why}"));
            Look::Found(effect, Value::Null)
        };
        let client = self.github.client_for(&mut head);
        let request = Request::from_parts(head, body.clone());
        let mut response = match client.send(request).await {
            Ok(response) => response,
            Err(error) => return not_compared(error.to_string()),
        };
        let effect = match Receipt::of(&response).map(Receipt::outcome) {
            Some(Outcome::Unchanged) if response.status() == 204 => return Look::Absent,
            Some(Outcome::Unchanged) => WriteEffect::Unchanged,
            Some(Outcome::Ok) => WriteEffect::Changes(response.extensions_mut().remove()),
            _ => return not_compared(format!("GitHub answered {}", response.status())),
        };
        let thing = unstable::whole(response.body()).map(|it| serde_json::from_slice(it));
        Look::Found(effect, thing.and_then(Result::ok).unwrap_or_default())
    }
}

/// Should the limiter ever take for a write what was passed on as a read, it still does not leave.
fn stops_any_write() -> WriteWatch {
    WriteWatch::new(|_| Err(io::Error::other("this is a dry run")))
}

fn refusal(answer: &Response<Bytes>) -> Option<String> {
    let document: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
    let is_refused = !answer.status().is_success() || document["errors"].is_array();
    let said = || error_message(&Secrets::default().mask(answer.body()));
    is_refused.then(|| said().unwrap_or_else(|| answer.status().to_string()))
}
