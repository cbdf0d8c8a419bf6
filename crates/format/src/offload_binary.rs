//! LLVM's OffloadBinary, versions 1 and 2: <https://clang.llvm.org/docs/ClangOffloadPackager.html>.
//!
//! A header points to a table of entries. Each entry points to its image, and to a table of strings
//! that are keys and values. All offsets count from the header. Version 1 has one entry; version 2
//! counts them, and stores the length of each value.

use crate::bundle::MAX_ENTRIES;
use crate::{Cursor, Error, Result, check_limit, damaged};
use alloc::{format, string::String, vec::Vec};

/// The first bytes of an OffloadBinary.
pub const MAGIC: &[u8; 4] = b"\x10\xff\x10\xad";

const HEADER_LEN: u64 = 32;
/// An entry's offload kind and flags follow its image's kind, and are not needed here.
const OFFLOAD_KIND_AND_FLAGS_LEN: u64 = 6;
/// The [`Entry::kind`] of NVIDIA's fat binary.
pub const FATBIN: u64 = 4;
/// That of PTX.
pub const PTX: u64 = 5;

/// Entries may share their strings, so only this many are read of each, and only this much of them.
const MAX_STRINGS: u64 = 64;
const MAX_VALUE_LEN: u64 = 200;
/// Enough to tell the two keys that matter from longer ones.
const MAX_KEY_LEN: u64 = 8;

/// One image, with the two strings that say what it is for.
#[derive(Debug, Clone, Default)]
pub struct Entry<'a> {
    /// LLVM's `ImageKind`.
    pub kind: u64,
    /// The target triple.
    pub triple: String,
    /// The processor, such as `gfx90a` or `sm_80`.
    pub arch: String,
    /// The content.
    pub image: &'a [u8],
}

/// Parses the binary at the start of `data`. Returns its length and its entries.
pub fn parse(data: &[u8]) -> Result<(usize, Vec<Entry<'_>>)> {
    let mut header = Cursor::new(data);
    if header.take(MAGIC.len() as u64, "the magic")? != MAGIC {
        return Err(damaged!("expected an OffloadBinary or padding"));
    }
    let version = header.int(4, "the version")?;
    if !(1..=2).contains(&version) {
        return Err(Error::Unsupported(format!("OffloadBinary version {version}")));
    }
    // A smaller size would keep a caller that walks a section from moving on.
    let len = header.int(8, "the size")?.max(HEADER_LEN);
    let binary = Binary { bytes: Cursor::new(data).take(len, "the OffloadBinary")?, version };
    let mut table = binary.cursor_at(header.int(8, "the entries' offset")?)?;
    let count = if version == 1 { 1 } else { header.int(8, "the entry count")? };
    check_limit("the entry count", count, MAX_ENTRIES as u64)?;
    let entries = (0..count).map(|_| binary.entry(&mut table)).collect::<Result<_>>()?;
    Ok((binary.bytes.len(), entries))
}

struct Binary<'a> {
    bytes: &'a [u8],
    version: u64,
}

impl<'a> Binary<'a> {
    fn cursor_at(&self, offset: u64) -> Result<Cursor<'a>> {
        let mut cursor = Cursor::new(self.bytes);
        cursor.take(offset, "an offset")?;
        Ok(cursor)
    }

    /// Reads the next entry of `table`.
    fn entry(&self, table: &mut Cursor) -> Result<Entry<'a>> {
        let mut entry = Entry { kind: table.int(2, "an entry")?, ..Entry::default() };
        table.take(OFFLOAD_KIND_AND_FLAGS_LEN, "an entry")?;
        let mut strings = self.cursor_at(table.int(8, "an entry")?)?;
        let string_count = table.int(8, "an entry")?;
        for _ in 0..string_count.min(MAX_STRINGS) {
            let key = self.string(strings.int(8, "a string")?, MAX_KEY_LEN)?;
            let value_offset = strings.int(8, "a string")?;
            let value_len = if self.version == 1 { MAX_VALUE_LEN } else { strings.int(8, "a string")? };
            match key.as_str() {
                "triple" => entry.triple = self.string(value_offset, value_len)?,
                "arch" => entry.arch = self.string(value_offset, value_len)?,
                _ => {}
            }
        }
        let mut image = self.cursor_at(table.int(8, "an entry")?)?;
        let image_len = table.int(8, "an entry")?;
        entry.image = image.take(image_len, "an image")?;
        Ok(entry)
    }

    /// The string at `offset`. It ends at its NUL, or at any other byte that is not safe to print.
    fn string(&self, offset: u64, max_len: u64) -> Result<String> {
        let bytes = self.cursor_at(offset)?.rest().iter().take(max_len.min(MAX_VALUE_LEN) as usize);
        Ok(bytes.take_while(|byte| byte.is_ascii_graphic()).map(|&byte| char::from(byte)).collect())
    }
}
