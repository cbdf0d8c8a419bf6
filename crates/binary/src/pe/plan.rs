//! Plans a file that has other content in one section.
//!
//! The sections of an image must follow each other in memory with no gap. So one that gets shorter keeps its length
//! there, and only has fewer bytes in the file. One that outgrows its addresses becomes a new, last section, and
//! leaves an empty one in its place.

use super::raw::*;
use super::symbols::{CHECKSUM_AT, SECTION_AT, VALUE_AT};
use super::{Coff, raw_range};
use crate::error::{Result, fail};
use crate::{Edit, Move};
use std::mem::offset_of;
use std::ops::Range;
use zerocopy::{Immutable, IntoBytes};

/// The name of the empty section.
pub(super) const VACATED: [u8; 8] = *b".vacated";
/// With a smaller alignment, the loader maps the file as it is, so nothing in it can move.
const PAGE: u32 = 4096;
/// Windows loads no larger image.
const MAX_IMAGE_LEN: u64 = 0x7700_0000;

/// New content for a section.
#[derive(Debug, Clone, Copy)]
pub struct Replacement<'a> {
    pub section: usize,
    pub content: &'a [u8],
    /// The containers in the section, in order.
    pub moves: &'a [Move],
    /// In an image, the addresses of the pointers to their starts.
    pub sites: &'a [u64],
}

/// How to write the new file. Bytes that nothing covers are zero.
#[derive(Debug)]
pub struct Plan {
    pub len: u64,
    pub content_offset: u64,
    /// To be applied in order.
    pub edits: Vec<Edit>,
    /// Where the checksum goes, if the file has one. The edits leave it zero.
    pub checksum_at: Option<u64>,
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
    /// In file order.
    splices: Vec<Splice>,
    /// The position among those of the one that holds the new content.
    content_splice: usize,
    /// The new header of the replaced section, but for its offset, and its new index.
    section: Section,
    index: usize,
    edits: Vec<Edit>,
}

impl Coff<'_> {
    /// Whether section `index` of an image can hold `len` bytes at its present address.
    pub fn has_room(&self, index: usize, len: u64) -> bool {
        let start = u64::from(self.sections[index].address);
        !self.is_linked()
            || self.sections.get(index + 1).is_none_or(|next| start + len <= next.address.into())
    }

    /// Plans the file with the `new` content. An image loses its signature.
    pub fn plan(&self, new: Replacement) -> Result<Plan> {
        self.check_supported()?;
        self.check_owner(new.section)?;
        let old = self.sections[new.section];
        let mut planner = Planner {
            coff: self,
            new,
            splices: vec![Splice { old: raw_range(&old), len: new.content.len() }],
            content_splice: 0,
            section: Section { raw_len: new.content.len() as u32, ..old },
            index: new.section,
            edits: Vec::new(),
        };
        if let Some(image) = &self.image {
            planner.lay_out_image(image)?;
        }
        let len = planner.shifted(self.data.len());
        if len > u32::MAX.into() {
            fail!(Limit, "the result would take {len} bytes, and a Windows file has at most 4 GiB");
        }
        planner.copy_the_rest();
        planner.write_headers();
        planner.fix_symbols()?;
        match &self.image {
            Some(image) => planner.fix_image(image)?,
            None => planner.fix_addends()?,
        }
        let has_checksum = self.image.is_some_and(|image| image.checksum != 0);
        let checksum_at =
            has_checksum.then(|| (self.image_header_at() + offset_of!(ImageHeader, checksum)) as u64);
        Ok(Plan { len, content_offset: planner.content_offset(), edits: planner.edits, checksum_at })
    }

    /// Refuses a section whose bytes anything else claims.
    fn check_owner(&self, index: usize) -> Result<()> {
        let section = &self.sections[index];
        let own = raw_range(section);
        let mut claims = vec![0..self.section_header_at(self.sections.len()), self.symbols.clone()];
        for (_, other) in self.sections.iter().enumerate().filter(|&(other, _)| other != index) {
            let relocations = other.relocations_offset as usize;
            claims.extend([
                raw_range(other),
                relocations..relocations + usize::from(other.relocation_count > 0),
            ]);
        }
        let mut is_claimed = claims.iter().any(|claim| claim.start.max(own.start) < claim.end.min(own.end));
        for (position, directory) in self.directories.iter().enumerate() {
            is_claimed |= position != CERTIFICATES && section.addresses().contains(&directory.address.into());
        }
        if is_claimed || section.relocation_count > 0 || section.line_count > 0 {
            fail!(
                Unsupported,
                "another section, a table or a relocation has a part in {}",
                self.name(section)
            );
        }
        Ok(())
    }
}

impl Planner<'_> {
    fn lay_out_image(&mut self, image: &ImageHeader) -> Result<()> {
        let coff = self.coff;
        let old = coff.sections[self.new.section];
        let block = image.file_align as usize;
        let is_usual = image.section_align >= PAGE
            && image.section_align.is_power_of_two()
            && block.is_power_of_two()
            && image.file_align <= image.section_align
            && coff.sections.is_sorted_by(|a, b| a.addresses().end <= b.address.into())
            && coff.sections.iter().map(raw_range).all(|raw| {
                raw.is_empty() || (raw.start >= image.headers_len as usize && raw.start.is_multiple_of(block))
            });
        if !is_usual || !old.raw_len.is_multiple_of(image.file_align) {
            fail!(Unsupported, "its sections are not aligned and ordered as a linker leaves them");
        }
        let len = self.new.content.len();
        let raw_len = len.next_multiple_of(block);
        let overlay = coff.overlay()?;
        self.section.raw_len = raw_len as u32;
        if coff.has_room(self.new.section, len as u64) {
            self.splices[0].len = raw_len;
            self.section.virtual_len = (old.addresses().count() as u32).max(len as u32);
        } else {
            if !overlay.start.is_multiple_of(block) {
                fail!(Unsupported, "its last section does not end at a whole block");
            }
            self.splices[0].len = 0;
            self.splices.insert(0, self.room_for_header(image)?);
            self.content_splice = self.splices.len();
            self.splices.push(Splice { old: overlay.start..overlay.start, len: raw_len });
            self.index = coff.sections.len();
            self.section.address = image.image_len;
            self.section.virtual_len = len as u32;
        }
        if u64::from(self.section.address) + len as u64 > MAX_IMAGE_LEN {
            fail!(Limit, "{} would take {len} bytes, and Windows loads no image of 2 GB", coff.name(&old));
        }
        // The section takes more zeros, so that the appended bytes stay aligned and still follow the last section.
        if let Some(appended) = coff.appended() {
            let earliest = self.shifted(appended.range.start as usize);
            let padding = (appended.offset_from(earliest) - earliest) as usize;
            self.splices[self.content_splice].len += padding;
            self.section.raw_len += padding as u32;
        }
        self.splices.push(Splice { old: overlay.end..coff.data.len(), len: 0 });
        Ok(())
    }

    /// The bytes that the headers need for one more section, which may be none.
    fn room_for_header(&self, image: &ImageHeader) -> Result<Splice> {
        let coff = self.coff;
        let headers_end = image.headers_len as usize;
        let slot =
            coff.section_header_at(coff.sections.len())..coff.section_header_at(coff.sections.len() + 1);
        let len = slot.end.saturating_sub(headers_end).next_multiple_of(image.file_align as usize);
        let is_free = coff
            .data
            .get(slot.start..slot.end.min(headers_end))
            .is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0));
        let memory_end = coff.sections[coff.sections.len() - 1]
            .addresses()
            .end
            .next_multiple_of(image.section_align.into());
        if !is_free
            || headers_end + len > coff.sections[0].address as usize
            || memory_end != u64::from(image.image_len)
        {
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
        self.splices[..self.content_splice]
            .iter()
            .fold(start, |at, splice| at + splice.len - splice.old.len()) as u64
    }

    /// The new value of a field that holds an offset, or 0 for none.
    fn shifted_field(&self, offset: u32) -> u32 {
        if offset == 0 { 0 } else { self.shifted(offset as usize) as u32 }
    }

    /// Overwrites what was at `offset` in the old file, wherever that is now.
    fn patch<T: IntoBytes + Immutable + ?Sized>(&mut self, offset: usize, value: &T) {
        self.edits.push(Edit::Write(self.shifted(offset), value.as_bytes().to_vec()));
    }

    fn copy_the_rest(&mut self) {
        let end = self.coff.data.len();
        let mut start = 0;
        for gap in self.splices.iter().map(|splice| splice.old.clone()).chain(std::iter::once(end..end)) {
            if start < gap.start {
                self.edits.push(Edit::Copy(start as u64..gap.start as u64, self.shifted(start)));
            }
            start = gap.end;
        }
    }

    fn write_headers(&mut self) {
        let coff = self.coff;
        let mut sections = Vec::from_iter(coff.sections.iter().map(|old| Section {
            offset: self.shifted_field(old.offset),
            relocations_offset: self.shifted_field(old.relocations_offset),
            lines_offset: self.shifted_field(old.lines_offset),
            ..*old
        }));
        let new = Section { offset: self.content_offset() as u32, ..self.section };
        let old = &mut sections[self.new.section];
        if self.index == self.new.section {
            *old = new;
        } else {
            let virtual_len = old.addresses().count() as u32;
            *old = Section {
                name: VACATED,
                virtual_len,
                raw_len: 0,
                offset: 0,
                flags: old.flags & !HAS_DATA | HAS_ZEROS,
                ..*old
            };
            sections.push(new);
            self.patch(coff.header_at + offset_of!(FileHeader, section_count), &(sections.len() as u16));
        }
        self.patch(coff.sections_at, &sections[..]);
        self.patch(coff.symbols_field_at(), &self.shifted_field(coff.symbols.start as u32));
    }

    /// The new offset in the section of what was at `old`. There is none amid bytes that change.
    fn new_place(&self, old: u64) -> Result<u64> {
        let moves = self.new.moves;
        let container = moves[..moves.partition_point(|container| container.from.start <= old)].last();
        match container {
            Some(container) if container.from.start == old => Ok(container.to.start),
            Some(container) if container.from == container.to && old <= container.from.end => Ok(old),
            None if old == 0 => Ok(0),
            _ => fail!(
                Unsupported,
                "a symbol or pointer leads into the middle of {}",
                self.coff.name(&self.section)
            ),
        }
    }

    fn fix_symbols(&mut self) -> Result<()> {
        let coff = self.coff;
        for symbol in coff.symbols_in(self.new.section).into_values() {
            if self.index != self.new.section {
                self.patch(symbol.at + SECTION_AT, &(self.index as u16 + 1));
            }
            if !symbol.defines_section {
                self.patch(symbol.at + VALUE_AT, &(self.new_place(symbol.value)? as u32));
            } else if !coff.is_linked() {
                let auxiliary = symbol.at + coff.symbol_len();
                self.patch(auxiliary, &(self.new.content.len() as u32));
                // This is CRC-32 with neither its first nor its last inversion.
                let mut crc = crc32fast::Hasher::new_with_initial(u32::MAX);
                crc.update(self.new.content);
                self.patch(auxiliary + CHECKSUM_AT, &!crc.finalize());
            }
        }
        Ok(())
    }

    /// An addend is the distance from a symbol to a container, and the two may move apart.
    fn fix_addends(&mut self) -> Result<()> {
        for relocation in self.coff.relocations_into(self.new.section)? {
            if let Some((offset, addend)) = relocation.addend {
                let target = self.new_place(relocation.base.wrapping_add(addend))?;
                self.patch(offset, &target.wrapping_sub(self.new_place(relocation.base)?));
            }
        }
        Ok(())
    }

    fn fix_image(&mut self, image: &ImageHeader) -> Result<()> {
        let coff = self.coff;
        let old = coff.sections[self.new.section];
        for &site in self.new.sites {
            let (Some(target), Some(stored)) = (coff.pointer_at(site), coff.loaded_from(site)) else {
                fail!(Damaged, "the pointer at {site:#x} is in no section")
            };
            let address =
                u64::from(self.section.address) + self.new_place(target.wrapping_sub(old.address.into()))?;
            self.patch(stored.start, &image.base.wrapping_add(address));
        }
        for (offset, entry) in coff.debug_entries()? {
            if raw_range(&old).contains(&(entry.offset as usize)) {
                fail!(Unsupported, "its debug data lies in {}", coff.name(&old));
            }
            self.patch(offset + offset_of!(DebugEntry, offset), &self.shifted_field(entry.offset));
        }
        if coff.is_signed() {
            self.patch(coff.directories_at() + CERTIFICATES * size_of::<Directory>(), &Directory::default());
        }
        let end = self.section.addresses().end.next_multiple_of(image.section_align.into());
        let header_growth = if self.index == self.new.section { 0 } else { self.splices[0].len as u32 };
        let header = ImageHeader {
            data_len: image.data_len.saturating_sub(old.raw_len).saturating_add(self.section.raw_len),
            image_len: image.image_len.max(end as u32),
            headers_len: image.headers_len + header_growth,
            checksum: 0,
            ..*image
        };
        self.patch(coff.image_header_at(), &header);
        Ok(())
    }
}
