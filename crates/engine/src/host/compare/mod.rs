//! Whether two files are the same program: the same device code in the same host.

mod device;
mod host;
mod in_data;

use crate::base::error::{Context, Error, Faults, Result, fail};
use crate::base::work::Work;
use crate::device::cuda::trim::Trim;
use crate::device::selection::Selection;
use crate::host::{Host, pins, trims};
use std::path::Path;

/// What an error in reading a result back begins with.
pub const FAILED_CHECK: &str = "the result failed its check and was discarded";
/// Everything is derived from the two files, so that a fault in the rewrite cannot hide in both.
#[derive(Debug, Clone, Copy)]
pub struct Comparison<'a> {
    pub new: &'a Host<'a>,
    pub old: &'a Host<'a>,
    /// Without it this is the check at the end of a shrink. Both sides' hashes have then just been
    /// computed, and are not computed again.
    pub old_path: Option<&'a Path>,
    /// `new` must hold exactly the code of `old` that this keeps.
    pub selection: &'a Selection,
    /// Whether `new` must have lost its debug information. It always may have.
    pub is_stripped: bool,
    /// Whether `new` must have lost the host's symbols, and no other section. It always may have.
    pub is_host_stripped: bool,
    /// Whether `new` must lack the images that `--trim` removes. It may then lack the unread tables too.
    pub is_trimmed: bool,
    pub work: &'a Work,
}

/// How many code objects differ from the original's in each way that is allowed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Changed {
    pub stripped: usize,
    pub trimmed: usize,
}

impl Comparison<'_> {
    /// Reports every difference.
    pub fn run(&self) -> Result<Changed> {
        let new = &self.new.containers;
        let old = &self.old.containers;
        if new.len() != old.len() {
            fail!(Mismatch, "it has {} containers, but the original has {}", new.len(), old.len());
        }
        if let (Some(new), Some(old)) = (self.new.loose_kernel(), self.old.loose_kernel()) {
            return Ok(Changed { stripped: self.compare_kernels(new, old)?, trimmed: 0 });
        }
        // Stored bytes are only mapped, so it is the decoded ones that take memory.
        let decoded = |host: &Host, index: usize| {
            let container = &host.containers[index];
            container.plain_len().saturating_sub(container.stored().len())
        };
        let weights = Vec::from_iter((0..new.len()).map(|at| decoded(self.new, at) + decoded(self.old, at)));
        // Looking for pins reads all of the host's code.
        let pinned = if self.selection.keeps_all() && !self.is_stripped && !self.is_trimmed {
            vec![false; old.len()]
        } else {
            self.blame_old(pins::of_all(self.old))?.iter().map(Option::is_some).collect()
        };
        let mut faults = Faults::default();
        let possible = self
            .is_trimmed
            .then(|| self.blame_old(trims::possible(self.old, self.selection, self.work)))
            .transpose()?;
        let trims = |index: usize| -> Vec<Trim> {
            trims::chosen(&old[index], possible.map_or(&[], |all| &all[index]), self.selection)
        };
        let mut changed = Changed::default();
        self.work.in_order(
            &weights,
            |index| Ok(self.compare_container(index, pinned[index], &trims(index))),
            |_, result| {
                let Changed { stripped, trimmed } = faults.note(result)?.unwrap_or_default();
                changed.stripped += stripped;
                changed.trimmed += trimmed;
                Ok(())
            },
        )?;
        faults.note(self.compare_hosts())?;
        if self.is_host_stripped {
            faults.note(self.check_stripped())?;
        }
        faults.into_result()?;
        Ok(changed)
    }

    fn blame_old<T>(&self, result: std::result::Result<T, impl Into<Error>>) -> Result<T> {
        match self.old_path {
            Some(path) => result.in_file(path),
            None => result.map_err(Into::into),
        }
    }
}
