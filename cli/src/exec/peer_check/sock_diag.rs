//! Asks Linux for one socket, as `sock_diag(7)` describes. Reading `/proc/net/tcp` instead takes
//! milliseconds, and longer with every connection of the last minute.

use std::net::SocketAddr;

use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with,
};

use super::Socket;
use crate::relay::Addresses;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const AF_INET: u8 = 2;
const IPPROTO_TCP: u8 = 6;
const REQUEST_LENGTH: u32 = 72;
/// Offsets in the answer, which is an `nlmsghdr` and an `inet_diag_msg`.
const TYPE: usize = 4;
const REMOTE_PORT: usize = 22;
const USER: usize = 80;
const INODE: usize = 84;

/// `None` if there is no such socket, or the kernel will not say.
pub(super) fn peer_socket(addresses: Addresses) -> Option<Socket> {
    let (SocketAddr::V4(peer), SocketAddr::V4(local)) = (addresses.peer, addresses.local) else {
        return None;
    };
    let request = [
        // nlmsghdr, with no sequence number or port
        &REQUEST_LENGTH.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &[0; 8],
        // inet_diag_req_v2, for any state
        &[AF_INET, IPPROTO_TCP, 0, 0],
        &[0xff; 4],
        // inet_diag_sockid, on any interface and with no cookie
        &peer.port().to_be_bytes(),
        &local.port().to_be_bytes(),
        &peer.ip().octets(),
        &[0; 12],
        &local.ip().octets(),
        &[0; 12],
        &[0; 4],
        &[0xff; 8],
    ];
    let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
    let kernel = socket_with(family, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol).ok()?;
    send(&kernel, &request.concat(), SendFlags::empty()).ok()?;
    let mut answer = [0; 512];
    // The kernel has answered by the time that `send` returns.
    recv(&kernel, &mut answer[..], RecvFlags::DONTWAIT).ok()?;

    let number = |at: usize| answer[at..].first_chunk().copied().map(u32::from_ne_bytes);
    // With no such connection, it gives whatever listens on the peer's port.
    let is_it = answer[TYPE..].starts_with(&SOCK_DIAG_BY_FAMILY.to_ne_bytes())
        && answer[REMOTE_PORT..].starts_with(&local.port().to_be_bytes());
    is_it.then_some(Socket {
        user: number(USER)?,
        inode: number(INODE)?.into(),
    })
}
