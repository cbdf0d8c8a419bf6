//! Finds cuRAND's tables that no kernel of a cubin reads.
//!
//! `curand_kernel.h` puts them into every cubin that includes it. Code can reach a variable only through a relocation
//! that names it. The compiler gives each variable a slot in constant bank 4, so a table is unread if no instruction
//! reads its slot, and no other relocation leads to it.
//!
//! From `sm_100` on, a cubin has second headers for its data, with symbols and relocations of their own, whose names
//! begin with `.nv.merc`. They lead to the same bytes, so everything here goes by its place in the file.

use super::instruction::{self, KNOWN_GPUS};
use super::slots::{Function, SLOT_LEN};
use crate::device::kind::cubin_model;
use kernpress_binary::elf::raw::*;
use kernpress_binary::elf::{Elf, string};
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use zerocopy::FromBytes;

const NAMES: [&[u8]; 8] = [
    b"precalc_xorwow_matrix",
    b"precalc_xorwow_offset_matrix",
    b"mrg32k3aM1",
    b"mrg32k3aM2",
    b"mrg32k3aM1SubSeq",
    b"mrg32k3aM2SubSeq",
    b"mrg32k3aM1Seq",
    b"mrg32k3aM2Seq",
];
const DATA_SECTION: &str = ".nv.global.init";
const SLOTS_SECTION: &str = ".nv.constant4";

const SHT_MERCURY_RELA: u32 = 0x7000_0082;
/// NVIDIA's other kinds of section in a linked cubin. None holds relocations.
const PLAIN_KINDS: [u32; 14] = [
    0x7000_0000, // .nv.info
    0x7000_0001, // .nv.callgraph
    0x7000_0002, // .nv.prototype
    0x7000_0008, // .nv.merc.nv.global.init
    0x7000_000b, // .nv.rel.action
    0x7000_0015, // .nv.merc.nv.shared.reserved
    0x7000_0016, // .nv.capmerc.text
    0x7000_007c, // .nv.merc.nv.constant.user
    0x7000_007d, // .nv.merc.nv.constant.pic
    0x7000_0083, // .nv.merc.nv.info
    0x7000_0084, // .nv.merc.nv.constant.optimizer
    0x7000_0085, // .nv.merc.symtab
    0x7000_0086, // .nv.compat
    0x7000_008a, // .nv.merc.nv.callgraph
];
/// A relocation without its addend.
const REL_LEN: usize = 16;

/// The cubin with zeros in place of its unread tables, if it has any.
pub fn without_tables(cubin: &[u8]) -> Option<Vec<u8>> {
    let tables = unread_tables(cubin);
    if tables.is_empty() {
        return None;
    }
    let mut zeroed = cubin.to_vec();
    tables.into_iter().for_each(|table| zeroed[table].fill(0));
    Some(zeroed)
}

/// Where the unread tables lie that are not zeros already. A cubin that is not understood has none.
pub fn unread_tables(cubin: &[u8]) -> Vec<Range<usize>> {
    let tables = Elf::parse(cubin).ok().and_then(|elf| unread(&elf)).unwrap_or_default();
    let tables = tables.into_iter().map(|table| table.start as usize..table.end as usize);
    // An empty section may claim any offset.
    tables.filter(|table| !table.is_empty() && cubin[table.clone()].iter().any(|&byte| byte != 0)).collect()
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

fn unread(elf: &Elf) -> Option<Vec<Range<u64>>> {
    let gpu = Target::split(&cubin_model(&elf.header, false))?.compute_capability()?;
    if elf.header.machine != EM_CUDA || elf.header.kind != ET_EXEC || !KNOWN_GPUS.contains(&gpu) {
        return None;
    }
    let symbol_table = &elf.sections[elf.find(".symtab").ok()??];
    let mut tables = tables(elf, symbol_table)?;
    if tables.is_empty() {
        return None;
    }
    let bank = elf.find(SLOTS_SECTION).ok()?.map_or(0..0, |index| elf.sections[index].file_range());
    // The tables that each slot leads to, and the patched instructions of each section.
    let mut slots = BTreeMap::<u64, BTreeSet<u64>>::new();
    let mut patched = BTreeMap::<usize, BTreeSet<usize>>::new();
    for section in &elf.sections {
        for Relocation { offset, reach } in relocations(elf, section)? {
            let holder = elf.section(section.info).ok()?;
            if overlap(&reach, &bank) {
                return None;
            }
            if holder.is_code() {
                patched.entry(section.info as usize).or_default().insert(offset as usize / instruction::LEN);
            }
            if holder.file_range() == bank && offset.is_multiple_of(SLOT_LEN.into()) {
                let reached = tables.iter().filter(|table| overlap(table, &reach));
                slots.entry(offset).or_default().extend(reached.map(|table| table.start));
            } else {
                tables.retain(|table| !overlap(table, &reach));
            }
        }
    }
    let mut starts = BTreeMap::<usize, BTreeSet<usize>>::new();
    for (_, symbol) in elf.records::<Symbol>(symbol_table) {
        starts.entry(symbol.shndx.into()).or_default().insert(symbol.value as usize / instruction::LEN);
    }
    for (index, section) in elf.sections.iter().enumerate().filter(|(_, section)| section.is_code()) {
        let (code, []) = elf.content(section).as_chunks() else { return None };
        let [patched, starts] =
            &[&mut patched, &mut starts].map(|own| own.remove(&index).unwrap_or_default());
        let function = Function { code, gpu, patched, starts };
        for reached in function.slots_read()?.into_iter().filter_map(|slot| slots.get(&slot.into())) {
            tables.retain(|table| !reached.contains(&table.start));
        }
    }
    Some(tables)
}

/// Where each table lies. It is `None` unless each has its bytes to itself.
fn tables(elf: &Elf, symbols: &Section) -> Option<Vec<Range<u64>>> {
    let index = elf.find(DATA_SECTION).ok()??;
    let data = elf.sections[index].file_range();
    let names = elf.content(elf.section(symbols.link).ok()?);
    let (mut tables, mut others) = (Vec::new(), Vec::new());
    for (_, symbol) in elf.records::<Symbol>(symbols).filter(|(_, own)| usize::from(own.shndx) == index) {
        let start = data.start.checked_add(symbol.value)?;
        let range = start..start.checked_add(symbol.size).filter(|&end| end <= data.end)?;
        if NAMES.contains(&string(names, symbol.name.into())) {
            tables.push(range)
        } else {
            others.push(range)
        }
    }
    let sections = elf.sections.iter().map(Section::file_range);
    others.extend(sections.filter(|range| *range != data));
    let is_alone = |table: &Range<u64>| !others.iter().any(|other| overlap(table, other));
    (tables.len() <= NAMES.len() && tables.iter().all(is_alone)).then_some(tables)
}

struct Relocation {
    /// Its place in the section that it applies to.
    offset: u64,
    /// The bytes of the file that the address gives access to.
    reach: Range<u64>,
}

/// Those in one section. It is `None` if the section is of a kind that may hold others.
fn relocations(elf: &Elf, section: &Section) -> Option<Vec<Relocation>> {
    let record_len = match section.kind {
        SHT_REL => REL_LEN,
        SHT_RELA | SHT_MERCURY_RELA => size_of::<Rela>(),
        SHT_NULL | SHT_PROGBITS | SHT_SYMTAB | SHT_STRTAB | SHT_NOTE | SHT_NOBITS => return Some(Vec::new()),
        kind => return PLAIN_KINDS.contains(&kind).then(Vec::new),
    };
    let symbols = elf.content(elf.section(section.link).ok()?);
    let mut all = Vec::new();
    for record in elf.content(section).chunks(record_len) {
        let mut padded = [0; size_of::<Rela>()];
        padded[..record_len].copy_from_slice(record.get(..record_len)?);
        let Rela { offset, symbol, .. } = zerocopy::transmute!(padded);
        let (symbol, _) =
            Symbol::read_from_prefix(symbols.get(symbol as usize * size_of::<Symbol>()..)?).ok()?;
        if symbol.shndx >= SHN_LORESERVE {
            return None;
        }
        let home = elf.section(symbol.shndx.into()).ok()?.file_range();
        let start = home.start.saturating_add(symbol.value);
        // An address within a variable leads to no other, but one in a whole section may lead to any.
        let is_variable = symbol.kind() != STT_SECTION && symbol.size > 0;
        let reach = if is_variable { start..start.saturating_add(symbol.size).min(home.end) } else { home };
        all.push(Relocation { offset, reach });
    }
    Some(all)
}
