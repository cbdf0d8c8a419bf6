//! What the user asks of a split.

use crate::device::gpu::Gpu;
use crate::package::wheel::name::Naming;
use crate::plan::options::ShrinkOptions;

/// The choices for `split`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SplitOptions {
    /// How each part is shrunk. Its `for_gpus`, `keep` and `drop` say which GPUs get a part, and it must keep all PTX.
    pub shrink: ShrinkOptions,
    /// The GPUs in each of these share one part.
    pub groups: Vec<Vec<Gpu>>,
    /// Write the fewest parts of which none has more bytes than this.
    pub max_size: Option<u64>,
    /// Write wheels with versions such as `1.0+sm90`, in place of variants.
    pub local_version: bool,
}

impl SplitOptions {
    pub(super) fn naming(&self) -> Naming {
        if self.local_version { Naming::LocalVersion } else { Naming::Variant }
    }
}
