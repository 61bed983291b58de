//! `serve`, `exec` and `gh`, between real sockets and the sandbox.
#![cfg(unix)]

mod clients;
mod dashboard;
mod dry_run;
mod exec;
mod gh;
mod guards;
mod holding;
mod intercepting;
mod more_clients;
mod operating;
mod passing;
mod proxying;
mod rehearsing;
mod shim;
mod support;
mod usage;
