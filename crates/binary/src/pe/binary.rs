//! A Windows file as a [`Binary`].

use super::{Coff, addresses, has_flag, is_named};
use crate::binary::is_debug_section;
use crate::error::fail;
use crate::references::{CodeModel, Finder, x86_64};
use crate::{
    Appended, Binary, Error, Expected, Move, Plan, Reference, Replacement, Result, Search, SectionInfo,
    SymbolInfo,
};
use object::pe::*;
use object::{BinaryFormat, LittleEndian as LE};
use std::collections::{BTreeMap, BTreeSet};

impl Binary for Coff<'_> {
    fn format(&self) -> BinaryFormat {
        BinaryFormat::Coff
    }

    fn is_linked(&self) -> bool {
        self.is_image()
    }

    fn is_signed(&self) -> bool {
        !self.directory(IMAGE_DIRECTORY_ENTRY_SECURITY).is_empty()
    }

    fn page_size(&self) -> u64 {
        let least = self.appended().map_or(1, |appended| appended.alignment);
        self.optional_header.map_or(least, |header| least.max(header.file_alignment.get(LE).into()))
    }

    fn check_supported(&self) -> Result<()> {
        if self.machine != IMAGE_FILE_MACHINE_AMD64 || (self.is_image() && self.optional_header.is_none()) {
            fail!(Unsupported, "a Windows file for machine {:#x}; only x86-64 is known", self.machine);
        }
        if self.is_image() && self.directory(IMAGE_DIRECTORY_ENTRY_BASERELOC).is_empty() {
            fail!(Unsupported, "it has no base relocations to show its pointers; link it with /FIXED:NO");
        }
        Ok(())
    }

    fn appended(&self) -> Option<Appended> {
        if !self.is_image() {
            return None;
        }
        Appended::find(self.data, self.unknown_overlay().ok()?)
    }

    fn library_names(&self) -> Result<Vec<&[u8]>> {
        Ok(self.imported_dlls())
    }

    fn code(&self) -> Vec<&[u8]> {
        let code = self.sections.iter().filter(|section| has_flag(section, IMAGE_SCN_MEM_EXECUTE));
        code.map(|section| self.content(section)).collect()
    }

    fn strippable(&self) -> Vec<&[u8]> {
        let debug = self.sections.iter().filter(|section| is_debug_section(&self.name(section)));
        debug.map(|section| self.content(section)).collect()
    }

    fn section_info(&self, section: usize) -> SectionInfo {
        let section = &self.sections[section];
        let image_alignment = self.optional_header.map(|header| header.section_alignment.get(LE).into());
        SectionInfo {
            name: self.name(section),
            addresses: addresses(section),
            alignment: image_alignment.unwrap_or(section.coff_alignment()),
            is_loaded: !has_flag(section, IMAGE_SCN_MEM_DISCARDABLE),
        }
    }

    fn is_named(&self, section: usize, name: &str) -> bool {
        is_named(&self.name(&self.sections[section]), name)
    }

    /// The linker makes several sections of one name if their parts have different flags.
    fn sections_named(&self, name: &str) -> Result<Vec<(u64, &[u8])>> {
        let found = self.sections.iter().filter(|section| is_named(&self.name(section), name));
        Ok(found.map(|section| (addresses(section).start, self.content(section))).collect())
    }

    fn pointers_at(&self, sites: &[u64]) -> Result<BTreeMap<u64, u64>> {
        Ok(sites.iter().filter_map(|&site| Some((site, self.pointer_at(site)?))).collect())
    }

    fn pointers_into(&self, section: usize) -> Result<BTreeMap<u64, u64>> {
        self.relocated_pointers(&addresses(&self.sections[section]))
    }

    /// Every stored address has a base relocation, so only the code is searched.
    fn references(&self, search: Search) -> Vec<Option<Reference>> {
        let model = CodeModel { fixed: false, got: None, has_image_base: true };
        let mut finder = Finder::new(search.containers);
        for section in self.sections.iter().filter(|section| has_flag(section, IMAGE_SCN_MEM_EXECUTE)) {
            x86_64::search(addresses(section).start, self.content(section), model, &mut finder);
            (search.done)(self.content(section));
        }
        finder.found
    }

    fn symbols(&self, section: usize) -> Result<Vec<SymbolInfo<'_>>> {
        let addresses = addresses(&self.sections[section]);
        if self.is_image() {
            let exports = self.exports().filter(|address| addresses.contains(address));
            return Ok(exports
                .map(|address| SymbolInfo { name: None, address, is_exported: true })
                .collect());
        }
        let symbols = self.symbols_in(section).into_values().map(|symbol| SymbolInfo {
            name: Some(symbol.name),
            address: addresses.start + symbol.value,
            is_exported: symbol.is_external,
        });
        Ok(symbols.collect())
    }

    fn shared_names(&self) -> Result<BTreeSet<&[u8]>> {
        Ok(BTreeSet::new())
    }

    fn referring_sections(&self, section: usize) -> Result<Vec<usize>> {
        Ok(self.relocations_into(section)?.iter().map(|relocation| relocation.section).collect())
    }

    fn has_room(&self, section: usize, len: u64) -> bool {
        let end = addresses(&self.sections[section]).start + len;
        self.sections.get(section + 1).is_none_or(|next| end <= addresses(next).start)
    }

    fn plan(&self, replacement: Replacement) -> Result<Plan> {
        super::plan::for_image(self, replacement)
    }

    fn plan_strip(&self) -> Result<Option<Plan>> {
        Ok(None)
    }

    fn lost_section(&self, _original: &[u8]) -> Result<Option<String>> {
        Ok(None)
    }

    fn replace_in_object(&self, section: usize, content: &[u8], moves: &[Move]) -> Result<Vec<u8>> {
        Ok(super::plan::for_object(self, section, content, moves)?.apply(self.data, content))
    }

    fn compare(&self, original: &[u8], expected: &Expected, done: &dyn Fn(&[u8])) -> Vec<Error> {
        let result = Coff::parse(original).and_then(|old| super::compare::check(&old, self, expected, done));
        Vec::from_iter(result.err())
    }
}
