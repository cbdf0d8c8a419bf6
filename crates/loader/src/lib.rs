//! Reads a kernpress archive from memory. It needs `alloc` but not `std`.
//!
//! Opening reads only the header, and the index is searched in place. An [`Archive`] can be shared
//! by any number of threads, each of which decodes through a [`Reader`] of its own. Damage gives an
//! error, never wrong bytes.
//!
//! ```
//! # fn run(bytes: &[u8]) -> Result<(), kernpress_loader::Error> {
//! let archive = kernpress_loader::Archive::open(bytes)?;
//! let source = archive.reader().read(&archive.find("blur.cl")?)?;
//! # Ok(())
//! # }
//! ```
#![no_std]

extern crate alloc;

mod index;
mod payload;
mod reader;

pub use index::{Archive, Entry, Kind};
pub use reader::Reader;

/// Why a call failed. The numbers are those of the C ABI.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not an archive, or fail a checksum.
    Damaged = 1,
    /// The archive was written by a later release.
    Unsupported = 2,
    /// No entry has that name or index, or serves that GPU.
    NotFound = 3,
    /// Entries differ in a feature, such as `xnack`, that the GPU's name leaves open.
    Ambiguous = 4,
    /// The buffer is smaller than the entry.
    BufferTooSmall = 5,
    /// An allocation failed.
    OutOfMemory = 6,
    /// An argument is malformed, such as a GPU name.
    InvalidArgument = 7,
}

impl Error {
    /// A short description.
    #[doc(hidden)]
    pub fn text(self) -> &'static core::ffi::CStr {
        match self {
            Self::Damaged => c"the archive is damaged",
            Self::Unsupported => c"the archive needs a later release of kernpress",
            Self::NotFound => c"there is no such entry",
            Self::Ambiguous => c"several entries fit; name the GPU's features",
            Self::BufferTooSmall => c"the buffer is too small",
            Self::OutOfMemory => c"out of memory",
            Self::InvalidArgument => c"an argument is invalid",
        }
    }
}

impl core::fmt::Display for Error {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        f.write_str(&self.text().to_string_lossy())
    }
}

impl core::error::Error for Error {}

type Result<T> = core::result::Result<T, Error>;

/// Embeds and opens the archive that `kernpress_pack::build_archive` wrote under this name in
/// `build.rs`. It evaluates to a `Result<Archive<'static>, Error>`.
#[macro_export]
macro_rules! include_archive {
    ($name:literal) => {
        $crate::Archive::open(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".kpa")))
    };
}

/// This crate's `src` directory.
#[cfg(feature = "source")]
#[doc(hidden)]
pub static SOURCE: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
