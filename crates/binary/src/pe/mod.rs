//! Windows' files: PE *images*, which are DLLs and programs, and COFF objects.
//!
//! An *address* counts from the start of the image in memory; the specification calls that an RVA. The format is
//! in <https://learn.microsoft.com/en-us/windows/win32/debug/pe-format>.

mod binary;
pub(crate) mod checksum;
mod compare;
mod image;
mod plan;
mod symbols;

pub use object::pe::ImageSectionHeader;

use crate::elf::string;
use crate::error::{Result, fail};
use object::pe::*;
use object::{LittleEndian as LE, Pod, U16, U32, pod};
use std::mem::offset_of;
use std::ops::Range;

/// Begins an object that has no ordinary header: a big one, an import, or one for link-time code generation.
pub const UNUSUAL_OBJECT: &[u8] = b"\0\0\xff\xff";
const SIGNATURE: &[u8] = b"PE\0\0";

/// A parsed file. All of its sections, and its symbols, lie inside its bytes.
#[derive(Debug)]
pub struct Coff<'a> {
    data: &'a [u8],
    machine: Machine,
    /// The offset of the file header. Only an image has anything before that.
    header_at: usize,
    /// Whether it is an object from `/bigobj`, whose section numbers have 32 bits.
    is_big: bool,
    /// An object has none, and that of a 32-bit image is not read.
    optional_header: Option<&'a ImageOptionalHeader64>,
    directories: &'a [ImageDataDirectory],
    sections_at: usize,
    /// The section headers.
    pub sections: &'a [ImageSectionHeader],
    /// The offsets of the symbol table. The string table follows it.
    symbol_table: Range<usize>,
}

/// Whether these are the first bytes of an image, or of a 64-bit object.
pub fn begins_file(head: &[u8]) -> bool {
    // An object has no magic but its machine, so the name of its first section must look like one too.
    let is_object = read::<ImageFileHeader>(head, 0).is_some_and(|header| {
        matches!(header.machine.get(LE), IMAGE_FILE_MACHINE_AMD64 | IMAGE_FILE_MACHINE_ARM64)
            && header.size_of_optional_header.get(LE) == 0
            && header.number_of_sections.get(LE) > 0
            && matches!(head.get(size_of::<ImageFileHeader>()), Some(b'.' | b'/' | b'_'))
    });
    is_object || image_header_at(head).is_some() || big_header(head).is_some()
}

/// Whether a section's `name` is `full`, or the eight bytes that an image keeps of it.
pub fn is_named(name: &str, full: &str) -> bool {
    name == full || Some(name) == full.get(..IMAGE_SIZEOF_SHORT_NAME)
}

/// Whether a section is loaded from the file, and holds no code.
pub fn is_loaded_data(section: &ImageSectionHeader) -> bool {
    has_flag(section, IMAGE_SCN_CNT_INITIALIZED_DATA)
        && !has_flag(section, IMAGE_SCN_MEM_EXECUTE)
        && !has_flag(section, IMAGE_SCN_MEM_DISCARDABLE)
}

impl<'a> Coff<'a> {
    /// Parses and checks the headers.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let header_at = image_header_at(data).unwrap_or(0);
        let header: &ImageFileHeader = &table(data, header_at, 1, "the file header")?[0];
        let optional_at = header_at + size_of::<ImageFileHeader>();
        let big = big_header(data);
        let (machine, symbols_at, symbol_count) = match big {
            Some(big) => (big.machine, big.pointer_to_symbol_table, big.number_of_symbols),
            None => (header.machine, header.pointer_to_symbol_table, header.number_of_symbols),
        };
        let (sections_at, section_count) = match big {
            Some(big) => (size_of_val(big), big.number_of_sections.get(LE) as usize),
            None => (
                optional_at + usize::from(header.size_of_optional_header.get(LE)),
                header.number_of_sections.get(LE).into(),
            ),
        };
        let mut coff = Self {
            data,
            machine: machine.get(LE),
            header_at,
            is_big: big.is_some(),
            optional_header: None,
            directories: &[],
            sections_at,
            sections: table(data, sections_at, section_count, "the section headers")?,
            symbol_table: 0..0,
        };
        let symbols_at = symbols_at.get(LE) as usize;
        if symbols_at > 0 {
            coff.symbol_table = symbols_at..symbols_at + symbol_count.get(LE) as usize * coff.symbol_len();
        }
        let magic = read::<U16<LE>>(data, optional_at).map(|magic| magic.get(LE));
        if coff.is_image() && magic == Some(IMAGE_NT_OPTIONAL_HDR64_MAGIC) {
            let optional: &ImageOptionalHeader64 = &table(data, optional_at, 1, "the optional header")?[0];
            let count = optional.number_of_rva_and_sizes.get(LE) as usize;
            coff.directories = table(&data[..sections_at], coff.directory_at(0), count, "the directories")?;
            coff.optional_header = Some(optional);
        }
        coff.check_bounds()?;
        Ok(coff)
    }

    fn check_bounds(&self) -> Result<()> {
        let file_len = self.data.len();
        if self.symbol_table.end > file_len {
            fail!(Damaged, "cut short in the symbols at {:#x}", self.symbol_table.start);
        }
        let mut total = 0;
        for (section, number) in self.sections.iter().zip(1..) {
            let range = raw_range(section);
            if range.end > file_len {
                fail!(Damaged, "section {number} ends {} bytes past the file", range.end - file_len);
            }
            // This bounds the work of reading every section by the file's size.
            let relocation_count = usize::from(section.number_of_relocations.get(LE));
            total += range.len() + relocation_count * size_of::<ImageRelocation>();
            if total > file_len {
                fail!(Damaged, "section {number} overlaps other sections");
            }
        }
        Ok(())
    }

    fn is_image(&self) -> bool {
        self.header_at > 0
    }

    fn optional_header_at(&self) -> usize {
        self.header_at + size_of::<ImageFileHeader>()
    }

    fn directory_at(&self, index: usize) -> usize {
        self.optional_header_at()
            + size_of::<ImageOptionalHeader64>()
            + index * size_of::<ImageDataDirectory>()
    }

    fn section_header_at(&self, index: usize) -> usize {
        self.sections_at + index * size_of::<ImageSectionHeader>()
    }

    /// The offset of the header's field `pointer_to_symbol_table`.
    fn symbol_table_field_at(&self) -> usize {
        if self.is_big {
            offset_of!(AnonObjectHeaderBigobj, pointer_to_symbol_table)
        } else {
            self.header_at + offset_of!(ImageFileHeader, pointer_to_symbol_table)
        }
    }

    /// A section's name, with unprintable bytes escaped.
    pub fn name(&self, section: &ImageSectionHeader) -> String {
        let name = match section.name_offset() {
            Ok(Some(offset)) => self.long_name(offset),
            Ok(None) | Err(_) => section.raw_name(),
        };
        name.escape_ascii().to_string()
    }

    fn long_name(&self, offset: u32) -> &'a [u8] {
        string(&self.data[self.symbol_table.end..], offset.into())
    }

    /// Where the string table ends. It begins with its own length.
    fn string_table_end(&self) -> usize {
        let len = read::<U32<LE>>(self.data, self.symbol_table.end).map_or(0, |len| len.get(LE));
        self.symbol_table.end + len as usize
    }

    /// The bytes of the file that a section is loaded or linked from, without the padding that an image adds.
    pub fn file_range(&self, section: &ImageSectionHeader) -> Range<usize> {
        let raw = raw_range(section);
        let virtual_size = section.virtual_size.get(LE) as usize;
        if self.is_image() && virtual_size > 0 {
            raw.start..raw.end.min(raw.start + virtual_size)
        } else {
            raw
        }
    }

    /// The bytes of one of this file's sections.
    pub fn content(&self, section: &ImageSectionHeader) -> &'a [u8] {
        &self.data[self.file_range(section)]
    }
}

/// The offset of the file header, if these are the first bytes of an image.
fn image_header_at(head: &[u8]) -> Option<usize> {
    let dos = read::<ImageDosHeader>(head, 0).filter(|dos| dos.e_magic.get(LE) == IMAGE_DOS_SIGNATURE)?;
    let offset = dos.e_lfanew.get(LE) as usize;
    head.get(offset..)?.starts_with(SIGNATURE).then_some(offset + SIGNATURE.len())
}

fn big_header(head: &[u8]) -> Option<&AnonObjectHeaderBigobj> {
    let header = read::<AnonObjectHeaderBigobj>(head, 0)?;
    (head.starts_with(UNUSUAL_OBJECT) && header.class_id == ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID)
        .then_some(header)
}

fn has_flag(section: &ImageSectionHeader, flag: SectionFlags) -> bool {
    section.characteristics.get(LE).contains(flag)
}

/// All bytes that a section has in the file. In an object, uninitialized data has a size but no offset.
fn raw_range(section: &ImageSectionHeader) -> Range<usize> {
    let start = section.pointer_to_raw_data.get(LE) as usize;
    let len = section.size_of_raw_data.get(LE) as usize;
    if start == 0 || len == 0 { 0..0 } else { start..start + len }
}

/// A section's length in memory. What the file does not have of that is zeros.
fn memory_len(section: &ImageSectionHeader) -> u32 {
    match section.virtual_size.get(LE) {
        0 => section.size_of_raw_data.get(LE),
        len => len,
    }
}

fn addresses(section: &ImageSectionHeader) -> Range<u64> {
    let start = u64::from(section.virtual_address.get(LE));
    start..start + u64::from(memory_len(section))
}

fn read<T: Pod>(data: &[u8], offset: usize) -> Option<&T> {
    records(data.get(offset..)?).first()
}

/// As many records as `bytes` hold.
fn records<T: Pod>(bytes: &[u8]) -> &[T] {
    pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}

/// The `count` records at `offset`.
fn table<'a, T: Pod>(data: &'a [u8], offset: usize, count: usize, what: &str) -> Result<&'a [T]> {
    match data.get(offset..).and_then(|rest| records(rest).get(..count)) {
        Some(table) => Ok(table),
        None => fail!(Damaged, "cut short in {what} at {offset:#x}"),
    }
}
