//! The sections of a 64-bit little-endian ELF file, as far as the transforms need them.
//!
//! The names are those of the System V ABI's chapter on object files. Nothing is validated: a section
//! that cannot be read is left out, and its bytes are stored like any others.

use crate::field::Field;
use alloc::vec::Vec;
use core::ops::Range;

/// The magic, then `ELFCLASS64` and `ELFDATA2LSB`.
pub const IDENT: &[u8] = b"\x7fELF\x02\x01";
/// The file header's fields for where the section headers are, and how many.
pub const E_SHOFF: Field = Field { offset: 40, width: 8 };
pub const E_SHNUM: Field = Field { offset: 60, width: 2 };

const SECTION_HEADER_LEN: usize = 64;
const SH_TYPE: Field = Field { offset: 4, width: 4 };
const SH_FLAGS: Field = Field { offset: 8, width: 8 };
const SH_OFFSET: Field = Field { offset: 24, width: 8 };
const SH_SIZE: Field = Field { offset: 32, width: 8 };
const SH_LINK: Field = Field { offset: 40, width: 4 };

pub const SHT_PROGBITS: u64 = 1;
pub const SHT_SYMTAB: u64 = 2;
pub const SHT_HASH: u64 = 5;
pub const SHT_NOBITS: u64 = 8;
pub const SHT_DYNSYM: u64 = 11;
pub const SHT_GNU_HASH: u64 = 0x6fff_fff6;
pub const SHF_EXECINSTR: u64 = 4;

/// One section. Both ranges lie inside the file.
#[derive(Clone, Default)]
pub struct Section {
    pub range: Range<usize>,
    /// One of the `SHT_` constants, or any other type.
    pub kind: u64,
    pub is_executable: bool,
    /// The section that it links to, which for a symbol table holds the names.
    pub linked: Range<usize>,
}

impl Section {
    /// The same section, once its file has `distance` bytes before it.
    pub fn moved_by(self, distance: usize) -> Self {
        let moved = |range: Range<usize>| range.start + distance..range.end + distance;
        Self { range: moved(self.range), linked: moved(self.linked), ..self }
    }
}

/// The sections with content, in file order, or `None` if `file` is not such an ELF file.
pub fn sections(file: &[u8]) -> Option<Vec<Section>> {
    if !file.starts_with(IDENT) {
        return None;
    }
    let headers = file.get(usize::try_from(E_SHOFF.read(file)?).ok()?..)?;
    let table = SectionTable { headers, file_len: file.len() };
    let count = E_SHNUM.read(file)? as u16;
    let mut sections: Vec<_> = (0..count)
        .filter_map(|index| table.section(index))
        .filter(|section| !section.range.is_empty() && section.kind != SHT_NOBITS)
        .collect();
    sections.sort_by_key(|section| section.range.start);
    Some(sections)
}

struct SectionTable<'a> {
    /// From the first section header to the end of the file.
    headers: &'a [u8],
    file_len: usize,
}

impl SectionTable<'_> {
    fn header(&self, index: u16) -> Option<&[u8]> {
        self.headers.get(usize::from(index) * SECTION_HEADER_LEN..)
    }

    fn range(&self, index: u16) -> Option<Range<usize>> {
        let header = self.header(index)?;
        let start = usize::try_from(SH_OFFSET.read(header)?).ok()?;
        let len = usize::try_from(SH_SIZE.read(header)?).ok()?;
        let end = start.checked_add(len)?;
        if end <= self.file_len { Some(start..end) } else { None }
    }

    fn section(&self, index: u16) -> Option<Section> {
        let header = self.header(index)?;
        // Only as many bits of a link count as `e_shnum` has.
        let link = SH_LINK.read(header)? as u16;
        Some(Section {
            range: self.range(index)?,
            kind: SH_TYPE.read(header)?,
            is_executable: SH_FLAGS.read(header)? & SHF_EXECINSTR != 0,
            linked: self.range(link).unwrap_or_default(),
        })
    }
}
