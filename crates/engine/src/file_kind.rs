//! Tells what a file is from its first bytes or its name.

use crate::container::Family;
use crate::hip;
use crate::objects::archive;
use kernpress_elf::Elf;
use kernpress_elf::raw::{ET_DYN, ET_EXEC, ET_REL, Header};
use kernpress_format::{fatbin, offload_binary};
use std::path::Path;
use zerocopy::FromBytes;

pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// Whether a file that begins with these bytes may hold device code in a form that is read.
pub fn is_candidate(head: &[u8]) -> bool {
    head.starts_with(b"\x7fELF\x02\x01") || head.starts_with(archive::MAGIC) || bare_family(head).is_some()
}

/// Whether this is an ELF file that cannot be a host: one with no section headers, or of a type such
/// as a core dump's or an Intel GPU binary's.
pub fn is_other_elf(data: &[u8]) -> bool {
    let Ok((header, _)) = Header::read_from_prefix(data) else { return false };
    data.starts_with(Elf::MAGIC) && (header.shoff == 0 || !matches!(header.kind, ET_EXEC | ET_DYN | ET_REL))
}

/// The family of a file that is nothing but containers.
pub fn bare_family(data: &[u8]) -> Option<Family> {
    let families = [
        (hip::starts_bundle(data), Family::Hip),
        (data.starts_with(fatbin::MAGIC), Family::Cuda),
        (data.starts_with(offload_binary::MAGIC), Family::OffloadBinary),
    ];
    families.into_iter().find(|(matches, _)| *matches).map(|(_, family)| family)
}

/// Whether `path` ends in one of the space-separated `extensions`, in any letter case.
pub fn has_extension(path: &Path, extensions: &str) -> bool {
    path.extension().is_some_and(|own| extensions.split(' ').any(|known| own.eq_ignore_ascii_case(known)))
}

/// The warning for a file in a package, if it is a native library of a kind that is not read.
pub fn foreign_library(path: &Path) -> Option<String> {
    has_extension(path, "dll pyd dylib")
        .then(|| format!("{}: PE and Mach-O files are unsupported", path.display()))
}

/// What a file that is not read seems to be.
pub fn describe(data: &[u8]) -> &'static str {
    match data {
        [] => "an empty file",
        [b'M', b'Z', ..] => "a Windows PE file",
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] => "a Mach-O file",
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] => "a universal Mach-O file",
        [0x89, b'K', b'P', b'A', ..] => "a kernpress archive",
        [b'!', b'<', ..] => "a thin archive, whose members are files of their own",
        [b'P', b'K', 3, 4, ..] => "a zip file",
        _ => "a file of unknown format",
    }
}
