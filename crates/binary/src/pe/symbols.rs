//! The symbols of an object, or of an image from MinGW, and the relocations of an object.

use super::{Coff, has_flag, raw_range, read, table};
use crate::elf::string;
use crate::error::{Result, fail};
use object::pe::*;
use object::{LittleEndian as LE, U64};
use std::collections::BTreeMap;
use std::mem::offset_of;

/// These fields have the same offsets in a big object's symbols.
pub(super) const VALUE_AT: usize = offset_of!(ImageSymbol, value);
pub(super) const SECTION_NUMBER_AT: usize = offset_of!(ImageSymbol, section_number);
/// The fields of the auxiliary record that follows a section's own symbol.
pub(super) const LENGTH_AT: usize = offset_of!(ImageAuxSymbolSection, length);
pub(super) const CHECK_SUM_AT: usize = offset_of!(ImageAuxSymbolSection, check_sum);

#[derive(Debug, Clone, Copy)]
pub(super) struct SectionSymbol<'a> {
    /// The file offset of its record.
    pub at: usize,
    pub name: &'a [u8],
    /// Its offset in its section.
    pub value: u64,
    pub is_external: bool,
    /// The file offset of its auxiliary record, if it stands for the section itself.
    pub definition_at: Option<usize>,
}

/// A relocation of an object that leads into a section.
#[derive(Debug, Clone, Copy)]
pub(super) struct IncomingRelocation {
    /// The index of the section that it applies to.
    pub section: usize,
    /// The value of its symbol.
    pub base: u64,
    /// The file offset of its addend, and that addend, if it stores a whole address.
    pub addend: Option<(usize, u64)>,
}

impl<'a> Coff<'a> {
    pub(super) fn symbol_len(&self) -> usize {
        if self.is_big { size_of::<ImageSymbolEx>() } else { size_of::<ImageSymbol>() }
    }

    /// The symbol at a file offset, in the form that a big object has.
    fn symbol_at(&self, at: usize) -> Option<ImageSymbolEx> {
        let table = &self.data[..self.symbol_table.end];
        if self.is_big {
            return read(table, at).copied();
        }
        let &ImageSymbol { name, value, section_number, typ, storage_class, number_of_aux_symbols } =
            read(table, at)?;
        let section_number = SymbolSection(section_number.get(LE).into()).into();
        Some(ImageSymbolEx { name, value, section_number, typ, storage_class, number_of_aux_symbols })
    }

    /// The symbols that lie in section `index`, by their own index.
    pub(super) fn symbols_in(&self, index: usize) -> BTreeMap<u32, SectionSymbol<'a>> {
        let len = self.symbol_len();
        let mut found = BTreeMap::new();
        let mut at = self.symbol_table.start;
        while let Some(record) = self.symbol_at(at) {
            let next = at + (1 + usize::from(record.number_of_aux_symbols)) * len;
            // Sections are numbered from 1.
            if record.section_number.get(LE).index() == Some(index as u32 + 1) {
                let name = match record.name {
                    [0, 0, 0, 0, offset @ ..] => self.long_name(u32::from_le_bytes(offset)),
                    _ => string(&self.data[at..at + VALUE_AT], 0),
                };
                let value = record.value.get(LE).into();
                let defines_section = record.storage_class == IMAGE_SYM_CLASS_STATIC
                    && record.number_of_aux_symbols > 0
                    && value == 0
                    && next <= self.symbol_table.end;
                let is_external = record.storage_class == IMAGE_SYM_CLASS_EXTERNAL;
                let definition_at = defines_section.then_some(at + len);
                let number = (at - self.symbol_table.start) / len;
                found.insert(number as u32, SectionSymbol { at, name, value, is_external, definition_at });
            }
            at = next;
        }
        found
    }

    pub(super) fn relocations(&self, section: &ImageSectionHeader) -> Result<&'a [ImageRelocation]> {
        const WHAT: &str = "a section's relocations";
        let offset = section.pointer_to_relocations.get(LE) as usize;
        let count = section.number_of_relocations.get(LE);
        if count < u16::MAX || !has_flag(section, IMAGE_SCN_LNK_NRELOC_OVFL) {
            return table(self.data, offset, count.into(), WHAT);
        }
        // The first record holds the count, which includes that record.
        let first: &ImageRelocation = &table(self.data, offset, 1, WHAT)?[0];
        let count = first.virtual_address.get(LE).saturating_sub(1);
        table(self.data, offset + size_of_val(first), count as usize, WHAT)
    }

    /// The relocations of an object whose symbol lies in section `index`.
    pub(super) fn relocations_into(&self, index: usize) -> Result<Vec<IncomingRelocation>> {
        let symbols = self.symbols_in(index);
        let mut found = Vec::new();
        for (holder, section) in self.sections.iter().enumerate() {
            for relocation in self.relocations(section)? {
                let Some(symbol) = symbols.get(&relocation.symbol_table_index.get(LE)) else { continue };
                let mut addend = None;
                if relocation.typ.get(LE) == IMAGE_REL_AMD64_ADDR64 {
                    let offset = relocation.virtual_address.get(LE) as usize;
                    let Some(stored) = read::<U64<LE>>(self.content(section), offset) else {
                        fail!(Damaged, "a relocation lies outside of {}", self.name(section))
                    };
                    addend = Some((raw_range(section).start + offset, stored.get(LE)));
                }
                found.push(IncomingRelocation { section: holder, base: symbol.value, addend });
            }
        }
        Ok(found)
    }
}
