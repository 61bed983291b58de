//! Keeps the countdown on the screen for as long as somebody is waiting, and no longer.

use std::sync::Arc;
use std::time::Duration;

use ghpace_tokio::{Limit, Report};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::ui::Console;

pub struct WaitDisplay {
    console: Console,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiters: usize,
    /// When the clients that were told to wait will retry.
    client_waits_until: Option<Instant>,
}

pub struct Waiter(Arc<WaitDisplay>);

impl WaitDisplay {
    pub fn new(console: Console) -> Arc<Self> {
        Arc::new(Self {
            console,
            state: Mutex::default(),
        })
    }

    /// Counts a request, whose waits the core reports.
    pub fn waiter(self: &Arc<Self>) -> Waiter {
        self.state.lock().waiters += 1;
        Waiter(self.clone())
    }

    /// Shows the countdown of a client that sleeps by itself, which the core cannot see.
    pub fn show_client_wait(self: &Arc<Self>, limit: Limit, wait: Duration) {
        let Some(until) = Instant::now().checked_add(wait) else {
            return;
        };
        let mut state = self.state.lock();
        if state
            .client_waits_until
            .is_some_and(|shown| shown + Duration::from_secs(1) > until)
        {
            return;
        }
        state.client_waits_until = Some(until);
        drop(state);
        let waiter = self.waiter();
        tokio::spawn(async move {
            let Waiter(countdown) = &waiter;
            let mut tick = Instant::now();
            while tick < until && countdown.state.lock().client_waits_until == Some(until) {
                countdown
                    .console
                    .show(&Report::Waiting(ghpace_core::unstable::wait(
                        limit,
                        until - tick,
                    )));
                tick = until.min(tick + countdown.console.tick_interval());
                sleep_until(tick).await;
            }
        });
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.waiters -= 1;
        if state.waiters == 0 {
            self.0.console.clear();
        }
    }
}
