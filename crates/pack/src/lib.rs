//! Packs kernels into an archive, which `kernpress-loader` reads. It is small enough for a `build.rs`:
//!
//! ```no_run
//! kernpress_pack::build_archive("shaders", &["shaders"], &Default::default())?;
//! # Ok::<(), kernpress_pack::Error>(())
//! ```
//!
//! `kernpress-engine` has the same two functions. They write the same archives, and can also take the GPU code
//! out of a library or package.

mod archive;
mod gather;
mod names;
mod options;
mod pack;
mod source;

pub use kernpress_base::codec::Level;
pub use kernpress_base::error::{Error, ErrorKind, Result};
pub use kernpress_base::glob::Glob;
pub use kernpress_base::work::{Progress, Work};
pub use options::PackOptions;
pub use pack::{PackReport, build_archive, pack};
pub use source::{SourceExtension, SourceOptions};

/// What `kernpress-engine` and the fuzzer share with this crate. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::archive::read::{open, read_all};
    pub use crate::archive::set::SetBuilder;
    pub use crate::gather::{LibraryReader, NamedInput};
    pub use crate::pack::{build_archive_with, pack_with};
    #[cfg(fuzzing)]
    pub use crate::source::fuzzing::{include_seeds, includes};
    pub use crate::source::prepare;
}
