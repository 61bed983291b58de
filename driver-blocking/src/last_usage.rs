//! The counts that a client still holds when its last clone is dropped.

use std::sync::Arc;

use ghpace_core::Pacer;
use ghpace_store::unstable::flush_last_usage;

use crate::drive::Services;

/// Tells the store of them when it is dropped.
pub(crate) struct LastUsage(pub(crate) Pacer, pub(crate) Arc<Services>);

impl Drop for LastUsage {
    fn drop(&mut self) {
        let Self(pacer, services) = self;
        if let Some(store) = &services.store {
            flush_last_usage(store, pacer, services.clock.now());
        }
    }
}
