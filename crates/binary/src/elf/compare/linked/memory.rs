//! Compares the loaded bytes and their permissions.

use super::{Files, Pair};
use crate::elf::Elf;
use crate::elf::file::is_filler;
use crate::elf::ranges::{ByAddress, without};
use crate::elf::raw::*;
use std::ops::Range;

/// How much is compared before `done` is told.
const CHUNK: usize = 1 << 20;

impl Files<'_> {
    pub(super) fn compare_memory(&mut self, done: &dyn Fn(&[u8])) {
        let exempt = self.exempt();
        let relocated = self.relocated();
        for (_, before) in self.old.loads() {
            for part in without(before.addresses(), &exempt) {
                if let Some(after) = self.compare_mapping(before, &part) {
                    self.compare_bytes(before, &after, &part, &relocated, done);
                }
            }
        }
        self.compare_exempt_permissions();
        self.find_overwritten();
    }

    /// The sorted addresses whose bytes are compared in another way, or are gone.
    fn exempt(&self) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        for table in &self.tables {
            ranges.extend([table.before.addresses(), table.after.addresses()]);
        }
        ranges.extend(self.expected.cleared.iter().cloned());
        ranges.extend(loaded_headers(self.old));
        ranges.extend(loaded_headers(self.new));
        for rewritten in &self.expected.sections {
            ranges.push(with_padding(self.old, &self.old.sections[rewritten.old]));
        }
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    /// The new places of tables and headers are exempt, so no section that stays may have been there.
    fn find_overwritten(&mut self) {
        let moved = self.tables.iter().filter(|table| table.before.addr != table.after.addr);
        let mut taken = Vec::from_iter(moved.map(|table| table.after.addresses()));
        let mut old_headers = loaded_headers(self.old);
        old_headers.sort_by_key(|range| range.start);
        for headers in loaded_headers(self.new) {
            taken.extend(without(headers, &old_headers));
        }
        let taken = ByAddress::new(taken.into_iter(), Range::clone);
        for (index, section) in self.old.sections.iter().enumerate() {
            let stays =
                self.expected.rewritten(index).is_none() && self.tables_by_address.at(section.addr).is_none();
            if stays && section.has_loaded_bytes() && taken.overlapping(&section.addresses()).is_some() {
                self.found
                    .push(format!("{} has been overwritten by a table or a header", self.old.name(section)));
            }
        }
    }

    /// The bytes of these sections are exempt, but must be as readable and writable as they were.
    fn compare_exempt_permissions(&mut self) {
        let rewritten = self.expected.sections.iter().map(|section| Pair {
            before: self.old.sections[section.old],
            after: self.new.sections[section.new],
        });
        for Pair { before, after } in rewritten.chain(self.tables.iter().copied()) {
            let access = |elf: &Elf, s: &Section| elf.load_at(s.addr).map(|load| load.flags & !PF_X);
            let new_access = access(self.new, &after);
            let is_readable = new_access.is_some_and(|flags| flags & PF_R != 0);
            // A table that has moved is only read, but the loader writes to the dynamic section.
            let reading_suffices = before.addr != after.addr && before.kind != SHT_DYNAMIC;
            let is_enough = new_access == access(self.old, &before) || (reading_suffices && is_readable);
            if !is_enough {
                self.found.push(format!("the permissions of {} differ", self.old.name(&before)));
            }
        }
    }

    /// The new segment that maps all of `part`, which `before` mapped.
    fn compare_mapping(&mut self, before: &Segment, part: &Range<u64>) -> Option<Segment> {
        let after = self.new.load_at(part.start).filter(|load| part.end <= load.addresses().end);
        let Some(&after) = after else {
            self.found.push(format!("the memory from {:#x} to {:#x} is not mapped", part.start, part.end));
            return None;
        };
        // A half of a split segment that has no code in it loses the right to execute.
        let has_code = self.old_code.overlapping(part).is_some();
        let is_allowed = after.flags == before.flags || (after.flags == before.flags & !PF_X && !has_code);
        if !is_allowed {
            self.found.push(format!("the permissions at {:#x} differ", part.start));
        }
        Some(after)
    }

    /// The sorted sites of the expected pointers that the loader overwrites, whatever the file holds there.
    fn relocated(&self) -> Vec<u64> {
        let tables = self.tables.iter().filter(|table| table.before.kind == SHT_RELA);
        let sites = tables.flat_map(|table| self.old.array::<Rela>(&table.before)).map(|rela| rela.offset);
        let mut sites: Vec<u64> = sites.filter(|site| self.expected.pointers.contains_key(site)).collect();
        sites.sort_unstable();
        sites
    }

    fn compare_bytes(
        &mut self,
        before: &Segment,
        after: &Segment,
        part: &Range<u64>,
        relocated: &[u64],
        done: &dyn Fn(&[u8]),
    ) {
        let old = stored(self.old, before, part);
        let new = stored(self.new, after, part);
        if old.len() != new.len() {
            self.found.push(format!("the zeroed memory before {:#x} differs", part.end));
            return;
        }
        let chunks = old.chunks(CHUNK).zip(new.chunks(CHUNK));
        for ((old, new), start) in chunks.zip((part.start..).step_by(CHUNK)) {
            let wanted = self.with_expected_edits(old, start, relocated);
            if wanted != new {
                let at = wanted.iter().zip(new).take_while(|(a, b)| a == b).count() as u64;
                self.found.push(format!("the byte at {} differs", self.describe(start + at)));
                return;
            }
            done(old);
            done(new);
        }
    }

    /// What the `old` bytes at the address `start` must have become.
    fn with_expected_edits(&self, old: &[u8], start: u64, relocated: &[u64]) -> Vec<u8> {
        let end = start + old.len() as u64;
        let mut wanted = old.to_vec();
        // A pointer that begins just before these bytes reaches into them.
        let first_site = start.saturating_sub(POINTER_LEN - 1);
        for (&site, &target) in self.expected.pointers.range(first_site..end) {
            // lld leaves zero where a relocation supplies the address.
            let stays_zero = relocated.binary_search(&site).is_ok()
                && self.new.word_at(site).is_some_and(|(_, word)| word == 0);
            let word = if stays_zero { 0 } else { target };
            for (address, byte) in (site..).zip(word.to_le_bytes()) {
                if (start..end).contains(&address) {
                    wanted[(address - start) as usize] = byte;
                }
            }
        }
        for (address, byte) in self.expected.bytes.range(start..end) {
            wanted[(address - start) as usize] = *byte;
        }
        wanted
    }

    /// An old address and its section, for messages.
    fn describe(&self, address: u64) -> String {
        match self.old_sections.at(address) {
            Some(section) => format!("{address:#x} in {}", self.old.name(section)),
            None => format!("{address:#x}"),
        }
    }
}

/// The addresses of those headers that a segment loads.
fn loaded_headers(elf: &Elf) -> Vec<Range<u64>> {
    let mut ranges = Vec::new();
    for headers in elf.all_headers() {
        if let Some(index) = elf.load_holding(&headers) {
            let load = &elf.segments[index];
            ranges.push(load.address_of(headers.start)..load.address_of(headers.end));
        }
    }
    ranges
}

/// The addresses of a section, and of the padding that follows it in its segment.
fn with_padding(elf: &Elf, section: &Section) -> Range<u64> {
    let end = section.file_range().end;
    let others = elf.sections.iter().map(Section::file_range).filter(|range| !range.is_empty());
    let next = others.map(|range| range.start).filter(|&start| start >= end).min().unwrap_or(end);
    let between = elf.data.get(end as usize..next as usize).unwrap_or_default();
    let padding = between.iter().take_while(|&&byte| is_filler(byte)).count() as u64;

    let addresses = section.addresses();
    let segment_end = elf.load_at(section.addr).map_or(0, |load| load.vaddr + load.filesz);
    let left_in_segment = segment_end.saturating_sub(addresses.end);
    addresses.start..addresses.end + padding.min(left_in_segment)
}

/// The bytes of `part` that come from the file. The rest of it is zeroed memory.
fn stored<'a>(elf: &Elf<'a>, load: &Segment, part: &Range<u64>) -> &'a [u8] {
    let offset = |address: u64| (load.offset + (address - load.vaddr).min(load.filesz)) as usize;
    elf.data.get(offset(part.start)..offset(part.end)).unwrap_or_default()
}
