//! `serve`, `exec` and `gh`, between real sockets and the sandbox.
#![cfg(unix)]

mod clients;
mod exec;
mod gh;
mod guards;
mod holding;
mod operating;
mod passing;
mod rehearsing;
mod shim;
mod support;
mod usage;
