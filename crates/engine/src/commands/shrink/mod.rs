//! `shrink` and `expand`: walk the input, and execute the plan for each file.

mod add_up;
mod deletion;
mod gpus;
mod handled;
mod job;
mod manifests;
pub mod prepared;
mod sample;
mod shrunk;
mod unopened;

pub use crate::plan::options::{Minimize, ShrinkOptions};
pub use crate::report::shrink_report::{Deleted, ShrinkReport};
pub use crate::report::trimmed::Trimmed;

use crate::base::error::{Context, Result};
use crate::base::output::is_same_file;
use crate::package::deletion::Deletions;
use crate::package::format::{Destination, Storage};
use crate::package::hash::Algorithm;
use crate::package::lists::index::Index;
use crate::package::lists::look_ahead::look_ahead;
use crate::package::open::{Address, Node};
use crate::package::placement::Placement;
use crate::package::walk::Walk;
use crate::plan::decide::Extent;
use crate::plan::settings::Settings;
use crate::report::build::{Request, build};
use crate::report::findings::Findings;
use gpus::Gpus;
use job::Job;
use std::path::Path;
use std::sync::{Arc, Mutex};
use unopened::Demand;

/// What the containers are stored anew for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Small,
    Plain,
}

/// Compresses the device code of a library, program, object, bare container, package or directory.
///
/// Each result is read back and compared with its input before it takes its name. `output` may be
/// the input's own. On an error, both paths are as they were. In a directory, this holds for each file: a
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
    let expands = goal == Goal::Plain;
    let options = &options.completed()?;
    let findings = shrink_input(input, output, options, expands).in_file(input)?;
    let ShrinkOptions { keep, exclude, trim, strip, .. } = options;
    let report = build(findings, &Request { input, keep, exclude, expands, trim: *trim, strip: *strip });
    Ok(ShrinkReport { path: input.into(), output: output.into(), dry_run: options.dry_run, ..report })
}

fn shrink_input(input: &Path, output: &Path, options: &ShrinkOptions, expands: bool) -> Result<Findings> {
    let ShrinkOptions { dry_run, level, ref work, .. } = *options;
    work.progress.check()?;
    let placement = Arc::new(Placement::new(input, output, dry_run, work)?);
    let node = Node::open(input, work)?;
    let is_directory = matches!(&node, Node::Package(own) if own.properties().storage != Storage::File);
    let shrink = || {
        let lists = Index::new(&Algorithm::ALL, options);
        let read_lists = || match &node {
            // Members that are stored apart can be read twice at little cost, and a directory's are replaced for good.
            Node::Package(package) if package.properties().has_random_access => {
                look_ahead(package, &lists, Walk { exclude: &options.exclude, ..Walk::new(work) })
            }
            Node::Package(_) | Node::File(_) => Ok(()),
        };
        // Neither keeps all threads busy.
        let (gpus, read) = work.join(|| Gpus::new(&node, options), read_lists);
        let gpus = gpus?;
        read?;
        let demand = Demand::of(options, expands);
        if is_directory && !dry_run && !is_same_file(input, output) {
            demand.iter().try_for_each(|demand| demand.check_ahead(&node))?;
        }
        let selection = gpus.selection()?;
        let settings = Settings { options: options.clone(), expands, selection, ..Settings::default() };
        let flags = options.recorded_flags();
        let destination = Destination {
            start: &|| placement.start(),
            path: output,
            dry_run,
            level,
            recorded_flags: flags.as_deref(),
            work,
        };
        let deletions = if options.delete_files { gpus.deletions()? } else { Deletions::default() };
        let job = Job {
            settings,
            gpus: &gpus,
            deletions: &deletions,
            lists: &lists,
            layers: &Mutex::default(),
            learned: None,
        };
        let mut shrunk = job.node(&node, &Address::default(), Extent::All, &destination)?;
        demand.iter().try_for_each(|demand| demand.check(&shrunk.findings))?;
        gpus.add_findings(&job.settings, &mut shrunk.findings);
        Result::Ok(shrunk)
    };
    let shrunk = shrink();
    // Windows replaces no file that is mapped.
    drop(node);
    if is_directory {
        return Ok(shrunk?.findings);
    }
    // A file that is being rewritten looks damaged, and that is not the cause to name.
    placement.check_unchanged()?;
    let mut shrunk = shrunk?;
    let notes = match shrunk.offer(placement.is_signed(), options, |new| placement.clone().prepare(new))? {
        Some(replacement) => (replacement.apply)()?,
        None => placement.copy()?,
    };
    shrunk.findings.notes.extend(notes);
    Ok(shrunk.findings)
}
