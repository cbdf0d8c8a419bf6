//! `expand`: compressed device code back to plain.

use super::shrink::{self, Goal, Minimize, ShrinkOptions, ShrinkReport};
use crate::base::error::Result;
use crate::base::glob::Glob;
use crate::base::work::Work;
use crate::device::gpu::Gpu;
use crate::device::selection::Ptx;
use std::path::Path;

/// The choices for [`expand`]. Each means what it does in [`ShrinkOptions`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ExpandOptions {
    /// Drop the code that serves none of these GPUs.
    pub keep: Vec<Gpu>,
    /// Drop the code that is built for these GPUs.
    pub drop: Vec<Gpu>,
    /// How much PTX stays.
    pub ptx: Ptx,
    /// The members of a package or directory that are left as they are.
    pub exclude: Vec<Glob>,
    /// Change a signed file or package too, and drop its signature.
    pub drop_signature: bool,
    /// Do all the work in the temporary directory, and leave the output path alone.
    pub dry_run: bool,
    /// Threads, progress and cancellation.
    pub work: Work,
}

/// Stores the device code of a file, package or directory plain, whoever has compressed it.
///
/// It takes the same inputs as [`shrink`](shrink::shrink), and checks and names its result in the same way.
pub fn expand(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ExpandOptions,
) -> Result<ShrinkReport> {
    let ExpandOptions { keep, drop, ptx, exclude, drop_signature, dry_run, work } = options.clone();
    let options = ShrinkOptions {
        keep,
        drop,
        ptx,
        exclude,
        drop_signature,
        dry_run,
        work,
        minimize: Minimize::Installed,
        ..ShrinkOptions::default()
    };
    shrink::run(input.as_ref(), output.as_ref(), &options, Goal::Plain)
}
