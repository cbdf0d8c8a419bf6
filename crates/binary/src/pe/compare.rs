//! Whether a rewritten file is still the same program, from the two files alone.
//!
//! Nothing here uses the planner, so that it can catch the planner's faults.

use super::plan::VACATED;
use super::raw::*;
use super::symbols::{CHECKSUM_AT, SECTION_AT, VALUE_AT};
use super::{Coff, checksum, raw_range, read};
use crate::CHUNK;
use crate::Move;
use crate::error::{Result, fail};
use std::collections::BTreeMap;
use std::mem::offset_of;
use std::ops::Range;

/// A section whose containers were stored anew. The caller compares those, and the wrappers' pointers.
#[derive(Debug, Clone)]
pub struct Rewritten {
    /// Its index in the old file, and in the new.
    pub old: usize,
    pub new: usize,
    pub moves: Vec<Move>,
    /// In an image, the addresses of those pointers.
    pub sites: Vec<u64>,
}

impl Rewritten {
    fn new_place(&self, old: u64) -> u64 {
        let index = self.moves.binary_search_by_key(&old, |container| container.from.start);
        index.map_or(old, |index| self.moves[index].to.start)
    }
}

struct Files<'a> {
    old: &'a Coff<'a>,
    new: &'a Coff<'a>,
    /// The lengths of the fields that may differ and are checked by themselves, by their offset in the old file.
    exempt: BTreeMap<usize, usize>,
    done: &'a dyn Fn(&[u8]),
}

impl Coff<'_> {
    /// Fails if this file differs from `old` beyond the `rewritten` sections. `done` is shown what has been read.
    pub fn check_against(&self, old: &Coff, rewritten: &[Rewritten], done: &dyn Fn(&[u8])) -> Result<()> {
        let added = rewritten.iter().filter(|section| section.new >= old.sections.len()).count();
        let outline = |coff: &Coff| (coff.header_at, coff.sections_at, coff.is_big, coff.image.is_some());
        if outline(self) != outline(old) || self.sections.len() != old.sections.len() + added {
            fail!(Mismatch, "its headers differ");
        }
        let mut files = Files { old, new: self, exempt: BTreeMap::new(), done };
        files.exempt.insert(old.symbols_field_at(), size_of::<u32>());
        if let (Some(before), Some(after)) = (&old.image, &self.image) {
            files.compare_image(before, after, rewritten)?;
        }
        for section in rewritten {
            files.compare_symbols(section)?;
        }
        files.compare_bytes(0..old.sections_at, 0..old.sections_at, "the header")?;
        for index in 0..old.sections.len() {
            files.compare_section(index, rewritten.iter().find(|section| section.old == index))?;
        }
        if old.symbols.start > 0 {
            files.compare_bytes(old.symbols_and_names(), self.symbols_and_names(), "the table of symbols")?;
        }
        if old.is_linked() {
            files.compare_bytes(old.overlay()?, self.overlay()?, "what follows the last section")?;
        }
        Ok(())
    }

    fn symbols_and_names(&self) -> Range<usize> {
        let names_len = read::<u32>(self.data, self.symbols.end).unwrap_or(0) as usize;
        self.symbols.start..self.data.len().min(self.symbols.end + names_len)
    }
}

impl Files<'_> {
    fn compare_bytes(&self, old: Range<usize>, new: Range<usize>, what: &str) -> Result<()> {
        let (Some(before), Some(after)) = (self.old.data.get(old.clone()), self.new.data.get(new)) else {
            fail!(Mismatch, "{what} lies outside of the file")
        };
        if before.len() != after.len() {
            fail!(Mismatch, "{what} differs in length");
        }
        let fields = self.exempt.range(old.clone()).map(|(&at, &len)| at - old.start..at - old.start + len);
        let mut start = 0;
        for field in fields.chain(std::iter::once(before.len()..before.len())) {
            let part = start.min(field.start)..field.start;
            for (before, after) in before[part.clone()].chunks(CHUNK).zip(after[part].chunks(CHUNK)) {
                if before != after {
                    fail!(Mismatch, "{what} differs");
                }
                (self.done)(before);
                (self.done)(after);
            }
            start = field.end;
        }
        Ok(())
    }

    fn compare_section(&self, index: usize, rewritten: Option<&Rewritten>) -> Result<()> {
        let (before, after) = (&self.old.sections[index], &self.new.sections[index]);
        let name = self.old.name(before);
        let unplaced =
            |section: &Section| Section { offset: 0, relocations_offset: 0, lines_offset: 0, ..*section };
        let is_same = match rewritten {
            None => unplaced(before) == unplaced(after),
            Some(rewritten) => {
                let home = &self.new.sections[rewritten.new];
                let has_stayed_or_left =
                    rewritten.new == index || (after.name == VACATED && after.raw_len == 0);
                (home.name, home.flags, after.address) == (before.name, before.flags, before.address)
                    && has_stayed_or_left
            }
        };
        if !is_same || self.old.relocations(before)? != self.new.relocations(after)? {
            fail!(Mismatch, "the header or the relocations of {name} differ");
        }
        if rewritten.is_some() {
            Ok(())
        } else {
            self.compare_bytes(raw_range(before), raw_range(after), &name)
        }
    }

    /// Each symbol, and each relocation of an object, must have followed its container.
    fn compare_symbols(&mut self, section: &Rewritten) -> Result<()> {
        let Self { old, new, .. } = *self;
        let new_symbols = new.symbols_in(section.new);
        for (number, before) in old.symbols_in(section.old) {
            if new_symbols.get(&number).map(|after| after.value) != Some(section.new_place(before.value)) {
                fail!(Mismatch, "the symbol {} has not followed its container", before.name.escape_ascii());
            }
            self.exempt.extend([
                (before.at + VALUE_AT, size_of::<u32>()),
                (before.at + SECTION_AT, size_of::<u16>()),
            ]);
            if before.defines_section && !old.is_linked() {
                let auxiliary = before.at + old.symbol_len();
                self.exempt.extend([auxiliary, auxiliary + CHECKSUM_AT].map(|at| (at, size_of::<u32>())));
            }
        }
        for (before, after) in
            old.relocations_into(section.old)?.iter().zip(new.relocations_into(section.new)?)
        {
            let (Some((offset, addend)), Some((_, new_addend))) = (before.addend, after.addend) else {
                continue;
            };
            if after.base.wrapping_add(new_addend) != section.new_place(before.base.wrapping_add(addend)) {
                fail!(Mismatch, "the relocation at {offset:#x} has not followed its container");
            }
            self.exempt.insert(offset, size_of::<u64>());
        }
        Ok(())
    }

    fn compare_image(
        &mut self,
        before: &ImageHeader,
        after: &ImageHeader,
        rewritten: &[Rewritten],
    ) -> Result<()> {
        let Self { old, new, .. } = *self;
        let fields = [
            offset_of!(ImageHeader, data_len),
            offset_of!(ImageHeader, image_len),
            offset_of!(ImageHeader, headers_len),
            offset_of!(ImageHeader, checksum),
        ];
        self.exempt.extend(fields.map(|field| (old.image_header_at() + field, size_of::<u32>())));
        self.exempt.insert(old.header_at + offset_of!(FileHeader, section_count), size_of::<u16>());
        self.exempt
            .insert(old.directories_at() + CERTIFICATES * size_of::<Directory>(), size_of::<Directory>());
        for &site in rewritten.iter().flat_map(|section| &section.sites) {
            self.exempt.extend(old.loaded_from(site).map(|stored| (stored.start, size_of::<u64>())));
        }
        for ((offset, entry), (_, new_entry)) in old.debug_entries()?.into_iter().zip(new.debug_entries()?) {
            let data = |entry: DebugEntry| entry.offset as usize..entry.offset as usize + entry.len as usize;
            if entry.offset > 0 {
                self.compare_bytes(data(entry), data(new_entry), "the debug data")?;
            }
            self.exempt.insert(offset + offset_of!(DebugEntry, offset), size_of::<u32>());
        }
        if is_loadable(old, before) && !is_loadable(new, after) {
            fail!(Mismatch, "its sections are misaligned, or do not fill the image");
        }
        if (before.checksum != 0 || after.checksum != 0) && after.checksum != self.true_checksum(after) {
            fail!(Mismatch, "its checksum is wrong");
        }
        Ok(())
    }

    fn true_checksum(&self, image: &ImageHeader) -> u32 {
        let chunks = self.new.data.chunks(CHUNK).map(|chunk| (checksum::sum(chunk), chunk));
        let sum: u64 = chunks.inspect(|(_, chunk)| (self.done)(chunk)).map(|(sum, _)| sum).sum();
        checksum::finish(
            sum.saturating_sub(checksum::sum(&image.checksum.to_le_bytes())),
            self.new.data.len() as u64,
        )
    }
}

/// Whether the headers hold the section table, and the sections follow each other to the end of the image.
/// Windows requires that, though wine does not.
fn is_loadable(coff: &Coff, image: &ImageHeader) -> bool {
    let page = u64::from(image.section_align.max(1));
    let mut end = u64::from(image.headers_len).next_multiple_of(page);
    for section in &coff.sections {
        let is_placed = section.offset.is_multiple_of(image.file_align)
            && (section.raw_len == 0 || section.offset >= image.headers_len);
        if u64::from(section.address) != end || !is_placed {
            return false;
        }
        end = section.addresses().end.next_multiple_of(page);
    }
    end == u64::from(image.image_len)
        && coff.section_header_at(coff.sections.len()) <= image.headers_len as usize
}
