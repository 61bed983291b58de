//! Configures the redis crate's cluster client, which follows redirections and waits out migrations.

use std::time::Duration;

use redis::cluster::{ClusterClient, Connect};
use redis::{
    Connection, ConnectionAddr, ConnectionInfo, ConnectionLike, ErrorKind, IntoConnectionInfo,
    RedisError, RedisResult, Value,
};

use super::server::{TIMEOUT, connect};

/// A client that asks `named` for the cluster's layout, or else the node that `error` redirects to.
pub(super) fn client(named: &ConnectionInfo, error: &RedisError) -> RedisResult<ClusterClient> {
    let redirected = error.redirect_node().and_then(|(node, _slot)| {
        let (new_host, new_port) = node.rsplit_once(':')?;
        let mut address = named.addr().clone();
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
            &mut address
        {
            (*host, *port) = (new_host.to_owned(), new_port.parse().ok()?);
        }
        Some(named.clone().set_addr(address))
    });
    ClusterClient::builder([named.clone()].into_iter().chain(redirected))
        .response_timeout(TIMEOUT)
        .retries(5)
        .min_retry_wait(10)
        .max_retry_wait(50)
        .build()
}

/// A connection to one node, whose failures the cluster client does not retry. It would otherwise
/// resend a command whose reply was lost, and so apply one change to a record twice.
pub(super) struct Node(Connection);

fn not_retried(error: RedisError) -> RedisError {
    (ErrorKind::Client, "a node failed", error.to_string()).into()
}

impl Connect for Node {
    fn connect<T: IntoConnectionInfo>(info: T, _: Option<Duration>) -> RedisResult<Self> {
        let connection = connect(info.into_connection_info()?);
        connection.map(Self).map_err(not_retried)
    }
    fn send_packed_command(&mut self, command: &[u8]) -> RedisResult<()> {
        self.0.send_packed_command(command).map_err(not_retried)
    }
    fn recv_response(&mut self) -> RedisResult<Value> {
        self.0.recv_response().map_err(not_retried)
    }
    fn set_read_timeout(&self, timeout: Option<Duration>) -> RedisResult<()> {
        self.0.set_read_timeout(timeout)
    }
    // The cluster client has no setting for this, and always passes `None`.
    fn set_write_timeout(&self, _: Option<Duration>) -> RedisResult<()> {
        self.0.set_write_timeout(Some(TIMEOUT))
    }
}

impl ConnectionLike for Node {
    fn req_packed_command(&mut self, command: &[u8]) -> RedisResult<Value> {
        self.0.req_packed_command(command).map_err(not_retried)
    }
    fn req_packed_commands(&mut self, all: &[u8], at: usize, n: usize) -> RedisResult<Vec<Value>> {
        self.0.req_packed_commands(all, at, n).map_err(not_retried)
    }
    fn get_db(&self) -> i64 {
        self.0.get_db()
    }
    // The crate's own check is a PING, which costs a round trip for each node.
    fn check_connection(&mut self) -> bool {
        self.is_open()
    }
    fn is_open(&self) -> bool {
        self.0.is_open()
    }
}
