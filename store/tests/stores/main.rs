//! The stores, through their public API.
#![cfg(test)]

#[cfg(any(feature = "memory", feature = "redis", feature = "sqlite"))]
#[macro_use]
mod conformance;
#[cfg(feature = "sqlite")]
mod fixtures;
#[cfg(any(feature = "memory", feature = "redis", feature = "sqlite"))]
mod logs;
#[cfg(feature = "memory")]
mod memory;
#[cfg(all(feature = "redis", unix))]
mod redis;
#[cfg(all(feature = "redis", unix))]
mod redis_cluster;
#[cfg(all(feature = "redis", unix))]
mod redis_server;
mod spec;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(any(feature = "memory", feature = "redis", feature = "sqlite"))]
mod usage;
