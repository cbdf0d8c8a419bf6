//! What the fuzzer and the seeded test do with each input.
//!
//! The fuzz target includes this file by its path, so it uses only std, `kernpress_binary` and `zerocopy`.

#[path = "fixtures.rs"]
#[allow(dead_code, reason = "the fuzz target uses only a part")]
pub mod fixtures;
#[path = "shrink.rs"]
pub mod shrink;

use fixtures::{GPU_LAST, JOINED, Linked, Pointers, SEPARATE};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::*;
use kernpress_binary::{Expected, Move, Search};
use shrink::Shrink;
use std::collections::BTreeSet;
use std::ops::Range;

/// What a container that is free to move is cut to.
const SHORT_LEN: u64 = 16;
/// Bounds on this file's own work, some of which is quadratic.
const MAX_FILE_LEN: usize = 1 << 20;
const MAX_POINTERS: usize = 256;

/// Small files of each kind and layout.
pub fn planner_seeds() -> Vec<Vec<u8>> {
    let linked = [
        SEPARATE,
        JOINED,
        GPU_LAST,
        Linked { pointers: Pointers::Symbolic, ..JOINED },
        Linked { pointers: Pointers::Packed, ..SEPARATE },
        Linked { pointers: Pointers::Fixed, ..JOINED },
        Linked { pointers: Pointers::Fixed, machine: EM_AARCH64, ..SEPARATE },
        Linked { pointers: Pointers::RelativeOverZeros, machine: EM_AARCH64, ..JOINED },
    ];
    linked.into_iter().map(Linked::build).chain([fixtures::object_file()]).collect()
}

/// Shrinks the largest data section of any bytes that pass for an ELF file.
///
/// Any step may refuse. None may panic, a plan must stay inside both files, and a result that the
/// comparison accepts must have its pointers and its code intact.
pub fn planner(file: &[u8]) {
    shrink_and_check(file);
}

/// The same. Returns the new file, if it was accepted.
pub fn shrink_and_check(file: &[u8]) -> Option<Vec<u8>> {
    if file.len() > MAX_FILE_LEN {
        return None;
    }
    let old = Elf::parse(file).ok()?;
    // These may refuse a file that can still shrink. It matters only that they return.
    let _ = (old.library_names(), old.exported_names());
    old.check_agreement().ok()?;
    let from_itself = old.differences(&old, &Expected::default(), &|_| {});
    assert!(from_itself.is_empty() || !is_tidy(&old), "the file differs from itself: {from_itself:?}");

    let shrink = choose(&old)?;
    let new_file = shrink.apply(file).ok()?;
    let new = Elf::parse(&new_file).ok()?;
    new.check_agreement().ok()?;
    let expected = shrink.expected(&old, &new)?;
    if !new.differences(&old, &expected, &|_| {}).is_empty() {
        return None;
    }
    if is_tidy(&old) {
        assert_intact(&old, &new, &shrink, &expected);
    }
    Some(new_file)
}

/// Takes each place that something points at for the start of a container.
fn choose(elf: &Elf) -> Option<Shrink> {
    let is_data = |section: &Section| section.kind == SHT_PROGBITS && section.size > 0 && !section.is_code();
    let candidates = elf.sections.iter().enumerate().skip(1).filter(|(_, section)| is_data(section));
    let (index, section) = candidates.max_by_key(|(_, section)| section.size)?;
    let mut offsets = BTreeSet::from([0]);
    let mut sites = Vec::new();
    if elf.header.kind == ET_REL {
        offsets.extend(elf.relocations_into(index).ok()?.iter().map(|relocation| relocation.target));
    } else {
        let is_inside = |address: u64| section.addresses().contains(&address);
        for pointer in elf.pointers(is_inside, &unrelocated_sites(elf, is_inside)).ok()? {
            offsets.insert(pointer.target.wrapping_sub(section.addr));
            sites.push(pointer.site);
        }
    }
    if offsets.len().max(sites.len()) > MAX_POINTERS {
        return None;
    }
    let bounds = Vec::from_iter(offsets.range(..section.size).copied().chain([section.size]));
    let containers =
        Vec::from_iter(bounds.windows(2).map(|pair| section.addr + pair[0]..section.addr + pair[1]));
    let known = sites.iter().copied().collect();
    let references =
        elf.references(Search { containers: &containers, known: &known, foreign: &[index], done: &|_| {} });
    assert_eq!(references.len(), containers.len());

    let mut moves = Vec::new();
    let mut end = 0;
    for (pair, reference) in bounds.windows(2).zip(references) {
        let from = pair[0]..pair[1];
        let to =
            if reference.is_some() { from.clone() } else { end..end + SHORT_LEN.min(from.end - from.start) };
        end = to.end;
        moves.push(Move { from, to });
    }
    Some(Shrink { section: index, moves, starts: sites, ..Shrink::default() })
}

/// The words of `.data` that hold a wanted address. They stand in for the wrappers of a real file.
fn unrelocated_sites(elf: &Elf, wanted: impl Fn(u64) -> bool) -> Vec<u64> {
    let Ok(Some(data)) = elf.find(".data") else { return Vec::new() };
    let sites = elf.sections[data].addresses().step_by(8).take(MAX_POINTERS);
    sites.filter(|&site| elf.word_at(site).is_some_and(|(_, word)| wanted(word))).collect()
}

/// Whether no two sections, header tables or loadable segments claim the same bytes.
fn is_tidy(elf: &Elf) -> bool {
    let Header { phoff, shoff, .. } = elf.header;
    let headers = [
        0..size_of::<Header>() as u64,
        phoff..phoff + elf.segments.len() as u64 * SEGMENT_LEN,
        shoff..shoff + elf.sections.len() as u64 * SECTION_LEN,
    ];
    let loads = || elf.segments.iter().filter(|segment| segment.kind == PT_LOAD);
    let loaded = elf.sections.iter().filter(|section| section.is_loaded() && elf.header.kind != ET_REL);
    are_apart(elf.sections.iter().map(Section::file_range).chain(headers))
        && are_apart(loaded.map(Section::addresses))
        && are_apart(loads().map(Segment::file_range))
        && are_apart(loads().map(|load| load.vaddr..load.vaddr + load.memsz))
}

fn are_apart(ranges: impl Iterator<Item = Range<u64>>) -> bool {
    let mut ranges = Vec::from_iter(ranges.filter(|range| !range.is_empty()));
    ranges.sort_by_key(|range| range.start);
    ranges.windows(2).all(|pair| pair[0].end <= pair[1].start)
}

fn assert_intact(old: &Elf, new: &Elf, shrink: &Shrink, expected: &Expected) {
    if old.header.kind == ET_REL {
        assert_eq!(new.content(&new.sections[shrink.section]), shrink.content(old));
        return;
    }
    // A site in no ordinary data, or one that shares bytes with another, is no pointer to speak of.
    let is_in_data = |site: u64| {
        let mut data =
            old.sections.iter().filter(|s| s.kind == SHT_PROGBITS && s.is_loaded() && !s.is_code());
        data.any(|section| {
            section.addr <= site && site + 8 <= section.addresses().end && !may_move(old, section)
        })
    };
    if !shrink.starts.iter().all(|&site| is_in_data(site))
        || !are_apart(shrink.starts.iter().map(|&site| site..site + 8))
    {
        return;
    }
    for pointer in new.pointers(|_| false, &shrink.starts).unwrap() {
        assert_eq!(pointer.target, expected.pointers[&pointer.site], "the pointer at {:#x}", pointer.site);
    }
    let word = |elf: &Elf, address: u64| elf.word_at(address).map(|(_, word)| word);
    for code in old
        .sections
        .iter()
        .filter(|s| s.kind == SHT_PROGBITS && s.is_loaded() && s.is_code() && !may_move(old, s))
    {
        for address in (0..code.size / 8).map(|index| code.addr + 8 * index) {
            assert_eq!(word(new, address), word(old, address), "the code at {address:#x}");
        }
    }
}

/// Whether a program header leads to the section, whatever its own header calls it.
fn may_move(elf: &Elf, section: &Section) -> bool {
    elf.segments.iter().any(|s| matches!(s.kind, PT_INTERP | PT_DYNAMIC) && s.offset == section.offset)
}
