//! `verify`: a file's own integrity, and whether it holds the same code as another.

mod file;
mod options;
mod packages;
mod repeated;

pub use options::{Verified, VerifyOptions};

use crate::base::error::{Context, Result};
use crate::base::work::lock;
use crate::device::gpu::check_kept;
use crate::package::deletion::Deletions;
use crate::package::open::Node;
use crate::package::survey::Survey;
use crate::plan::options::ShrinkOptions;
use packages::{Check, Original};
use std::path::Path;
use std::sync::Mutex;

/// Checks the structure, wrappers, hashes and checksums of a file, package, directory or archive.
///
/// A plain container carries no hash, so only a comparison can vouch for the code in it.
/// The check goes on past a fault: the error is the first, and has the rest as its [`others`](crate::base::error::Error::others).
pub fn verify(path: impl AsRef<Path>, options: &VerifyOptions) -> Result<Verified> {
    let path = path.as_ref();
    let VerifyOptions { for_gpus, keep, drop, ptx, strip_debug, strip, delete_files, .. } = options.clone();
    let shrink =
        ShrinkOptions { for_gpus, keep, drop, ptx, strip_debug, strip, delete_files, ..Default::default() };
    let shrink = shrink.completed()?;
    let ShrinkOptions { keep, strip_debug, delete_files, .. } = shrink.clone();
    let options = &VerifyOptions { keep, strip_debug, delete_files, ..options.clone() };
    let node = Node::open(path, &options.work)?;
    let against = options.against.as_deref();
    let original = against.map(|against| Node::open(against, &options.work)).transpose()?;
    let mut survey = Survey::default();
    if let (Some(original), Some(against)) = (&original, against)
        && (!options.drop.is_empty() || options.delete_files)
    {
        survey = Survey::of(original, &options.work, |_| false).in_file(against)?;
        if options.delete_files {
            survey.add_tables(&options.keep);
        }
    }
    let selection = shrink.selection(&survey.removable_with(options.trim))?;
    let mut deletions = Deletions::default();
    if let Some(against) = against.filter(|_| options.delete_files) {
        deletions = Deletions::new(&survey, &selection, &options.exclude).in_file(against)?;
    }
    let check = Check { options, selection, deletions, targets: Mutex::new(survey.targets) };
    let original = original.as_ref().zip(against).map(|(node, path)| Original { node, path });
    let verified = check.node(&node, original, false).in_file(path)?;
    if let Some(against) = against {
        check_kept(&lock(&check.targets), &options.keep).in_file(against)?;
    }
    Ok(Verified { path: path.into(), ..verified })
}
