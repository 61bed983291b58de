//! What holds of every driver, and of each one's own mechanics.

mod blocking;
mod cancellation;
mod looking;
mod mock;
mod scenarios;
#[path = "../../examples/smol_driver.rs"]
#[allow(dead_code, reason = "the example's `main` is not run here")]
mod smol_driver;
mod transports;
mod usage;
