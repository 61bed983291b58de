//! The member's side of a team's relay: joining it, leaving it, and asking it first.

mod dashboard;
pub mod files;
mod login;
mod relay_first;

use std::time::Duration;

use ghpace_tokio::{ApiUrl, Builder, Client, Config, Limits, Token};

pub use self::dashboard::dashboard_key;
use self::files::ConfigDir;
pub use self::login::{log_in, log_out};
use self::relay_first::RelayFirst;
use crate::settings::Options;

/// `client`, asking the team's relay first if the user has joined one for the same GitHub. For
/// anyone else this costs one attempt to open a file.
pub fn with_team_relay(client: Client, options: &Options) -> Client {
    let Some(config_dir) = ConfigDir::find().ok().filter(|_| !options.sandbox) else {
        return client;
    };
    match config_dir.load() {
        Ok(Some(login)) if login.api == *client.api() => ghpace_tokio::unstable::with_shortcut(
            &client,
            RelayFirst::new(login, config_dir, options),
        ),
        Ok(_) => client,
        Err(error) => {
            options.console().warn(
                "team_unusable",
                &format!("the team's relay is not used: {error:#}"),
            );
            client
        }
    }
}

/// A client that gives `token` to the relay alone, and only over HTTPS or loopback.
fn client_for(relay: &ApiUrl, token: Token, timeout: Duration) -> Client {
    // GitHub's limits are for the relay to keep.
    let mut limits = Limits::default();
    (limits.rest_points, limits.retries) = (u32::MAX, 0);
    Builder::new(Config::default().api(relay.clone()).limits(limits))
        .credentials(token)
        .timeout(timeout)
        .build()
}
