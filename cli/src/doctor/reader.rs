//! The doctor's requests. They use no store, cache or retry, and never wait for a limit.

use std::time::Duration;

use bytes::Bytes;
use ghpace_core::unstable::{CallOptionsExt, secret_of};
use ghpace_tokio::{ApiUrl, Builder, CallOptions, Client, Limits, Token};
use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use serde_json::Value;

use super::Verdict;
use crate::credentials::{Installation, user_token};
use crate::secrets::Secrets;
use crate::session::Session;
use crate::settings::Options;
use crate::ui::error_message;
use crate::ui::format::shorten;

const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 32 << 20;
const LONGEST_MESSAGE: usize = 200;

pub struct Reader {
    client: Client,
    /// The token and where it came from, or why there is none.
    pub login: Result<(Token, String), String>,
}

impl Reader {
    pub async fn log_in(options: &Options, api: &ApiUrl) -> Self {
        let mut limits = Limits::default();
        (limits.retries, limits.reserve) = (0, 0);
        let config = options.config(api.clone()).limits(limits);
        let builder = Builder::new(config.max_wait(Duration::ZERO).no_cache());
        let login = match tokio::time::timeout(2 * TIMEOUT, find_login(options, api)).await {
            Ok(login) => login.map_err(|error| format!("{error:#}")),
            Err(_) => Err("GitHub did not answer the App's request for a token".into()),
        };
        Self {
            client: builder.timeout(options.timeout.min(TIMEOUT)).build(),
            login,
        }
    }

    pub fn api(&self) -> &ApiUrl {
        self.client.api()
    }

    pub fn secret(&self) -> Option<&str> {
        self.login.as_ref().ok().map(|(token, _)| secret_of(token))
    }

    /// Those of every request, and all that its ETag depends on.
    pub fn headers(&self) -> HeaderMap {
        let accept = HeaderValue::from_static("application/vnd.github+json");
        let bearer = self.secret().map(|secret| format!("Bearer {secret}"));
        let bearer = bearer.and_then(|it| Some((AUTHORIZATION, it.try_into().ok()?)));
        HeaderMap::from_iter(bearer.into_iter().chain([(ACCEPT, accept)]))
    }

    pub async fn get(&self, path: &str, more: HeaderMap) -> Result<Response<Bytes>, Verdict> {
        self.send(Method::GET, path, more, "").await
    }

    pub async fn query(&self, body: &str) -> Result<Response<Bytes>, Verdict> {
        self.send(Method::POST, "graphql", HeaderMap::new(), body)
            .await
    }

    /// An answer's status and GitHub's reason, which a proxy could have put the token in.
    pub fn describe(&self, answer: &Response<Bytes>) -> String {
        let reason = error_message(&Secrets::of(&self.headers()).mask(answer.body()));
        let reason = reason.map(|it| format!(" ({})", shorten(&it, LONGEST_MESSAGE)));
        let status = answer.status().as_u16();
        format!("GitHub answered {status}{}", reason.unwrap_or_default())
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        more: HeaderMap,
        body: &str,
    ) -> Result<Response<Bytes>, Verdict> {
        let exchange = async {
            let mut request = Request::new(body.to_owned());
            (*request.method_mut(), *request.uri_mut()) = (method, self.api().resolve(path)?);
            *request.headers_mut() = self.headers();
            request.headers_mut().extend(more);
            request
                .extensions_mut()
                .insert(CallOptions::new().verbatim(true));
            let (head, body) = self.client.send(request).await?.into_parts();
            Ok(Response::from_parts(
                head,
                body.bytes(LARGEST_ANSWER).await?,
            ))
        };
        exchange
            .await
            .map_err(|error: ghpace_tokio::Error| match error.is_limit() {
                true => Verdict::Skipped("a rate limit holds its request".into()),
                false => Verdict::Failed(format!("{:#}", anyhow::Error::new(error))),
            })
    }
}

/// Null if it is not JSON.
pub fn document(answer: &Response<Bytes>) -> Value {
    serde_json::from_slice(answer.body()).unwrap_or_default()
}

async fn find_login(options: &Options, api: &ApiUrl) -> anyhow::Result<(Token, String)> {
    if let Some(app) = options.app()? {
        let app = Installation::log_in(app, options, api).await?;
        let source = format!("App {}, installation {}", app.app_id, app.id);
        return Ok((app.current_token().await?, source));
    }
    let found = match options.sandbox {
        true => Session::token(options, api)?.map(|token| (token, "--sandbox".into())),
        false => user_token(api)?,
    };
    found.ok_or_else(|| anyhow::anyhow!(crate::session::no_token_message(api)))
}
