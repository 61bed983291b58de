//! Any user of a machine can connect to a loopback port. Linux can tell who did.

#[cfg(target_os = "linux")]
mod sock_diag;

use std::net::SocketAddr;

use crate::relay::Addresses;

/// What the kernel has of a peer's socket.
struct Socket {
    user: u32,
    inode: u64,
}

impl Socket {
    /// Once it is closed it has no inode, and is shown as root's whoever had it.
    fn is_of(&self, own: u32) -> bool {
        self.inode != 0 && (self.user == own || self.user == 0)
    }
}

/// Whether a connection comes from this user or from root, or the system does not say.
pub fn is_same_user(addresses: Addresses) -> bool {
    #[cfg(target_os = "linux")]
    let (own, found) = (
        Some(rustix::process::geteuid().as_raw()),
        sock_diag::peer_socket(addresses),
    );
    #[cfg(not(target_os = "linux"))]
    let (own, found) = (None, None::<Socket>);
    let read = |table| std::fs::read_to_string(table).unwrap_or_default();
    // A row can be missed while the table changes. An IPv6 socket can reach an IPv4 address.
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .cycle()
        .take(6);
    own.is_none_or(|own| match found {
        Some(socket) => socket.is_of(own),
        // Some kernels and containers have only the tables.
        None => admits(tables.map(read), addresses, own),
    })
}

/// Whether the system shows who connects to `local`, where this process listens.
pub fn is_listed(local: SocketAddr) -> bool {
    let table = std::fs::read_to_string("/proc/net/tcp");
    cfg!(target_os = "linux") && table.is_ok_and(|table| table.contains(&kernel_notation(local)))
}

fn admits(tables: impl Iterator<Item = String>, addresses: Addresses, own: u32) -> bool {
    let (peer, local) = (
        kernel_notation(addresses.peer),
        kernel_notation(addresses.local),
    );
    let mut is_listed = false;
    for table in tables {
        for row in table.lines().filter(|row| row.contains(&local)) {
            is_listed = true;
            if let [_, from, to, _, _, _, _, user, _, inode, ..] =
                row.split_whitespace().collect::<Vec<_>>()[..]
                && from.ends_with(&peer)
                && to.ends_with(&local)
            {
                let fields = user.parse().ok().zip(inode.parse().ok());
                return fields.is_some_and(|(user, inode)| Socket { user, inode }.is_of(own));
            }
        }
    }
    !is_listed
}

/// An address as `/proc/net/tcp` writes it.
fn kernel_notation(address: SocketAddr) -> String {
    let SocketAddr::V4(address) = address else {
        return address.to_string();
    };
    let ip = u32::from_ne_bytes(address.ip().octets());
    format!("{ip:08X}:{:04X}", address.port())
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    const TABLE: &str = "\
  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 0100007F:1000 00000000:0000 0A 00000000:00000000 00:00000000 00000000  1000        0 11
   1: 0100007F:1000 0100007F:2001 01 00000000:00000000 00:00000000 00000000  1000        0 12
   2: 0100007F:2001 0100007F:1000 01 00000000:00000000 00:00000000 00000000  1001        0 13
   3: 0000000000000000FFFF00000100007F:2002 0000000000000000FFFF00000100007F:1000 01 0:0 0:0 0 1000 0 14
   4: 0100007F:2003 0100007F:1000 01 00000000:00000000 00:00000000 00000000     0        0 15
   5: 0100007F:2005 0100007F:1000 05 00000000:00000000 03:00000000 00000000     0        0 0";

    #[test]
    #[cfg(target_os = "linux")]
    fn a_peer_that_has_closed_is_nobodys() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let local = listener.local_addr().unwrap();
        let client = std::net::TcpStream::connect(local).unwrap();
        let (_accepted, peer) = listener.accept().unwrap();
        assert!(is_same_user(Addresses { local, peer }));
        drop(client);
        assert!(!is_same_user(Addresses { local, peer }));
    }

    #[test]
    fn only_the_same_user_and_root_are_admitted() {
        let from = |table: &str, port| {
            let addresses = Addresses {
                local: ([127, 0, 0, 1], 0x1000).into(),
                peer: ([127, 0, 0, 1], port).into(),
            };
            admits([table.to_owned()].into_iter(), addresses, 1000)
        };
        assert_eq!(
            [0x2001, 0x2002, 0x2003, 0x2004, 0x2005].map(|port| from(TABLE, port)),
            [false, true, true, false, false]
        );
        assert!(
            from("", 0x2001),
            "with no table, nothing is known against it"
        );
    }
}
