//! `shrink`: its options and its report, and the choice between a file, a package and a folder.

mod advice;
mod deletion;
mod estimate;
mod file;
mod findings;
mod folder;
mod image;
mod job;
mod kernel;
mod notes;
mod package;
mod placement;
mod prospects;
mod pruning;
mod reason;
mod region;
mod requests;
mod runtimes;
mod static_library;
mod summary;
mod tar;
mod zip;

pub use job::Job;
pub use runtimes::{codes, policy, present_packings};

use crate::base::error::{Context, Error, ErrorKind, Result, lossy};
use crate::base::work::Work;
use crate::codec::Level;
use crate::device::cuda::Cuda;
use crate::device::floor::Floor;
use crate::device::gpu::Gpu;
use crate::device::hip::Rocm;
use crate::device::selection::Ptx;
use crate::device::sycl::Sycl;
use crate::device::verdict::Verdict;
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::image::{Image, Store};
use crate::package::{Format, Glob, Node};
use notes::Note;
use placement::{Origin, Placement};
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// SYCL images below this size gain less than their decoding costs. Intel's compiler uses it too.
const SYCL_THRESHOLD: usize = 512;

/// What a flag would save is mentioned if that is one byte in this many of the device code.
const WORTH_MENTIONING: u64 = 1000;

/// Which size of a package counts, where the two disagree.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Minimize {
    /// That of the package. A member that would take more room in it is left as it was.
    #[default]
    Download,
    /// That of its files once unpacked. The package itself may grow.
    Installed,
}

impl FromStr for Minimize {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "download" => Ok(Self::Download),
            "installed" => Ok(Self::Installed),
            _ => Err(Error::new(ErrorKind::Request, format_args!("{name:?} is not download or installed"))),
        }
    }
}

/// What the containers are stored anew for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Small,
    Plain,
}

/// The choices for [`shrink`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ShrinkOptions {
    /// How hard to compress.
    pub level: Level,
    /// Drop the code that runs on none of these GPUs. They get the same code as before, whatever `drop` and `ptx`
    /// say. A vendor with no GPU in the list keeps all its code.
    pub keep: Vec<Gpu>,
    /// Drop the code that is built for these GPUs, but where another GPU of the input has nothing else.
    pub drop: Vec<Gpu>,
    /// How much PTX stays.
    pub ptx: Ptx,
    /// The members of a package or folder that are left as they are.
    pub exclude: Vec<Glob>,
    /// Which size of a package counts.
    pub minimize: Minimize,
    /// The oldest ROCm that must load the result. Without it, no file needs a newer one than it did.
    pub rocm: Option<Rocm>,
    /// The oldest CUDA driver that must load the result. Without it, no GPU needs a newer one than it did.
    pub cuda: Option<Cuda>,
    /// The oldest SYCL runtime that must load the result. Without it, no file needs a newer one than it did.
    pub sycl: Option<Sycl>,
    /// SYCL images smaller than this are left alone. The default is 512.
    pub threshold: usize,
    /// Drop the debug information inside AMD code objects, cubins and PTX.
    pub strip_debug: bool,
    /// With `keep` or `drop`, remove the loose kernels and the tables of other GPUs from a package or folder.
    pub delete_files: bool,
    /// Turn each bare AMD code object into a compressed bundle, which `hipModuleLoad` reads and HSA does not.
    pub wrap_code_objects: bool,
    /// Change a signed Windows file or package too, and drop its signature.
    pub drop_signature: bool,
    /// Do all the work in the temporary folder, and leave the output path alone.
    pub dry_run: bool,
    /// Threads, progress and cancellation.
    pub work: Work,
}

impl Default for ShrinkOptions {
    fn default() -> Self {
        Self {
            level: Level::default(),
            keep: Vec::new(),
            drop: Vec::new(),
            ptx: Ptx::default(),
            exclude: Vec::new(),
            minimize: Minimize::default(),
            rocm: None,
            cuda: None,
            sycl: None,
            threshold: SYCL_THRESHOLD,
            strip_debug: false,
            delete_files: false,
            wrap_code_objects: false,
            drop_signature: false,
            dry_run: false,
            work: Work::default(),
        }
    }
}

/// What [`shrink`] or `expand` did to a file, a package or a folder.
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

/// A file or link that [`ShrinkOptions::delete_files`] removes.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Deleted {
    /// Its path in the package or folder. It is empty in the file's own report.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Its size once installed. A link has none.
    pub bytes: u64,
}

/// Compresses the device code of a library, program, object, bare container, package or folder.
///
/// Each result is read back and compared with its input before it takes its name. `output` may be
/// the input's own. On an error, both paths are as they were. In a folder, this holds for each file: a
/// bad one goes into [`ShrinkReport::errors`], and the rest go on. Input with nothing to gain is copied
/// unchanged. A change that an option asks for and that cannot be made is an error.
pub fn shrink(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ShrinkOptions,
) -> Result<ShrinkReport> {
    run(input.as_ref(), output.as_ref(), options, Goal::Small)
}

pub fn run(input: &Path, output: &Path, options: &ShrinkOptions, goal: Goal) -> Result<ShrinkReport> {
    let run = || {
        options.work.progress.check()?;
        let placement = Placement::new(input, output, options, Origin::Named, 1)?;
        let node = Node::open(input, &options.work)?;
        let job = Job::new(&node, options, goal)?;
        let mut findings = match &node {
            Node::Folder(_) => folder::shrink(&node, input, output, &job.within(&node)?, &options.work)?,
            Node::Package(package)
                if let Format::Image(own @ Image { store: Store::Folder(_), .. }) = &package.format =>
            {
                image::shrink_folder(&node, own, input, output, &job)?
            }
            Node::File(_) | Node::Package(_) => placement.shrink(node, &job)?,
        };
        let excluded =
            findings.figures.skipped.iter().filter(|file| file.what == Unread::Excluded.describe());
        let needless =
            options.exclude.iter().filter(|glob| !excluded.clone().any(|file| glob.matches(&file.path)));
        findings.notes.extend(needless.map(|glob| Note::NothingExcluded(glob.to_string())));
        findings.notes.extend(job.doubtful_names);
        findings.notes.extend(findings.prospects.advice().map(Note::LooseFilesLeft));
        let least = findings.figures.device_bytes_after / WORTH_MENTIONING;
        findings.notes.retain(|note| !matches!(note, Note::MissedSaving { bytes, .. } if *bytes < least));
        Ok::<_, Error>(findings)
    };
    let findings = run().in_file(input)?;
    let verdicts = findings.verdicts(input, &options.keep);
    let mut report = ShrinkReport { verdicts, ..findings.into_report() };
    report.warnings.extend(Skipped::warnings(&report.skipped));
    Ok(ShrinkReport { path: input.into(), output: output.into(), dry_run: options.dry_run, ..report })
}
