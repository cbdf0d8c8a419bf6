//! Clang offload bundles, as the HIP runtime finds and reads them.
//!
//! The format is in <https://clang.llvm.org/docs/ClangOffloadBundler.html>.

mod bundle;
mod debug;
mod decode;
mod encode;
mod hash;
mod plan;
mod rocm;
mod section;
mod store;
mod wrap;

pub use bundle::{Bundle, bare_bundles};
pub use debug::strip_debug;
pub use decode::{Packed, starts_bundle};
pub use encode::{assemble, assemble_files, compress_checked, widest_read};
pub use hash::hash;
pub use plan::{Outline, Plan};
pub use rocm::{FALLBACKS, Obstacle, Readers, Rocm, Shape, first_reader};
pub use section::{
    ALIGNMENT, SECTION, WRAPPER_SECTION, has_unlinked_entries, is_split_by_kpack, wrapper_sites,
};
pub use store::store;
pub use wrap::{Wrapping, entry_id};
