//! What `--trim` can tell from one cubin or one fatbin. `host::trims` adds what depends on the rest of the file.

mod cleared;
mod contents;
mod duplicates;
mod instruction;
mod slots;
mod tables;
#[cfg(test)]
mod tests;

pub use cleared::{can_clear, cleared_cubin, cleared_frame, is_cleared};
pub use contents::Contents;
pub use duplicates::{Likeness, likeness};
pub use tables::{unread_tables, without_tables};

use crate::device::selection::Selection;
use kernpress_format::target::Target;

/// Why an image can go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Removal {
    /// It is a relocatable cubin, and has been linked for every GPU that it runs on.
    Relocatable,
    /// Its GPUs would load the cubin at this position, which is the same.
    Duplicate { of: usize },
    /// It lies in a data section, and goes only if `--keep` or `--drop` rules it out.
    InData,
}

/// What `--trim` does to one image.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trim {
    pub removal: Option<Removal>,
    /// The size of cuRAND's tables in it that no kernel reads.
    pub table_bytes: usize,
}

/// What is left of the `possible` trims of a container's images, which have these `targets`, under a `selection`.
/// It has one for each image. `possible` may be empty.
pub fn chosen(possible: &[Trim], targets: &[Option<&Target>], selection: &Selection) -> Vec<Trim> {
    let mut trims = vec![Trim::default(); targets.len()];
    if possible.iter().all(|&trim| trim == Trim::default()) {
        return trims;
    }
    let known = || targets.iter().flatten().copied().cloned();
    let kept = selection.apply(known());
    // A library may hand the PTX in its data to the linker or the compiler, so `--ptx` does not apply there.
    let kept_in_data = selection.with_all_ptx().apply(known());
    for ((trim, possible), &target) in trims.iter_mut().zip(possible).zip(targets) {
        let is_removed = match possible.removal {
            None => false,
            Some(Removal::InData) => !kept_in_data.has(target),
            Some(Removal::Relocatable) => kept.has(target),
            // A dropped cubin may stay in some fatbins, but duplicates that share a kernel must all go or all stay.
            Some(Removal::Duplicate { of }) => {
                kept.has(target)
                    && kept.has(targets[of])
                    && !targets[of].is_some_and(|own| selection.drops(own))
            }
        };
        if is_removed {
            trim.removal = possible.removal;
        } else if kept.has(target) {
            trim.table_bytes = possible.table_bytes;
        }
    }
    trims
}
