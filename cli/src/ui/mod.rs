//! What the user sees and does at the terminal: messages, progress, Ctrl-C and the exit code.

pub mod actions;
mod console;
mod error_message;
pub mod exit;
pub mod format;
mod interrupt;
pub mod manual;
mod terminal;

pub use self::console::{Console, ProgressForm, escape_controls};
pub use self::error_message::error_message;
pub use self::exit::{Exit, usage};
pub use self::interrupt::{Interrupt, StopSignals};
