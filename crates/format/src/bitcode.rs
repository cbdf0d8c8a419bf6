//! The symbol table that LLVM stores beside a bitcode module, so that linkers need not read the IR.
//!
//! The top level of a bitcode file is a list of word-aligned blocks. Two of them each hold one blob:
//! the symbols, and the strings that those refer to.

use crate::{Cursor, Error, Result, damaged};
use alloc::vec::Vec;

/// The first bytes of a bitcode file.
pub const MAGIC: &[u8; 4] = b"BC\xc0\xde";

const STRING_BLOCK: u64 = 23;
const SYMBOL_BLOCK: u64 = 25;
const UNDEFINED: u64 = 1 << 3;
const GLOBAL: u64 = 1 << 10;
const FORMAT_SPECIFIC: u64 = 1 << 11;

/// Each global symbol's name, and whether the module defines it.
pub fn symbols(file: &[u8]) -> Result<Vec<(&[u8], bool)>> {
    let mut cursor = Cursor::new(file);
    cursor.take(4, "the bitcode magic")?;
    let (mut table, mut strings) = (None, None);
    while cursor.rest().len() >= 8 && strings.is_none() {
        let id = cursor.int(4, "a bitcode block")? >> 2 & 0xff;
        let words = cursor.int(4, "a bitcode block")?;
        let block = cursor.take(words * 4, "a bitcode block")?;
        match id {
            SYMBOL_BLOCK => table = Some(blob(block)?),
            STRING_BLOCK if table.is_some() => strings = Some(blob(block)?),
            _ => {}
        }
    }
    let (Some(table), Some(strings)) = (table, strings) else {
        return Err(Error::Unsupported("the bitcode has no symbol table".into()));
    };
    let mut header = Cursor::new(table);
    header.take(28, "the symbol table's header")?;
    let mut records = Cursor::new(span(&mut header, table, 24)?);
    let mut found = Vec::new();
    while !records.rest().is_empty() {
        let name = span(&mut records, strings, 1)?;
        records.take(12, "a symbol")?;
        let flags = records.int(4, "a symbol")?;
        if flags & (GLOBAL | FORMAT_SPECIFIC) == GLOBAL {
            found.push((name, flags & UNDEFINED == 0));
        }
    }
    Ok(found)
}

/// Reads an offset and a count, and returns that many items of `size` bytes from `within`.
fn span<'a>(cursor: &mut Cursor, within: &'a [u8], size: u64) -> Result<&'a [u8]> {
    let mut target = Cursor::new(within);
    target.take(cursor.int(4, "an offset")?, "the symbol table")?;
    target.take(cursor.int(4, "a count")? * size, "the symbol table")
}

/// The blob of a block that defines one abbreviation and uses it once. That takes 24 bits; then the
/// length follows in groups of six bits, and the blob starts at the next word.
fn blob(block: &[u8]) -> Result<&[u8]> {
    let groups = Cursor::new(block).int(8, "a bitcode blob")? >> 24;
    let Some(last) = (0..6).find(|group| groups >> (6 * group + 5) & 1 == 0) else {
        return Err(damaged!("a bitcode blob has no valid length"));
    };
    let len = (0..=last).map(|group| (groups >> (6 * group) & 31) << (5 * group)).sum();
    let mut cursor = Cursor::new(block);
    cursor.take(if last == 0 { 4 } else { 8 }, "a bitcode blob")?;
    cursor.take(len, "a bitcode blob")
}
