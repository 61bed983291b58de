//! A thread that shows the core that this process is running, while callers are blocked on requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use ghpace_core::Pacer;

use crate::drive::Services;

/// Counts the callers that are blocked, and one more while the thread runs.
#[derive(Default)]
pub(crate) struct Heartbeat(AtomicUsize);

pub(crate) struct Beating<'a>(&'a Heartbeat);

impl Heartbeat {
    /// Keeps it going until the result is dropped. The thread ends once it finds no caller.
    pub(crate) fn start(&self, services: &Arc<Services>, pacer: &Pacer) -> Option<Beating<'_>> {
        let interval = pacer.heartbeat_interval()?;
        let add_caller = |count: usize| count.max(1) + 1;
        if self
            .0
            .update(Ordering::AcqRel, Ordering::Acquire, add_caller)
            == 0
        {
            let (services, pacer) = (services.clone(), pacer.clone());
            // Without the thread, a slow request's lease expires as a dead process's would.
            let _ = thread::Builder::new().spawn(move || {
                loop {
                    thread::sleep(interval);
                    let count = &services.heartbeat.0;
                    if count
                        .compare_exchange(1, 0, Ordering::AcqRel, Ordering::Acquire)
                        .is_ok()
                    {
                        return;
                    }
                    drop(
                        pacer
                            .heartbeat(services.clock.now())
                            .map(|op| services.execute(op)),
                    );
                }
            });
        }
        Some(Beating(self))
    }
}

impl Drop for Beating<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::AcqRel);
    }
}
