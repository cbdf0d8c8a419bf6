//! The report as programs get it.

use super::trimmed::Trimmed;
use crate::base::error::{Error, lossy, lossy_list};
use crate::device::runtime::Floor;
use crate::device::verdict::Verdict;
use crate::host::skipped::Skipped;
use std::path::PathBuf;

/// What `shrink` or `expand` did to a file, a package or a directory.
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
    /// What `trim` has saved, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trimmed: Option<Trimmed>,
    /// What the host's symbols and debug sections took, if `strip` was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stripped_bytes: Option<u64>,
    /// Why the output is the same as the input, if it is.
    pub unchanged: Option<String>,
    /// Whether each GPU still runs the whole input. The reports in `files` have none.
    pub verdicts: Vec<Verdict>,
    /// What a file needs on each GPU, before and after. A package's or directory's are in its `files`.
    pub floors: Vec<Floor>,
    /// The files, or members of a static library, that may hold device code and were not opened.
    pub skipped: Vec<Skipped>,
    /// What else the result needs, which code was left as it is, and what other flags would save.
    pub notes: Vec<String>,
    /// Things that the user may have to act on.
    pub warnings: Vec<String>,
    /// For each of the `warnings`, a code such as `signature-dropped`. The words may change between releases, and the
    /// codes do not.
    pub warning_codes: Vec<&'static str>,
    /// Whether the file is nothing but device code.
    pub loose: bool,
    /// The files and links that were removed, or would be in a dry run.
    pub deleted: Vec<Deleted>,
    /// The manifests among the files, such as pip's RECORD, that were updated, or would be in a dry run.
    #[serde(serialize_with = "lossy_list")]
    pub updated: Vec<PathBuf>,
    /// In a package or directory, each file that has device code, or was stripped or removed, by its path in there.
    pub files: Vec<ShrinkReport>,
    /// In a directory, each file that could not be shrunk and was left as it is.
    pub errors: Vec<Error>,
}

/// A file or link that `delete_files` removes.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Deleted {
    /// Its path in the package or directory. It is empty in the file's own report.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Its size once installed. A link has none.
    pub bytes: u64,
}
