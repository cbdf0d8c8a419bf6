//! Turns a new layout into edits: copied ranges, then the headers, symbols and pointers.

use crate::elf::dynamic::locates_movable_table;
use crate::elf::layout::Layout;
use crate::elf::raw::*;
use crate::elf::{Elf, Pointer};
use crate::plan::{ending_at, starting_at};
use crate::{Binary, Edit, Move, Plan, Replacement, Result, damaged, unsupported};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;
use std::ops::Range;
use zerocopy::{Immutable, IntoBytes};

impl Elf<'_> {
    /// Plans the file that has `replacement` in place of the section's content.
    pub fn plan(&self, replacement: Replacement) -> Result<Plan> {
        if !matches!(self.header.kind, ET_EXEC | ET_DYN) {
            return unsupported("only shared libraries and executables can be rewritten");
        }
        if self.header.shnum == 0 || self.header.shnum >= SHN_LORESERVE {
            return unsupported("the file has more sections than a symbol can number");
        }
        let layout = Layout::new(self, replacement.section, replacement.len)?;
        let mut rewrite = Rewrite::new(self, replacement, layout);
        // Later edits overwrite earlier ones, so the copies come first.
        rewrite.copy_contents();
        rewrite.fix_symbols()?;
        rewrite.fix_pointers()?;
        rewrite.fix_dynamic();
        for (offset, byte) in replacement.bytes {
            rewrite.patch(*offset, byte);
        }
        rewrite.write_headers()?;
        let content_offset = rewrite.layout.sections[replacement.section].offset;
        let mut len = rewrite.own_len();
        if let Some(appended) = self.appended() {
            let offset = appended.offset_from(len);
            len = offset + (appended.range.end - appended.range.start);
            rewrite.edits.push(Edit::Copy(appended.range, offset));
        }
        Ok(Plan { len, content_offset, edits: rewrite.edits, checksum_at: None })
    }

    /// The length of the file without its appended bytes.
    pub(crate) fn own_len(&self) -> u64 {
        self.appended().map_or(self.data.len() as u64, |appended| appended.range.start)
    }
}

/// A plan in the making.
struct Rewrite<'a> {
    elf: &'a Elf<'a>,
    replacement: Replacement<'a>,
    layout: Layout,
    /// The new index of each section, by its old one.
    new_indices: Vec<u16>,
    /// The indices of the sections whose address changes, by their old file offset.
    moved_by_offset: BTreeMap<u64, usize>,
    /// The same, by their old address.
    moved_by_address: BTreeMap<u64, usize>,
    edits: Vec<Edit>,
}

impl<'a> Rewrite<'a> {
    fn new(elf: &'a Elf<'a>, replacement: Replacement<'a>, layout: Layout) -> Self {
        let mut new_indices = vec![0; layout.order.len()];
        for (new, &old) in (0..).zip(&layout.order) {
            new_indices[old] = new;
        }
        let moved_by_offset = layout.moved.iter().map(|&index| (elf.sections[index].offset, index)).collect();
        let moved_by_address = layout.moved.iter().map(|&index| (elf.sections[index].addr, index)).collect();
        Self { elf, replacement, layout, new_indices, moved_by_offset, moved_by_address, edits: Vec::new() }
    }

    /// The old header of the section that is replaced.
    fn section(&self) -> &'a Section {
        &self.elf.sections[self.replacement.section]
    }

    /// The new address of that section.
    fn new_start(&self) -> u64 {
        self.layout.sections[self.replacement.section].addr
    }

    /// The new length without any appended bytes. A segment that is new, or has grown to hold the new program
    /// header, may end past the old file's last byte.
    fn own_len(&self) -> u64 {
        let ends = self.layout.segments.iter().filter(|s| s.filesz > 0).map(|s| s.file_range().end);
        ends.fold(self.elf.own_len() - self.layout.cut, u64::max)
    }

    /// Overwrites what was at `offset` in the old file, wherever that is now.
    fn patch<T: IntoBytes + Immutable + ?Sized>(&mut self, offset: u64, value: &T) {
        let new_offset = match self.moved_by_offset.range(..=offset).next_back() {
            Some((start, &index)) if offset - start < self.elf.sections[index].size => {
                self.layout.sections[index].offset + (offset - start)
            }
            _ => self.layout.shifted(offset),
        };
        self.edits.push(Edit::Write(new_offset, value.as_bytes().to_vec()));
    }

    fn is_in_moved_section(&self, address: u64) -> bool {
        let nearest = self.moved_by_address.range(..=address).next_back();
        nearest.is_some_and(|(_, &index)| self.elf.sections[index].addresses().contains(&address))
    }

    /// The container that starts at an old address.
    fn container_at(&self, address: u64) -> Option<&'a Move> {
        starting_at(self.replacement.moves, address.checked_sub(self.section().addr)?)
    }

    /// Whether an old address is in, or just past, a container that keeps its place and length.
    fn stays(&self, address: u64) -> bool {
        let Some(offset) = address.checked_sub(self.section().addr) else { return false };
        let moves = self.replacement.moves;
        let container = moves.get(moves.partition_point(|container| container.from.end < offset));
        self.new_start() == self.section().addr
            && container.is_some_and(|container| container.from.start <= offset && container.stays())
    }

    /// The new value of a symbol of the replaced section. There is none amid bytes that change.
    fn new_symbol_value(&self, old: u64) -> Option<u64> {
        let Range { start, end } = self.section().addresses();
        if let Some(container) = self.container_at(old) {
            Some(self.new_start() + container.to.start)
        } else if old == end {
            Some(self.new_start() + self.replacement.len)
        } else if old == start {
            Some(self.new_start())
        } else if old < start || old > end || self.stays(old) {
            Some(old)
        } else {
            None
        }
    }

    fn copy_contents(&mut self) {
        let Layout { tail, cut, .. } = self.layout;
        self.edits.push(Edit::Copy(0..self.section().offset.min(tail - cut), 0));
        self.edits.push(Edit::Copy(tail..self.elf.own_len(), tail - cut));
        // One moved section may take another's place, so all are blanked before any is copied.
        for &index in &self.layout.moved {
            let old = &self.elf.sections[index];
            self.edits.push(Edit::Write(self.layout.shifted(old.offset), vec![0; old.size as usize]));
        }
        for &index in &self.layout.moved {
            self.edits
                .push(Edit::Copy(self.elf.sections[index].file_range(), self.layout.sections[index].offset));
        }
    }

    fn fix_symbols(&mut self) -> Result<()> {
        let elf = self.elf;
        for table in elf.sections.iter().filter(|section| section.holds_symbols()) {
            let symbols = elf.array(table).map(|symbol| self.new_symbol(symbol));
            let symbols = symbols.collect::<Result<Vec<_>>>()?;
            if symbols.as_bytes() != elf.content(table) {
                self.patch(table.offset, &symbols[..]);
            }
        }
        Ok(())
    }

    fn new_symbol(&self, mut symbol: Symbol) -> Result<Symbol> {
        let index = usize::from(symbol.shndx);
        // An absolute symbol, for one, has a number that is no section's.
        let Some(old) = self.elf.sections.get(index) else { return Ok(symbol) };
        symbol.shndx = self.new_indices[index];
        if index != self.replacement.section || symbol.kind() == STT_SECTION {
            // Symbols such as __ehdr_start name a section that they lie outside of.
            if (old.addr..=old.addr + old.size).contains(&symbol.value) {
                symbol.value = symbol.value - old.addr + self.layout.sections[index].addr;
            }
        } else {
            if let Some(container) = self.container_at(symbol.value)
                && symbol.size > 0
                && !container.stays()
            {
                symbol.size = container.new_len();
            }
            let Some(value) = self.new_symbol_value(symbol.value) else {
                return unsupported(format!(
                    "a symbol at {:#x} is in the middle of {}",
                    symbol.value,
                    self.elf.name(old)
                ));
            };
            symbol.value = value;
        }
        Ok(symbol)
    }

    fn fix_pointers(&mut self) -> Result<()> {
        let Replacement { sites, ends, .. } = self.replacement;
        let replaced = self.section().addresses();
        // A pointer into a moved section is looked for only so that it is refused.
        let wanted = |target: u64| replaced.contains(&target) || self.is_in_moved_section(target);
        let pointers = self.elf.pointers(wanted, &[sites, ends].concat())?;
        let ends: BTreeSet<u64> = ends.iter().copied().collect();
        for pointer in pointers {
            self.fix_pointer(pointer, ends.contains(&pointer.site))?;
        }
        Ok(())
    }

    /// `is_end` says that the pointer holds the end of a container.
    fn fix_pointer(&mut self, pointer: Pointer, is_end: bool) -> Result<()> {
        let Pointer { site, target: old_target, addend } = pointer;
        let refuse = || {
            unsupported(format!(
                "the pointer at {site:#x} leads to {old_target:#x}, in the middle of bytes that would move"
            ))
        };
        if self.section().addresses().contains(&site) {
            return refuse();
        }
        let Some(target) = self.new_target(old_target, is_end) else { return refuse() };
        if let Some(addend) = addend {
            let Some(base) = self.new_symbol_value(addend.base) else { return refuse() };
            self.patch(addend.offset, &target.wrapping_sub(base));
        }
        // With a relocation, GNU ld also stores the value in place, while lld leaves zero.
        if let Some((offset, stored)) = self.elf.word_at(site)
            && stored == old_target
        {
            self.patch(offset, &target);
        }
        Ok(())
    }

    /// The address that a pointer must hold in place of `old`. There is none amid bytes that change.
    fn new_target(&self, old: u64, is_end: bool) -> Option<u64> {
        let start = self.section().addr;
        let new_offset = if is_end {
            ending_at(self.replacement.moves, old.wrapping_sub(start)).map(|container| container.to.end)
        } else {
            self.container_at(old).map(|container| container.to.start)
        };
        match new_offset {
            Some(offset) => Some(self.new_start() + offset),
            None if self.stays(old) => Some(old),
            None => None,
        }
    }

    /// Leads the dynamic tags to the tables that have moved.
    fn fix_dynamic(&mut self) {
        let elf = self.elf;
        for (offset, record) in elf.dynamic() {
            if locates_movable_table(record.tag)
                && let Some(&index) = self.moved_by_address.get(&record.value)
            {
                let address = self.layout.sections[index].addr;
                self.patch(offset + offset_of!(Dynamic, value) as u64, &address);
            }
        }
    }

    fn new_index(&self, old: u32) -> Result<u16> {
        match self.new_indices.get(old as usize) {
            Some(&new) => Ok(new),
            None => damaged(format!("a header refers to section {old}, which does not exist")),
        }
    }

    /// The section headers in their new order, and with the new indices of those that they refer to.
    fn section_headers(&self) -> Result<Vec<Section>> {
        let is_renumbered = !self.layout.order.is_sorted();
        let mut sections = Vec::new();
        for &index in &self.layout.order {
            let mut section = self.layout.sections[index];
            if is_renumbered && matches!(section.kind, SHT_GROUP | SHT_SYMTAB_SHNDX) {
                return unsupported(format!("{} holds section numbers", self.elf.name(&section)));
            }
            section.link = self.new_index(section.link)?.into();
            let info_is_index =
                matches!(section.kind, SHT_RELA | SHT_REL) || section.flags & SHF_INFO_LINK != 0;
            if info_is_index {
                section.info = self.new_index(section.info)?.into();
            }
            sections.push(section);
        }
        Ok(sections)
    }

    fn write_headers(&mut self) -> Result<()> {
        let sections = self.section_headers()?;
        let old = self.elf.header;
        let header = Header {
            phoff: self.layout.shifted(old.phoff),
            shoff: self.layout.shifted(old.shoff),
            phnum: self.layout.segments.len() as u16,
            shstrndx: self.new_index(old.shstrndx.into())?,
            ..old
        };
        self.edits.extend([
            Edit::Write(0, header.as_bytes().to_vec()),
            Edit::Write(header.phoff, self.layout.segments.as_bytes().to_vec()),
            Edit::Write(header.shoff, sections.as_bytes().to_vec()),
        ]);
        Ok(())
    }
}
