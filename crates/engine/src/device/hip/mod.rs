//! Clang offload bundles, as the HIP runtime finds and reads them.
//!
//! The format is in <https://clang.llvm.org/docs/ClangOffloadBundler.html>.

mod bundle;
mod debug;
mod decode;
mod encode;
mod hash;
mod rocm;
mod store;
mod vendor;
mod wrap;
mod wrappers;

pub use bundle::{Bundle, bare_bundles, starts_bundle};
pub use debug::strip_debug;
pub use decode::Packed;
pub use encode::{assemble, compress, compress_checked, widest_read};
pub use hash::hash;
pub use rocm::{FALLBACKS, Obstacle, Readers, Rocm, Shape, first_reader};
pub use vendor::{ALIGNMENT, Bundles, has_unlinked_entries};
pub use wrap::{Wrapping, entry_id};
pub use wrappers::is_split_by_kpack;

/// The ELF section that holds the bundles.
pub const SECTION: &str = ".hip_fatbin";
