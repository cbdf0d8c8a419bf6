//! What was extracted.

use crate::base::error::lossy;
use crate::host::skipped::Skipped;
use std::path::PathBuf;

/// One file that `extract` wrote.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Extracted {
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// The index of its container in the input.
    pub container: usize,
    /// Its entry ID, as stored.
    pub id: String,
    /// Its size.
    pub bytes: u64,
}

/// What `extract` wrote, and what it did not open.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Extraction {
    /// The input.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// The files that were written.
    pub files: Vec<Extracted>,
    /// The files of the input that may hold device code and were not opened.
    pub skipped: Vec<Skipped>,
}
