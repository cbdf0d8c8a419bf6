//! `pack`: many kernels in one archive, where similar ones share their context.

mod gather;
mod names;

use crate::archive::{read, write};
use crate::base::error::{Context, Result, fail};
use crate::base::glob::Glob;
use crate::base::output::Output;
use crate::base::sys::map::Mapped;
use crate::base::text::Printable;
use crate::base::work::Work;
use crate::codec::Level;
#[cfg(feature = "full")]
use crate::host::skipped::Skipped;
use crate::source::SourceOptions;
use gather::{Gathered, gather};
use kernpress_format::archive::MAGIC;
use std::env;
use std::path::{Path, PathBuf};

/// The choices for [`pack`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PackOptions {
    /// How hard to compress. The default is 19.
    pub level: Level,
    /// Content smaller than this is stored uncompressed, so that reading it decodes nothing.
    pub threshold: usize,
    /// How to prepare source files. By default they are stored as they are.
    pub source: SourceOptions,
    /// Names each input by its path under this folder, which must hold them all.
    pub base: Option<PathBuf>,
    /// Further inputs, each after the name that it gets. A folder's files are named from below that name.
    pub entries: Vec<(String, PathBuf)>,
    /// Leaves out the files and folders whose names in the archive match. They can still be included.
    pub exclude: Vec<Glob>,
    /// Threads, progress and cancellation.
    pub work: Work,
}

impl Default for PackOptions {
    fn default() -> Self {
        Self {
            level: Level::ARCHIVE,
            threshold: 0,
            source: SourceOptions::default(),
            base: None,
            entries: Vec::new(),
            exclude: Vec::new(),
            work: Work::default(),
        }
    }
}

/// What [`pack`] wrote.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PackReport {
    /// The archive.
    #[cfg_attr(feature = "full", serde(serialize_with = "crate::base::error::lossy"))]
    pub path: PathBuf,
    /// How many entries it has.
    pub entries: usize,
    /// The sum of their sizes.
    pub bytes_before: u64,
    /// The size of the archive.
    pub bytes_after: u64,
    /// The members of a wheel or static library that may hold device code, and were left out unopened.
    #[cfg(feature = "full")]
    pub skipped: Vec<Skipped>,
    /// The entries of text that a step for source passed over, as their extensions are not known.
    pub unprepared: Vec<String>,
    /// Every file and folder that was read.
    #[cfg_attr(feature = "full", serde(skip))]
    pub dependencies: Vec<PathBuf>,
}

/// Packs files and folders into an archive, which `kernpress-loader` reads.
///
/// A file in a folder is named by its path under that folder, and any other by its file name, unless
/// `options` say otherwise. A library or bundle that is named directly gives its device code, tagged by
/// GPU; that needs the default feature `full`. The same inputs give the same bytes. Every entry is read
/// back before the archive takes its name.
pub fn pack(
    inputs: &[impl AsRef<Path>],
    output: impl AsRef<Path>,
    options: &PackOptions,
) -> Result<PackReport> {
    let path = output.as_ref();
    let inputs: Vec<_> = inputs.iter().map(AsRef::as_ref).collect();
    // In `pack -o *.cl`, the shell has put an input where the output belongs.
    if Mapped::open(path).is_ok_and(|old| !old.is_empty() && !old.starts_with(&MAGIC)) {
        fail!(Request, "{} exists and is no archive; it may be both an input and the output", path.display());
    }
    let gathered = gather(&inputs, path, options)?;
    let Gathered { set, dependencies, unprepared, .. } = gathered;
    let settings =
        write::Settings { level: options.level, threshold: options.threshold, work: &options.work };
    let bytes = write::archive(&set, &settings).in_file(path)?;
    let output = Output::holding(path, &bytes)?.finish();
    read::check_against(&output.map()?, &set, &options.work)
        .at("the result failed its check and was discarded")
        .in_file(path)?;
    output.sync()?;
    options.work.progress.check()?;
    output.commit()?;
    Ok(PackReport {
        path: path.into(),
        entries: set.entries.len(),
        bytes_before: set.entries.values().map(|&number| set.contents[number].len as u64).sum(),
        bytes_after: bytes.len() as u64,
        #[cfg(feature = "full")]
        skipped: gathered.skipped,
        unprepared: unprepared.into_iter().collect(),
        dependencies: dependencies.into_iter().collect(),
    })
}

/// For `build.rs`: packs `inputs` where `kernpress_loader::include_archive!(name)` finds them.
///
/// It prints the lines that make Cargo run it again when an input, or a file that one includes, changes.
pub fn build_archive(name: &str, inputs: &[impl AsRef<Path>], options: &PackOptions) -> Result<()> {
    let Some(folder) = env::var_os("OUT_DIR") else {
        fail!(Request, "OUT_DIR is not set; call this from build.rs")
    };
    let report = pack(inputs, Path::new(&folder).join(format!("{name}.kpa")), options)?;
    for name in report.unprepared {
        println!("cargo::warning={}: not taken for source, as its extension is not known", Printable(name));
    }
    for path in report.dependencies {
        // Cargo would read what follows a line end in a file's name as a new instruction.
        println!("cargo::rerun-if-changed={}", path.display().to_string().replace('\n', "?"));
    }
    Ok(())
}
