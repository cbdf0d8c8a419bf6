//! An ELF file as a [`Binary`].

use crate::elf::Elf;
use crate::elf::raw::*;
use crate::{
    Appended, Binary, Error, Expected, Move, Plan, Reference, Replacement, Result, Search, SectionInfo,
    SymbolInfo,
};
use object::BinaryFormat;
use std::collections::{BTreeMap, BTreeSet};

impl Binary for Elf<'_> {
    fn format(&self) -> BinaryFormat {
        BinaryFormat::Elf
    }

    fn is_linked(&self) -> bool {
        self.header.kind != ET_REL
    }

    fn is_signed(&self) -> bool {
        false
    }

    fn page_size(&self) -> u64 {
        let least = self.appended().map_or(1, |appended| appended.alignment);
        self.loads().map(|(_, load)| load.align).fold(least, u64::max)
    }

    fn check_supported(&self) -> Result<()> {
        self.check_agreement()
    }

    fn appended(&self) -> Option<Appended> {
        let sections = self.sections.iter().map(|section| section.file_range());
        let segments = self.segments.iter().map(|segment| segment.file_range());
        let parts = sections.chain(segments).chain(self.all_headers()).filter(|range| !range.is_empty());
        let end = parts.map(|range| range.end).max()?;
        Appended::find(self.data, end..self.data.len() as u64)
    }

    fn library_names(&self) -> Result<Vec<&[u8]>> {
        Elf::library_names(self)
    }

    fn code(&self) -> Vec<&[u8]> {
        let code = self.sections.iter().filter(|section| section.flags & SHF_EXECINSTR != 0);
        code.map(|section| self.content(section)).collect()
    }

    fn strippable(&self) -> Vec<&[u8]> {
        self.strippable_sections().into_iter().map(|index| self.content(&self.sections[index])).collect()
    }

    fn section_info(&self, section: usize) -> SectionInfo {
        let section = &self.sections[section];
        SectionInfo {
            name: self.name(section),
            addresses: section.addresses(),
            alignment: section.align,
            is_loaded: section.is_loaded(),
        }
    }

    fn is_named(&self, section: usize, name: &str) -> bool {
        self.name(&self.sections[section]) == name
    }

    fn sections_named(&self, name: &str) -> Result<Vec<(u64, &[u8])>> {
        let found = self.find(name)?.map(|index| &self.sections[index]);
        Ok(found.into_iter().map(|section| (section.addr, self.content(section))).collect())
    }

    fn pointers_at(&self, sites: &[u64]) -> Result<BTreeMap<u64, u64>> {
        Ok(self.pointers(|_| false, sites)?.iter().map(|pointer| (pointer.site, pointer.target)).collect())
    }

    fn pointers_into(&self, section: usize) -> Result<BTreeMap<u64, u64>> {
        let addresses = self.sections[section].addresses();
        let pointers = self.pointers(|target| addresses.contains(&target), &[])?;
        Ok(pointers.iter().map(|pointer| (pointer.site, pointer.target)).collect())
    }

    fn references(&self, search: Search) -> Vec<Option<Reference>> {
        Elf::references(self, search)
    }

    fn symbols(&self, section: usize) -> Result<Vec<SymbolInfo<'_>>> {
        let exported = self.exported_names()?;
        let describe = |(symbol, name): (Symbol, _)| {
            if self.is_linked() {
                SymbolInfo { name: Some(name), address: symbol.value, is_exported: exported.contains(name) }
            } else {
                let address = self.sections[section].addr.wrapping_add(symbol.value);
                SymbolInfo { name: Some(name), address, is_exported: symbol.binding() != STB_LOCAL }
            }
        };
        Ok(self.symbols_in(section)?.into_iter().map(describe).collect())
    }

    fn shared_names(&self) -> Result<BTreeSet<&[u8]>> {
        self.exported_names()
    }

    fn referring_sections(&self, section: usize) -> Result<Vec<usize>> {
        Ok(self.relocations_into(section)?.iter().map(|relocation| relocation.section).collect())
    }

    fn has_room(&self, section: usize, len: u64) -> bool {
        len <= self.sections[section].size
    }

    fn plan(&self, replacement: Replacement) -> Result<Plan> {
        Elf::plan(self, replacement)
    }

    fn plan_strip(&self) -> Result<Option<Plan>> {
        Elf::plan_strip(self)
    }

    fn lost_section(&self, original: &[u8]) -> Result<Option<String>> {
        Ok(Elf::lost_section(self, &Elf::parse(original)?))
    }

    fn replace_in_object(&self, section: usize, content: &[u8], moves: &[Move]) -> Result<Vec<u8>> {
        Elf::replace_in_object(self, section, content, moves)
    }

    fn compare(&self, original: &[u8], expected: &Expected, done: &dyn Fn(&[u8])) -> Vec<Error> {
        match Elf::parse(original) {
            Ok(old) => self.differences(&old, expected, done).into_iter().map(Error::Mismatch).collect(),
            Err(error) => vec![error],
        }
    }
}
