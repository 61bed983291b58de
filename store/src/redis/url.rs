//! Reads a Redis URL. `fuzz/` includes this file, so it uses nothing else of the crate.

use redis::{ConnectionAddr, ConnectionInfo};

pub(super) fn parse(url: &str) -> Option<ConnectionInfo> {
    // Either of these, unescaped in a password, makes part of it parse as the host, which errors show.
    if url.contains(['#', '?']) {
        return None;
    }
    let info: ConnectionInfo = url.parse().ok()?;
    let is_tcp = matches!(
        info.addr(),
        ConnectionAddr::Tcp(..) | ConnectionAddr::TcpTls { .. }
    );
    is_tcp.then_some(info)
}
