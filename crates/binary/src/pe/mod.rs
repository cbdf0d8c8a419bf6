//! Windows' files: PE *images*, which are DLLs and programs, and COFF objects.
//!
//! An *address* counts from the start of the image in memory, and an *offset* from that of the file.
//! The format is in <https://learn.microsoft.com/en-us/windows/win32/debug/pe-format>.

mod compare;
mod image;
mod plan;
pub mod raw;
mod symbols;

pub use compare::Rewritten;
pub use image::checksum;
pub use plan::Replacement;

use crate::elf::string;
use crate::error::{Result, fail};
use raw::*;
use std::ops::Range;
use zerocopy::FromBytes;

/// Where an image has the offset of its signature.
const SIGNATURE_OFFSET_AT: usize = 0x3c;
const SIGNATURE: &[u8] = b"PE\0\0";
const MAGIC_64_BIT: u16 = 0x20b;
/// Begins an object that has no ordinary header: a big one, an import, or one for link-time code generation.
pub const UNUSUAL_OBJECT: &[u8] = b"\0\0\xff\xff";
const BIG_CLASS: [u8; 16] = *b"\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8";
/// An image keeps only this much of a section's name.
const SHORT_NAME: usize = 8;

/// A parsed file. All of its sections, and its symbols, lie inside its bytes.
#[derive(Debug)]
pub struct Coff<'a> {
    data: &'a [u8],
    machine: u16,
    /// The offset of the file header. Only an image has anything before that.
    header_at: usize,
    is_big: bool,
    /// An object has none, nor has a 32-bit image.
    image: Option<ImageHeader>,
    directories: Vec<Directory>,
    sections_at: usize,
    pub sections: Vec<Section>,
    /// The symbols' records. The long names follow them.
    symbols: Range<usize>,
}

fn read<T: FromBytes>(data: &[u8], offset: usize) -> Option<T> {
    T::read_from_prefix(data.get(offset..)?).ok().map(|(value, _)| value)
}

/// The `count` records at `offset`.
fn table<T: FromBytes>(data: &[u8], offset: usize, count: usize, what: &str) -> Result<Vec<T>> {
    let Some(bytes) = data.get(offset..offset + count * size_of::<T>()) else {
        fail!(Damaged, "cut short in {what} at {offset:#x}")
    };
    Ok(records(bytes).collect())
}

fn record<T: FromBytes>(data: &[u8], offset: usize, what: &str) -> Result<T> {
    Ok(table(data, offset, 1, what)?.remove(0))
}

fn records<T: FromBytes>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).filter_map(|bytes| read(bytes, 0))
}

/// The offset of the file header, if these are the first bytes of an image.
fn image_header_at(head: &[u8]) -> Option<usize> {
    let offset = read::<u32>(head, SIGNATURE_OFFSET_AT)? as usize;
    (head.starts_with(b"MZ") && head.get(offset..)?.starts_with(SIGNATURE))
        .then_some(offset + SIGNATURE.len())
}

fn big_header(head: &[u8]) -> Option<BigHeader> {
    read::<BigHeader>(head, 0).filter(|header| header.magic == UNUSUAL_OBJECT && header.class == BIG_CLASS)
}

/// Whether these are the first bytes of an image, or of a 64-bit object.
pub fn begins_file(head: &[u8]) -> bool {
    // An object has no magic but its machine, so the name of its first section must look like one too.
    let is_object = read::<FileHeader>(head, 0).is_some_and(|header| {
        matches!(header.machine, MACHINE_X86_64 | MACHINE_ARM64)
            && header.optional_header_len == 0
            && header.section_count > 0
            && matches!(head.get(size_of::<FileHeader>()), Some(b'.' | b'/' | b'_'))
    });
    is_object || image_header_at(head).is_some() || big_header(head).is_some()
}

/// Whether a section's `name` is `full`, or what an image keeps of that.
pub fn is_named(name: &str, full: &str) -> bool {
    name == full || Some(name) == full.get(..SHORT_NAME)
}

impl<'a> Coff<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let header_at = image_header_at(data).unwrap_or(0);
        let big = big_header(data);
        let header: FileHeader = record(data, header_at, "the file header")?;
        let optional_at = header_at + size_of::<FileHeader>();
        let (machine, section_count, symbols_at, symbol_count, sections_at) = match big {
            Some(big) => {
                (big.machine, big.section_count, big.symbols_offset, big.symbol_count, size_of::<BigHeader>())
            }
            None => (
                header.machine,
                header.section_count.into(),
                header.symbols_offset,
                header.symbol_count,
                optional_at + usize::from(header.optional_header_len),
            ),
        };
        let mut coff = Self {
            data,
            machine,
            header_at,
            is_big: big.is_some(),
            image: None,
            directories: Vec::new(),
            sections_at,
            sections: table(data, sections_at, section_count as usize, "the section headers")?,
            symbols: 0..0,
        };
        if symbols_at > 0 {
            coff.symbols =
                symbols_at as usize..symbols_at as usize + symbol_count as usize * coff.symbol_len();
        }
        if coff.is_linked() && read(data, optional_at) == Some(MAGIC_64_BIT) {
            let image: ImageHeader = record(data, optional_at, "the optional header")?;
            let headers = &data[..sections_at];
            coff.directories =
                table(headers, coff.directories_at(), image.directory_count as usize, "the directories")?;
            coff.image = Some(image);
        }
        coff.check_bounds()?;
        Ok(coff)
    }

    fn check_bounds(&self) -> Result<()> {
        if self.symbols.end > self.data.len() {
            fail!(Damaged, "cut short in the symbols at {:#x}", self.symbols.start);
        }
        let mut total = 0;
        for (index, section) in self.sections.iter().enumerate() {
            let range = raw_range(section);
            if range.end > self.data.len() {
                fail!(
                    Damaged,
                    "section {} ends {} bytes past the file",
                    index + 1,
                    range.end - self.data.len()
                );
            }
            // This bounds the work of reading every section by the file's size.
            total += range.len() + usize::from(section.relocation_count) * size_of::<Relocation>();
            if total > self.data.len() {
                fail!(Damaged, "section {} overlaps other sections", index + 1);
            }
        }
        Ok(())
    }

    /// Whether it is an image.
    pub fn is_linked(&self) -> bool {
        self.header_at > 0
    }

    /// Refuses a file whose pointers cannot all be found.
    pub fn check_supported(&self) -> Result<()> {
        if self.machine != MACHINE_X86_64 || (self.is_linked() && self.image.is_none()) {
            fail!(Unsupported, "a Windows file for machine {:#x}; only x86-64 is known", self.machine);
        }
        if self.is_linked() && self.directory(BASE_RELOCATIONS).len == 0 {
            fail!(Unsupported, "it has no base relocations to show its pointers; link it with /FIXED:NO");
        }
        Ok(())
    }

    fn image_header_at(&self) -> usize {
        self.header_at + size_of::<FileHeader>()
    }

    fn directories_at(&self) -> usize {
        self.image_header_at() + size_of::<ImageHeader>()
    }

    fn directory(&self, position: usize) -> Directory {
        self.directories.get(position).copied().unwrap_or_default()
    }

    /// The offset of the field that holds the symbols' offset.
    fn symbols_field_at(&self) -> usize {
        if self.is_big {
            std::mem::offset_of!(BigHeader, symbols_offset)
        } else {
            self.header_at + std::mem::offset_of!(FileHeader, symbols_offset)
        }
    }

    fn section_header_at(&self, index: usize) -> usize {
        self.sections_at + index * size_of::<Section>()
    }

    pub fn name(&self, section: &Section) -> String {
        let short = string(&section.name, 0);
        // A long name is given by its decimal offset among the long names.
        let offset = short.strip_prefix(b"/").and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        offset.map_or(short, |offset| self.long_name(offset)).escape_ascii().to_string()
    }

    fn long_name(&self, offset: usize) -> &'a [u8] {
        string(&self.data[self.symbols.end..], offset as u64)
    }

    /// The bytes of the file that a section is loaded or linked from. An image pads them to whole blocks.
    pub fn file_range(&self, section: &Section) -> Range<usize> {
        let raw = raw_range(section);
        if self.is_linked() && section.virtual_len > 0 {
            raw.start..raw.end.min(raw.start + section.virtual_len as usize)
        } else {
            raw
        }
    }

    pub fn content(&self, section: &Section) -> &'a [u8] {
        &self.data[self.file_range(section)]
    }

    /// What the start of a section is aligned to.
    pub fn alignment(&self, section: &Section) -> u64 {
        const ALIGNMENT_SHIFT: u32 = 20;
        const DEFAULT: u64 = 16;
        match (self.image, section.flags >> ALIGNMENT_SHIFT & 0xf) {
            (Some(image), _) => image.section_align.into(),
            (None, 0) => DEFAULT,
            (None, code) => 1 << (code - 1),
        }
    }
}

/// All bytes that a section has in the file.
fn raw_range(section: &Section) -> Range<usize> {
    // A section of zeros in an object has a length, but no offset.
    let len = if section.offset == 0 { 0 } else { section.raw_len as usize };
    if len == 0 { 0..0 } else { section.offset as usize..section.offset as usize + len }
}

impl Section {
    /// Whether it is loaded from the file, and holds no code.
    pub fn is_loaded_data(&self) -> bool {
        self.flags & (HAS_DATA | EXECUTABLE | DISCARDABLE) == HAS_DATA
    }

    /// Its addresses in an image.
    pub fn addresses(&self) -> Range<u64> {
        let len = if self.virtual_len > 0 { self.virtual_len } else { self.raw_len };
        self.address.into()..u64::from(self.address) + u64::from(len)
    }
}
