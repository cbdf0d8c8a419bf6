//! The symbols of an object, or of an image from MinGW, and the relocations of an object.

use super::raw::*;
use super::{Coff, read, record, table};
use crate::elf::string;
use crate::error::{Result, fail};
use std::collections::BTreeMap;

/// Where a symbol's record has its value and its section's number. It begins with its name, and ends with
/// its storage class and the count of the auxiliary records that follow.
pub(super) const VALUE_AT: usize = 8;
pub(super) const SECTION_AT: usize = 12;
/// Where the auxiliary record of a section's own symbol has the checksum. It begins with the length.
pub(super) const CHECKSUM_AT: usize = 8;
/// The relocation that stores a whole address.
const ADDRESS_64: u16 = 1;
const STATIC: u8 = 3;

#[derive(Debug, Clone, Copy)]
pub struct Symbol<'a> {
    /// The file offset of its record.
    pub(super) at: usize,
    pub name: &'a [u8],
    /// Its offset in its section.
    pub value: u64,
    pub is_external: bool,
    /// Whether it stands for the section itself, and has a record with that one's length.
    pub(super) defines_section: bool,
}

/// A relocation of an object that leads into a section.
#[derive(Debug, Clone, Copy)]
pub struct Incoming {
    /// The index of the section that it applies to.
    pub section: usize,
    /// The value of its symbol.
    pub(super) base: u64,
    /// The file offset of its addend, and that addend, if it stores a whole address.
    pub(super) addend: Option<(usize, u64)>,
}

impl<'a> Coff<'a> {
    pub(super) fn symbol_len(&self) -> usize {
        if self.is_big { 20 } else { 18 }
    }

    /// The symbols that lie in section `index`, by their own number.
    pub fn symbols_in(&self, index: usize) -> BTreeMap<u32, Symbol<'a>> {
        let len = self.symbol_len();
        let mut found = BTreeMap::new();
        let mut at = self.symbols.start;
        while at < self.symbols.end {
            let bytes = &self.data[at..at + len];
            let (class, auxiliary_count) = (bytes[len - 2], usize::from(bytes[len - 1]));
            let section = if self.is_big {
                read::<u32>(bytes, SECTION_AT)
            } else {
                read::<u16>(bytes, SECTION_AT).map(u32::from)
            };
            let next = at + (1 + auxiliary_count) * len;
            // Sections are numbered from 1.
            if section == Some(index as u32 + 1) {
                let name = match read::<[u32; 2]>(bytes, 0) {
                    Some([0, offset]) => self.long_name(offset as usize),
                    _ => string(&bytes[..VALUE_AT], 0),
                };
                let value = read::<u32>(bytes, VALUE_AT).map_or(0, u64::from);
                let defines_section =
                    class == STATIC && auxiliary_count > 0 && value == 0 && next <= self.symbols.end;
                let symbol = Symbol { at, name, value, is_external: class == EXTERNAL, defines_section };
                found.insert(((at - self.symbols.start) / len) as u32, symbol);
            }
            at = next;
        }
        found
    }

    pub(super) fn relocations(&self, section: &Section) -> Result<Vec<Relocation>> {
        const WHAT: &str = "a section's relocations";
        let offset = section.relocations_offset as usize;
        if section.flags & MANY_RELOCATIONS == 0 || section.relocation_count < u16::MAX {
            return table(self.data, offset, section.relocation_count.into(), WHAT);
        }
        let count = record::<Relocation>(self.data, offset, WHAT)?.offset.saturating_sub(1);
        table(self.data, offset + size_of::<Relocation>(), count as usize, WHAT)
    }

    /// The relocations of an object whose symbol lies in section `index`.
    pub fn relocations_into(&self, index: usize) -> Result<Vec<Incoming>> {
        let symbols = self.symbols_in(index);
        let mut found = Vec::new();
        for (holder, section) in self.sections.iter().enumerate() {
            for Relocation { offset, symbol, kind } in self.relocations(section)? {
                let Some(symbol) = symbols.get(&symbol) else { continue };
                let mut addend = None;
                if kind == ADDRESS_64 {
                    let Some(stored) = read(self.content(section), offset as usize) else {
                        fail!(Damaged, "a relocation lies outside of {}", self.name(section))
                    };
                    addend = Some((section.offset as usize + offset as usize, stored));
                }
                found.push(Incoming { section: holder, base: symbol.value, addend });
            }
        }
        Ok(found)
    }
}
