//! LLVM's OffloadBinary, versions 1 and 2: <https://clang.llvm.org/docs/ClangOffloadPackager.html>.

use crate::bundle::{MAX_ENTRIES, check_limit};
use crate::{Cursor, Error, Result, damaged};
use alloc::{format, string::String, vec::Vec};

/// The first bytes of an OffloadBinary.
pub const MAGIC: &[u8; 4] = b"\x10\xff\x10\xad";

/// One image, with the two strings that say what it is for.
#[derive(Debug, Clone, Default)]
pub struct Entry<'a> {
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
    if header.take(4, "the magic")? != MAGIC {
        return Err(damaged!("expected an OffloadBinary or padding"));
    }
    let version = header.int(4, "the version")?;
    if !(1..=2).contains(&version) {
        return Err(Error::Unsupported(format!("OffloadBinary version {version}")));
    }
    let data = Cursor::new(data).take(header.int(8, "the size")?.max(32), "the OffloadBinary")?;
    let at = |offset: u64| {
        let mut cursor = Cursor::new(data);
        cursor.take(offset, "an offset").map(|_| cursor)
    };
    let string = |offset: u64, limit: u64| {
        let text = at(offset)?
            .rest()
            .iter()
            .take(limit.min(200) as usize)
            .take_while(|byte| byte.is_ascii_graphic());
        Ok(text.map(|&byte| char::from(byte)).collect::<String>())
    };
    let mut table = at(header.int(8, "the entries' offset")?)?;
    let count = if version == 1 { 1 } else { header.int(8, "the entry count")? };
    check_limit("the entry count", count, MAX_ENTRIES as u64)?;
    let entry = |_| {
        table.take(8, "an entry")?;
        let (mut strings, mut entry) = (at(table.int(8, "an entry")?)?, Entry::default());
        for _ in 0..table.int(8, "an entry")?.min(64) {
            let (key, value) = (string(strings.int(8, "a string")?, 8)?, strings.int(8, "a string")?);
            let len = if version == 1 { u64::MAX } else { strings.int(8, "a string")? };
            match key.as_str() {
                "triple" => entry.triple = string(value, len)?,
                "arch" => entry.arch = string(value, len)?,
                _ => {}
            }
        }
        entry.image = at(table.int(8, "an entry")?)?.take(table.int(8, "an entry")?, "an image")?;
        Ok(entry)
    };
    Ok((data.len(), (0..count).map(entry).collect::<Result<_>>()?))
}
