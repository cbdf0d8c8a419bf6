//! `pack`: many kernels in one archive, where similar ones share their context.

use crate::archive::choice::Settings;
use crate::archive::set::SetBuilder;
use crate::archive::{read, write};
use crate::gather::{Gathered, LibraryReader, NamedInput, gather};
use crate::options::PackOptions;
use kernpress_base::error::{Context, Result, fail};
use kernpress_base::output::Output;
use kernpress_base::sys::map::Mapped;
use kernpress_base::text::Printable;
use kernpress_format::archive::MAGIC;
use std::env;
use std::path::{Path, PathBuf};

/// What [`pack`] wrote.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PackReport {
    /// The archive.
    pub path: PathBuf,
    /// How many entries it has.
    pub entries: usize,
    /// The sum of their sizes.
    pub bytes_before: u64,
    /// The size of the archive.
    pub bytes_after: u64,
    /// The entries of text that a step for source passed over, as their extensions are not known.
    pub unprepared: Vec<String>,
    /// Every file and directory that was read.
    pub dependencies: Vec<PathBuf>,
}

/// Packs files and directories into an archive, which `kernpress-loader` reads.
///
/// A file in a directory is named by its path under that directory, and any other by its file name, unless
/// `options` say otherwise. The same inputs give the same bytes. The archive is written to a temporary file,
/// checked against the inputs, and only then renamed.
///
/// An input that is a binary file but not a kernel is refused, as it may be a library. `kernpress_engine::pack`
/// takes the GPU code out of those. Inside a directory, every file is stored whole.
pub fn pack(
    inputs: &[impl AsRef<Path>],
    output: impl AsRef<Path>,
    options: &PackOptions,
) -> Result<PackReport> {
    pack_with(inputs, output.as_ref(), options, &mut refuse_libraries)
}

/// Storing a library whole would give another archive than `kernpress-engine` writes for the same inputs.
fn refuse_libraries(input: NamedInput, _: &mut SetBuilder) -> Result<bool> {
    if input.content.is_some() {
        fail!(
            Unsupported,
            "looking for device code in it needs the crate kernpress-engine; to store it whole, name its directory"
        );
    }
    Ok(false)
}

/// As [`pack`], with `read_library` for the inputs that may be libraries or packages.
pub fn pack_with(
    inputs: &[impl AsRef<Path>],
    path: &Path,
    options: &PackOptions,
    read_library: LibraryReader,
) -> Result<PackReport> {
    let inputs: Vec<_> = inputs.iter().map(AsRef::as_ref).collect();
    // In `pack -o *.cl`, the shell has put an input where the output belongs.
    if Mapped::open(path).is_ok_and(|old| !old.is_empty() && !old.starts_with(&MAGIC)) {
        fail!(Request, "{} exists and is no archive; it may be both an input and the output", path.display());
    }
    let Gathered { set, dependencies, unprepared } = gather(&inputs, path, options, read_library)?;
    let settings = Settings { level: options.level, threshold: options.threshold, work: &options.work };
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
        unprepared: unprepared.into_iter().collect(),
        dependencies: dependencies.into_iter().collect(),
    })
}

/// For `build.rs`: packs `inputs` where `kernpress_loader::include_archive!(name)` finds them.
///
/// It prints the lines that make Cargo run it again when an input, or a file that one includes, changes.
pub fn build_archive(name: &str, inputs: &[impl AsRef<Path>], options: &PackOptions) -> Result<()> {
    build_archive_with(name, inputs, options, &mut refuse_libraries)
}

/// As [`build_archive`], with `read_library` for the inputs that may be libraries or packages.
pub fn build_archive_with(
    name: &str,
    inputs: &[impl AsRef<Path>],
    options: &PackOptions,
    read_library: LibraryReader,
) -> Result<()> {
    let Some(directory) = env::var_os("OUT_DIR") else {
        fail!(Request, "OUT_DIR is not set; call this from build.rs")
    };
    let path = Path::new(&directory).join(format!("{name}.kpa"));
    let report = pack_with(inputs, &path, options, read_library)?;
    for name in report.unprepared {
        println!("cargo::warning={}: not taken for source, as its extension is not known", Printable(name));
    }
    for path in report.dependencies {
        // Cargo would read what follows a line end in a file's name as a new instruction.
        println!("cargo::rerun-if-changed={}", path.display().to_string().replace('\n', "?"));
    }
    Ok(())
}
