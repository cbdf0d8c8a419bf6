//! Plans a file that has other content in one section.
//!
//! The sections of an image must follow each other in memory with no gap. So one that gets shorter keeps its length
//! there, and only has fewer bytes in the file. One that outgrows its addresses becomes a new, last section, and
//! leaves an empty one in its place.

use super::symbols::{CHECK_SUM_AT, LENGTH_AT, SECTION_NUMBER_AT, VALUE_AT};
use super::{Coff, addresses, memory_len, raw_range};
use crate::error::{Result, fail};
use crate::{Binary, Edit, Move, Plan, Replacement};
use object::pe::*;
use object::{LittleEndian as LE, Pod, pod};
use std::mem::offset_of;
use std::ops::Range;

/// The name of the empty section.
pub(super) const VACATED: [u8; 8] = *b".vacated";
/// With a smaller alignment, the loader maps the file as it is, so nothing in it can move.
const PAGE: u32 = 4096;
/// Windows loads no larger image.
const MAX_IMAGE_LEN: u64 = 0x7700_0000;

pub(super) fn for_image(coff: &Coff, new: Replacement) -> Result<Plan> {
    let mut planner = Planner::new(coff, new)?;
    let (Some(header), [], []) = (coff.optional_header, new.ends, new.bytes) else {
        fail!(Unsupported, "only the wrappers of a Windows library or program can be updated")
    };
    planner.lay_out_image(header)?;
    let len = planner.copy_the_rest()?;
    planner.write_section_headers();
    planner.update_symbols()?;
    planner.update_image(header)?;
    let check_sum_at = coff.optional_header_at() + offset_of!(ImageOptionalHeader64, check_sum);
    let checksum_at = (header.check_sum.get(LE) != 0).then_some(check_sum_at as u64);
    Ok(Plan { len, content_offset: planner.content_offset(), edits: planner.edits, checksum_at })
}

pub(super) fn for_object(coff: &Coff, section: usize, content: &[u8], moves: &[Move]) -> Result<Plan> {
    let new = Replacement { section, len: content.len() as u64, moves, sites: &[], ends: &[], bytes: &[] };
    // A static library may have an image among its members.
    if coff.is_image() {
        return for_image(coff, new);
    }
    let mut planner = Planner::new(coff, new)?;
    let len = planner.copy_the_rest()?;
    planner.write_section_headers();
    planner.update_symbols()?;
    planner.update_section_definition(content);
    planner.update_addends()?;
    Ok(Plan { len, content_offset: planner.content_offset(), edits: planner.edits, checksum_at: None })
}

/// A range of the old file, in whose place the new one has `len` other bytes.
#[derive(Debug, Clone)]
struct Splice {
    old: Range<usize>,
    len: usize,
}

struct Planner<'a> {
    coff: &'a Coff<'a>,
    new: Replacement<'a>,
    /// The old header of the replaced section.
    old: &'a ImageSectionHeader,
    /// Its new header, but for the file offset.
    section: ImageSectionHeader,
    /// Whether it becomes a new, last section.
    moves_to_end: bool,
    /// In file order.
    splices: Vec<Splice>,
    /// The index of the splice that holds the new content.
    content_splice: usize,
    edits: Vec<Edit>,
}

/// Refuses a section whose bytes anything else claims.
fn check_sole_owner(coff: &Coff, index: usize) -> Result<()> {
    let section = &coff.sections[index];
    let own = raw_range(section);
    let mut claims = vec![0..coff.section_header_at(coff.sections.len()), coff.symbol_table.clone()];
    for (_, other) in coff.sections.iter().enumerate().filter(|&(other, _)| other != index) {
        claims.push(raw_range(other));
        if other.number_of_relocations.get(LE) > 0 {
            let start = other.pointer_to_relocations.get(LE) as usize;
            claims.push(start..start + 1);
        }
    }
    let is_claimed = claims.iter().any(|claim| claim.start.max(own.start) < claim.end.min(own.end));
    let holds_directory = (0..coff.directories.len()).any(|directory| {
        directory != IMAGE_DIRECTORY_ENTRY_SECURITY
            && addresses(section).contains(&coff.directory(directory).start)
    });
    let has_tables = section.number_of_relocations.get(LE) > 0 || section.number_of_linenumbers.get(LE) > 0;
    if is_claimed || holds_directory || has_tables {
        fail!(Unsupported, "another section, a table or a relocation has a part in {}", coff.name(section));
    }
    Ok(())
}

impl<'a> Planner<'a> {
    fn new(coff: &'a Coff, new: Replacement<'a>) -> Result<Self> {
        coff.check_supported()?;
        check_sole_owner(coff, new.section)?;
        let old = &coff.sections[new.section];
        Ok(Self {
            coff,
            new,
            old,
            section: ImageSectionHeader { size_of_raw_data: (new.len as u32).into(), ..*old },
            moves_to_end: false,
            splices: vec![Splice { old: raw_range(old), len: new.len as usize }],
            content_splice: 0,
            edits: Vec::new(),
        })
    }

    fn check_usual_layout(&self, header: &ImageOptionalHeader64) -> Result<()> {
        let section_alignment = header.section_alignment.get(LE);
        let file_alignment = header.file_alignment.get(LE);
        let headers_end = header.size_of_headers.get(LE) as usize;
        let is_placed = |raw: Range<usize>| {
            raw.is_empty() || (raw.start >= headers_end && raw.start.is_multiple_of(file_alignment as usize))
        };
        let is_usual = section_alignment >= PAGE
            && section_alignment.is_power_of_two()
            && file_alignment.is_power_of_two()
            && file_alignment <= section_alignment
            && self.coff.sections.is_sorted_by(|a, b| addresses(a).end <= addresses(b).start)
            && self.coff.sections.iter().map(raw_range).all(is_placed)
            && self.old.size_of_raw_data.get(LE).is_multiple_of(file_alignment);
        if !is_usual {
            fail!(Unsupported, "its sections are not aligned and ordered as a linker leaves them");
        }
        Ok(())
    }

    fn lay_out_image(&mut self, header: &ImageOptionalHeader64) -> Result<()> {
        let Self { coff, old, new: Replacement { section, len, .. }, .. } = *self;
        self.check_usual_layout(header)?;
        let block = header.file_alignment.get(LE) as usize;
        let raw_len = (len as usize).next_multiple_of(block);
        let overlay = coff.overlay()?;
        if coff.has_room(section, len) {
            self.splices[0].len = raw_len;
            self.section.virtual_size = memory_len(old).max(len as u32).into();
        } else {
            if !overlay.start.is_multiple_of(block) {
                fail!(Unsupported, "its last section does not end at a whole block");
            }
            self.moves_to_end = true;
            self.splices[0].len = 0;
            self.splices.insert(0, self.room_for_header(header)?);
            self.content_splice = self.splices.len();
            self.splices.push(Splice { old: overlay.start..overlay.start, len: raw_len });
            self.section.virtual_address = header.size_of_image;
            self.section.virtual_size = (len as u32).into();
        }
        if addresses(&self.section).start + len > MAX_IMAGE_LEN {
            fail!(Limit, "{} would take {len} bytes, and Windows loads no image of 2 GB", coff.name(old));
        }
        // The section takes more zeros, so that the appended bytes stay aligned and still follow the last section.
        if let Some(appended) = coff.appended() {
            let earliest = self.shifted(appended.range.start as usize);
            self.splices[self.content_splice].len += (appended.offset_from(earliest) - earliest) as usize;
        }
        self.section.size_of_raw_data = (self.splices[self.content_splice].len as u32).into();
        // This drops the signature.
        self.splices.push(Splice { old: overlay.end..coff.data.len(), len: 0 });
        Ok(())
    }

    /// The bytes that the headers need for one more section, which may be none.
    fn room_for_header(&self, header: &ImageOptionalHeader64) -> Result<Splice> {
        let Self { coff, .. } = *self;
        let count = coff.sections.len();
        let headers_end = header.size_of_headers.get(LE) as usize;
        let slot = coff.section_header_at(count)..coff.section_header_at(count + 1);
        let len =
            slot.end.saturating_sub(headers_end).next_multiple_of(header.file_alignment.get(LE) as usize);
        let old_bytes = coff.data.get(slot.start..slot.end.min(headers_end));
        let memory_end = addresses(&coff.sections[count - 1]).end;
        let has_room = count < u16::MAX.into()
            && old_bytes.is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0))
            && (headers_end + len) as u64 <= addresses(&coff.sections[0]).start
            && memory_end.next_multiple_of(header.section_alignment.get(LE).into())
                == header.size_of_image.get(LE).into();
        if !has_room {
            fail!(Unsupported, "no room for another section header");
        }
        Ok(Splice { old: headers_end..headers_end, len })
    }

    /// Where the byte at an old offset goes.
    fn shifted(&self, offset: usize) -> u64 {
        let before = self.splices.iter().filter(|splice| splice.old.end <= offset);
        before.fold(offset, |offset, splice| offset + splice.len - splice.old.len()) as u64
    }

    fn content_offset(&self) -> u64 {
        let start = self.splices[self.content_splice].old.start;
        let before = self.splices[..self.content_splice].iter();
        before.fold(start, |offset, splice| offset + splice.len - splice.old.len()) as u64
    }

    /// The new value of a field that holds a file offset, or 0 for none.
    fn shifted_field(&self, offset: u32) -> u32 {
        if offset == 0 { 0 } else { self.shifted(offset as usize) as u32 }
    }

    /// Overwrites what was at `offset` in the old file, wherever that is now.
    fn patch<T: Pod>(&mut self, offset: usize, value: T) {
        self.edits.push(Edit::Write(self.shifted(offset), pod::bytes_of(&value).to_vec()));
    }

    /// Copies all that lies between the splices. Returns the new length of the file.
    fn copy_the_rest(&mut self) -> Result<u64> {
        let end = self.coff.data.len();
        let len = self.shifted(end);
        if len > u32::MAX.into() {
            fail!(Limit, "the result would take {len} bytes, and a Windows file has at most 4 GiB");
        }
        let mut start = 0;
        for gap in self.splices.iter().map(|splice| splice.old.clone()).chain(std::iter::once(end..end)) {
            if start < gap.start {
                self.edits.push(Edit::Copy(start as u64..gap.start as u64, self.shifted(start)));
            }
            start = gap.end;
        }
        Ok(len)
    }

    fn write_section_headers(&mut self) {
        let Self { coff, old, .. } = *self;
        let mut sections = coff.sections.to_vec();
        for section in &mut sections {
            let ImageSectionHeader {
                pointer_to_raw_data,
                pointer_to_relocations,
                pointer_to_linenumbers,
                ..
            } = section;
            for field in [pointer_to_raw_data, pointer_to_relocations, pointer_to_linenumbers] {
                field.set(LE, self.shifted_field(field.get(LE)));
            }
        }
        let new =
            ImageSectionHeader { pointer_to_raw_data: (self.content_offset() as u32).into(), ..self.section };
        let place = &mut sections[self.new.section];
        if self.moves_to_end {
            let flags = old.characteristics.get(LE).without(IMAGE_SCN_CNT_INITIALIZED_DATA);
            place.name = VACATED;
            place.virtual_size.set(LE, memory_len(old));
            place.size_of_raw_data.set(LE, 0);
            place.pointer_to_raw_data.set(LE, 0);
            place.characteristics.set(LE, flags.with(IMAGE_SCN_CNT_UNINITIALIZED_DATA));
            sections.push(new);
            self.patch(
                coff.header_at + offset_of!(ImageFileHeader, number_of_sections),
                sections.len() as u16,
            );
        } else {
            *place = new;
        }
        self.edits.push(Edit::Write(self.shifted(coff.sections_at), pod::bytes_of_slice(&sections).to_vec()));
        self.patch(coff.symbol_table_field_at(), self.shifted_field(coff.symbol_table.start as u32));
    }

    /// The new offset in the section of what was at `old`. There is none amid bytes that change.
    fn new_place(&self, old: u64) -> Result<u64> {
        let moves = self.new.moves;
        match moves[..moves.partition_point(|container| container.from.start <= old)].last() {
            Some(container) if container.from.start == old => Ok(container.to.start),
            Some(container) if container.stays() && old <= container.from.end => Ok(old),
            None if old == 0 => Ok(0),
            _ => fail!(
                Unsupported,
                "a symbol or pointer leads into the middle of {}",
                self.coff.name(self.old)
            ),
        }
    }

    fn update_symbols(&mut self) -> Result<()> {
        for symbol in self.coff.symbols_in(self.new.section).into_values() {
            if self.moves_to_end {
                self.patch(symbol.at + SECTION_NUMBER_AT, self.coff.sections.len() as u16 + 1);
            }
            if symbol.definition_at.is_none() {
                self.patch(symbol.at + VALUE_AT, self.new_place(symbol.value)? as u32);
            }
        }
        Ok(())
    }

    /// In an object, the section's own symbol repeats its length, and has a checksum of its content.
    fn update_section_definition(&mut self, content: &[u8]) {
        // This is CRC-32 with neither its first nor its last inversion.
        let mut crc = crc32fast::Hasher::new_with_initial(u32::MAX);
        crc.update(content);
        let check_sum = !crc.finalize();
        for at in self.coff.symbols_in(self.new.section).values().filter_map(|symbol| symbol.definition_at) {
            self.patch(at + LENGTH_AT, content.len() as u32);
            self.patch(at + CHECK_SUM_AT, check_sum);
        }
    }

    /// An addend is the distance from a symbol to a container, and the two may move apart.
    fn update_addends(&mut self) -> Result<()> {
        for relocation in self.coff.relocations_into(self.new.section)? {
            if let Some((offset, addend)) = relocation.addend {
                let target = self.new_place(relocation.base.wrapping_add(addend))?;
                self.patch(offset, target.wrapping_sub(self.new_place(relocation.base)?));
            }
        }
        Ok(())
    }

    /// Updates the pointers to the containers, the debug directory and the optional header.
    fn update_image(&mut self, header: &ImageOptionalHeader64) -> Result<()> {
        let Self { coff, old, .. } = *self;
        let new_addresses = addresses(&self.section);
        for &site in self.new.sites {
            let (Some(target), Some(stored)) = (coff.pointer_at(site), coff.loaded_from(site)) else {
                fail!(Damaged, "the pointer at {site:#x} is in no section")
            };
            let address = new_addresses.start + self.new_place(target.wrapping_sub(addresses(old).start))?;
            self.patch(stored.start, header.image_base.get(LE).wrapping_add(address));
        }
        for entry in coff.debug_entries()? {
            if raw_range(old).contains(&entry.data.start) {
                fail!(Unsupported, "its debug data lies in {}", coff.name(old));
            }
            self.patch(entry.pointer_at, self.shifted_field(entry.data.start as u32));
        }
        if coff.is_signed() {
            self.patch(
                coff.directory_at(IMAGE_DIRECTORY_ENTRY_SECURITY),
                [0_u8; size_of::<ImageDataDirectory>()],
            );
        }
        let other_data = header.size_of_initialized_data.get(LE).saturating_sub(old.size_of_raw_data.get(LE));
        let memory_end = new_addresses.end.next_multiple_of(header.section_alignment.get(LE).into());
        let header_growth = if self.moves_to_end { self.splices[0].len as u32 } else { 0 };
        let new_header = ImageOptionalHeader64 {
            size_of_initialized_data: other_data.saturating_add(self.section.size_of_raw_data.get(LE)).into(),
            size_of_image: header.size_of_image.get(LE).max(memory_end as u32).into(),
            size_of_headers: (header.size_of_headers.get(LE) + header_growth).into(),
            check_sum: 0.into(),
            ..*header
        };
        self.patch(coff.optional_header_at(), new_header);
        Ok(())
    }
}
