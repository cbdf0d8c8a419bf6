//! Replaces a section of an object file, whose pointers are all relocations:
//! <https://gabi.xinuos.com/elf/06-reloc.html>.

use crate::elf::raw::*;
use crate::elf::{Elf, Sections};
use crate::plan::starting_at;
use crate::{Move, Result, unsupported};
use std::borrow::Cow;
use zerocopy::IntoBytes;

/// A relocation of an object file that leads into a section.
#[derive(Debug, Clone, Copy)]
pub struct Incoming {
    /// The index of the section that holds the address.
    pub section: usize,
    /// Where in that section.
    pub offset: u64,
    /// The symbol's value plus the addend, counted from the start of the section that it leads into.
    pub target: u64,
}

impl Elf<'_> {
    /// The relocations of an object file whose symbol lies in section `index`.
    pub fn relocations_into(&self, index: usize) -> Result<Vec<Incoming>> {
        let mut found = Vec::new();
        for table in self.sections_of_kind(SHT_RELA) {
            // The caller indexes the sections with this.
            self.section(table.info)?;
            for rela in self.array::<Rela>(table) {
                let symbol = self.symbol(table, rela.symbol)?;
                if usize::from(symbol.shndx) == index {
                    let target = symbol.value.wrapping_add(rela.addend);
                    found.push(Incoming { section: table.info as usize, offset: rela.offset, target });
                }
            }
        }
        Ok(found)
    }

    /// The object file with `content` in place of section `index`. Every symbol and relocation that leads
    /// into the section must lead to the start of one of `moves`, which are in order.
    pub fn replace_in_object(&self, index: usize, content: &[u8], moves: &[Move]) -> Result<Vec<u8>> {
        let replaced = Replaced { index, name: self.name(&self.sections[index]), moves };
        let Some(symbol_table) = self.sections.iter().position(|section| section.kind == SHT_SYMTAB) else {
            return unsupported("the object has no symbol table");
        };
        if index >= SHN_LORESERVE.into() {
            return unsupported(format!("{} has an extended section number", replaced.name));
        }
        let old_symbols: Vec<Symbol> = self.array(&self.sections[symbol_table]).collect();
        let new_symbols = old_symbols.iter().map(|&symbol| replaced.new_symbol(symbol));
        let new_symbols = new_symbols.collect::<Result<Vec<_>>>()?;

        let mut sections = Sections::new(self);
        for (header, bytes) in &mut sections.list {
            let is_unknown_form = matches!(header.kind, SHT_REL | SHT_CREL);
            let patches_replaced = header.kind == SHT_RELA && header.info as usize == index;
            if is_unknown_form || patches_replaced {
                return unsupported(format!("the relocations in {}", self.name(header)));
            }
            if header.kind == SHT_RELA {
                let relocations =
                    self.array(header).map(|rela| replaced.new_relocation(rela, &old_symbols, &new_symbols));
                let relocations = relocations.collect::<Result<Vec<_>>>()?;
                *bytes = Cow::Owned(relocations.as_bytes().to_vec());
            }
        }
        sections.set_content(symbol_table, new_symbols.as_bytes());
        sections.set_content(index, content);
        sections.write()
    }
}

/// The section that is replaced.
struct Replaced<'a> {
    index: usize,
    name: String,
    moves: &'a [Move],
}

impl Replaced<'_> {
    fn holds(&self, symbol: &Symbol) -> bool {
        usize::from(symbol.shndx) == self.index
    }

    /// The container that started at `offset`. The section's own start stays, with or without one.
    fn container_at(&self, offset: u64) -> Result<Move> {
        match starting_at(self.moves, offset) {
            Some(container) => Ok(container.clone()),
            None if offset == 0 => Ok(Move { from: 0..0, to: 0..0 }),
            None => unsupported(format!("a symbol or relocation leads into the middle of {}", self.name)),
        }
    }

    fn new_symbol(&self, mut symbol: Symbol) -> Result<Symbol> {
        if self.holds(&symbol) && symbol.kind() != STT_SECTION {
            let container = self.container_at(symbol.value)?;
            symbol.value = container.to.start;
            if symbol.size > 0 && !container.stays() {
                symbol.size = container.new_len();
            }
        }
        Ok(symbol)
    }

    /// The addend is the distance from the symbol to the container, and the two may move apart.
    fn new_relocation(&self, mut rela: Rela, old_symbols: &[Symbol], new_symbols: &[Symbol]) -> Result<Rela> {
        let index = rela.symbol as usize;
        if let Some(symbol) = old_symbols.get(index)
            && self.holds(symbol)
        {
            let container = self.container_at(symbol.value.wrapping_add(rela.addend))?;
            rela.addend = container.to.start.wrapping_sub(new_symbols[index].value);
        }
        Ok(rela)
    }
}
