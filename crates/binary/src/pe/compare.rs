//! Whether a rewritten file is still the same program, from the two files alone.
//!
//! Nothing here uses the planner, so that it can catch the planner's faults.

use super::checksum::{self, CHUNK};
use super::plan::VACATED;
use super::symbols::{CHECK_SUM_AT, LENGTH_AT, SECTION_NUMBER_AT, VALUE_AT};
use super::{Coff, addresses, raw_range};
use crate::error::{Result, fail};
use crate::plan::starting_at;
use crate::{Expected, Rewritten};
use object::pe::*;
use object::{LittleEndian as LE, pod};
use std::collections::BTreeMap;
use std::mem::offset_of;
use std::ops::Range;

/// Fails at the first way in which `new` differs from `old`, beyond what is `expected`.
pub(super) fn check(old: &Coff, new: &Coff, expected: &Expected, done: &dyn Fn(&[u8])) -> Result<()> {
    let added = expected.sections.iter().filter(|section| section.new >= old.sections.len()).count();
    let outline =
        |coff: &Coff| (coff.header_at, coff.sections_at, coff.is_big, coff.optional_header.is_some());
    if outline(new) != outline(old) || new.sections.len() != old.sections.len() + added {
        fail!(Mismatch, "its headers differ");
    }
    let mut files = FilePair { old, new, exempt: BTreeMap::new(), done };
    files.exempt::<u32>(old.symbol_table_field_at());
    if let (Some(before), Some(after)) = (old.optional_header, new.optional_header) {
        files.compare_pointers(expected)?;
        files.compare_image(before, after)?;
        // The original's own checksum may have been stale.
        let (result, header) = if expected.is_reversed { (old, before) } else { (new, after) };
        let stated = header.check_sum.get(LE);
        let has_checksum = before.check_sum.get(LE) != 0 || after.check_sum.get(LE) != 0;
        if has_checksum && stated != true_checksum(result.data, stated, done) {
            fail!(Mismatch, "its checksum is wrong");
        }
    }
    for section in &expected.sections {
        files.compare_symbols(section)?;
    }
    files.compare_bytes(0..old.sections_at, 0..old.sections_at, "the header")?;
    for index in 0..old.sections.len() {
        files.compare_section(index, expected.rewritten(index))?;
    }
    if old.symbol_table.start > 0 {
        let tables = |coff: &Coff| coff.symbol_table.start..coff.string_table_end().min(coff.data.len());
        files.compare_bytes(tables(old), tables(new), "the table of symbols")?;
    }
    if old.is_image() {
        files.compare_bytes(old.overlay()?, new.overlay()?, "what follows the last section")?;
    }
    Ok(())
}

struct FilePair<'a> {
    old: &'a Coff<'a>,
    new: &'a Coff<'a>,
    /// The lengths of the fields that may differ and are checked by themselves, by their offset in the old file.
    exempt: BTreeMap<usize, usize>,
    done: &'a dyn Fn(&[u8]),
}

impl FilePair<'_> {
    fn exempt<Field>(&mut self, offset: usize) {
        self.exempt.insert(offset, size_of::<Field>());
    }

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
        let has_same_header = match rewritten {
            None => pod::bytes_of(&without_offsets(before)) == pod::bytes_of(&without_offsets(after)),
            Some(rewritten) => {
                let successor = &self.new.sections[rewritten.new];
                let is_vacated = after.name == VACATED && after.size_of_raw_data.get(LE) == 0;
                successor.name == before.name
                    && successor.characteristics == before.characteristics
                    && after.virtual_address == before.virtual_address
                    && (rewritten.new == index || is_vacated)
            }
        };
        let (old_relocations, new_relocations) =
            (self.old.relocations(before)?, self.new.relocations(after)?);
        if !has_same_header || pod::bytes_of_slice(old_relocations) != pod::bytes_of_slice(new_relocations) {
            fail!(Mismatch, "the header or the relocations of {name} differ");
        }
        if rewritten.is_none() {
            self.compare_bytes(raw_range(before), raw_range(after), &name)?;
        }
        Ok(())
    }

    /// Each symbol, and each relocation of an object, must have followed its container.
    fn compare_symbols(&mut self, section: &Rewritten) -> Result<()> {
        let Self { old, new, .. } = *self;
        let new_place =
            |old: u64| starting_at(&section.moves, old).map_or(old, |container| container.to.start);
        let new_symbols = new.symbols_in(section.new);
        for (number, before) in old.symbols_in(section.old) {
            if new_symbols.get(&number).map(|after| after.value) != Some(new_place(before.value)) {
                fail!(Mismatch, "the symbol {} has not followed its container", before.name.escape_ascii());
            }
            self.exempt::<u32>(before.at + VALUE_AT);
            self.exempt::<u16>(before.at + SECTION_NUMBER_AT);
            if let Some(at) = before.definition_at.filter(|_| !old.is_image()) {
                self.exempt::<u32>(at + LENGTH_AT);
                self.exempt::<u32>(at + CHECK_SUM_AT);
            }
        }
        for (before, after) in
            old.relocations_into(section.old)?.iter().zip(new.relocations_into(section.new)?)
        {
            let (Some((offset, addend)), Some((_, new_addend))) = (before.addend, after.addend) else {
                continue;
            };
            if after.base.wrapping_add(new_addend) != new_place(before.base.wrapping_add(addend)) {
                fail!(Mismatch, "the relocation at {offset:#x} has not followed its container");
            }
            self.exempt::<u64>(offset);
        }
        Ok(())
    }

    fn compare_pointers(&mut self, expected: &Expected) -> Result<()> {
        for (&site, &target) in &expected.pointers {
            match self.old.loaded_from(site) {
                Some(stored) if self.new.pointer_at(site) == Some(target) => self.exempt::<u64>(stored.start),
                _ => fail!(Mismatch, "the pointer at {site:#x} has not followed its container"),
            }
        }
        Ok(())
    }

    fn compare_image(&mut self, before: &ImageOptionalHeader64, after: &ImageOptionalHeader64) -> Result<()> {
        let Self { old, new, .. } = *self;
        for field in [
            offset_of!(ImageOptionalHeader64, size_of_initialized_data),
            offset_of!(ImageOptionalHeader64, size_of_image),
            offset_of!(ImageOptionalHeader64, size_of_headers),
            offset_of!(ImageOptionalHeader64, check_sum),
        ] {
            self.exempt::<u32>(old.optional_header_at() + field);
        }
        self.exempt::<u16>(old.header_at + offset_of!(ImageFileHeader, number_of_sections));
        self.exempt::<ImageDataDirectory>(old.directory_at(IMAGE_DIRECTORY_ENTRY_SECURITY));
        for (entry, new_entry) in old.debug_entries()?.into_iter().zip(new.debug_entries()?) {
            if entry.data.start > 0 {
                self.compare_bytes(entry.data, new_entry.data, "the debug data")?;
            }
            self.exempt::<u32>(entry.pointer_at);
        }
        if is_loadable(old, before) && !is_loadable(new, after) {
            fail!(Mismatch, "its sections are misaligned, or do not fill the image");
        }
        Ok(())
    }
}

/// The checksum of a `file` whose own field holds `stated`.
fn true_checksum(file: &[u8], stated: u32, done: &dyn Fn(&[u8])) -> u32 {
    let mut sum = 0;
    for chunk in file.chunks(CHUNK) {
        sum += checksum::sum(chunk);
        done(chunk);
    }
    checksum::finish(sum.saturating_sub(checksum::sum(&stated.to_le_bytes())), file.len() as u64)
}

fn without_offsets(section: &ImageSectionHeader) -> ImageSectionHeader {
    let zero = 0.into();
    ImageSectionHeader {
        pointer_to_raw_data: zero,
        pointer_to_relocations: zero,
        pointer_to_linenumbers: zero,
        ..*section
    }
}

/// Whether the headers hold the section table, and the sections follow each other to the end of the image.
/// Windows requires that, though wine does not.
fn is_loadable(coff: &Coff, header: &ImageOptionalHeader64) -> bool {
    let page = u64::from(header.section_alignment.get(LE).max(1));
    let headers_end = header.size_of_headers.get(LE);
    let mut end = u64::from(headers_end).next_multiple_of(page);
    for section in coff.sections {
        let offset = section.pointer_to_raw_data.get(LE);
        let is_placed = offset.is_multiple_of(header.file_alignment.get(LE))
            && (section.size_of_raw_data.get(LE) == 0 || offset >= headers_end);
        if addresses(section).start != end || !is_placed {
            return false;
        }
        end = addresses(section).end.next_multiple_of(page);
    }
    end == header.size_of_image.get(LE).into()
        && coff.section_header_at(coff.sections.len()) <= headers_end as usize
}
