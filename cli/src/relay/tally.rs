//! What came to one user's own relay, for the report that ends its run.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::HostPort;

const MAX_OTHER_HOSTS: usize = 20;

#[derive(Clone, Default)]
pub struct Counts {
    /// For GitHub, however they came and whoever answered them.
    pub requests: u64,
    pub writes: u64,
    /// Those of `requests` that were intercepted.
    pub intercepted: u64,
    /// TLS handshakes that clients began with the interceptor.
    pub handshakes: u64,
    /// Those that a client ended with an alert.
    pub refused_handshakes: u64,
    /// The first few that the proxy was asked for, beside the API.
    pub other_hosts: BTreeSet<HostPort>,
}

/// Clones share the counts. The default counts nothing, so that a shared relay takes no lock for it.
#[derive(Clone, Default)]
pub struct Tally(Option<Arc<Mutex<Counts>>>);

impl Tally {
    pub fn counting() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn counts(&self) -> Counts {
        let counts = self.0.as_ref().map(|counts| counts.lock().clone());
        counts.unwrap_or_default()
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Counts)) {
        if let Some(counts) = &self.0 {
            change(&mut counts.lock());
        }
    }

    pub(super) fn note_other_host(&self, host: &HostPort) {
        self.update(|counts| {
            if counts.other_hosts.len() < MAX_OTHER_HOSTS {
                counts.other_hosts.insert(host.clone());
            }
        });
    }
}
