//! Checks that the section headers describe what the dynamic loader will see.
//!
//! The loader reads only the program headers and the dynamic tags, while a rewrite goes by sections.
//! Where the two differ, a rewrite would update one table and leave the loader with another.
//! The tags are listed at <https://gabi.xinuos.com/elf/08-dynamic.html>.

use crate::elf::Elf;
use crate::elf::dynamic::{MOVABLE_TABLES, OTHER_TABLES, Table};
use crate::elf::raw::*;
use crate::{Result, unsupported};
use std::collections::BTreeMap;

/// The sections that are loaded from the file, by their address.
type Loaded<'a> = BTreeMap<u64, &'a Section>;

fn disagree<T>(what: impl std::fmt::Display) -> Result<T> {
    unsupported(format!("the section headers do not describe what the loader sees: {what}"))
}

impl Elf<'_> {
    /// Refuses a linked file whose section headers and dynamic tags or segments disagree.
    pub fn check_agreement(&self) -> Result<()> {
        if self.header.kind == ET_REL {
            return Ok(());
        }
        let mut loaded = Loaded::new();
        for section in self.sections.iter().filter(|section| section.has_loaded_bytes()) {
            if self.offset_of(section.addr, section.size) != Some(section.offset) {
                return disagree(format_args!("no segment loads {} at its address", self.name(section)));
            }
            loaded.insert(section.addr, section);
        }
        let segments = self.segments.iter().filter(|segment| segment.kind == PT_DYNAMIC);
        let sections = self.sections_of_kind(SHT_DYNAMIC);
        if !segments.map(|segment| segment.vaddr).eq(sections.map(|section| section.addr)) {
            return disagree("the dynamic segment is not the dynamic section");
        }
        let Some(dynamic) = self.dynamic_section() else { return Ok(()) };
        if !self.array::<Dynamic>(dynamic).any(|record| record.tag == DT_NULL) {
            return disagree("the dynamic tags go on past their section");
        }
        let tags = self.tags();
        self.check_tables(&tags, &loaded)?;
        check_names_len(&tags, &loaded)?;
        self.check_links(&tags, &loaded)
    }

    /// Each tag must lead to a section, and each section that a rewrite reads must have its tag.
    fn check_tables(&self, tags: &BTreeMap<u64, u64>, loaded: &Loaded) -> Result<()> {
        let mut unclaimed = loaded.clone();
        for table in MOVABLE_TABLES.iter().chain(&OTHER_TABLES) {
            for address in sections_of(table, tags, loaded)? {
                unclaimed.remove(&address);
            }
        }
        for section in unclaimed.values() {
            if matches!(section.kind, SHT_RELA | SHT_RELR | SHT_DYNSYM) {
                return disagree(format_args!("no dynamic tag leads to {}", self.name(section)));
            }
        }
        Ok(())
    }

    /// A section must take its names or its symbols from the table that the loader takes them from.
    fn check_links(&self, tags: &BTreeMap<u64, u64>, loaded: &Loaded) -> Result<()> {
        for section in loaded.values().filter(|section| section.link != 0) {
            let tag = match section.kind {
                SHT_DYNAMIC | SHT_DYNSYM => DT_STRTAB,
                SHT_RELA => DT_SYMTAB,
                _ => continue,
            };
            if tags.get(&tag) != Some(&self.section(section.link)?.addr) {
                return disagree(format_args!("{} is linked to another table", self.name(section)));
            }
        }
        Ok(())
    }
}

/// Names beyond the end of their section would be left behind when it moves.
fn check_names_len(tags: &BTreeMap<u64, u64>, loaded: &Loaded) -> Result<()> {
    let names = tags.get(&DT_STRTAB).and_then(|address| loaded.get(address));
    match (names, tags.get(&DT_STRSZ)) {
        (Some(names), Some(&len)) if len > names.size => disagree("DT_STRSZ goes on past its section"),
        _ => Ok(()),
    }
}

/// The addresses of the sections that make up a table. One tag may span several, as `DT_RELA` does
/// when it takes in `.rela.plt`.
fn sections_of(table: &Table, tags: &BTreeMap<u64, u64>, loaded: &Loaded) -> Result<Vec<u64>> {
    let Some(&start) = tags.get(&table.tag) else { return Ok(Vec::new()) };
    let len = match table.size_tag {
        Some(size_tag) => tags.get(&size_tag).copied().unwrap_or(0),
        // Only its first byte is known, so it is the one section that starts there.
        None => 1,
    };
    let end = start.saturating_add(len);
    let mut addresses = Vec::new();
    let mut next = start;
    while next < end {
        match loaded.get(&next) {
            Some(section) if section.kind == table.kind => {
                addresses.push(next);
                next += section.size;
            }
            _ => return disagree(format_args!("{} leads to no section of its type", table.name)),
        }
    }
    if table.size_tag.is_some() && next != end {
        return disagree(format_args!("{} and its section differ in size", table.name));
    }
    Ok(addresses)
}
