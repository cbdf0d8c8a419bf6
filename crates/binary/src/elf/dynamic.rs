//! The tables that the dynamic loader finds through tags:
//! <https://gabi.xinuos.com/elf/08-dynamic.html>.

use crate::elf::raw::*;

/// A table that the loader finds through a dynamic tag.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Table {
    /// The name of the tag, for messages.
    pub name: &'static str,
    /// The tag that gives its address.
    pub tag: u64,
    /// The type of the section that holds it.
    pub kind: u32,
    /// The tag that gives its length, if it may span several sections.
    pub size_tag: Option<u64>,
}

const fn table(name: &'static str, tag: u64, kind: u32, size_tag: Option<u64>) -> Table {
    Table { name, tag, kind, size_tag }
}

/// The tables that nothing but their tag leads to, so that they can move.
pub(crate) const MOVABLE_TABLES: [Table; 10] = [
    table("DT_HASH", DT_HASH, SHT_HASH, None),
    table("DT_GNU_HASH", DT_GNU_HASH, SHT_GNU_HASH, None),
    table("DT_SYMTAB", DT_SYMTAB, SHT_DYNSYM, None),
    table("DT_STRTAB", DT_STRTAB, SHT_STRTAB, None),
    table("DT_VERSYM", DT_VERSYM, SHT_GNU_VERSYM, None),
    table("DT_VERDEF", DT_VERDEF, SHT_GNU_VERDEF, None),
    table("DT_VERNEED", DT_VERNEED, SHT_GNU_VERNEED, None),
    table("DT_RELA", DT_RELA, SHT_RELA, Some(DT_RELASZ)),
    table("DT_JMPREL", DT_JMPREL, SHT_RELA, Some(DT_PLTRELSZ)),
    table("DT_RELR", DT_RELR, SHT_RELR, Some(DT_RELRSZ)),
];

/// Whether a tag's value is the address of a table that can move.
pub(crate) fn locates_movable_table(tag: u64) -> bool {
    MOVABLE_TABLES.iter().any(|table| table.tag == tag)
}

/// The other forms of relocation. Each must have its section, or it would go unnoticed.
pub(crate) const OTHER_TABLES: [Table; 5] = [
    table("DT_REL", DT_REL, SHT_REL, Some(DT_RELSZ)),
    table("DT_CREL", DT_CREL, SHT_CREL, None),
    table("DT_ANDROID_REL", DT_ANDROID_REL, SHT_ANDROID_REL, None),
    table("DT_ANDROID_RELA", DT_ANDROID_RELA, SHT_ANDROID_RELA, None),
    table("DT_ANDROID_RELR", DT_ANDROID_RELR, SHT_ANDROID_RELR, Some(DT_ANDROID_RELRSZ)),
];
