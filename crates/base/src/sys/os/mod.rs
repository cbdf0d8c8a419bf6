//! All that differs between operating systems. `unix` and `windows` have the same functions, which the former
//! describes.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

use std::path::Path;

/// Which file a name leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    device: u64,
    inode: u64,
}

/// Who may do what with a file.
#[derive(Debug, Clone, Copy)]
pub struct Rights {
    pub user: u32,
    pub group: u32,
    pub mode: u32,
}

/// An extended attribute.
#[derive(Debug)]
pub struct Extended {
    pub name: Vec<u8>,
    /// It is `None` if it may not be read.
    pub value: Option<Vec<u8>>,
}

/// A relative path as archives and packages spell it, with slashes. A byte that is not UTF-8 is written as in a URL, so
/// that two names stay two.
pub fn with_slashes(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text.replace(std::path::MAIN_SEPARATOR, "/")
}
