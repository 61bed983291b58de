//! A GitHub App's installation as a source of tokens.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;
use ghpace_core::{App, AppStep, BoxError, Error, Token};
use http::{Request, Response};

use crate::{Client, Credentials};

/// An installation's token, renewed early and once for all threads that wait. Clones share it.
///
/// ```no_run
/// use ghpace_blocking::{App, AppCredentials, Builder, Config};
///
/// let app = App::new(1, 2, &std::fs::read("app.pem")?)?;
/// let credentials = AppCredentials::new(app, &Builder::new(Config::default()).build());
/// let client = Builder::new(Config::default()).credentials(credentials).build();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct AppCredentials {
    /// The standard lock, since `parking_lot`'s would make this type no longer unwind safe.
    app: Arc<Mutex<App>>,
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

    fn exchange(&self, request: Request<()>) -> Result<Response<Bytes>, Error> {
        let (head, body) = self.client.send(request)?.into_parts();
        Ok(Response::from_parts(head, body.bytes(App::LARGEST_ANSWER)?))
    }
}

impl Credentials for AppCredentials {
    fn token(&self) -> Result<Token, BoxError> {
        let mut app = self.app.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            match app.next(SystemTime::now())? {
                AppStep::Ready(token) => return Ok(token),
                AppStep::Send(request) => {
                    let outcome = self.exchange(request);
                    app.answered(SystemTime::now(), outcome);
                }
            }
        }
    }
}
