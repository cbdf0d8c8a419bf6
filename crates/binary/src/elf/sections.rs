//! Adds, replaces and removes sections that no segment loads, as in an object file:
//! <https://gabi.xinuos.com/elf/03-sheader.html>.

use crate::elf::Elf;
use crate::elf::raw::*;
use crate::{Binary, Result, unsupported};
use std::borrow::Cow;
use zerocopy::{FromZeros, IntoBytes};

/// Linkers do not need more than this of a section's offset in an object file.
const MAX_FILE_ALIGN: u64 = 4096;

/// The sections of a file, to be changed and then written out anew. No index ever changes, so
/// symbols, groups and relocations stay true.
#[derive(Debug)]
pub struct Sections<'a> {
    elf: &'a Elf<'a>,
    /// Each header, with its content.
    pub list: Vec<(Section, Cow<'a, [u8]>)>,
    /// How many bytes at the start of the file are headers or in segments, and therefore stay put.
    fixed_len: u64,
}

impl<'a> Sections<'a> {
    /// Starts from the sections that `elf` has.
    pub fn new(elf: &'a Elf<'a>) -> Self {
        let ends =
            elf.segments.iter().filter(|segment| segment.filesz > 0).map(|segment| segment.file_range().end);
        let headers_end = elf.program_headers().end.max(HEADER_LEN);
        let fixed_len = ends.fold(headers_end, u64::max);
        let list = elf.sections.iter().map(|section| (*section, elf.content(section).into())).collect();
        Self { elf, list, fixed_len }
    }

    pub(crate) fn set_content(&mut self, index: usize, bytes: &'a [u8]) {
        let (_, content) = &mut self.list[index];
        *content = Cow::Borrowed(bytes);
    }

    /// Appends a section that linkers leave out of their output.
    pub fn add_excluded(&mut self, name: &[u8], content: &'a [u8]) {
        let (_, names) = &mut self.list[self.elf.names_index];
        let header = Section {
            name: names.len() as u32,
            kind: SHT_PROGBITS,
            flags: SHF_EXCLUDE,
            offset: self.fixed_len,
            align: 1,
            ..Section::new_zeroed()
        };
        names.to_mut().extend([name, b"\0"].concat());
        self.list.push((header, content.into()));
    }

    /// Removes the original sections that `unwanted` picks. One that a symbol or a later section
    /// keeps in place becomes nameless, empty and excluded.
    pub fn remove(&mut self, unwanted: impl Fn(&Section) -> bool) {
        let last_needed = self.last_with_symbol().max(self.elf.names_index);
        while self.list.len() > last_needed + 1
            && self.list.last().is_some_and(|(header, _)| unwanted(header))
        {
            self.list.pop();
        }
        for (header, content) in &mut self.list[1..] {
            if unwanted(header) {
                header.name = 0;
                header.flags = SHF_EXCLUDE;
                *content = Cow::default();
            }
        }
    }

    /// The highest index of a section in which a symbol lies.
    fn last_with_symbol(&self) -> usize {
        let symbols = self.elf.sections_of_kind(SHT_SYMTAB).flat_map(|table| self.elf.array::<Symbol>(table));
        let indices = symbols.map(|symbol| symbol.shndx).filter(|&index| index < SHN_LORESERVE);
        indices.max().map_or(0, usize::from)
    }

    /// The new file.
    pub fn write(&self) -> Result<Vec<u8>> {
        let fixed_len = (self.fixed_len as usize).min(self.elf.data.len());
        let mut file = self.elf.data[..fixed_len].to_vec();
        // Section 0 is a placeholder with no content.
        let (placeholder, _) = self.list[0];
        let mut headers = vec![placeholder];
        for (old, content) in &self.list[1..] {
            headers.push(self.place(old, content, &mut file)?);
        }
        // A count too large for the file header goes in section 0.
        let shnum = match u16::try_from(headers.len()) {
            Ok(count) if count < SHN_LORESERVE => count,
            _ => 0,
        };
        headers[0].size = if shnum == 0 { headers.len() as u64 } else { 0 };
        file.resize(file.len().next_multiple_of(align_of::<Section>()), 0);
        let header = Header { shoff: file.len() as u64, shnum, ..self.elf.header };
        file[..size_of::<Header>()].copy_from_slice(header.as_bytes());
        file.extend(headers.as_bytes());
        if let Some(appended) = self.elf.appended() {
            file.resize(appended.offset_from(file.len() as u64) as usize, 0);
            file.extend(appended.bytes(self.elf.data));
        }
        Ok(file)
    }

    /// Appends a section's content to `file`, unless it stays put, and returns its new header.
    fn place(&self, old: &Section, content: &[u8], file: &mut Vec<u8>) -> Result<Section> {
        if old.kind == SHT_NOBITS {
            return Ok(Section { offset: old.offset.min(file.len() as u64), ..*old });
        }
        let is_free_to_move = old.offset >= self.fixed_len || (content.is_empty() && !old.is_loaded());
        if is_free_to_move {
            let offset = file.len().next_multiple_of(old.align.clamp(1, MAX_FILE_ALIGN) as usize);
            file.resize(offset, 0);
            file.extend_from_slice(content);
            return Ok(Section { offset: offset as u64, size: content.len() as u64, ..*old });
        }
        if old.file_range().end > self.fixed_len || content != self.elf.content(old) {
            return unsupported(format!("{} lies among loaded bytes and cannot change", self.elf.name(old)));
        }
        Ok(*old)
    }
}
