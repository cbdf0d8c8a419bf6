//! Adds, replaces and removes sections that no segment loads, as in an object file.

use crate::raw::*;
use crate::{Elf, Result, unsupported};
use std::borrow::Cow;
use zerocopy::{FromZeros, IntoBytes};

const SHF_EXCLUDE: u64 = 0x8000_0000;
/// Linkers do not need more than this of a section's offset in an object file.
const MAX_FILE_ALIGN: u64 = 4096;

/// The sections of a file, to be changed and then written out anew. No index ever changes, so
/// symbols, groups and relocations stay true.
#[derive(Debug)]
pub struct Sections<'a> {
    elf: &'a Elf<'a>,
    /// Each header, with its content.
    pub list: Vec<(Section, Cow<'a, [u8]>)>,
    /// The bytes at the start of the file that segments load, and that therefore stay put.
    fixed: u64,
}

impl<'a> Sections<'a> {
    /// Starts from the sections that `elf` has.
    pub fn new(elf: &'a Elf<'a>) -> Self {
        let ends =
            elf.segments.iter().filter(|segment| segment.filesz > 0).map(|segment| segment.file_range().end);
        let fixed = ends.fold(elf.program_headers().end.max(size_of::<Header>() as u64), u64::max);
        Self {
            elf,
            list: elf.sections.iter().map(|section| (*section, elf.content(section).into())).collect(),
            fixed,
        }
    }

    /// Appends a section that linkers leave out of their output.
    pub fn add_excluded(&mut self, name: &[u8], content: &'a [u8]) {
        let names = self.list[self.elf.names_index].1.to_mut();
        let header = Section {
            name: names.len() as u32,
            kind: SHT_PROGBITS,
            flags: SHF_EXCLUDE,
            offset: self.fixed,
            align: 1,
            ..Section::new_zeroed()
        };
        names.extend([name, b"\0"].concat());
        self.list.push((header, content.into()));
    }

    /// Removes the original sections that `unwanted` picks. One that a symbol or a later section
    /// keeps in place becomes nameless, empty and excluded.
    pub fn remove(&mut self, unwanted: impl Fn(&Section) -> bool) {
        let tables = self.elf.sections.iter().filter(|section| section.kind == SHT_SYMTAB);
        let numbers =
            tables.flat_map(|table| self.elf.records::<Symbol>(table)).map(|(_, symbol)| symbol.shndx);
        let last_used = numbers.filter(|&number| number < SHN_LORESERVE).max().map_or(0, usize::from);
        while self.list.len() > last_used.max(self.elf.names_index) + 1
            && unwanted(&self.list[self.list.len() - 1].0)
        {
            self.list.pop();
        }
        for (header, content) in self.list.iter_mut().skip(1).filter(|(header, _)| unwanted(header)) {
            (header.name, header.flags, *content) = (0, SHF_EXCLUDE, Cow::default());
        }
    }

    /// The new file.
    pub fn write(&self) -> Result<Vec<u8>> {
        let mut file = self.elf.data[..(self.fixed as usize).min(self.elf.data.len())].to_vec();
        let mut headers = vec![self.list[0].0];
        for (old, content) in &self.list[1..] {
            let mut header = *old;
            if header.kind == SHT_NOBITS {
                header.offset = header.offset.min(file.len() as u64);
            } else if header.offset >= self.fixed || (content.is_empty() && !header.is_loaded()) {
                file.resize(file.len().next_multiple_of(header.align.clamp(1, MAX_FILE_ALIGN) as usize), 0);
                (header.offset, header.size) = (file.len() as u64, content.len() as u64);
                file.extend_from_slice(content);
            } else if header.file_range().end > self.fixed || **content != *self.elf.content(old) {
                return unsupported(format!(
                    "{} lies among loaded bytes and cannot change",
                    self.elf.name(old)
                ));
            }
            headers.push(header);
        }
        // A count too large for the file header goes in section 0.
        let shnum = u16::try_from(headers.len()).ok().filter(|&count| count < SHN_LORESERVE).unwrap_or(0);
        headers[0].size = if shnum == 0 { headers.len() as u64 } else { 0 };
        file.resize(file.len().next_multiple_of(8), 0);
        let header = Header { shoff: file.len() as u64, shnum, ..self.elf.header };
        file[..size_of::<Header>()].copy_from_slice(header.as_bytes());
        file.extend(headers.as_bytes());
        Ok(file)
    }
}
