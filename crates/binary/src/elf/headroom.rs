//! Makes room for one more program header, where the table already is.
//!
//! A table anywhere else does not survive GNU strip. The sections behind the table are ones that
//! only headers refer to, so they can slide along until the padding absorbs them. If something
//! immovable comes first, dynamic tables are evicted into the freed range instead. Notes always
//! stay at the front: core dumps and patchelf expect them in the first page.

use crate::elf::Elf;
use crate::elf::dynamic::MOVABLE_TABLES;
use crate::elf::ranges::{overlap, pages};
use crate::elf::raw::*;
use crate::{Result, Search, unsupported};
use std::collections::{BTreeMap, BTreeSet};

/// Sliding by the length of a program header keeps a section aligned to this, and to no more.
const MAX_SLID_ALIGN: u64 = 1 << SEGMENT_LEN.trailing_zeros();

/// How the names begin of the notes that toolchains add. These are found through their segment.
const TOOLCHAIN_NOTES: [&str; 5] =
    [".note.gnu.", ".note.ABI-tag", ".note.package", ".note.go.", ".note.android."];

/// Which sections give way to the longer table.
#[derive(Debug, Default)]
pub(crate) struct Headroom {
    /// Sections that move along by the length of one program header.
    pub slid: Vec<usize>,
    /// Sections that need a new home.
    pub evicted: Vec<usize>,
    /// There is none if the segment that holds the program headers is long enough.
    pub growth: Option<Growth>,
}

/// The length that the segment with the program headers needs.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Growth {
    /// Its index.
    pub segment: usize,
    pub len: u64,
}

/// What becomes of the dynamic tables that are in the way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Tables {
    Slide,
    Evict,
}

fn no_room<T>(why: &str) -> Result<T> {
    unsupported(format!("no room for another program header: {why}"))
}

impl Headroom {
    pub fn find(elf: &Elf) -> Result<Self> {
        Self::attempt(elf, Tables::Slide).or_else(|_| Self::attempt(elf, Tables::Evict))
    }

    /// Refuses to slide a note that the file itself reaches, as it may one that its source defines. The
    /// search reads all the code, so the usual notes are spared it. Section `replaced` is not searched.
    pub fn check_notes(&self, elf: &Elf, replaced: usize) -> Result<()> {
        let is_own_note = |section: &&Section| {
            let name = elf.name(section);
            section.kind == SHT_NOTE && !TOOLCHAIN_NOTES.iter().any(|prefix| name.starts_with(prefix))
        };
        let notes = Vec::from_iter(self.slid.iter().map(|&index| &elf.sections[index]).filter(is_own_note));
        if notes.is_empty() {
            return Ok(());
        }
        let addresses = Vec::from_iter(notes.iter().map(|note| note.addresses()));
        let search =
            Search { containers: &addresses, known: &BTreeSet::new(), foreign: &[replaced], done: &|_| {} };
        match elf.references(search).iter().position(Option::is_some) {
            Some(index) => no_room(&format!(
                "{} follows the table, and the file's own code may read it",
                elf.name(notes[index])
            )),
            None => Ok(()),
        }
    }

    fn attempt(elf: &Elf, tables: Tables) -> Result<Self> {
        let headers = elf.program_headers();
        let Some(load_index) = elf.load_holding(&headers) else {
            return no_room("the table is in no segment");
        };
        let tags = elf.tags();
        let mut behind: Vec<_> = elf.sections.iter().enumerate().collect();
        behind.retain(|(_, s)| !s.file_range().is_empty() && s.file_range().end > headers.end);
        behind.sort_by_key(|(_, section)| section.offset);

        let mut room = Self::default();
        // The file offset up to which the headers, and the sections slid so far, will reach.
        let mut end = headers.end + SEGMENT_LEN;
        for (index, section) in behind {
            if section.offset >= end {
                break;
            }
            let is_table = is_dynamic_table(section, &tags);
            let is_movable = section.offset >= headers.end
                && section.is_loaded()
                && elf.load_holding(&section.file_range()) == Some(load_index)
                && (is_table || elf.found_through_segment(section));
            if is_movable && is_table && tables == Tables::Evict {
                room.evicted.push(index);
            } else if is_movable && section.align <= MAX_SLID_ALIGN {
                room.slid.push(index);
                end = section.file_range().end + SEGMENT_LEN;
            } else {
                return no_room(&format!("{} follows the table and cannot move", elf.name(section)));
            }
        }
        if overlap(&(headers.end..end), &elf.section_headers()) {
            return no_room("the section headers follow the table");
        }
        if end > elf.segments[load_index].file_range().end {
            room.growth = Some(Growth::up_to(elf, load_index, end)?);
        }
        Ok(room)
    }
}

impl Growth {
    /// Lets the segment with that index reach the file offset `end`, if no other is in the way.
    fn up_to(elf: &Elf, segment: usize, end: u64) -> Result<Self> {
        let load = elf.segments[segment];
        let len = end - load.offset;
        let grown = Segment { filesz: len, memsz: len, ..load };
        let mapped = |segment: &Segment| pages(segment.addresses(), segment.align.max(1));
        let collides = |other: &Segment| {
            overlap(&other.file_range(), &grown.file_range()) || overlap(&mapped(other), &mapped(&grown))
        };
        let ends_in_zeros = load.memsz != load.filesz;
        if ends_in_zeros || elf.loads().any(|(index, other)| index != segment && collides(other)) {
            return no_room("the segment that holds the table cannot grow");
        }
        Ok(Self { segment, len })
    }
}

/// Whether a dynamic tag locates the section, and no other section along with it.
fn is_dynamic_table(section: &Section, tags: &BTreeMap<u64, u64>) -> bool {
    MOVABLE_TABLES.iter().any(|table| {
        section.kind == table.kind
            && tags.get(&table.tag) == Some(&section.addr)
            && table.size_tag.is_none_or(|size_tag| tags.get(&size_tag) == Some(&section.size))
    })
}
