//! A GitHub App's installation as a source of tokens.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use ghpace_core::{App, AppStep, BoxError, Error, Token};
use http::{Request, Response};
use tokio::sync::Mutex;

use crate::{Client, Credentials};

/// An installation's token, renewed early and once for all who wait. Clones share it.
///
/// ```no_run
/// use ghpace_tokio::{App, AppCredentials, Builder, Config};
///
/// let app = App::new(1, 2, &std::fs::read("app.pem")?)?;
/// let credentials = AppCredentials::new(app, &Builder::new(Config::default()).build());
/// let client = Builder::new(Config::default()).credentials(credentials).build();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct AppCredentials {
    pub(crate) app: Arc<Mutex<App>>,
    client: Client,
}

impl AppCredentials {
    /// Tokens are asked for through `client`. It is best without a store, where each renewal would
    /// end the freshness of cached answers, as any write does.
    pub fn new(app: App, client: &Client) -> Self {
        Self {
            client: client.with_identity(&app.identity()),
            app: Arc::new(Mutex::new(app)),
        }
    }

    /// A token that is good now.
    pub(crate) async fn current(&self) -> Result<Token, Error> {
        let mut app = self.app.lock().await;
        loop {
            match app.next(SystemTime::now())? {
                AppStep::Ready(token) => return Ok(token),
                AppStep::Send(request) => {
                    let outcome = self.exchange(request).await;
                    app.answered(SystemTime::now(), outcome);
                }
            }
        }
    }

    async fn exchange(&self, request: Request<()>) -> Result<Response<Bytes>, Error> {
        let (head, body) = self.client.send(request).await?.into_parts();
        Ok(Response::from_parts(
            head,
            body.bytes(App::LARGEST_ANSWER).await?,
        ))
    }
}

impl Credentials for AppCredentials {
    fn token(&self) -> BoxFuture<'_, Result<Token, BoxError>> {
        Box::pin(async { Ok(self.current().await?) })
    }
}
