//! Removes the symbols and the debug sections of a library or a program.
//!
//! Their bytes are cut out, and all that follows moves up by a multiple of its alignment. So only the headers change,
//! and bytes that no header describes stay.

use crate::binary::is_debug_section;
use crate::elf::Elf;
use crate::elf::raw::*;
use crate::{Binary, Edit, Plan, Result, unsupported};
use std::collections::BTreeSet;
use std::ops::Range;
use zerocopy::{FromZeros, IntoBytes};

/// Debug sections whose names do not say so.
const OTHER_DEBUG_SECTIONS: [&str; 3] = [".gdb_index", ".stab", ".stabstr"];
/// So few zeros between two removed parts only align the second.
const MOST_PADDING: u64 = 64;

/// Bytes that are not copied. Those of them that cannot be cut out become zeros.
struct Gap {
    range: Range<u64>,
    /// How far the bytes after it move up.
    shift: u64,
}

/// Where the byte at an old offset ends up.
fn shifted(gaps: &[Gap], offset: u64) -> u64 {
    let passed = gaps.partition_point(|gap| gap.range.end <= offset);
    let shift = gaps[..passed].last().map_or(0, |gap| gap.shift);
    // An empty section or segment may claim an offset within a gap.
    gaps.get(passed).map_or(offset, |next| offset.min(next.range.start)) - shift
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Elf<'_> {
    /// The indices of the sections that only a debugger, a profiler or the static linker reads.
    pub(crate) fn strippable_sections(&self) -> BTreeSet<usize> {
        let is_symbol_table = |index: u32| self.section(index).is_ok_and(|own| own.kind == SHT_SYMTAB);
        let mut found = BTreeSet::new();
        for (index, section) in self.sections.iter().enumerate() {
            let name = self.name(section);
            if is_debug_section(&name) || OTHER_DEBUG_SECTIONS.contains(&name.as_str()) {
                found.insert(index);
            } else if self.is_linked() && section.kind == SHT_SYMTAB {
                found.extend([index, section.link as usize]);
            } else if self.is_linked() && section.kind != SHT_NULL && is_symbol_table(section.link) {
                found.insert(index);
            }
        }
        let may_go = |index: usize| self.sections.get(index).is_some_and(|own| !own.is_loaded());
        found.retain(|&index| index != 0 && index != self.names_index && may_go(index));
        found
    }

    /// The loader of another machine, such as an accelerator, may need the symbols. A separate debug file has the headers
    /// of the code and of the dynamic section, but not their content.
    fn runs_on_a_host(&self) -> bool {
        let has_code = self.sections.iter().any(|own| own.is_code() && own.has_loaded_bytes());
        matches!(self.header.kind, ET_EXEC | ET_DYN)
            && matches!(self.header.machine, EM_X86_64 | EM_AARCH64)
            && (has_code || self.dynamic_section().is_some())
    }

    pub(crate) fn plan_strip(&self) -> Result<Option<Plan>> {
        let removed = self.strippable_sections();
        if !self.runs_on_a_host() || removed.is_empty() {
            return Ok(None);
        }
        self.check_agreement()?;
        if self.appended().is_some() {
            return unsupported("it has unknown bytes appended, which would move");
        }
        if self.header.shnum == 0 || self.header.shnum >= SHN_LORESERVE {
            return unsupported("the file has more sections than a symbol can number");
        }
        if self.sections.iter().any(|own| !own.is_loaded() && matches!(own.kind, SHT_REL | SHT_RELA)) {
            return unsupported("it was linked with --emit-relocs, for a later tool that needs them");
        }
        let mut loads = Vec::from_iter(self.loads().map(|(_, load)| load.addresses()));
        loads.sort_by_key(|addresses| addresses.start);
        if loads.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return unsupported("its segments overlap in memory");
        }
        let gaps = self.gaps(&removed)?;
        let phoff = shifted(&gaps, self.header.phoff);
        if phoff != self.header.phoff && !self.is_library() {
            return unsupported("its program headers would move, and Linux before 5.18 would then miss them");
        }

        let mut edits = Vec::new();
        let mut start = 0;
        let end = self.data.len() as u64;
        for gap in gaps.iter().map(|gap| gap.range.clone()).chain(std::iter::once(end..end)) {
            if start < gap.start {
                edits.push(Edit::Copy(start..gap.start, shifted(&gaps, start)));
            }
            start = gap.end;
        }
        let (sections, shstrndx) = self.sections_without(&removed, &gaps);
        let shoff = shifted(&gaps, end).next_multiple_of(POINTER_LEN);
        let header = Header { phoff, shoff, shnum: sections.len() as u16, shstrndx, ..self.header };
        edits.push(Edit::Write(0, header.as_bytes().into()));
        edits.push(Edit::Write(shoff, sections.as_bytes().into()));
        let len = shoff + sections.len() as u64 * SECTION_LEN;
        edits.push(Edit::Write(phoff, self.segments_without(&gaps, len)?.as_bytes().into()));
        Ok((len < end).then_some(Plan { len, content_offset: 0, edits, checksum_at: None }))
    }

    /// The program headers of a new file of `len` bytes.
    fn segments_without(&self, gaps: &[Gap], len: u64) -> Result<Vec<Segment>> {
        let new_offset = |own: &Segment| if own.filesz == 0 { own.offset } else { shifted(gaps, own.offset) };
        let do_loads_move = self.loads().any(|(_, load)| new_offset(load) != load.offset);
        // The loader still maps the page in which a segment without bytes begins.
        for (_, load) in self.loads().filter(|(_, load)| load.filesz == 0 && load.offset % MIN_PAGE != 0) {
            let page = load.offset - load.offset % MIN_PAGE;
            if page >= len || (do_loads_move && shifted(gaps, page) != page) {
                return unsupported("an empty segment begins among its symbols");
            }
        }
        Ok(self.segments.iter().map(|own| Segment { offset: new_offset(own), ..*own }).collect())
    }

    /// Whether only the dynamic loader maps it, and never the kernel.
    fn is_library(&self) -> bool {
        self.header.kind == ET_DYN
            && self.segments.iter().all(|segment| segment.kind != PT_INTERP)
            && self.tags().contains_key(&DT_NEEDED)
    }

    /// The `removed` sections and the old section headers, in order.
    fn gaps(&self, removed: &BTreeSet<usize>) -> Result<Vec<Gap>> {
        // Each part that stays, with what its offset is aligned to.
        let mut staying = vec![(0..HEADER_LEN, 1), (self.program_headers(), POINTER_LEN)];
        for segment in &self.segments {
            let least = if segment.kind == PT_LOAD { MIN_PAGE } else { 1 };
            staying.push((segment.file_range(), segment.align.max(least)));
        }
        let kept = self.sections.iter().enumerate().filter(|(index, _)| !removed.contains(index));
        staying.extend(kept.map(|(_, section)| (section.file_range(), section.align.max(1))));
        staying.retain(|(range, _)| !range.is_empty());
        staying.sort_by_key(|(range, _)| range.start);

        let mut ranges = Vec::from_iter(removed.iter().map(|&index| self.sections[index].file_range()));
        // patchelf may have put the section headers into a segment.
        if !staying.iter().any(|(range, _)| overlap(range, &self.section_headers())) {
            ranges.push(self.section_headers());
        }
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by_key(|range| range.start);

        // For each position, how far the parts before it reach, and the alignment of those from there on.
        let (mut reaches, mut alignments) = (vec![0], vec![1; staying.len() + 1]);
        for (at, (range, _)) in staying.iter().enumerate() {
            reaches.push(reaches[at].max(range.end));
        }
        for (at, (_, align)) in staying.iter().enumerate().rev() {
            alignments[at] = alignments[at + 1].max(*align);
        }
        let first_from = |offset: u64| staying.partition_point(|(own, _)| own.start < offset);
        let is_free = |range: &Range<u64>| reaches[first_from(range.end)] <= range.start;

        let mut gaps = Vec::<Gap>::new();
        for mut range in ranges {
            if !is_free(&range) {
                return unsupported("its symbols or debug sections share their bytes with something else");
            }
            let is_adjacent = |last: &mut Gap| {
                let between =
                    self.data.get(last.range.end as usize..range.start as usize).unwrap_or_default();
                between.len() as u64 <= MOST_PADDING
                    && between.iter().all(|&byte| byte == 0)
                    && is_free(&(last.range.start..range.end))
            };
            if let Some(last) = gaps.pop_if(is_adjacent) {
                range = last.range.start..range.end.max(last.range.end);
            }
            let (len, alignment) = (range.end - range.start, alignments[first_from(range.end)]);
            let shift = gaps.last().map_or(0, |gap| gap.shift) + len - len % alignment;
            gaps.push(Gap { range, shift });
        }
        Ok(gaps)
    }

    /// The new section headers, and the index of the names among them.
    ///
    /// The dynamic symbols are loaded, and have the indices of their sections. So up to the last of those, an unused
    /// header takes the place of a removed one.
    fn sections_without(&self, removed: &BTreeSet<usize>, gaps: &[Gap]) -> (Vec<Section>, u16) {
        let symbols = self.sections_of_kind(SHT_DYNSYM).flat_map(|table| self.array::<Symbol>(table));
        let indices = symbols.map(|symbol| symbol.shndx).filter(|&index| index < SHN_LORESERVE);
        let last_fixed = indices.max().map_or(0, usize::from);
        let mut sections = Vec::new();
        let mut new_indices = vec![0; self.sections.len()];
        for (index, section) in self.sections.iter().enumerate() {
            if !removed.contains(&index) {
                new_indices[index] = sections.len() as u32;
                sections.push(Section { offset: shifted(gaps, section.offset), ..*section });
            } else if index < last_fixed {
                sections.push(Section::new_zeroed());
            }
        }
        let new_index = |old: u32| new_indices.get(old as usize).copied().unwrap_or(old);
        for section in &mut sections {
            section.link = new_index(section.link);
            if section.flags & SHF_INFO_LINK != 0 || matches!(section.kind, SHT_REL | SHT_RELA) {
                section.info = new_index(section.info);
            }
        }
        (sections, new_indices[self.names_index] as u16)
    }
}
