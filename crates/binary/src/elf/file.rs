//! A checked view of an ELF file's headers and tables: <https://gabi.xinuos.com/elf/02-eheader.html>.

use crate::elf::raw::*;
use crate::{Result, damaged, unsupported};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use zerocopy::FromBytes;

/// Every offset, address and size is checked to be below this, so sums of a few cannot overflow.
const MAX_FIELD: u64 = 1 << 60;
const MAX_ALIGN: u64 = 1 << 31;
/// Real files have about a dozen program headers.
const MAX_SEGMENTS: u16 = 1024;
/// Names are cut at this length, so that reading each of many costs little even if none of them ends.
const MAX_NAME_LEN: usize = 4096;
/// The magic, then `ELFCLASS64` and `ELFDATA2LSB`.
const IDENT_64_BIT_LITTLE_ENDIAN: &[u8] = b"\x7fELF\x02\x01";

/// A parsed file. All of its sections and segments lie inside its bytes.
#[derive(Debug)]
pub struct Elf<'a> {
    pub(crate) data: &'a [u8],
    /// The file header.
    pub header: Header,
    /// The section headers.
    pub sections: Vec<Section>,
    /// The program headers.
    pub segments: Vec<Segment>,
    /// The content of the section that holds the sections' names, and its index.
    names: &'a [u8],
    pub(crate) names_index: usize,
}

impl<'a> Elf<'a> {
    /// The first bytes of an ELF file.
    pub const MAGIC: &'static [u8; 4] = b"\x7fELF";

    /// Parses and checks the headers.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let Ok((header, _)) = Header::read_from_prefix(data) else {
            return damaged("cut short in the ELF header");
        };
        if !header.ident.starts_with(IDENT_64_BIT_LITTLE_ENDIAN) {
            return unsupported("only 64-bit little-endian ELF is read");
        }
        if header.shoff == 0 {
            return unsupported("the ELF file has no section headers");
        }
        if header.phnum > MAX_SEGMENTS {
            return unsupported(format!("more than {MAX_SEGMENTS} program headers"));
        }
        if u64::from(header.shentsize) != SECTION_LEN
            || (header.phnum > 0 && u64::from(header.phentsize) != SEGMENT_LEN)
        {
            return damaged("the ELF header gives a wrong size for its table entries");
        }
        // Counts too large for the file header are kept in section 0.
        let first = header_table::<Section>(data, header.shoff, 1, "section header")?[0];
        let count = if header.shnum == 0 { first.size } else { header.shnum.into() };
        let names_index = if header.shstrndx == SHN_XINDEX { first.link } else { header.shstrndx.into() };
        let sections = header_table(data, header.shoff, count, "section header")?;
        let segments = header_table(data, header.phoff, header.phnum.into(), "program header")?;
        check_sections(&header, &sections, data.len() as u64)?;
        check_segments(&segments, data.len() as u64)?;
        let mut elf =
            Self { data, header, sections, segments, names: &[], names_index: names_index as usize };
        elf.names = elf.content(elf.section(names_index)?);
        Ok(elf)
    }

    /// The section with an index that was read from the file.
    pub fn section(&self, index: u32) -> Result<&Section> {
        match self.sections.get(index as usize) {
            Some(section) => Ok(section),
            None => damaged(format!("a header refers to section {index}, which does not exist")),
        }
    }

    /// The index of the section called `name`. Two of one name are refused.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let wanted = [name.as_bytes(), b"\0"].concat();
        let mut found = (0..self.sections.len()).filter(|&index| {
            let rest = self.names.get(self.sections[index].name as usize..);
            rest.is_some_and(|rest| rest.starts_with(&wanted))
        });
        let first = found.next();
        if found.next().is_some() {
            return unsupported(format!("more than one section is called {name}"));
        }
        Ok(first)
    }

    /// A section's name, for messages.
    pub fn name(&self, section: &Section) -> String {
        string(self.names, section.name.into()).escape_ascii().to_string()
    }

    /// The bytes of one of this file's sections.
    pub fn content(&self, section: &Section) -> &'a [u8] {
        let range = section.file_range();
        self.data.get(range.start as usize..range.end as usize).unwrap_or_default()
    }

    /// The bytes of the one section called `name`. There are none if it is missing or repeated.
    pub fn content_of(&self, name: &str) -> &'a [u8] {
        match self.find(name) {
            Ok(Some(index)) => self.content(&self.sections[index]),
            Ok(None) | Err(_) => &[],
        }
    }

    /// A section read as an array, each record with its offset in the file.
    pub fn records<T: FromBytes>(&self, section: &Section) -> impl Iterator<Item = (u64, T)> + use<'a, T> {
        (section.offset..).step_by(size_of::<T>()).zip(read_all(self.content(section)))
    }

    /// A section read as an array, where the offsets do not matter.
    pub(crate) fn array<T: FromBytes>(&self, section: &Section) -> impl Iterator<Item = T> + use<'a, T> {
        read_all(self.content(section))
    }

    pub(crate) fn sections_of_kind(&self, kind: u32) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(move |section| section.kind == kind)
    }

    /// The names of the shared libraries that the file depends on, and its own name if it is one.
    pub fn library_names(&self) -> Result<Vec<&'a [u8]>> {
        let Some(section) = self.dynamic_section() else { return Ok(Vec::new()) };
        let strings = self.content(self.section(section.link)?);
        let names = self.dynamic().filter(|(_, record)| matches!(record.tag, DT_NEEDED | DT_SONAME));
        Ok(names.map(|(_, record)| string(strings, record.value)).collect())
    }

    /// The names of the symbols that the file defines for other files to use.
    pub fn exported_names(&self) -> Result<BTreeSet<&'a [u8]>> {
        let mut found = BTreeSet::new();
        for table in self.sections_of_kind(SHT_DYNSYM) {
            let names = self.content(self.section(table.link)?);
            for symbol in self.array::<Symbol>(table) {
                if symbol.shndx != SHN_UNDEF && symbol.binding() != STB_LOCAL {
                    found.insert(string(names, symbol.name.into()));
                }
            }
        }
        Ok(found)
    }

    /// The symbols of every symbol table that lie in section `index`, each with its name.
    pub fn symbols_in(&self, index: usize) -> Result<Vec<(Symbol, &'a [u8])>> {
        let mut found = Vec::new();
        for table in self.sections.iter().filter(|section| section.holds_symbols()) {
            let names = self.content(self.section(table.link)?);
            for symbol in self.array::<Symbol>(table) {
                if usize::from(symbol.shndx) == index && symbol.kind() != STT_SECTION {
                    found.push((symbol, string(names, symbol.name.into())));
                }
            }
        }
        Ok(found)
    }

    pub(crate) fn dynamic_section(&self) -> Option<&Section> {
        self.sections_of_kind(SHT_DYNAMIC).next()
    }

    /// Whether a section is one that a program header leads to: a note, the interpreter's name, or the
    /// dynamic section.
    pub(crate) fn found_through_segment(&self, section: &Section) -> bool {
        let starts_here =
            |s: &Segment| matches!(s.kind, PT_INTERP | PT_DYNAMIC) && s.offset == section.offset;
        section.kind == SHT_NOTE || (section.kind != SHT_NOBITS && self.segments.iter().any(starts_here))
    }

    /// The records of the dynamic section, each with its offset in the file.
    pub(crate) fn dynamic(&self) -> impl Iterator<Item = (u64, Dynamic)> {
        let records = self.dynamic_section().into_iter().flat_map(|s| self.records::<Dynamic>(s));
        records.take_while(|(_, record)| record.tag != DT_NULL)
    }

    /// The value of each dynamic tag. Of a repeated tag, the loader takes the last.
    pub(crate) fn tags(&self) -> BTreeMap<u64, u64> {
        self.dynamic().map(|(_, record)| (record.tag, record.value)).collect()
    }

    /// The loadable segments, each with its index among all the segments.
    pub(crate) fn loads(&self) -> impl Iterator<Item = (usize, &Segment)> {
        self.segments.iter().enumerate().filter(|(_, segment)| segment.kind == PT_LOAD)
    }

    /// The index of the loadable segment that holds all of `range` in the file.
    pub(crate) fn load_holding(&self, range: &Range<u64>) -> Option<usize> {
        self.loads()
            .find(|(_, load)| load.offset <= range.start && range.end <= load.file_range().end)
            .map(|(index, _)| index)
    }

    /// The segment that maps `address`. The loader maps them in order, so the last one counts.
    pub(crate) fn load_at(&self, address: u64) -> Option<&Segment> {
        let loads = self.loads().map(|(_, load)| load);
        loads.filter(|load| load.addresses().contains(&address)).last()
    }

    /// The file offset of the `len` bytes that are loaded at `address`.
    pub(crate) fn offset_of(&self, address: u64, len: u64) -> Option<u64> {
        let load = self.load_at(address)?;
        let within = address - load.vaddr;
        if within + len <= load.filesz { Some(load.offset + within) } else { None }
    }

    /// The file offset and stored value of the eight bytes that are loaded at `address`.
    pub fn word_at(&self, address: u64) -> Option<(u64, u64)> {
        let offset = self.offset_of(address, POINTER_LEN)?;
        let (value, _) = u64::read_from_prefix(&self.data[offset as usize..]).ok()?;
        Some((offset, value))
    }

    /// The file offsets of the file header, the program headers and the section headers.
    pub(crate) fn all_headers(&self) -> [Range<u64>; 3] {
        [0..HEADER_LEN, self.program_headers(), self.section_headers()]
    }

    pub(crate) fn program_headers(&self) -> Range<u64> {
        self.header.phoff..self.header.phoff + self.segments.len() as u64 * SEGMENT_LEN
    }

    pub(crate) fn section_headers(&self) -> Range<u64> {
        self.header.shoff..self.header.shoff + self.sections.len() as u64 * SECTION_LEN
    }
}

/// The NUL-terminated string at `offset`, cut at 4096 bytes. It is empty if there is none.
pub fn string(table: &[u8], offset: u64) -> &[u8] {
    let rest = table.get(offset as usize..).unwrap_or_default();
    let len = rest.iter().take(MAX_NAME_LEN).take_while(|&&byte| byte != 0).count();
    &rest[..len]
}

/// What lies between sections: zeros, the trap instructions with which lld pads code for x86-64 and
/// for AArch64, or the letters with which patchelf overwrites a section that it has moved.
pub(crate) fn is_filler(byte: u8) -> bool {
    matches!(byte, 0 | 0xcc | 0xd4 | b'X' | b'Z')
}

fn read_all<T: FromBytes>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).filter_map(|chunk| T::read_from_bytes(chunk).ok())
}

/// Whether a header's fields are small enough to compute with, and its alignment is one at all.
fn is_plausible(fields: &[u64], align: u64) -> bool {
    let is_alignment = align == 0 || (align.is_power_of_two() && align <= MAX_ALIGN);
    is_alignment && fields.iter().all(|&field| field < MAX_FIELD)
}

fn check_sections(header: &Header, sections: &[Section], file_len: u64) -> Result<()> {
    // In a cubin from `sm_100` on, a section may share its bytes with a twin.
    let most_total = if header.machine == EM_CUDA { 2 * file_len } else { file_len };
    let mut total = 0;
    for (index, section) in sections.iter().enumerate() {
        if !is_plausible(&[section.addr, section.offset, section.size], section.align) {
            return damaged(format!("section {index} has an impossible address, size or alignment"));
        }
        let range = section.file_range();
        if !range.is_empty() && range.end > file_len {
            return damaged(format!("section {index} ends {} bytes past the file", range.end - file_len));
        }
        // This also bounds the work of reading every section's table by the file's size.
        total += range.end - range.start;
        if total > most_total {
            return damaged(format!("section {index} overlaps other sections"));
        }
    }
    Ok(())
}

fn check_segments(segments: &[Segment], file_len: u64) -> Result<()> {
    for (index, segment) in segments.iter().enumerate() {
        let Segment { offset, vaddr, paddr, filesz, memsz, align, .. } = *segment;
        if !is_plausible(&[offset, vaddr, paddr, filesz, memsz], align) {
            return damaged(format!("segment {index} has an impossible address, size or alignment"));
        }
        let range = segment.file_range();
        if !range.is_empty() && range.end > file_len {
            return damaged(format!("segment {index} ends {} bytes past the file", range.end - file_len));
        }
    }
    Ok(())
}

fn header_table<T: FromBytes>(data: &[u8], offset: u64, count: u64, what: &str) -> Result<Vec<T>> {
    let len = (count as usize).saturating_mul(size_of::<T>());
    match data.get(offset as usize..).and_then(|rest| rest.get(..len)) {
        Some(bytes) => Ok(read_all(bytes).collect()),
        None => damaged(format!("cut short: the {what} table at {offset:#x} ends past the file")),
    }
}
