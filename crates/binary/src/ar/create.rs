//! Writes a new static library, as LLVM does.

use super::rewrite::write_gnu;
use super::{IndexEntry, Member};
use crate::{Error, Result, symbols};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, ObjectReader};
use std::io::Cursor;

/// The crate's own reader knows no bitcode.
static READER: ObjectReader = ObjectReader {
    get_symbols: |content, add| {
        let Some(names) = defined_symbols(content) else { return Ok(false) };
        names.into_iter().try_for_each(add).map(|()| true)
    },
    ..DEFAULT_OBJECT_READER
};

/// An archive in GNU's form, with no timestamps, and with an index that covers bitcode too.
pub fn create(members: &[Member]) -> Result<Vec<u8>> {
    // Unlike LLVM, `ar_archive_writer` writes an index even if no member is an object, and garbles other names than ASCII.
    if members.iter().all(|member| defined_symbols(member.content).is_none()) {
        return write_gnu(members, None);
    }
    if members.iter().any(|member| !member.name.is_ascii()) {
        let index = members.iter().enumerate().flat_map(|(member, Member { content, .. })| {
            defined_symbols(content).into_iter().flatten().map(move |name| IndexEntry { name, member })
        });
        return write_gnu(members, Some(&Vec::from_iter(index)));
    }
    let members = Vec::from_iter(members.iter().map(|member| {
        NewArchiveMember::new(member.content, &READER, String::from_utf8_lossy(member.name).into())
    }));
    let mut archive = Cursor::new(Vec::new());
    ar_archive_writer::write_archive_to_stream(&mut archive, &members, ArchiveKind::Gnu, false, None)
        .map_err(|error| Error::Limit(error.to_string()))?;
    Ok(archive.into_inner())
}

/// The names that a member defines, if it is an object or bitcode. A member whose symbols cannot be read is
/// still stored, because lld does not use the index.
fn defined_symbols(content: &[u8]) -> Option<Vec<&[u8]>> {
    let globals = symbols::globals(content).ok()??;
    Some(globals.into_iter().filter(|&(_, is_defined)| is_defined).map(|(name, _)| name).collect())
}
