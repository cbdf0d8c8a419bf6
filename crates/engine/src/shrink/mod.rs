//! `shrink`: its options and its report, and the choice between a file, a wheel and a folder.

mod advice;
mod file;
mod folder;
mod region;
mod wheel;

use crate::container::check_kept;
use crate::error::{Context, lossy};
use crate::output::{Output, is_same_file};
use crate::package::Node;
use crate::{Cuda, Error, Gpu, Level, Result, Rocm, Work};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The choices for [`shrink`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ShrinkOptions {
    /// How hard to compress.
    pub level: Level,
    /// Drop the code that serves none of these GPUs. A vendor with no GPU in the list keeps all its code.
    pub keep: Vec<Gpu>,
    /// The oldest ROCm that must load the result. Without it, the file's own signs decide.
    pub rocm: Option<Rocm>,
    /// The oldest CUDA driver that must load the result. Without it, no codec is used that is newer
    /// than LZ4 and than those that the file has.
    pub cuda: Option<Cuda>,
    /// SYCL images smaller than this are left alone. The default is 512.
    pub threshold: usize,
    /// Drop the debug sections inside AMD code objects.
    pub strip_debug: bool,
    /// Do all the work in the temporary folder, and leave the output path alone.
    pub dry_run: bool,
    /// Threads, progress and cancellation.
    pub work: Work,
}

impl Default for ShrinkOptions {
    fn default() -> Self {
        let (level, keep, work) = Default::default();
        Self { level, keep, rocm: None, cuda: None, threshold: 512, strip_debug: false, dry_run: false, work }
    }
}

/// What [`shrink`] did to a file, a wheel or a folder.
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
    /// The oldest CUDA driver that reads the output's fatbins. It is `None` if any does.
    pub oldest_cuda: Option<Cuda>,
    /// The oldest release of Intel's SYCL runtime that reads the output's images, if they are compressed.
    pub oldest_sycl: Option<&'static str>,
    /// Things that the user should know.
    pub warnings: Vec<String>,
    /// In a wheel or folder, each file that has device code, by its path in there.
    pub files: Vec<ShrinkReport>,
    /// In a folder, each file that could not be shrunk and was left as it is.
    pub errors: Vec<Error>,
}

impl ShrinkReport {
    /// Counts a file of a wheel or folder toward all of the totals but the file sizes.
    fn add(&mut self, name: &Path, file: Self) {
        self.device_bytes_before += file.device_bytes_before;
        self.device_bytes_after += file.device_bytes_after;
        self.oldest_rocm = self.oldest_rocm.max(file.oldest_rocm);
        self.format_rocm = self.format_rocm.max(file.format_rocm);
        self.oldest_cuda = self.oldest_cuda.max(file.oldest_cuda);
        self.oldest_sycl = self.oldest_sycl.max(file.oldest_sycl);
        self.warnings.extend(file.warnings.iter().map(|warning| format!("{}: {warning}", name.display())));
        if file.device_bytes_before > 0 {
            self.files.push(Self { path: name.into(), output: name.into(), ..file });
        }
    }

    fn note_if_unchanged(&mut self) {
        let reason = match (&self.files[..], &self.errors[..]) {
            ([], []) => "it has no device code",
            (_, []) => "none of its files has anything to gain",
            _ => "none of its files could be shrunk",
        };
        self.unchanged = self.files.iter().all(|file| file.unchanged.is_some()).then(|| reason.into());
    }
}

/// Compresses the device code of a library, program, object, bare container, wheel or folder.
///
/// Each result is read back and compared with its input before it takes its name. `output` may be
/// the input's own. On an error, both paths are as they were. In a folder, this holds for each file: a
/// bad one goes into [`ShrinkReport::errors`], and the rest go on. Input with nothing to gain is copied
/// unchanged.
pub fn shrink(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ShrinkOptions,
) -> Result<ShrinkReport> {
    let (input, output) = (input.as_ref(), output.as_ref());
    let run = || {
        options.work.progress.check()?;
        let node = Node::open(input)?;
        if !options.keep.is_empty() {
            check_kept(&node.targets(&options.work)?, &options.keep)?;
        }
        match node {
            Node::Folder(_) => folder::shrink(input, output, options),
            node => shrink_to(&node, input, output, options),
        }
    };
    let report = run().in_file(input)?;
    Ok(ShrinkReport { path: input.into(), output: output.into(), dry_run: options.dry_run, ..report })
}

/// Shrinks the file or wheel `node`, which was opened from `input`.
fn shrink_to(node: &Node, input: &Path, destination: &Path, options: &ShrinkOptions) -> Result<ShrinkReport> {
    let mode = fs::metadata(input)?.mode();
    let start = || if options.dry_run { Output::scratch() } else { Output::create(destination, mode) };
    let (output, mut report) = match node {
        Node::Wheel(wheel) => wheel::shrink(wheel, options, &start)?,
        _ => file::shrink(&node.host()?, options, &start)?,
    };
    match output {
        _ if options.dry_run => {}
        Some(output) => {
            if let links @ 1.. = output.other_links() {
                report.warnings.push(format!("{links} {HARD_LINKS}"));
            }
            options.work.progress.check()?;
            output.commit()?;
        }
        None if is_same_file(input, destination) => {}
        None => Output::copy_of(input, destination, &options.work)?.commit()?,
    }
    Ok(report)
}

const HARD_LINKS: &str = "other hard link(s) to the replaced file keep its old content";
