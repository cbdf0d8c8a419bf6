//! Wire layouts, GPU names and the archive's transforms. No I/O and no compression.
//!
//! This crate is internal to kernpress and changes without notice. Use `kernpress-engine`.
#![no_std]

extern crate alloc;

pub mod archive;
pub mod bitcode;
pub mod bundle;
pub mod ccob;
mod cursor;
pub mod entry_id;
pub mod fatbin;
mod field;
#[doc(hidden)]
pub mod intel;
pub mod offload_binary;
pub mod target;
pub mod transform;
pub mod zstd;

pub use cursor::Cursor;

use alloc::{format, string::String};

/// Why some bytes were refused. The caller adds the file and the place.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes contradict their format.
    #[error("{0}")]
    Damaged(String),
    /// The bytes may be valid, but not in a form that is understood.
    #[error("{0}")]
    Unsupported(String),
    /// The bytes exceed a stated limit.
    #[error("{0}")]
    Limit(String),
}

/// The result of parsing.
pub type Result<T> = core::result::Result<T, Error>;

/// Builds an [`Error::Damaged`] from a format string.
macro_rules! damaged {
    ($($text:tt)*) => { $crate::Error::Damaged(alloc::format!($($text)*)) };
}
use damaged;

/// Refuses a `value` above `limit`.
fn check_limit(what: &str, value: u64, limit: u64) -> Result<()> {
    if value > limit {
        return Err(Error::Limit(format!("{what} is {value}, over the limit of {limit}")));
    }
    Ok(())
}

/// This crate's `src` directory.
#[cfg(feature = "source")]
#[doc(hidden)]
pub static SOURCE: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
