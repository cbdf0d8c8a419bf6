//! Decides where every section and segment goes once one section has another length.
//!
//! If the section ends its segment, the segment just ends sooner. Otherwise the segment is split in
//! two, so that what follows the section keeps its address but comes earlier in the file:
//!
//! ```text
//! old memory and file   | before | section                      | after |
//! new memory            | before | section |  unmapped | evicted | after |
//! new file              | before | section | evicted | after |
//! ```
//!
//! The second half needs a program header of its own, and the `evicted` tables are those that gave
//! way to it.
//!
//! A section that grows has no room where it is. It gets a segment after all others, in memory and in the file:
//!
//! ```text
//! old memory and file   | before | section | after |
//! new memory and file   | before | zeros   | after | evicted | section          |
//! ```
//!
//! The rules for segments are at <https://gabi.xinuos.com/elf/07-pheader.html>.

use crate::elf::Elf;
use crate::elf::file::is_filler;
use crate::elf::headroom::Headroom;
use crate::elf::ranges::overlap;
use crate::elf::raw::*;
use crate::{Binary, Result, unsupported};
use std::ops::Range;

/// The new headers. Sections keep their old indices here.
#[derive(Debug)]
pub(crate) struct Layout {
    pub sections: Vec<Section>,
    pub segments: Vec<Segment>,
    /// The sections whose address changed.
    pub moved: Vec<usize>,
    /// The old section indices in their new order.
    pub order: Vec<usize>,
    /// The old file offset from which everything comes `cut` bytes earlier.
    pub tail: u64,
    pub cut: u64,
}

impl Layout {
    /// Lays the file out with `len` bytes in section `index`.
    pub fn new(elf: &Elf, index: usize, len: u64) -> Result<Self> {
        let section = &elf.sections[index];
        let load_index = owning_load(elf, index)?;
        let load = &elf.segments[load_index];
        let old_end = section.file_range().end;
        let mut layout = Self {
            sections: elf.sections.clone(),
            segments: elf.segments.clone(),
            moved: Vec::new(),
            order: (0..elf.sections.len()).collect(),
            tail: old_end,
            cut: 0,
        };
        layout.sections[index].size = len;

        let ends_its_segment = old_end == load.file_range().end && load.filesz == load.memsz;
        if len > section.size {
            layout.move_to_end(elf, index, load_index, ends_its_segment)?;
            return Ok(layout);
        }
        let new_end = section.offset + len;
        let cut = whole_pages(elf, new_end..old_end);
        if ends_its_segment {
            layout.end_segment_at(load_index, new_end);
            layout.close_gap(cut);
        } else if cut > 0 {
            layout.split(elf, index, load_index)?;
        }
        Ok(layout)
    }

    /// Splits the segment that holds section `index`, unless that would free no page.
    fn split(&mut self, elf: &Elf, index: usize, load_index: usize) -> Result<()> {
        let load = &elf.segments[load_index];
        let old_end = elf.sections[index].file_range().end;
        let new_end = self.sections[index].file_range().end;
        let room = Headroom::find(elf)?;

        // Evicted tables open the second half of the segment. That leaves the section last in the
        // first half, so that shortening it again needs no further program header.
        // These offsets are all in the old file. The tables are placed from the last to the first.
        let mut second_start = next_section_start(elf, index, load)?;
        let mut homes = Vec::new();
        for &evicted in room.evicted.iter().rev() {
            let Section { size, align, .. } = elf.sections[evicted];
            let align = align.max(1);
            second_start = second_start.saturating_sub(size) / align * align;
            homes.push((evicted, second_start));
        }
        let cut = whole_pages(elf, new_end..second_start.min(old_end));
        if cut == 0 {
            return Ok(());
        }

        room.check_notes(elf, index)?;
        self.end_segment_at(load_index, new_end);
        self.slide_sections(&room);
        self.slide_segments(elf, &room)?;
        self.close_gap(cut);
        for (evicted, offset) in homes {
            self.sections[evicted].offset = offset - cut;
            self.sections[evicted].addr = load.address_of(offset);
        }
        self.order_after(index, &room.evicted);
        self.moved = [room.slid, room.evicted].concat();

        let skipped = second_start - load.offset;
        let second_half = Segment {
            offset: second_start - cut,
            vaddr: load.vaddr + skipped,
            paddr: load.paddr + skipped,
            filesz: load.filesz - skipped,
            memsz: load.memsz - skipped,
            ..*load
        };
        self.segments.insert(load_index + 1, second_half);
        self.execute_only_with_code(load_index);
        self.execute_only_with_code(load_index + 1);
        Ok(())
    }

    /// Gives section `index` a new, last segment. Every section keeps its number.
    fn move_to_end(
        &mut self,
        elf: &Elf,
        index: usize,
        load_index: usize,
        ends_its_segment: bool,
    ) -> Result<()> {
        let old = &elf.sections[index];
        let load = &elf.segments[load_index];
        let others = all_but(&elf.sections, index).map(Section::file_range);
        let shares_segment = others.chain(elf.all_headers()).any(|other| overlap(&other, &load.file_range()));
        let mut evicted = Vec::new();
        if ends_its_segment && !shares_segment {
            // Its program header is free for the new segment.
            self.segments.remove(load_index);
        } else {
            let room = Headroom::find(elf)?;
            room.check_notes(elf, index)?;
            if ends_its_segment {
                self.end_segment_at(load_index, old.offset);
            }
            self.slide_sections(&room);
            self.slide_segments(elf, &room)?;
            self.moved = [&room.slid[..], &room.evicted].concat();
            evicted = room.evicted;
        }
        if ends_its_segment && !shares_segment {
            // The padding around it goes too, or each move would leave a part of a page behind.
            let free = with_padding(elf, old.file_range());
            self.tail = free.end;
            self.close_gap(if free.end == elf.own_len() {
                free.end - free.start
            } else {
                whole_pages(elf, free)
            });
        } else if ends_its_segment {
            self.close_gap(whole_pages(elf, old.file_range()));
        }

        let page = page_len(elf).max(old.align);
        let file_end =
            self.segments.iter().map(|s| s.file_range().end).fold(elf.own_len() - self.cut, u64::max);
        // A segment that has moved may move again. Only whole pages of the room that it then leaves can be closed.
        let follows_segment = self.segments.iter().any(|s| s.filesz > 0 && s.file_range().end == file_end);
        let offset = file_end.next_multiple_of(if follows_segment { page } else { MIN_PAGE.max(old.align) });
        let memory_end = elf.loads().map(|(_, load)| load.addresses().end).max().unwrap_or(0);
        let vaddr = memory_end.next_multiple_of(page) + offset % page;
        let mut segment =
            Segment { offset, vaddr, paddr: vaddr, flags: load.flags & !PF_X, align: page, ..*load };
        let mut end = offset;
        for placed in evicted.into_iter().chain([index]) {
            let section = &mut self.sections[placed];
            section.offset = end.next_multiple_of(section.align.max(1));
            section.addr = segment.address_of(section.offset);
            end = section.offset + section.size;
        }
        segment.filesz = end - offset;
        segment.memsz = segment.filesz;
        let last_load = self.segments.iter().rposition(|segment| segment.kind == PT_LOAD);
        self.segments.insert(last_load.map_or(load_index, |last| last + 1), segment);
        Ok(())
    }

    fn end_segment_at(&mut self, index: usize, end: u64) {
        let segment = &mut self.segments[index];
        segment.filesz = end - segment.offset;
        segment.memsz = segment.filesz;
    }

    /// Lists the `evicted` sections right after section `index`, so that the order stays by address.
    fn order_after(&mut self, index: usize, evicted: &[usize]) {
        self.order.retain(|other| !evicted.contains(other));
        let after = self.order.iter().take_while(|&&other| other != index).count() + 1;
        self.order.splice(after..after, evicted.iter().copied());
    }

    /// Some linkers put code and constants in one segment, and only one half of it may have the code.
    fn execute_only_with_code(&mut self, index: usize) {
        let half = &mut self.segments[index];
        let has_code =
            self.sections.iter().any(|s| s.is_code() && overlap(&s.file_range(), &half.file_range()));
        if !has_code {
            half.flags &= !PF_X;
        }
    }

    /// Where the byte at an old file offset goes, unless its section is one of `moved`.
    pub fn shifted(&self, offset: u64) -> u64 {
        if offset >= self.tail { offset - self.cut } else { offset }
    }

    /// Takes `cut` bytes out of the file, just before its tail.
    fn close_gap(&mut self, cut: u64) {
        self.cut = cut;
        let sections = self.sections.iter_mut().map(|section| &mut section.offset);
        for offset in sections.chain(self.segments.iter_mut().map(|segment| &mut segment.offset)) {
            if *offset >= self.tail {
                *offset -= cut;
            }
        }
    }

    /// Moves the sections that are in the way of one more program header.
    fn slide_sections(&mut self, room: &Headroom) {
        for &index in &room.slid {
            self.sections[index].offset += SEGMENT_LEN;
            self.sections[index].addr += SEGMENT_LEN;
        }
    }

    /// Lengthens the segments that hold the program headers, and lets those of slid sections follow.
    fn slide_segments(&mut self, elf: &Elf, room: &Headroom) -> Result<()> {
        if let Some(growth) = room.growth {
            self.segments[growth.segment].filesz = growth.len;
            self.segments[growth.segment].memsz = growth.len;
        }
        let headers_end = elf.program_headers().end;
        let ends = room.slid.iter().map(|&index| elf.sections[index].file_range().end);
        let slid = headers_end..ends.max().unwrap_or(headers_end);
        let overwritten = headers_end..slid.end + SEGMENT_LEN;
        for segment in
            self.segments.iter_mut().filter(|segment| !matches!(segment.kind, PT_LOAD | PT_GNU_RELRO))
        {
            let range = segment.file_range();
            let holds_evicted =
                room.evicted.iter().any(|&index| overlap(&range, &elf.sections[index].file_range()));
            if segment.kind == PT_PHDR {
                if range.start != elf.header.phoff {
                    return unsupported("a PT_PHDR segment does not start where the program headers do");
                }
                segment.filesz += SEGMENT_LEN;
                segment.memsz += SEGMENT_LEN;
            } else if slid.contains(&range.start) && range.end <= slid.end && !holds_evicted {
                segment.offset += SEGMENT_LEN;
                segment.vaddr += SEGMENT_LEN;
                segment.paddr += SEGMENT_LEN;
            } else if overlap(&range, &overwritten) || holds_evicted {
                return unsupported(format!(
                    "no room for another program header: a segment of type {:#x} is in the way",
                    segment.kind
                ));
            }
        }
        Ok(())
    }
}

/// How much of the free `range` can be cut from the file. Each segment's offset and address must stay
/// congruent modulo the page size, so only whole pages can go. Appended bytes may need a larger unit.
fn whole_pages(elf: &Elf, range: Range<u64>) -> u64 {
    let unit = page_len(elf).max(elf.appended().map_or(1, |appended| appended.alignment));
    range.end.saturating_sub(range.start) / unit * unit
}

/// A `range` of the file, with the zeros on either side of it that no section, segment or header has.
fn with_padding(elf: &Elf, range: Range<u64>) -> Range<u64> {
    let parts =
        elf.sections.iter().map(Section::file_range).chain(elf.segments.iter().map(Segment::file_range));
    // An empty section or segment has an offset too, which must stay within the file.
    let parts = Vec::from_iter(parts.chain(elf.all_headers()));
    let start =
        parts.iter().map(|part| part.end).filter(|&end| end <= range.start).max().unwrap_or(range.start);
    let end =
        parts.iter().map(|part| part.start).filter(|&start| start >= range.end).fold(elf.own_len(), u64::min);
    let is_zeros = |gap: Range<u64>| {
        elf.data
            .get(gap.start as usize..gap.end as usize)
            .is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0))
    };
    if is_zeros(start..range.start) && is_zeros(range.end..end) { start..end } else { range }
}

fn page_len(elf: &Elf) -> u64 {
    elf.loads().map(|(_, load)| load.align).fold(MIN_PAGE, u64::max)
}

/// The file offset of what follows section `index` in `load`. The bytes between the two will be lost.
fn next_section_start(elf: &Elf, index: usize, load: &Segment) -> Result<u64> {
    let section = &elf.sections[index];
    let rest = section.file_range().end..load.file_range().end;
    let following = elf.sections.iter().map(Section::file_range).filter(|range| overlap(range, &rest));
    let Some(start) = following.map(|range| range.start).min() else {
        return unsupported(format!("no section accounts for the bytes after {}", elf.name(section)));
    };
    let between = &elf.data[rest.start as usize..start as usize];
    if !between.iter().copied().all(is_filler) {
        return unsupported(format!("data outside any section follows {}", elf.name(section)));
    }
    Ok(start)
}

/// The one segment that maps section `index`, after checking that nothing else claims its bytes.
fn owning_load(elf: &Elf, index: usize) -> Result<usize> {
    let section = &elf.sections[index];
    let range = section.file_range();
    let name = elf.name(section);
    let maps_it = |load: &Segment| {
        section.is_loaded() && load.filesz <= load.memsz && load.address_of(section.offset) == section.addr
    };
    let load_index = match elf.load_holding(&range) {
        Some(found) if maps_it(&elf.segments[found]) => found,
        _ => return unsupported(format!("no segment loads {name} at its address")),
    };
    let sections = all_but(&elf.sections, index).map(Section::file_range);
    // The loader goes by the addresses of the part that it makes read-only, and mold gives that any file offset.
    let claims_it = |segment: &Segment| match segment.kind {
        PT_GNU_RELRO => overlap(&segment.addresses(), &section.addresses()),
        _ => overlap(&segment.file_range(), &range),
    };
    if sections.chain(elf.all_headers()).any(|other| overlap(&other, &range))
        || all_but(&elf.segments, load_index).any(claims_it)
    {
        return unsupported(format!("another section, segment or header overlaps {name}"));
    }
    Ok(load_index)
}

fn all_but<T>(items: &[T], index: usize) -> impl Iterator<Item = &T> {
    items[..index].iter().chain(&items[index + 1..])
}
