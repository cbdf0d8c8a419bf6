//! Whether a rewritten file is still the same program, from the two files alone.
//!
//! Nothing here uses the planner, so that it can catch the planner's faults.

mod linked;
mod object;
mod stripped;

use crate::elf::Elf;
use crate::elf::raw::*;
use crate::{Expected, Move, Rewritten};

impl Elf<'_> {
    /// Describes each way in which this file differs from `old`, beyond what is `expected`.
    ///
    /// Both files must have passed [`Elf::check_agreement`]. `done` is shown the bytes that have been read.
    pub fn differences(&self, old: &Elf, expected: &Expected, done: &dyn Fn(&[u8])) -> Vec<String> {
        let identity = |h: &Header| (h.ident, h.kind, h.machine, h.version, h.entry, h.flags);
        if identity(&self.header) != identity(&old.header) {
            return vec!["the ELF header differs".into()];
        }
        if old.header.kind == ET_REL {
            object::differences(old, self, expected)
        } else {
            linked::differences(old, self, expected, done)
        }
    }
}

/// The bytes that a symbol names, counted from the start of its section.
#[derive(Debug, Clone, Copy)]
struct Extent {
    offset: u64,
    size: u64,
}

impl Rewritten {
    /// What the bytes that a symbol named must have become.
    fn new_extent(&self, extent: Extent, old: &Elf, new: &Elf) -> Extent {
        if let Ok(index) = self.moves.binary_search_by_key(&extent.offset, |container| container.from.start) {
            let Move { from, to } = &self.moves[index];
            let keeps_size = extent.size == 0 || from == to;
            Extent { offset: to.start, size: if keeps_size { extent.size } else { to.end - to.start } }
        } else if extent.offset == old.sections[self.old].size {
            // The symbol marks the end of the section.
            Extent { offset: new.sections[self.new].size, ..extent }
        } else {
            extent
        }
    }
}
