//! What the `ghpace` program needs of this crate beyond its API. It may change in any release.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ghpace_core::unstable::{FLUSHES_IN_A_ROW, PacerExt, Usage, UsageExt};

pub use crate::read_limit::{ReadLimit, ReadPermits};
pub use crate::shortcut::Shortcut;
pub use crate::transport::dialer::{DialedStream, Dialer};
#[cfg(feature = "app")]
use crate::{AppCredentials, Error, Token};
use crate::{Body, Client};

/// The same client, which offers each read to `shortcut` first.
pub fn with_shortcut(client: &Client, shortcut: impl Shortcut) -> Client {
    Client {
        shortcut: Some(Arc::new(shortcut)),
        ..client.clone()
    }
}

/// The time on the limiter's clock.
pub fn now(client: &Client) -> Duration {
    client.layer.now()
}

/// Hears from the store what other processes have done. False if it was not worth trying.
pub async fn refresh(client: &Client) -> bool {
    let op = client.pacer().refresh(now(client));
    let is_tried = op.is_some();
    client.layer.execute(op).await;
    is_tried
}

/// Tells the store of writes that it missed in an outage, and of counts that no call has carried
/// there. See [`PacerExt::catch_up`] and [`UsageExt::flush_usage`].
pub async fn catch_up(client: &Client, last_chance: bool) {
    let op = client.pacer().catch_up(now(client), last_chance);
    client.layer.execute(op).await;
    for _ in 0..FLUSHES_IN_A_ROW {
        let op = client.pacer().flush_usage(now(client), last_chance);
        client.layer.execute(op).await;
    }
}

/// What all the processes on the store have counted. `None` if it is out of reach.
pub async fn usage(client: &Client) -> Option<Usage> {
    let op = client.layer.services.store(client.pacer().read_usage());
    let op = op.await.ok()?;
    client.pacer().usage(now(client), op)
}

/// The start of `body` that is in memory.
pub fn buffered_start(body: &mut Body) -> &mut Bytes {
    &mut body.ready
}

/// All of `body`, if it is in memory.
pub fn whole(body: &Body) -> Option<&Bytes> {
    matches!(body.payload(), ghpace_core::Payload::Bytes(_)).then_some(&body.ready)
}

/// The content of `body`, which keeps it too if it is in memory or in a file.
pub fn copy(body: &mut Body) -> Body {
    body.replay()
}

/// Ends the freshness of a repository's cached answers, for every process that shares the store.
pub async fn invalidate(client: &Client, owner: &str, name: &str) {
    let op = client.pacer().invalidate(now(client), owner, name);
    client.layer.execute(op).await;
}

/// A token that is good now.
#[cfg(feature = "app")]
pub async fn current_token(app: &AppCredentials) -> Result<Token, Error> {
    app.current().await
}

/// `None` until the first token, if only its owner was named.
#[cfg(feature = "app")]
pub async fn installation_id(app: &AppCredentials) -> Option<u64> {
    ghpace_core::unstable::installation_id(&*app.app.lock().await)
}

/// Stops giving out `token`, because GitHub no longer accepts it.
#[cfg(feature = "app")]
pub async fn forget_token(app: &AppCredentials, token: &Token) {
    app.app.lock().await.forget(token);
}
