//! Connects to the server, sends it commands, and explains its errors.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::cluster::ClusterClient;
use redis::io::tcp::TcpSettings;
use redis::{
    Client, Cmd, Connection, ConnectionAddr, ConnectionInfo, ConnectionLike, RedisError,
    RedisResult,
};
use rustls::crypto::{CryptoProvider, ring};

use super::script::{Reply, Script};
use super::{VERSION, cluster, url};
use crate::{Error, ErrorKind};

/// For connecting, for each read and write, and for a cluster to finish moving our keys.
pub(super) const TIMEOUT: Duration = Duration::from_millis(1500);
const MAX_IDLE: usize = 8;
/// A connection that has been idle for longer may have been closed, by the server or on the way.
const TRUSTED_IDLE: Duration = Duration::from_secs(5);

type AnyConnection = Box<dyn ConnectionLike + Send>;

pub(super) struct Server {
    named: ConnectionInfo,
    pub(super) description: String,
    /// Set by the first error that only a cluster gives, so that a plain server is never probed.
    cluster: OnceLock<ClusterClient>,
    /// Not r2d2, which retries a failed connection until its timeout and then reports only text.
    /// A refused connection must fail at once, and a wrong password must differ from an outage.
    idle: Mutex<Vec<(AnyConnection, Instant)>>,
    /// When and how opening the store timed out. For one `TIMEOUT` after that, calls fail at once.
    opening_timeout: Option<(Instant, Error)>,
}

/// Connects to one server, with no round trip but those that the URL's password and database need.
pub(super) fn connect(info: ConnectionInfo) -> RedisResult<Connection> {
    let settings = info.redis_settings().clone().set_skip_set_lib_name();
    let tcp = TcpSettings::default().set_nodelay(true);
    let client = Client::open(info.set_redis_settings(settings).set_tcp_settings(tcp))?;
    let connection = client.get_connection_with_timeout(TIMEOUT)?;
    connection.set_read_timeout(Some(TIMEOUT))?;
    connection.set_write_timeout(Some(TIMEOUT))?;
    Ok(connection)
}

impl Server {
    pub(super) fn new(url: &str) -> Result<Self, Error> {
        let named = url::parse(url).ok_or_else(|| {
            let message = "a Redis store is redis[s]://[[user]:password@]host[:port][/database], \
                           with any of / ? # % in the password percent-encoded";
            Error::new(ErrorKind::Malformed, message)
        })?;
        let tls = matches!(named.addr(), ConnectionAddr::TcpTls { .. });
        // The redis crate takes the process's provider, and panics if rustls has several to pick from.
        if tls && CryptoProvider::get_default().is_none() {
            #[allow(
                deprecated,
                reason = "ring lacks post-quantum key exchange, but builds anywhere"
            )]
            let _ = ring::default_provider().install_default();
        }
        let scheme = if tls { "rediss" } else { "redis" };
        let database = named.redis_settings().db();
        Ok(Self {
            description: format!("{scheme}://{}/{database}", named.addr()),
            named,
            cluster: OnceLock::new(),
            idle: Mutex::default(),
            opening_timeout: None,
        })
    }

    /// Fails if the server refuses us or holds another format, but not if it is only unavailable.
    pub(super) fn open(&mut self) -> Result<(), Error> {
        let began = Instant::now();
        self.run(&Script::default()).map(drop).or_else(|error| {
            let timed_out = began.elapsed() >= TIMEOUT;
            self.opening_timeout = timed_out.then(|| (Instant::now(), error.clone()));
            error.ignore_outage()
        })
    }

    /// A script that changes a record is never sent again if it may have run. The core would take a
    /// second copy of its entry for that of another process with the same id, and count both.
    pub(super) fn run(&self, script: &Script) -> Result<Vec<Reply>, Error> {
        if let Some((since, error)) = &self.opening_timeout
            && since.elapsed() < TIMEOUT
        {
            return Err(error.clone());
        }
        let may_be_closed = |(_, since): &(_, Instant)| since.elapsed() > TRUSTED_IDLE;
        if script.changes_records && self.idle.lock().last().is_some_and(may_be_closed) {
            self.run(&Script::default())?;
        }
        let (began, command) = (Instant::now(), script.command());
        loop {
            let idle = self.idle.lock().pop().map(|(connection, _)| connection);
            // An idle connection may have been closed, or may lead to a former primary.
            let retry_when_stale = idle.is_some() && !script.changes_records;
            let error = match self.call_on(idle, &command) {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            // New connections resolve the name and read a cluster's layout again.
            self.idle.lock().clear();
            // A cluster gives its errors in place of running the command, so any may be sent again.
            let retry_on_cluster = error.is_cluster_error()
                && cluster::client(&self.named, &error)
                    .map(|client| self.cluster.get_or_init(|| client))
                    .is_ok();
            if !(retry_when_stale || retry_on_cluster) || began.elapsed() >= TIMEOUT {
                return Err(self.explain(&error));
            }
        }
    }

    fn call_on(&self, idle: Option<AnyConnection>, cmd: &Cmd) -> RedisResult<Vec<Reply>> {
        let mut connection: AnyConnection = match (idle, self.cluster.get()) {
            (Some(idle), _) => idle,
            (None, Some(client)) => Box::new(client.get_generic_connection::<cluster::Node>()?),
            (None, None) => Box::new(connect(self.named.clone())?),
        };
        let reply = cmd.query(&mut *connection)?;
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE {
            idle.push((connection, Instant::now()));
        }
        Ok(reply)
    }

    fn explain(&self, error: &RedisError) -> Error {
        let store = &self.description;
        let text = error.to_string();
        let denied = |hint| {
            let message = format!("the store {store} {hint} ({text})");
            Error::new(ErrorKind::Denied, message)
        };
        let failed_login = error.kind() == redis::ErrorKind::AuthenticationFailed;
        match error.code() {
            Some("FORMAT") => match error.detail().and_then(|found| found.parse().ok()) {
                Some(found) if found > VERSION => Error::newer(store, found, VERSION),
                _ => {
                    let message =
                        format!("{store} holds keys under our prefix that are not a ghpace store");
                    Error::new(ErrorKind::Foreign, message)
                }
            },
            // This is the reply to the first command, so it can look like a refused password.
            _ if text.contains("max number of clients") => {
                Error::unavailable(format!("the store {store} has too many clients"))
            }
            // The server's message may quote the command, and so the password.
            _ if failed_login => {
                let message = format!("the store {store} refused the user name or the password");
                Error::new(ErrorKind::Denied, message)
            }
            _ if error.code() == Some("NOAUTH")
                || text.contains("Authentication required")
                || text.contains("unauthenticated") =>
            {
                denied("needs a password, as in redis://:password@host")
            }
            Some("NOPERM" | "DENIED") => denied("does not let this user in"),
            _ if text.contains("refused to switch database") => denied("has no such database"),
            _ if error.is_timeout() => {
                Error::unavailable(format!("the store {store} does not answer"))
            }
            _ => Error::unavailable(format!("cannot use the store {store}: {text}")),
        }
    }
}
