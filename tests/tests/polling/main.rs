//! `--revalidate-graphql` and `--stale-if-error`, against the sandbox.

mod changes;
mod counting;
mod drivers;
#[cfg(unix)]
mod gh;
mod queries;
mod revalidating;
mod rig;
mod stale;
