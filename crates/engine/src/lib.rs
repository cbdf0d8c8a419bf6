//! Inspects, shrinks, extracts and verifies the GPU code in built libraries, and packs and embeds kernels.
//!
//! Most functions are a command of the `kernpress` program, and each report is that command's JSON.
//! Only [`build_archive`] prints, and nothing exits. A file is only ever replaced by a complete one.
//!
//! With `default-features = false` it has only [`pack`] and [`build_archive`], and compiles far sooner.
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

// Packing needs only some of what the lower layers have.
#![cfg_attr(not(feature = "full"), allow(dead_code, unused_imports))]

// The layers, from the bottom up. Each imports only from those before it; `tests/layers.rs` checks that.
mod base;

mod codec;

mod device;

#[cfg(feature = "full")]
mod host;

#[cfg(feature = "full")]
mod report;

#[cfg(feature = "full")]
mod plan;

#[cfg(feature = "full")]
mod package;

mod source;

mod archive;

mod commands;

pub use base::error::{Error, ErrorKind, Result};
pub use base::glob::Glob;
pub use base::work::{Progress, Work};
pub use codec::Level;
pub use commands::pack::{PackOptions, PackReport, build_archive, pack};
pub use source::{SourceExtension, SourceOptions};

#[cfg(feature = "full")]
pub use full::*;

#[cfg(feature = "full")]
mod full {
    #[doc(hidden)]
    pub use crate::commands::bundler;
    pub use crate::commands::diff::{Change, DiffOptions, Difference, diff};
    pub use crate::commands::embed::{EmbedFormat, EmbedOptions, embed, embed_with};
    pub use crate::commands::expand::{ExpandOptions, expand};
    pub use crate::commands::extract::{ExtractOptions, Extracted, extract};
    pub use crate::commands::hip_object::{HipObjectOptions, HipObjectReport, hip_object};
    pub use crate::commands::inspect::{
        InspectOptions, Inspection, Kernel, Repeat, Row, RowKind, Saving, inspect,
    };
    pub use crate::commands::list::{ListOptions, Listed, Listing, list};
    pub use crate::commands::lookup::{code_object, code_objects};
    pub use crate::commands::shrink::{Deleted, Minimize, ShrinkOptions, ShrinkReport, shrink};
    pub use crate::commands::verify::{Verified, VerifyOptions, verify};
    pub use crate::commands::zlib_strings::embed_zlib_base64;
    pub use crate::device::cuda::Cuda;
    pub use crate::device::floor::{Floor, Runtime};
    pub use crate::device::gpu::Gpu;
    pub use crate::device::hip::Rocm;
    pub use crate::device::release::Release;
    pub use crate::device::selection::Ptx;
    pub use crate::device::sycl::Sycl;
    pub use crate::device::verdict::{Status, Verdict};
    pub use crate::host::skipped::Skipped;
    pub use crate::host::triple::HostTriple;
}

/// What kernpress's own programs share with the engine. It changes without notice.
#[cfg(feature = "full")]
#[doc(hidden)]
pub mod internal {
    pub use crate::base::error::Context;
    pub use crate::base::output::{Batch, Output, resolve};
    pub use crate::base::process::prepare_process;
    pub use crate::base::sys::map::Mapped;
    pub use crate::base::sys::os::{BACKSLASH_ESCAPES, name_from, symbolic_link};
    pub use crate::base::text::{BYTE_ORDER_MARK, Printable, Size, is_unprintable};
    pub use crate::commands::extract::{Extraction, extract_all};
    pub use crate::device::hip::hash;
    pub use crate::device::verdict::{describe_minimums, name_gpus};
    pub use crate::host::file_kind::has_extension;
    #[cfg(fuzzing)]
    pub use crate::source::fuzzing::{include_seeds, includes};
}
