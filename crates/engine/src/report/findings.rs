//! What a shrink has found out about one file, package or directory, still as values.

use super::loose_savings::LooseSavings;
use super::notes::Note;
use super::reason::Reason;
use super::trimmed::Trimmed;
use crate::base::error::Error;
use crate::device::verdict::Change;
use crate::host::skipped::Skipped;
use std::collections::BTreeSet;
use std::path::PathBuf;

#[derive(Debug, Clone, Copy, Default)]
pub struct Sizes {
    pub bytes: u64,
    /// For a package, the size of its files once unpacked.
    pub installed: Option<u64>,
    /// The stored size of a file's device code. That of a package is the sum over its files.
    pub device: u64,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// Its path in its package.
    pub name: PathBuf,
    pub before: Sizes,
    pub after: Sizes,
    /// Why a file has no new version. It is empty if it has one.
    pub unchanged: Vec<Reason>,
    /// Why the new version was not kept after all. That holds for all files within it too.
    pub rejected: Option<Reason>,
    pub is_loose: bool,
    pub is_deleted: bool,
    pub notes: Vec<Note>,
    /// What the new version makes of a file's containers.
    pub changes: BTreeSet<Change>,
    pub trimmed: Trimmed,
    /// The bytes of the host's symbols and debug sections that are gone.
    pub stripped: u64,
    pub loose_savings: LooseSavings,
    pub skipped: Vec<Skipped>,
    /// Only a package or directory has these.
    pub members: Option<Members>,
}

#[derive(Debug, Default)]
pub struct Members {
    /// Each one that was opened or deleted.
    pub files: Vec<Findings>,
    pub deleted_links: Vec<PathBuf>,
    /// The manifests that have changed with their files.
    pub updated: Vec<PathBuf>,
    /// The notes on the others.
    pub notes: Vec<(PathBuf, Note)>,
    pub errors: Vec<Error>,
}

impl Findings {
    /// Whether there is a new version, even if that was rejected.
    pub fn has_new_version(&self) -> bool {
        match &self.members {
            Some(members) => {
                !members.updated.is_empty()
                    || members.files.iter().any(|file| file.rejected.is_none() && file.has_new_version())
            }
            None => self.unchanged.is_empty(),
        }
    }

    /// The sizes of the version that was kept.
    pub fn kept(&self) -> Sizes {
        if self.rejected.is_some() { self.before } else { self.after }
    }
}
