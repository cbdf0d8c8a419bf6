//! Transforms 2 and 3: an ELF code object as its instructions, its symbols and the rest.
//!
//! The file is cut into spans. Instructions go to a split for their instruction set. The symbol table
//! is coded against what its strings predict. The tables that a linker derives from it are not stored
//! at all, wherever deriving them again gives the same bytes.

use super::tables::{self, Sources};
use super::{amdgcn, put_varint, sass, take, take_varint};
use crate::Cursor;
use alloc::{vec, vec::Vec};
use core::ops::Range;

const LAYOUT: usize = 0;
const REST: usize = 1;
const SYMBOLS: usize = 2;
/// The first of the instruction set's own streams.
const CODE: usize = 3;

const RAW: u64 = 0;
const TEXT: u64 = 1;
const SYMTAB: u64 = 2;
const DYNSYM: u64 = 3;
const HASH: u64 = 4;
const GNU_HASH: u64 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isa {
    Amdgcn,
    Sass,
}

impl Isa {
    pub fn streams(self) -> usize {
        CODE + if self == Self::Amdgcn { amdgcn::STREAMS } else { sass::STREAMS }
    }
}

/// A section's bytes, its type, its flags, and the bytes of the section that it links to.
type Section = (Range<usize>, u64, u64, Range<usize>);

/// The sections with content, in file order.
fn sections(file: &[u8]) -> Option<Vec<Section>> {
    let field = |at: usize, width| Cursor::new(file.get(at..)?).int(width, "").ok();
    file.starts_with(b"\x7fELF\x02\x01").then_some(())?;
    let table = usize::try_from(field(40, 8)?).ok().filter(|&table| table <= file.len())?;
    let range = |index: u64| {
        let header = table + 64 * (index as usize & 0xffff);
        let start = usize::try_from(field(header + 24, 8)?).ok()?;
        Some(start..start.checked_add(usize::try_from(field(header + 32, 8)?).ok()?)?)
            .filter(|range| range.end <= file.len())
    };
    let section = |index: u64| {
        let header = table + 64 * index as usize;
        Some((
            range(index)?,
            field(header + 4, 4)?,
            field(header + 8, 8)?,
            range(field(header + 40, 4)?).unwrap_or(0..0),
        ))
    };
    let mut found: Vec<_> = (0..field(60, 2)?)
        .filter_map(section)
        .filter(|(range, kind, ..)| !range.is_empty() && *kind != 8)
        .collect();
    found.sort_by_key(|(range, ..)| range.start);
    Some(found)
}

pub fn split(isa: Isa, file: &[u8]) -> Option<Vec<Vec<u8>>> {
    let sections = sections(file)?;
    let first = |wanted: u64| {
        sections
            .iter()
            .find(|(_, kind, ..)| *kind == wanted)
            .map(|(range, _, _, link)| (range.clone(), link.clone()))
    };
    let ((symtab, strtab), (dynsym, dynstr)) = (first(2).unwrap_or_default(), first(11).unwrap_or_default());
    let gnu_hash = first(0x6fff_fff6).unwrap_or_default().0;
    let sources = Sources {
        strtab: &file[strtab.clone()],
        symtab: &file[symtab.clone()],
        dynstr: &file[dynstr.clone()],
        dynsym: &file[dynsym.clone()],
        shape: core::array::from_fn(|word| {
            Cursor::new(file[gnu_hash.clone()].get(4 * word..).unwrap_or_default()).int(4, "").unwrap_or(0)
                as u32
        }),
    };
    let mut streams = vec![Vec::new(); isa.streams()];
    let generation = amdgcn::generation(file);
    let fields = [&strtab, &symtab, &dynstr, &dynsym]
        .into_iter()
        .flat_map(|range| [range.start as u64, range.len() as u64]);
    fields
        .chain(sources.shape.map(u64::from))
        .chain([generation.into()])
        .for_each(|field| put_varint(&mut streams[LAYOUT], field));

    let (mut end, mut code, mut seen) = (0, Vec::new(), 0);
    for (range, kind, flags, _) in &sections {
        let bytes = &file[range.clone()];
        let role = match kind {
            _ if range.start < end => continue,
            1 if flags & 4 != 0 && (isa == Isa::Amdgcn || bytes.len().is_multiple_of(16)) => TEXT,
            2 if *range == symtab && bytes.len().is_multiple_of(24) => SYMTAB,
            11 if *range == dynsym => DYNSYM,
            5 => HASH,
            0x6fff_fff6 => GNU_HASH,
            _ => continue,
        };
        // Each table is tried once, which keeps the work in proportion to the file.
        let repeated = role > TEXT && seen & 1 << role != 0;
        seen |= 1 << role;
        if repeated
            || (role > SYMTAB && derive(role, &sources, bytes.len()).is_none_or(|derived| derived != bytes))
        {
            continue;
        }
        [RAW, (range.start - end) as u64, role, bytes.len() as u64]
            .into_iter()
            .for_each(|field| put_varint(&mut streams[LAYOUT], field));
        streams[REST].extend(&file[end..range.start]);
        match role {
            TEXT => code.extend(bytes),
            SYMTAB => tables::split_symbols(bytes, sources.strtab, &mut streams[SYMBOLS])?,
            _ => {}
        }
        end = range.end;
    }
    [RAW, (file.len() - end) as u64].into_iter().for_each(|field| put_varint(&mut streams[LAYOUT], field));
    streams[REST].extend(&file[end..]);
    match isa {
        Isa::Amdgcn => amdgcn::split(generation, &code, &mut streams[CODE..]),
        Isa::Sass => sass::split(&code, &mut streams[CODE..]),
    }
    // A table whose sources overlap another derived one would come back wrong, so that is tried here.
    let mut back = vec![0; file.len()];
    join(isa, &mut Vec::from_iter(streams.iter().map(Vec::as_slice)), &mut back)
        .filter(|()| back == file)
        .map(|()| streams)
}

fn derive(role: u64, sources: &Sources, len: usize) -> Option<Vec<u8>> {
    sources.are_in_proportion().then_some(())?;
    match role {
        DYNSYM => tables::dynamic_symbols(sources),
        HASH => tables::hash(sources),
        GNU_HASH => tables::gnu_hash(sources, len),
        _ => None,
    }
}

pub fn join(isa: Isa, streams: &mut [&[u8]], file: &mut [u8]) -> Option<()> {
    let [layout, rest, symbols, own @ ..] = streams else { return None };
    let mut field = || usize::try_from(take_varint(layout)?).ok();
    let mut range = || field().zip(field()).and_then(|(start, len)| Some(start..start.checked_add(len)?));
    let [strtab, symtab, dynstr, dynsym] = [range()?, range()?, range()?, range()?];
    let (shape, generation) =
        ([field()?, field()?, field()?, field()?].map(|word| word as u32), field()? as u8);

    let (mut end, mut text, mut derived) = (0, Vec::new(), [const { None }; 4]);
    while end < file.len() || !layout.is_empty() {
        let role = take_varint(layout)?;
        let span = end..end
            .checked_add(usize::try_from(take_varint(layout)?).ok()?)
            .filter(|&end| end <= file.len())?;
        end = span.end;
        match role {
            RAW => file[span.clone()].copy_from_slice(take(rest, span.len())?),
            TEXT => text.push(Some(span).filter(|span| !span.is_empty())?),
            _ => {
                // Another table may be derived from these bytes first, so they must not be the caller's.
                file[span.clone()].fill(0);
                derived
                    .get_mut(usize::try_from(role - SYMTAB).ok()?)?
                    .replace(span)
                    .is_none()
                    .then_some(())?;
            }
        }
    }
    let len = text.iter().map(Range::len).sum();
    let mut code = Vec::new();
    code.try_reserve_exact(len).ok()?;
    match isa {
        Isa::Amdgcn => amdgcn::join(generation, own.try_into().ok()?, len, &mut code)?,
        Isa::Sass => sass::join(own.try_into().ok()?, len, &mut code)?,
    }
    let mut code = Some(&code[..]).filter(|code| code.len() == len)?;
    for span in text {
        file[span.clone()].copy_from_slice(take(&mut code, span.len())?);
    }
    for (role, span) in (SYMTAB..).zip(derived).filter_map(|(role, span)| Some((role, span?))) {
        let [strtab, symtab, dynstr, dynsym] =
            [&strtab, &symtab, &dynstr, &dynsym].map(|range| file.get(range.clone()));
        let sources = Sources { strtab: strtab?, symtab: symtab?, dynstr: dynstr?, dynsym: dynsym?, shape };
        let table = if role == SYMTAB {
            tables::join_symbols(symbols, sources.strtab, span.len())?
        } else {
            derive(role, &sources, span.len())?
        };
        file[span.clone()].copy_from_slice(Some(&table[..]).filter(|table| table.len() == span.len())?);
    }
    Some(())
}
