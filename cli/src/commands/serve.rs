//! `ghpace serve`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use http::Uri;

use crate::dashboard::{Personal, WithDashboard};
use crate::relay::{MaxWaitScope, PassThrough, Relay, standalone};
use crate::session::Session;
use crate::settings::{Options, RELAY_TOKEN_VARIABLE, RelayOptions, duration};
use crate::team::{self, Team};
use crate::ui::{Exit, usage};

const SHORTEST_RELAY_TOKEN: usize = 32;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ghpace serve --sandbox
  curl -H \"Authorization: Bearer $GH_TOKEN\" http://127.0.0.1:7223/repos/acme/web/issues
  ghpace serve --listen 0.0.0.0:443 --tls-cert cert.pem --tls-key key.pem --store redis://localhost

It prints its URL once it is ready. Give that to a client in place of GitHub's.")]
pub struct Args {
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1:7223]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,

    /// Listen on a Unix socket, instead of the default address
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,

    /// Answer a team's reads of public repositories from the pool of credentials in this file
    #[arg(long, value_name = "FILE")]
    team: Option<PathBuf>,

    /// Speak TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,

    /// The certificate's PEM key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,

    /// Listen beyond loopback without TLS, as behind a proxy that adds it
    #[arg(long)]
    insecure_listen: bool,

    /// A URL by which clients reach the relay, if that is neither its address nor on its certificate
    #[arg(long, value_name = "URL", value_parser = public_url)]
    public_url: Vec<Uri>,

    /// How long requests in flight have to finish after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration, hide_short_help = true)]
    grace: Duration,

    #[command(flatten)]
    settings: RelayOptions,
}

pub async fn run(mut args: Args, options: &Options) -> anyhow::Result<Exit> {
    // The parser cannot check this, since either may come from the configuration file.
    if args.tls_cert.is_some() != args.tls_key.is_some() {
        return Err(usage(anyhow!("TLS needs both --tls-cert and --tls-key")));
    }
    let (mut session, relay_token) = if args.team.is_none() && options.app()?.is_some() {
        let relay_token = relay_token()?;
        (Session::for_relay(options).await?, relay_token)
    } else {
        (Session::without_token(options)?, String::new())
    };
    session.client = session.client.with_run(Duration::MAX);
    let mut listen = standalone::ListenOptions {
        listen: args.listen,
        socket: args.socket,
        tls: args.tls_cert.zip(args.tls_key),
        insecure_listen: args.insecure_listen,
        public_urls: args.public_url,
        grace: args.grace,
        dashboard_fragment: String::new(),
    };
    if let Some(file) = &args.team {
        if options.names_app() {
            let message = "a team's relay uses only the Apps that its file names";
            options.console().warn("app_unused", message);
        }
        let team = Team::open(file, &session, options).await?;
        // A body is read before its sender is known, and a team's relay needs none but a webhook's.
        args.settings.max_body = args.settings.max_body.min(team::MAX_DELIVERY_BYTES.into());
        return standalone::run(Relay::new(session, args.settings, team)?, listen).await;
    }
    let responder = PassThrough::new(&session, MaxWaitScope::EachRequest(options.max_wait));
    let responder = responder.lending(&session, &relay_token, options);
    let page = Personal::new(&session, listen.direct_address())?;
    listen.dashboard_fragment = page.fragment();
    let responder = WithDashboard(responder, page);
    standalone::run(Relay::new(session, args.settings, responder)?, listen).await
}

/// Whoever can connect must not thereby act as the App, and the relay must not print a secret.
fn relay_token() -> anyhow::Result<String> {
    let token = std::env::var(RELAY_TOKEN_VARIABLE).unwrap_or_default();
    let token = token.trim();
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && byte != b':';
    if token.len() < SHORTEST_RELAY_TOKEN || !token.bytes().all(is_allowed) {
        return Err(usage(anyhow!(
            "to serve as an App, set {RELAY_TOKEN_VARIABLE} to {SHORTEST_RELAY_TOKEN} or more random \
             letters and digits: callers that send those as their token act as the App"
        )));
    }
    Ok(token.into())
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text
        .strip_prefix("localhost:")
        .or(text.strip_prefix(':'))
        .unwrap_or(text);
    let on_loopback = port.parse().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or_else(|_| text.parse())
        .map_err(|_| "write an address and a port, such as 127.0.0.1:7223")
}

fn public_url(text: &str) -> Result<Uri, &'static str> {
    let is_origin = |url: &Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.path() == "/"
            && url.query().is_none()
    };
    text.parse()
        .ok()
        .filter(is_origin)
        .ok_or("write a URL with no path, such as https://relay.example.com")
}
