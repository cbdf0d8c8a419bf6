//! `shrink`: its options and its report, and the choice between a file, a package and a folder.

mod deletion;
mod folder;
mod image;
mod job;
mod package;
mod placement;
mod summary;
mod tar;
mod zip;

pub use crate::plan::options::{Minimize, ShrinkOptions};
pub use crate::report::{Deleted, ShrinkReport};
pub use job::Job;

use crate::base::error::{Context, Error, Result};
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::image::{Image, Store};
use crate::package::{Format, Node};
use crate::report::notes::Note;
use placement::{Origin, Placement};
use std::path::Path;

/// What a flag would save is mentioned if that is one byte in this many of the device code.
const WORTH_MENTIONING: u64 = 1000;

/// What the containers are stored anew for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Small,
    Plain,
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
