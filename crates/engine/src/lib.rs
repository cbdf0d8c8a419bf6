//! Inspects, shrinks, extracts and verifies the GPU code in built libraries, and packs and embeds kernels.
//!
//! Most functions are a command of the `kernpress` program, and each report is that command's JSON.
//! Only [`build_archive`] prints, and nothing exits. A file is only ever replaced by a complete one.
//!
//! A `build.rs` that only packs kernels compiles far sooner with the crate `kernpress-pack`.
//!
//! ```
//! use kernpress_engine::{Gpu, ShrinkOptions, code_objects, shrink};
//!
//! # let dir = tempfile::tempdir()?;
//! # let input = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/libsample.so");
//! # let output = dir.path().join("libsample.so");
//! let mut options = ShrinkOptions::default();
//! options.rocm = Some("6.2".parse()?);
//! options.keep = Gpu::parse_list("gfx1100,gfx90a")?;
//! let report = shrink(input, &output, &options)?;
//! assert!(report.bytes_after < report.bytes_before);
//!
//! let code = code_objects(&std::fs::read(&output)?, &"gfx1100".parse()?)?;
//! assert!(code[0].starts_with(b"\x7fELF"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The layers, from the bottom up. Each imports only from those before it; `tests/layers.rs` checks that.
use kernpress_base as base;

mod codec;

mod device;

mod host;

mod report;

mod plan;

mod package;

mod archive;

mod commands;

pub use base::error::{Error, ErrorKind, Result};
pub use base::glob::Glob;
pub use base::work::{Progress, Work};
pub use codec::Level;
#[doc(hidden)]
pub use commands::bundler;
pub use commands::diff::{Change, DiffOptions, Difference, diff};
pub use commands::embed::{EmbedFormat, EmbedOptions, embed};
pub use commands::expand::{ExpandOptions, expand};
pub use commands::extract::{ExtractOptions, Extracted, Extraction, extract};
pub use commands::hip_object::{HipObjectOptions, HipObjectReport, hip_object};
pub use commands::inspect::{
    FileGroup, HiddenFiles, InspectOptions, Inspection, Kernel, Repeat, Row, RowKind, Saving, Sections,
    inspect,
};
pub use commands::list::{ListOptions, Listed, Listing, list};
pub use commands::lookup::{code_object, code_objects};
pub use commands::pack::{PackReport, build_archive, pack};
pub use commands::shrink::{Deleted, Minimize, ShrinkOptions, ShrinkReport, Trimmed, shrink};
pub use commands::split::{Part, SplitOptions, SplitReport, split};
pub use commands::verify::{Verified, VerifyOptions, verify};
pub use commands::zlib_strings::embed_zlib_base64;
pub use device::cuda::Cuda;
pub use device::gpu::Gpu;
pub use device::hip::Rocm;
pub use device::release::Release;
pub use device::runtime::{Floor, Runtime};
pub use device::selection::Ptx;
pub use device::sycl::Sycl;
pub use device::verdict::{Status, Verdict};
pub use host::skipped::Skipped;
pub use host::triple::HostTriple;
pub use kernpress_pack::{PackOptions, SourceExtension, SourceOptions};

/// What kernpress's own programs share with the engine. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::base::error::Context;
    pub use crate::base::output::temporary::{Named, folder_label};
    pub use crate::base::output::{Batch, Output, resolve};
    pub use crate::base::process::prepare_process;
    pub use crate::base::sys::map::Mapped;
    pub use crate::base::sys::os::{BACKSLASH_ESCAPES, create_private_folder, name_from, symbolic_link};
    pub use crate::base::text::{Printable, Size, decode_text, is_unprintable};
    pub use crate::device::hip::hash;
    pub use crate::device::verdict::{describe_minimums, name_gpus};
    pub use crate::host::file_kind::has_extension;
}
