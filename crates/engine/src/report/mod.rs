//! What a shrink tells the user.

pub mod findings;
pub mod notes;
pub mod prospects;
pub mod reason;

use crate::base::error::{Error, lossy};
use crate::device::cuda::Cuda;
use crate::device::floor::Floor;
use crate::device::hip::Rocm;
use crate::device::verdict::Verdict;
use crate::host::skipped::Skipped;
use std::path::PathBuf;

/// What `shrink` or `expand` did to a file, a package or a folder.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct ShrinkReport {
    /// The input.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// The output.
    #[serde(serialize_with = "lossy")]
    pub output: PathBuf,
    /// Whether the output was left alone.
    pub dry_run: bool,
    /// The size of the input.
    pub bytes_before: u64,
    /// The size of the output.
    pub bytes_after: u64,
    /// For a package, the size of its files once unpacked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed_bytes_before: Option<u64>,
    /// The same for the output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed_bytes_after: Option<u64>,
    /// The stored size of the input's device code.
    pub device_bytes_before: u64,
    /// The stored size of the output's device code.
    pub device_bytes_after: u64,
    /// Why the output is the same as the input, if it is.
    pub unchanged: Option<String>,
    /// Whether each GPU still runs the whole input. The reports in `files` have none.
    pub verdicts: Vec<Verdict>,
    /// The oldest ROCm that loads the output, by its bundles and the runtime library that it links.
    /// It is `None` if neither sets a bound.
    pub oldest_rocm: Option<Rocm>,
    /// The oldest ROCm that reads the output's bundles. It is `None` if all are plain.
    pub format_rocm: Option<Rocm>,
    /// The oldest CUDA driver that reads all of the output's fatbins, whichever GPU they are for. It is `None`
    /// if any does. `floors` has what each GPU needs.
    pub oldest_cuda: Option<Cuda>,
    /// The oldest release of Intel's SYCL runtime that reads the output's images, if they are compressed.
    pub oldest_sycl: Option<&'static str>,
    /// What a file needs on each GPU, before and after. A package's or folder's are in its `files`.
    pub floors: Vec<Floor>,
    /// The files, or members of a static library, that may hold device code and were not opened.
    pub skipped: Vec<Skipped>,
    /// What else the result needs, which code was left as it is, and what other flags would save.
    pub notes: Vec<String>,
    /// Things that the user may have to act on.
    pub warnings: Vec<String>,
    /// Whether the file is nothing but device code.
    pub loose: bool,
    /// The files and links that were removed, or would be in a dry run.
    pub deleted: Vec<Deleted>,
    /// In a package or folder, each file that has device code or was removed, by its path in there.
    pub files: Vec<ShrinkReport>,
    /// In a folder, each file that could not be shrunk and was left as it is.
    pub errors: Vec<Error>,
}

/// A file or link that `delete_files` removes.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Deleted {
    /// Its path in the package or folder. It is empty in the file's own report.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Its size once installed. A link has none.
    pub bytes: u64,
}
