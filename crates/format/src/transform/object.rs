//! Transforms 2 and 3: an ELF code object as its instructions, its symbols and the rest.
//!
//! The file is cut into spans. Instructions go to a split for their instruction set. The symbol table
//! is coded against what its strings predict. The tables that a linker derives from it are not stored
//! at all, wherever deriving them again gives the same bytes.

use super::elf::{self, SHT_DYNSYM, SHT_GNU_HASH, SHT_HASH, SHT_PROGBITS, SHT_SYMTAB, Section};
use super::layout::{Header, Role, Span, Table};
use super::symbols::{self, SYMBOL_LEN};
use super::tables::{self, GnuHashHeader, Sources};
use super::{amdgcn, sass, take};
use crate::bundle;
use alloc::{vec, vec::Vec};
use core::ops::Range;

const LAYOUT: usize = 0;
const RAW: usize = 1;
const SYMBOLS: usize = 2;
/// The first of the instruction set's own streams.
const CODE: usize = 3;

/// An instruction set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isa {
    Amdgcn,
    Sass,
}

impl Isa {
    /// How many streams a file makes in all.
    pub fn streams(self) -> usize {
        match self {
            Self::Amdgcn => CODE + amdgcn::STREAMS,
            Self::Sass => CODE + sass::STREAMS,
        }
    }

    /// Whether its split takes `len` bytes of code.
    fn can_split(self, len: usize) -> bool {
        match self {
            Self::Amdgcn => true,
            Self::Sass => len.is_multiple_of(sass::INSTRUCTION_LEN),
        }
    }
}

/// Returns `None` unless `file` is an ELF file, or a plain bundle of some, that comes back from its streams.
pub fn split(isa: Isa, file: &[u8]) -> Option<Vec<Vec<u8>>> {
    let objects = objects_in(file);
    let mut sections = Vec::new();
    for object in &objects {
        let own = elf::sections(&file[object.clone()])?;
        sections.extend(own.into_iter().map(|section| section.moved_by(object.start)));
    }
    let header = describe(file, &sections, amdgcn::generation(&file[objects.first()?.clone()]));
    let sources = header.sources(file)?;
    let mut streams = vec![Vec::new(); isa.streams()];
    header.put(&mut streams[LAYOUT]);

    let mut code = Vec::new();
    let mut rest = file;
    for span in cut(isa, file, &sections, &header, &sources) {
        span.put(&mut streams[LAYOUT]);
        let bytes = take(&mut rest, span.len)?;
        match span.role {
            Role::Raw => streams[RAW].extend(bytes),
            Role::Code => code.extend(bytes),
            Role::Table(Table::Symtab) => symbols::split(bytes, sources.strtab, &mut streams[SYMBOLS])?,
            Role::Table(Table::Dynsym | Table::Hash | Table::GnuHash) => {}
        }
    }
    match isa {
        Isa::Amdgcn => amdgcn::split(header.generation, &code, &mut streams[CODE..]),
        Isa::Sass => sass::split(&code, &mut streams[CODE..]),
    }

    // A table whose sources overlap another derived one would come back wrong, so that is tried here.
    let mut joined = vec![0; file.len()];
    join(isa, &mut Vec::from_iter(streams.iter().map(Vec::as_slice)), &mut joined)?;
    if joined == file { Some(streams) } else { None }
}

/// Where the ELF files are in `file`, in order: all of it, or the entries of a bundle. `join` needs to know nothing of this.
fn objects_in(file: &[u8]) -> Vec<Range<usize>> {
    let mut objects = match bundle::Table::parse(file, file.len()) {
        Ok(table) => Vec::from_iter(table.entries.into_iter().map(|entry| entry.range)),
        Err(_) => Vec::from_iter(Some(0..file.len())),
    };
    objects.retain(|range| file[range.clone()].starts_with(elf::IDENT));
    objects.sort_by_key(|range| range.start);
    objects.dedup();
    objects
}

/// The layout's header for `file`. Of several tables of one type, it names the first.
fn describe(file: &[u8], sections: &[Section], generation: u8) -> Header {
    let first = |kind| sections.iter().find(|section| section.kind == kind).cloned().unwrap_or_default();
    let symtab = first(SHT_SYMTAB);
    let dynsym = first(SHT_DYNSYM);
    Header {
        strtab: symtab.linked,
        symtab: symtab.range,
        dynstr: dynsym.linked,
        dynsym: dynsym.range,
        gnu_hash: GnuHashHeader::read(&file[first(SHT_GNU_HASH).range]),
        generation,
    }
}

/// Cuts all of `file` into spans. Raw ones come first, last and between the others, even if empty.
fn cut(isa: Isa, file: &[u8], sections: &[Section], header: &Header, sources: &Sources) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut end = 0;
    let mut tried = [false; Table::ALL.len()];
    for section in sections {
        let overlaps_last_span = section.range.start < end;
        let role = role_of(isa, section, header);
        if overlaps_last_span || role == Role::Raw {
            continue;
        }
        if let Role::Table(table) = role {
            // Each table is tried once, which keeps the work in proportion to the file.
            if tried[table as usize] {
                continue;
            }
            tried[table as usize] = true;
            let bytes = &file[section.range.clone()];
            let comes_back = || {
                sources.are_in_proportion() && derive(table, sources, bytes.len()).as_deref() == Some(bytes)
            };
            if table != Table::Symtab && !comes_back() {
                continue;
            }
        }
        spans.push(Span { role: Role::Raw, len: section.range.start - end });
        spans.push(Span { role, len: section.range.len() });
        end = section.range.end;
    }
    spans.push(Span { role: Role::Raw, len: file.len() - end });
    spans
}

/// The role that a section's header suggests.
fn role_of(isa: Isa, section: &Section, header: &Header) -> Role {
    let len = section.range.len();
    match section.kind {
        SHT_PROGBITS if section.is_executable && isa.can_split(len) => Role::Code,
        SHT_SYMTAB if section.range == header.symtab && len.is_multiple_of(SYMBOL_LEN) => {
            Role::Table(Table::Symtab)
        }
        SHT_DYNSYM if section.range == header.dynsym => Role::Table(Table::Dynsym),
        SHT_HASH => Role::Table(Table::Hash),
        SHT_GNU_HASH => Role::Table(Table::GnuHash),
        _ => Role::Raw,
    }
}

/// Builds a table, expected to be `len` bytes long, from other tables alone.
fn derive(table: Table, sources: &Sources, len: usize) -> Option<Vec<u8>> {
    match table {
        // It has a stream of its own.
        Table::Symtab => None,
        Table::Dynsym => tables::dynamic_symbols(sources),
        Table::Hash => tables::hash(sources),
        Table::GnuHash => tables::gnu_hash(sources, len),
    }
}

/// The parts of a file that are still to be filled once its raw spans are.
#[derive(Default)]
struct Gaps {
    code: Vec<Range<usize>>,
    /// In the order of [`Table::ALL`].
    tables: [Option<Range<usize>>; Table::ALL.len()],
}

/// Fills all of `file` from the streams: the raw spans, then the code, then the tables.
pub fn join(isa: Isa, streams: &mut [&[u8]], file: &mut [u8]) -> Option<()> {
    let [layout, raw, symbol_stream, code_streams @ ..] = streams else { return None };
    let header = Header::take(layout)?;
    let gaps = fill_raw_spans(layout, raw, file)?;
    fill_code(isa, header.generation, code_streams, &gaps.code, file)?;
    for (table, range) in Table::ALL.into_iter().zip(gaps.tables) {
        let Some(range) = range else { continue };
        let sources = header.sources(file)?;
        let bytes = if table == Table::Symtab {
            symbols::join(symbol_stream, sources.strtab, range.len())?
        } else {
            derive(table, &sources, range.len())?
        };
        if bytes.len() != range.len() {
            return None;
        }
        file[range].copy_from_slice(&bytes);
    }
    Some(())
}

/// Reads the layout's spans, which must cover `file` exactly.
fn fill_raw_spans(layout: &mut &[u8], raw: &mut &[u8], file: &mut [u8]) -> Option<Gaps> {
    let mut gaps = Gaps::default();
    let mut end: usize = 0;
    while end < file.len() || !layout.is_empty() {
        let span = Span::take(layout)?;
        let range = end..end.checked_add(span.len)?;
        end = range.end;
        let bytes = file.get_mut(range.clone())?;
        match span.role {
            Role::Raw => bytes.copy_from_slice(take(raw, span.len)?),
            Role::Code if range.is_empty() => return None,
            Role::Code => gaps.code.push(range),
            Role::Table(table) if gaps.tables[table as usize].is_some() => return None,
            Role::Table(table) => {
                // Another table may be derived from these bytes first, so they must not be the caller's.
                bytes.fill(0);
                gaps.tables[table as usize] = Some(range);
            }
        }
    }
    Some(gaps)
}

/// Joins the instructions as one run, as they were split, and deals them out to `ranges`.
fn fill_code(
    isa: Isa,
    generation: u8,
    streams: &mut [&[u8]],
    ranges: &[Range<usize>],
    file: &mut [u8],
) -> Option<()> {
    let mut join = |code: &mut [u8]| match isa {
        Isa::Amdgcn => amdgcn::join(generation, streams.try_into().ok()?, code),
        Isa::Sass => sass::Instructions::new(streams.try_into().ok()?, code.len())?.fill(code),
    };
    // A linked code object has one section of code, which needs no copy.
    if let [range] = ranges {
        return join(&mut file[range.clone()]);
    }
    let len = ranges.iter().map(Range::len).sum();
    let mut code = Vec::new();
    code.try_reserve_exact(len).ok()?;
    code.resize(len, 0);
    join(&mut code)?;
    let mut rest = code.as_slice();
    for range in ranges {
        file[range.clone()].copy_from_slice(take(&mut rest, range.len())?);
    }
    Some(())
}
