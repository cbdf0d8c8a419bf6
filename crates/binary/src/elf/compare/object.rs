//! Compares two object files as a linker reads them: section by section.

use super::{Expected, Extent};
use crate::elf::Elf;
use crate::elf::raw::*;
use zerocopy::IntoBytes;

pub(super) fn differences(old: &Elf, new: &Elf, expected: &Expected) -> Vec<String> {
    if old.sections.len() != new.sections.len() {
        return vec!["the number of sections differs".into()];
    }
    let files = ObjectFiles { old, new, expected, old_symbols: symbols(old), new_symbols: symbols(new) };
    let differing = (1..old.sections.len()).filter(|&index| !files.same_section(index));
    differing.map(|index| format!("{} differs", old.name(&old.sections[index]))).collect()
}

fn symbols(elf: &Elf) -> Vec<Symbol> {
    match elf.sections_of_kind(SHT_SYMTAB).next() {
        Some(table) => elf.array(table).collect(),
        None => Vec::new(),
    }
}

struct ObjectFiles<'a> {
    old: &'a Elf<'a>,
    new: &'a Elf<'a>,
    expected: &'a Expected,
    old_symbols: Vec<Symbol>,
    new_symbols: Vec<Symbol>,
}

impl ObjectFiles<'_> {
    fn same_section(&self, index: usize) -> bool {
        let before = &self.old.sections[index];
        let after = &self.new.sections[index];
        // All of the header but its offset and size.
        let shape = |s: &Section| (s.name, s.kind, s.flags, s.addr, s.link, s.info, s.align, s.entsize);
        if shape(before) != shape(after) {
            return false;
        }
        if self.expected.rewritten(index).is_some() {
            return true;
        }
        if before.size != after.size {
            return false;
        }
        match before.kind {
            SHT_SYMTAB => {
                let mut pairs = self.old_symbols.iter().zip(&self.new_symbols);
                pairs.all(|(before, after)| self.expected_symbol(*before).as_bytes() == after.as_bytes())
            }
            SHT_RELA => {
                let mut pairs = self.old.array::<Rela>(before).zip(self.new.array::<Rela>(after));
                pairs.all(|(before, after)| self.same_relocation(&before, &after))
            }
            _ => self.old.content(before) == self.new.content(after),
        }
    }

    fn expected_symbol(&self, symbol: Symbol) -> Symbol {
        if symbol.kind() == STT_SECTION {
            return symbol;
        }
        let extent = self.new_extent(symbol.shndx, Extent { offset: symbol.value, size: symbol.size });
        Symbol { value: extent.offset, size: extent.size, ..symbol }
    }

    /// What some bytes of the section with this index must have become.
    fn new_extent(&self, section: u16, extent: Extent) -> Extent {
        match self.expected.rewritten(section.into()) {
            Some(rewritten) => rewritten.new_extent(extent, self.old, self.new),
            None => extent,
        }
    }

    /// The addend may differ, so long as the relocation leads to the same thing.
    fn same_relocation(&self, before: &Rela, after: &Rela) -> bool {
        if (before.offset, before.kind, before.symbol) != (after.offset, after.kind, after.symbol) {
            return false;
        }
        let index = before.symbol as usize;
        let (Some(old), Some(new)) = (self.old_symbols.get(index), self.new_symbols.get(index)) else {
            return before.addend == after.addend;
        };
        let target = Extent { offset: old.value.wrapping_add(before.addend), size: 0 };
        self.new_extent(old.shndx, target).offset == new.value.wrapping_add(after.addend)
    }
}
