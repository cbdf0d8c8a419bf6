//! What to extract.

use crate::base::work::Work;
use crate::device::gpu::Gpu;

/// The choices for `extract`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ExtractOptions {
    /// Extract only the code that runs on one of these GPUs. If the list is empty, extract all.
    pub gpus: Vec<Gpu>,
    /// Extract only these entries of an archive. If the list is empty, extract all.
    ///
    /// Each is an entry's whole name, or else a [`Glob`](crate::base::glob::Glob). One that matches nothing is an error.
    pub names: Vec<String>,
    /// Threads and cancellation.
    pub work: Work,
}
