//! `shrink`: write, check, then rename.

use crate::error::{Context, lossy};
use crate::hip::{self, Runtime, Shrunk};
use crate::host::Host;
use crate::output::Output;
use crate::sys::map::Mapped;
use crate::{Gpu, Level, Result, Rocm, Work, verify};
use kernpress_format::ccob::Version;
use kernpress_format::target::Fit;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The choices for [`shrink`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ShrinkOptions {
    /// How hard to compress.
    pub level: Level,
    /// Drop the code that serves none of these GPUs. If the list is empty, all code stays.
    pub keep: Vec<Gpu>,
    /// The oldest ROCm that must load the result. Without it, the file's own signs decide.
    pub rocm: Option<Rocm>,
    /// Do all the work in the temporary folder, and leave the output path alone.
    pub dry_run: bool,
    /// Threads, progress and cancellation.
    pub work: Work,
}

/// What [`shrink`] did to one file.
#[derive(Debug, Clone, serde::Serialize)]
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
    /// The stored size of the input's device code.
    pub device_bytes_before: u64,
    /// The stored size of the output's device code.
    pub device_bytes_after: u64,
    /// Why the output is the same as the input, if it is.
    pub unchanged: Option<String>,
    /// The oldest ROCm that loads the output, by its bundles and the runtime library that it links.
    /// It is `None` if neither sets a bound.
    pub oldest_rocm: Option<Rocm>,
    /// The oldest ROCm that reads the output's bundles. It is `None` if all are plain.
    pub format_rocm: Option<Rocm>,
    /// Things that the user should know.
    pub warnings: Vec<String>,
}

/// Compresses the device code of a shared library, executable or bundle file, and shortens the file.
///
/// The result is read back and compared with the input before it takes the name `output`, which may
/// be the input's own. On any error, both paths are as they were. Input with nothing to gain is
/// copied unchanged.
pub fn shrink(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ShrinkOptions,
) -> Result<ShrinkReport> {
    run(input.as_ref(), output.as_ref(), options).in_file(input.as_ref())
}

fn run(input: &Path, destination: &Path, options: &ShrinkOptions) -> Result<ShrinkReport> {
    let work = &options.work;
    work.progress.check()?;
    let map = Mapped::open(input)?;
    let host = Host::from_map(&map)?;
    let runtime = Runtime::new(&host, options.rocm)?;
    let mut warnings = check_keep(&host, &options.keep)?;
    let mode = fs::metadata(input)?.mode();
    let start_output = || if options.dry_run { Output::scratch() } else { Output::create(destination, mode) };
    let before = Shrunk {
        file_len: map.len() as u64,
        device_len: host.bundles.iter().map(|bundle| bundle.stored.len() as u64).sum(),
        versions: host.bundles.iter().map(hip::Bundle::version).collect(),
        required: false,
    };
    let barred = runtime.bars_compression().filter(|_| before.versions.contains(&None));

    let mut result = None;
    let idle = |bundle: &hip::Bundle| {
        bundle.packed.is_none() && bundle.kept(&options.keep).len() == bundle.table.entries.len()
    };
    let reason = if host.bundles.is_empty() {
        "it has no offload bundles".to_owned()
    } else if let Some(why) = barred.clone().filter(|_| host.bundles.iter().all(idle)) {
        why
    } else {
        let output = start_output()?;
        let after = hip::shrink(&host, &runtime, options, &output)?;
        result = (after.required || after.file_len < before.file_len).then_some((output, after));
        warnings.extend(barred.map(|why| format!("left uncompressed: {why}")));
        let state = if before.versions.contains(&None) { "" } else { "it is already compressed, and " };
        format!("{state}the saving would be less than the file can give back, which is whole pages")
    };

    let unchanged = result.is_none().then_some(reason);
    let (output, after) = match &result {
        Some((output, after)) => {
            let (checked, synced) = work.join(|| check(output, &host, options), || output.sync());
            checked.at("the result failed its check and was discarded").and(synced)?;
            (Some(output), after)
        }
        None => (None, &before),
    };
    if let Some(links @ 1..) = output.map(Output::other_links) {
        warnings.push(format!("{links} other hard link(s) to the replaced file keep its old content"));
    }
    let format_rocm = after.versions.iter().flatten().filter_map(|&version| Rocm::reading(version)).max();
    warnings.extend(runtime_warnings(&runtime, after, format_rocm, options.rocm));
    let report = ShrinkReport {
        path: input.into(),
        output: destination.into(),
        dry_run: options.dry_run,
        bytes_before: before.file_len,
        bytes_after: after.file_len,
        device_bytes_before: before.device_len,
        device_bytes_after: after.device_len,
        unchanged,
        oldest_rocm: format_rocm.max(runtime.linked),
        format_rocm,
        warnings,
    };

    let output = match result {
        _ if options.dry_run => return Ok(report),
        Some((output, _)) => output,
        None if fs::canonicalize(destination).ok() == Some(fs::canonicalize(input)?) => return Ok(report),
        None => {
            let output = start_output()?;
            host.copy(0..map.len(), &output, 0, work)?;
            output.sync()?;
            output
        }
    };
    work.progress.check()?;
    output.commit()?;
    Ok(report)
}

fn check(output: &Output, original: &Host, options: &ShrinkOptions) -> Result<()> {
    let map = Mapped::new(output.file())?;
    verify::compare(&Host::from_map(&map)?, original, None, &options.keep, &options.work)
}

/// Refuses a GPU that nothing serves, and warns of one that only some bundles serve.
fn check_keep(host: &Host, keep: &[Gpu]) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for gpu in keep.iter().filter(|_| !host.bundles.is_empty()) {
        hip::check_served(&host.bundles, gpu)?;
        let mut targets = host.bundles.iter().flat_map(hip::Bundle::entries).filter_map(|(_, target)| target);
        if !targets.any(|target| target.fit(&gpu.0) == Some(Fit::Native)) {
            warnings.push(format!(
                "only generic code or SPIR-V serves {gpu}, and ROCm 6.3 falls back to neither; check the name"
            ));
        }
        let lacking: Vec<_> = host.bundles.iter().filter(|bundle| !bundle.serves(gpu)).collect();
        if let Some(first) = lacking.first() {
            warnings.push(format!(
                "nothing serves {gpu} in {} of {} bundles, first in {}; their kernels cannot run on it",
                lacking.len(),
                host.bundles.len(),
                first.place
            ));
        }
    }
    Ok(warnings)
}

fn runtime_warnings(
    runtime: &Runtime,
    after: &Shrunk,
    format: Option<Rocm>,
    requested: Option<Rocm>,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if after.versions.contains(&Some(Version::V1)) {
        warnings
            .push("no ROCm is known to load compressed header version 1; --rocm 6.2 converts it".to_owned());
    }
    if let Some(linked) = runtime.linked {
        let name = format!("the file links the HIP runtime of ROCm {linked}");
        if let Some(requested) = requested.filter(|&requested| requested < linked) {
            warnings.push(format!("{name}, so ROCm {requested} will not load it, compressed or not"));
        }
        if let Some(format) = format.filter(|format| format.major() > linked) {
            warnings.push(format!("{name}, but needs that of {format} or later under the same name"));
        }
    }
    warnings
}
