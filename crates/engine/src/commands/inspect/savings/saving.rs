//! One row of the table.

use crate::device::verdict::{Status, Verdict};

/// What one set of `shrink`'s flags would give.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Saving {
    /// The arguments, beyond those that `inspect` was given. The default has none.
    pub flags: Vec<String>,
    /// The size of the file or directory that `shrink` would write.
    pub bytes_after: u64,
    /// For a package, the size of its files once unpacked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed_bytes_after: Option<u64>,
    /// Whether the sizes come from samples. Those of a small input come from shrinking it.
    pub estimated: bool,
    /// Whether each GPU would still run.
    pub verdicts: Vec<Verdict>,
    /// The verdicts and the flags' other costs in words, such as "loses sm_70 (V100)".
    pub cost: String,
}

impl Saving {
    pub(super) fn worst_status(&self) -> Status {
        self.verdicts.iter().map(|verdict| verdict.status).max().unwrap_or_default()
    }

    /// Whether each vendor that has code keeps some GPU.
    pub(super) fn leaves_each_vendor(&self) -> bool {
        let mut vendors = self.verdicts.chunk_by(|a, b| a.runtime == b.runtime);
        vendors.all(|own| own.iter().any(|verdict| verdict.status != Status::Lost))
    }
}
