//! Compares the program headers: <https://gabi.xinuos.com/elf/07-pheader.html>.

use super::Files;
use crate::elf::Elf;
use crate::elf::ranges::pages;
use crate::elf::raw::*;

impl Files<'_> {
    pub(super) fn compare_segments(&mut self) {
        self.compare_other_segments();
        if faulty_loads(self.new) > faulty_loads(self.old) {
            self.found.push("its loadable segments are misaligned, out of order or overlapping".into());
        }
        for (_, load) in self.new.loads() {
            if !self.old.loads().any(|(_, original)| is_part_of(load, original)) && !self.is_new_home(load) {
                self.found.push(format!("the segment at {:#x} is not one of the original's", load.vaddr));
            }
        }
    }

    /// Whether `load` cannot be executed, and ends with a section that has moved: a rewritten one, or a table that such
    /// a section has left behind in moving again.
    fn is_new_home(&self, load: &Segment) -> bool {
        let rewritten = self
            .expected
            .sections
            .iter()
            .map(|own| (&self.old.sections[own.old], &self.new.sections[own.new]));
        let mut sections = rewritten.chain(self.tables.iter().map(|table| (&table.before, &table.after)));
        // The section's own alignment may follow the tables.
        let ends_with = |section: &Section| {
            pages(section.addresses(), MIN_PAGE).end == pages(load.addresses(), MIN_PAGE).end
        };
        load.flags & PF_X == 0
            && sections.any(|(before, after)| after.addr != before.addr && ends_with(after))
    }

    /// The segments that load nothing are never split, so they pair up in order.
    fn compare_other_segments(&mut self) {
        let others = |elf: &Elf| Vec::from_iter(elf.segments.iter().filter(|s| s.kind != PT_LOAD).copied());
        let old = others(self.old);
        let new = others(self.new);
        if old.len() != new.len() {
            self.found.push("the program headers differ in number".into());
        }
        for (before, after) in old.iter().zip(&new) {
            if !self.same_segment(before, after) {
                self.found.push(format!("the segment of type {:#x} differs", before.kind));
            }
        }
    }

    fn same_segment(&self, before: &Segment, after: &Segment) -> bool {
        // The segment of the program headers themselves stays in place, and grows with them.
        let is_headers = before.kind == PT_PHDR;
        let headers_len = |elf: &Elf| elf.segments.len() as u64 * SEGMENT_LEN;
        let growth = if is_headers { headers_len(self.new).wrapping_sub(headers_len(self.old)) } else { 0 };
        let address = if is_headers { before.vaddr } else { self.new_address(before.vaddr) };
        // The kernel reads the interpreter's name, and debuggers the notes, by their file offset.
        let offset_is_true = |elf: &Elf, s: &Segment| elf.offset_of(s.vaddr, s.filesz) == Some(s.offset);
        let has_lost_offset =
            before.filesz > 0 && offset_is_true(self.old, before) && !offset_is_true(self.new, after);
        (before.kind, before.flags, before.align) == (after.kind, after.flags, after.align)
            && after.vaddr == address
            && after.filesz == before.filesz.wrapping_add(growth)
            && after.memsz == before.memsz.wrapping_add(growth)
            && !has_lost_offset
    }
}

/// Whether `load` maps only pages that `original` did. Another program header may take one page more.
fn is_part_of(load: &Segment, original: &Segment) -> bool {
    let inner = pages(load.addresses(), MIN_PAGE);
    let outer = pages(original.addresses(), MIN_PAGE);
    outer.start <= inner.start && inner.end <= outer.end + MIN_PAGE && original.align == load.align
}

/// How many loadable segments the loader would refuse, or map over the one before.
fn faulty_loads(elf: &Elf) -> usize {
    let mut faults = 0;
    let mut previous_end = 0;
    for (_, load) in elf.loads() {
        let mapped = pages(load.addresses(), MIN_PAGE);
        if !load.vaddr.wrapping_sub(load.offset).is_multiple_of(load.align.max(MIN_PAGE)) {
            faults += 1;
        }
        if mapped.start < previous_end {
            faults += 1;
        }
        previous_end = mapped.end;
    }
    faults
}
