//! libzstd's calls that use the caller's whole buffer as the window.
//!
//! The safe bindings copy everything through a window of their own, which for a bundle doubles
//! the memory. Here the borrow of the buffer lasts as long as the context that points into it.
//!
//! A context is in an undefined state once a call on it has failed, so none is used after that.
//! The frames are those of [RFC 8878](https://www.rfc-editor.org/rfc/rfc8878).

mod compress;
mod context;
mod decompress;
mod sequences;

pub use compress::Compressor;
pub use context::{LongDistance, Search, Settings};
pub use decompress::Decompressor;
pub use sequences::{MAX_WINDOW, MIN_MATCH, Sequence, encode_sequences};

use crate::error::{Error, ErrorKind, Result};

/// The most that libzstd allows on a 64-bit host.
const MAX_WINDOW_LOG: u32 = 31;

/// Turns what libzstd returns into a count, or into an error of this `kind`.
fn checked(code: usize, kind: ErrorKind) -> Result<usize> {
    // SAFETY: a pure function of an integer.
    if unsafe { zstd_sys::ZSTD_isError(code) } == 0 {
        return Ok(code);
    }
    Err(Error::new(kind, format_args!("zstd: {}", zstd_safe::get_error_name(code))))
}
