//! Searches the code and the data of a linked ELF file for references that no relocation records.

use crate::elf::Elf;
use crate::elf::raw::*;
use crate::references::{CodeModel, Finder, aarch64, x86_64};
use crate::{Reference, Search};
use std::collections::BTreeSet;
use zerocopy::FromBytes;

/// The length of a stored distance, and of an address that is stored in 32 bits.
const NARROW_LEN: u64 = 4;
/// Distances this close together are taken for one table, whose rows may have a second field.
const MAX_DISTANCE_STRIDE: u64 = 8;

impl Elf<'_> {
    /// For each container, the first reference to it that was found.
    pub fn references(&self, search: Search) -> Vec<Option<Reference>> {
        let mut finder = Finder::new(search.containers);
        self.search_code(&mut finder, search.done);

        let mut distances = Vec::new();
        for (index, section) in self.sections.iter().enumerate() {
            if self.is_plain_data(section) && !search.foreign.contains(&index) {
                if self.header.kind == ET_EXEC {
                    finder.search_addresses(section.addr, self.content(section), search.known);
                }
                finder.search_distances(section.addr, self.content(section), &mut distances);
                (search.done)(self.content(section));
            }
        }
        self.confirm_distances(distances, &mut finder, search.done);
        finder.found
    }

    fn search_code(&self, finder: &mut Finder, done: &dyn Fn(&[u8])) {
        let model = CodeModel {
            fixed: self.header.kind == ET_EXEC,
            got: self.global_offset_table(),
            has_image_base: false,
        };
        for section in self.sections.iter().filter(|section| section.is_code()) {
            let code = self.content(section);
            match self.header.machine {
                EM_X86_64 => x86_64::search(section.addr, code, model, finder),
                EM_AARCH64 => aarch64::search(section.addr, code, model, finder),
                // `pointers` refuses these files.
                _ => {}
            }
            done(code);
        }
    }

    /// The address of `_GLOBAL_OFFSET_TABLE_`. A file that was compiled with `-fno-plt` may lack its tag.
    fn global_offset_table(&self) -> Option<u64> {
        let start_of = |name| Some(self.sections[self.find(name).ok()??].addr);
        self.tags().get(&DT_PLTGOT).copied().or_else(|| start_of(".got.plt")).or_else(|| start_of(".got"))
    }

    /// Unwinding tables are full of distances, all of them to code.
    fn is_plain_data(&self, section: &Section) -> bool {
        section.is_loaded()
            && section.kind == SHT_PROGBITS
            && !section.is_code()
            && !matches!(self.name(section).as_str(), ".eh_frame" | ".eh_frame_hdr" | ".gcc_except_table")
    }

    /// Small numbers are common, so a word that happens to be its own distance from a container is
    /// too. It counts only if code takes its address, or that of a run of such words.
    fn confirm_distances(&self, mut distances: Vec<Distance>, finder: &mut Finder, done: &dyn Fn(&[u8])) {
        distances.sort_by_key(|distance| distance.site);
        let runs: Vec<&[Distance]> =
            distances.chunk_by(|a, b| b.site - a.site <= MAX_DISTANCE_STRIDE).collect();
        if runs.is_empty() {
            return;
        }
        let ranges: Vec<_> =
            runs.iter().map(|run| run[0].site..run[run.len() - 1].site + NARROW_LEN).collect();
        let mut users = Finder::new(&ranges);
        self.search_code(&mut users, done);
        let used = runs.into_iter().zip(users.found).filter(|(_, user)| user.is_some());
        let used = Vec::from_iter(used.flat_map(|(run, _)| run));
        if used.is_empty() {
            return;
        }
        // What a relocation overwrites is no distance, such as a function's address in a virtual table.
        let pointers = self.pointers(|_| true, &[]).unwrap_or_default();
        for distance in used {
            if pointers.binary_search_by_key(&distance.site, |pointer| pointer.site).is_err() {
                finder.address(distance.target, Reference::Stored(distance.site));
            }
        }
    }
}

/// A word that holds the distance from itself to the start of a container.
#[derive(Debug, Clone, Copy)]
struct Distance {
    site: u64,
    target: u64,
}

impl Finder<'_> {
    /// Looks for whole addresses, in a file that is linked to a fixed one.
    fn search_addresses(&mut self, base: u64, data: &[u8], known: &BTreeSet<u64>) {
        for (offset, site) in (0..data.len()).zip(base..) {
            let Ok((narrow, _)) = u32::read_from_prefix(&data[offset..]) else { break };
            let narrow = u64::from(narrow);
            let wide = u64::read_from_prefix(&data[offset..]).map_or(0, |(wide, _)| wide);
            if !self.span.contains(&narrow) && !self.span.contains(&wide) {
                continue;
            }
            let is_in_known_pointer =
                known.range(site.saturating_sub(POINTER_LEN - 1)..=site).next().is_some();
            if is_in_known_pointer {
                continue;
            }
            // An unaligned or a 32-bit pointer is rare, so it must hit a start to be believed.
            if site % POINTER_LEN == 0 || self.is_start(wide) {
                self.number(wide, Reference::Stored(site));
            }
            if site % NARROW_LEN == 0 && self.is_start(narrow) {
                self.address(narrow, Reference::Stored(site));
            }
        }
    }

    /// Looks for aligned 32-bit words that hold the distance from themselves to a container.
    fn search_distances(&self, base: u64, data: &[u8], distances: &mut Vec<Distance>) {
        let first = base.next_multiple_of(NARROW_LEN);
        let (words, _) = data.get((first - base) as usize..).unwrap_or_default().as_chunks();
        for (word, site) in words.iter().zip((first..).step_by(NARROW_LEN as usize)) {
            let target = site.wrapping_add_signed(i32::from_le_bytes(*word).into());
            // `__dso_handle` holds its own address, which is no distance.
            if self.is_start(target) && target != site.wrapping_mul(2) {
                distances.push(Distance { site, target });
            }
        }
    }
}
