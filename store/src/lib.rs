//! Memory, SQLite and Redis stores through which ghpace processes share limits and a cache.
//!
//! A store holds bytes that it does not interpret. It has two parts: small *records*, which change
//! atomically, and a *cache* that is bounded as a whole. Every operation blocks.
//!
//! | Feature | Constructor | Shared by |
//! |---|---|---|
//! | `memory` (default) | `Store::memory` | the clones of one [`Store`] |
//! | `sqlite` | `Store::sqlite` | the processes of one machine |
//! | `redis` | `Store::redis` | every machine that reaches the server |
//!
//! Opening fails only for what the user must correct, such as a wrong password. A store that is
//! only unreachable still opens: its operations fail quickly, and reconnect by themselves.
//!
//! ```
//! # #[cfg(feature = "memory")] {
//! use ghpace_store::{Backend, Store};
//!
//! let store = Store::open("memory")?.with_cache_limit(1 << 20);
//! store.save("greeting", b"hello")?;
//! assert_eq!(store.load("greeting")?.as_deref(), Some(&b"hello"[..]));
//! # }
//! # Ok::<(), ghpace_store::Error>(())
//! ```

mod backend;
mod batch;
#[cfg(any(feature = "memory", feature = "redis", feature = "sqlite"))]
mod bounds;
mod error;
#[cfg(feature = "sqlite")]
mod lock;
#[cfg(feature = "memory")]
mod memory;
#[cfg(feature = "redis")]
mod redis;
mod spec;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
#[doc(hidden)]
pub mod unstable;

pub use backend::{Backend, CacheUsage, Change};
pub use error::{Error, ErrorKind};
pub use store::Store;
