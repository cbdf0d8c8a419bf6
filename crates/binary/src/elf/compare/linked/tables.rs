//! Compares tags, symbols and relocations.

use super::{Files, Pair};
use crate::elf::compare::Extent;
use crate::elf::dynamic::locates_movable_table;
use crate::elf::raw::*;
use crate::elf::{Elf, string};
use zerocopy::{FromBytes, IntoBytes};

impl Files<'_> {
    pub(super) fn compare_tables(&mut self) {
        for table in &self.tables {
            let Pair { before, after } = table;
            let differing = match before.kind {
                SHT_DYNAMIC => self.differing_tag(table),
                SHT_DYNSYM => self.differing_symbol(table),
                SHT_RELA => self.differing_relocation(table),
                _ if self.old.content(before) != self.new.content(after) => Some(self.old.name(before)),
                _ => None,
            };
            if let Some(what) = differing {
                self.found.push(format!("{what} differs"));
            }
        }
    }

    /// The first old record of a table that is not the `same` as the new one in its place.
    fn first_differing<T: FromBytes>(&self, table: &Pair, same: impl Fn(&T, &T) -> bool) -> Option<T> {
        let mut pairs = self.old.array(&table.before).zip(self.new.array(&table.after));
        let (record, _) = pairs.find(|(old, new)| !same(old, new))?;
        Some(record)
    }

    fn differing_tag(&self, table: &Pair) -> Option<String> {
        let record = self.first_differing::<Dynamic>(table, |old, new| {
            let value = if locates_movable_table(old.tag) { self.new_address(old.value) } else { old.value };
            new.tag == old.tag && new.value == value
        })?;
        Some(format!("the dynamic tag {:#x}", record.tag))
    }

    fn differing_symbol(&self, table: &Pair) -> Option<String> {
        let symbol = self.first_differing::<Symbol>(table, |&old, &new| {
            as_loader_sees(self.expected_symbol(old)).as_bytes() == as_loader_sees(new).as_bytes()
        })?;
        let names = self.old.section(table.before.link).map(|names| self.old.content(names));
        let name = string(names.unwrap_or_default(), symbol.name.into());
        Some(format!("the dynamic symbol {}", name.escape_ascii()))
    }

    fn expected_symbol(&self, symbol: Symbol) -> Symbol {
        let index = usize::from(symbol.shndx);
        let Some(section) = self.old.sections.get(index) else { return symbol };
        let offset = symbol.value.wrapping_sub(section.addr);
        if let Some(rewritten) = self.expected.rewritten(index) {
            let start = self.new.sections[rewritten.new].addr;
            if offset > section.size {
                return symbol;
            }
            if symbol.kind() == STT_SECTION {
                return Symbol { value: start + offset, ..symbol };
            }
            let extent = rewritten.new_extent(Extent { offset, size: symbol.size }, self.old, self.new);
            return Symbol { value: start + extent.offset, size: extent.size, ..symbol };
        }
        match self.tables_by_address.at(section.addr) {
            Some(Pair { before, after }) if before.addr == section.addr && offset <= before.size => {
                Symbol { value: after.addr + offset, ..symbol }
            }
            _ => symbol,
        }
    }

    fn differing_relocation(&self, table: &Pair) -> Option<String> {
        let rela = self.first_differing::<Rela>(table, |old, new| {
            let expected = match self.expected.pointers.get(&old.offset) {
                Some(&moved) => Some(moved),
                None => target(self.old, &table.before, old),
            };
            (old.offset, old.kind, old.symbol) == (new.offset, new.kind, new.symbol)
                && target(self.new, &table.after, new) == expected
        })?;
        Some(format!("the relocation at {:#x}", rela.offset))
    }
}

/// Sections may be renumbered. The loader asks of a section number only whether it is "undefined" or a
/// special one, so all the others count as 1.
fn as_loader_sees(symbol: Symbol) -> Symbol {
    let is_index = symbol.shndx != SHN_UNDEF && symbol.shndx < SHN_LORESERVE;
    if is_index { Symbol { shndx: 1, ..symbol } } else { symbol }
}

/// The addend, plus the address of the symbol if this file defines it. There is none if the symbol
/// does not exist.
fn target(elf: &Elf, table: &Section, rela: &Rela) -> Option<u64> {
    if rela.symbol == 0 {
        return Some(rela.addend);
    }
    let base = elf.defined_at(table, rela.symbol).ok()?;
    Some(base.unwrap_or(0).wrapping_add(rela.addend))
}
