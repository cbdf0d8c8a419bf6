//! `pack`: the packing of `kernpress-pack`, for inputs that may also be libraries and packages.

mod device_code;

use crate::base::error::Result;
use crate::host::skipped::Skipped;
use device_code::DeviceCodeReader;
use kernpress_pack::PackOptions;
use kernpress_pack::internal::{build_archive_with, pack_with};
use std::path::{Path, PathBuf};

/// What [`pack`] wrote.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct PackReport {
    /// The archive.
    #[serde(serialize_with = "kernpress_base::error::lossy")]
    pub path: PathBuf,
    /// How many entries it has.
    pub entries: usize,
    /// The sum of their sizes.
    pub bytes_before: u64,
    /// The size of the archive.
    pub bytes_after: u64,
    /// The members of a wheel or static library that may hold device code, and were left out unopened.
    pub skipped: Vec<Skipped>,
    /// The entries of text that a step for source passed over, as their extensions are not known.
    pub unprepared: Vec<String>,
    /// Every file and directory that was read.
    #[serde(skip)]
    pub dependencies: Vec<PathBuf>,
}

/// Packs files and directories into an archive, which `kernpress-loader` reads.
///
/// A file in a directory is named by its path under that directory, and any other by its file name, unless
/// `options` say otherwise. A library, bundle or package that is named directly gives its device code, tagged by
/// GPU. The same inputs give the same bytes. The archive is written to a temporary file, checked against the inputs,
/// and only then renamed.
pub fn pack(
    inputs: &[impl AsRef<Path>],
    output: impl AsRef<Path>,
    options: &PackOptions,
) -> Result<PackReport> {
    let mut reader = DeviceCodeReader { options, skipped: Vec::new() };
    let report = pack_with(inputs, output.as_ref(), options, &mut |input, set| reader.add(input, set))?;
    Ok(PackReport {
        path: report.path,
        entries: report.entries,
        bytes_before: report.bytes_before,
        bytes_after: report.bytes_after,
        skipped: reader.skipped,
        unprepared: report.unprepared,
        dependencies: report.dependencies,
    })
}

/// For `build.rs`: packs `inputs` as [`pack`] does, where `kernpress_loader::include_archive!(name)` finds them.
///
/// It prints the lines that make Cargo run it again when an input, or a file that one includes, changes.
pub fn build_archive(name: &str, inputs: &[impl AsRef<Path>], options: &PackOptions) -> Result<()> {
    let mut reader = DeviceCodeReader { options, skipped: Vec::new() };
    build_archive_with(name, inputs, options, &mut |input, set| reader.add(input, set))
}
