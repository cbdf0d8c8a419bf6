//! Checks an input that has been opened, with what the flags expect of it.

use super::options::{Verified, VerifyOptions};
use super::packages::{Check, Original};
use crate::base::error::{Context, Result};
use crate::base::work::into_inner;
use crate::package::deletion::Deletions;
use crate::package::open::Node;
use crate::package::survey::Survey;
use crate::plan::options::ShrinkOptions;
use kernpress_format::target::Target;
use std::collections::BTreeSet;
use std::sync::Mutex;

/// Also returns the GPU targets of the `original`.
pub fn compare(
    node: &Node,
    original: Option<Original>,
    options: &VerifyOptions,
) -> Result<(Verified, BTreeSet<Target>)> {
    let VerifyOptions { for_gpus, keep, drop, ptx, strip_debug, strip, delete_files, .. } = options.clone();
    let shrink =
        ShrinkOptions { for_gpus, keep, drop, ptx, strip_debug, strip, delete_files, ..Default::default() };
    let shrink = shrink.completed()?;
    let ShrinkOptions { keep, strip_debug, delete_files, .. } = shrink.clone();
    let options = &VerifyOptions { keep, strip_debug, delete_files, ..options.clone() };
    let mut survey = Survey::default();
    if let Some(Original { node, path }) = original
        && (!options.drop.is_empty() || options.delete_files)
    {
        survey = Survey::of(node, &options.work, |_| false).in_file(path)?;
        if options.delete_files {
            survey.add_tables(&options.keep);
        }
    }
    let selection = shrink.selection(&survey.removable_with(options.trim))?;
    let mut deletions = Deletions::default();
    if let Some(Original { path, .. }) = original.filter(|_| options.delete_files) {
        deletions = Deletions::new(&survey, &selection, &options.exclude).in_file(path)?;
    }
    let check = Check { options, selection, deletions, targets: Mutex::new(survey.targets) };
    let verified = check.node(node, original, false)?;
    Ok((verified, into_inner(check.targets)))
}
