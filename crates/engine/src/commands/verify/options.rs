//! What `verify` is asked, and what it answers.

use crate::base::error::lossy;
use crate::base::glob::Glob;
use crate::base::work::Work;
use crate::device::gpu::Gpu;
use crate::device::selection::Ptx;
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use std::path::{Path, PathBuf};

/// The choices for `verify`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// A file, package or directory whose code objects this one must hold, under the same IDs and in the same host.
    pub against: Option<PathBuf>,
    /// Expect only what the runtime loads on these GPUs, and none of the other GPUs' files.
    pub for_gpus: Vec<Gpu>,
    /// Expect only the code that shrinking `against` for these GPUs leaves.
    pub keep: Vec<Gpu>,
    /// Expect that the code for these GPUs was dropped.
    pub drop: Vec<Gpu>,
    /// Expect this much of the PTX.
    pub ptx: Ptx,
    /// Expect these members to have the original's bytes, and do not open them.
    pub exclude: Vec<Glob>,
    /// Expect that the debug information was dropped. Without this, it may or may not have been.
    pub strip_debug: bool,
    /// Expect that too, and that the host's symbols and debug sections were removed.
    pub strip: bool,
    /// Expect that the CUDA code which can never run was removed, and allow zeros in place of unread tables.
    pub trim: bool,
    /// Expect that the loose kernels and the tables of the other GPUs were removed.
    pub delete_files: bool,
    /// Threads and cancellation.
    pub work: Work,
}

/// What `verify` found to be sound.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// How many containers of device code, such as bundles, it has.
    pub containers: usize,
    /// How many code objects it has.
    pub code_objects: usize,
    /// How many of those are the original's with their debug sections dropped.
    pub stripped: usize,
    /// How many of the original's were removed by `trim`, or have lost cuRAND's tables.
    pub trimmed: usize,
    /// The labels of the wheels that were checked as parts of the original, each for its own GPUs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
    /// The files that may hold device code and were not opened. With an original, each has its bytes.
    pub skipped: Vec<Skipped>,
}

impl Verified {
    /// Adds what was found in the member called `name`.
    pub(super) fn add(&mut self, name: &Path, member: Self) {
        self.containers += member.containers;
        self.code_objects += member.code_objects;
        self.stripped += member.stripped;
        self.trimmed += member.trimmed;
        self.skipped.extend(member.skipped.iter().map(|skipped| skipped.under(name)));
    }

    pub(super) fn skipped(what: Unread) -> Self {
        Self { skipped: vec![Skipped::new("", what)], ..Self::default() }
    }
}
