//! Compares two linked files as the dynamic loader maps them: segments, bytes, tags, symbols and
//! relocations.

mod memory;
mod segments;
mod tables;

use super::Expected;
use crate::elf::Elf;
use crate::elf::dynamic::MOVABLE_TABLES;
use crate::elf::ranges::ByAddress;
use crate::elf::raw::*;
use std::collections::BTreeMap;

pub(super) fn differences(old: &Elf, new: &Elf, expected: &Expected, done: &dyn Fn(&[u8])) -> Vec<String> {
    let mut found = Vec::new();
    let tables = pair_tables(old, new, &mut found);
    let loaded = || old.sections.iter().filter(|section| section.has_loaded_bytes());
    let mut files = Files {
        old,
        new,
        expected,
        tables_by_address: ByAddress::new(tables.iter().copied(), |table| table.before.addresses()),
        tables,
        old_sections: ByAddress::new(loaded(), |section| section.addresses()),
        old_code: ByAddress::new(loaded().filter(|section| section.is_code()), |section| section.addresses()),
        found,
    };
    files.compare_segments();
    files.compare_tables();
    files.compare_memory(done);
    files.found
}

/// A section's header in each of the two files.
#[derive(Debug, Clone, Copy)]
struct Pair {
    before: Section,
    after: Section,
}

/// A comparison under way.
struct Files<'a> {
    old: &'a Elf<'a>,
    new: &'a Elf<'a>,
    expected: &'a Expected,
    /// The sections that only headers and tags lead to, and that may thus move.
    tables: Vec<Pair>,
    /// The same, by their old address.
    tables_by_address: ByAddress<Pair>,
    /// The old file's sections that have loaded bytes, and those of them that are code.
    old_sections: ByAddress<&'a Section>,
    old_code: ByAddress<&'a Section>,
    /// The differences so far.
    found: Vec<String>,
}

/// The loaded sections that may move, by type and name.
fn movable(elf: &Elf) -> BTreeMap<(u32, String), Section> {
    let mut found = BTreeMap::new();
    for section in elf.sections.iter().filter(|section| section.is_loaded() && section.size > 0) {
        let is_table = MOVABLE_TABLES.iter().any(|table| table.kind == section.kind);
        if is_table || elf.found_through_segment(section) {
            found.insert((section.kind, elf.name(section)), *section);
        }
    }
    found
}

/// The movable sections that both files have. Each of the old file's others adds to what was `found`.
fn pair_tables(old: &Elf, new: &Elf, found: &mut Vec<String>) -> Vec<Pair> {
    let candidates = movable(new);
    let mut tables = Vec::new();
    for (key, before) in movable(old) {
        match candidates.get(&key) {
            Some(&after) if after.size == before.size => tables.push(Pair { before, after }),
            _ => found.push(format!("{} is missing, or of another size", old.name(&before))),
        }
    }
    tables
}

impl Files<'_> {
    /// The new address of what was at `address`. Only what is in a table may have moved.
    fn new_address(&self, address: u64) -> u64 {
        match self.tables_by_address.at(address) {
            Some(table) => table.after.addr + (address - table.before.addr),
            None => address,
        }
    }
}
