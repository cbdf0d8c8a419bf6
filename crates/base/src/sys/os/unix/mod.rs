//! Linux and macOS.

mod files;
mod memory;
mod signals;

pub use files::*;
pub use memory::*;
pub use signals::watch_for_the_end;

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;

/// Whether a backslash in a response file escapes any character, and not only a quote.
pub const BACKSLASH_ESCAPES: bool = true;

/// The name that these bytes of a package, an archive or a response file stand for.
pub fn name_from(bytes: &[u8]) -> OsString {
    OsString::from_vec(bytes.into())
}

/// Whether one part of a path names a file in its directory, and nothing special.
pub fn is_ordinary_name(_: &std::ffi::OsStr) -> bool {
    true
}

/// What the user can do about an error that comes from a limit.
pub fn advice(error: &io::Error) -> &'static str {
    match error.raw_os_error() {
        Some(libc::EMFILE) => "; raise the limit on open files with `ulimit -n`, or lower -j",
        Some(libc::EFBIG) => "; see the limit on file size, `ulimit -f`",
        _ => "",
    }
}
