//! Static libraries: reads every common form, and writes GNU's and Microsoft's.
//!
//! No standard describes them. The forms are set out in <https://man.freebsd.org/cgi/man.cgi?query=ar&sektion=5>.

mod create;
mod rewrite;

pub use create::create;
pub use rewrite::with_contents;

use crate::error::{Result, fail};
use object::read::archive::ArchiveFile;
use std::ops::Range;

/// The first bytes of an archive.
pub const MAGIC: &[u8; 8] = b"!<arch>\n";
/// A thin archive has only the names of its members, which are files of their own.
pub const THIN_MAGIC: &[u8] = b"!<thin>\n";
/// The length of a member's header.
pub const HEADER_LEN: usize = 60;
/// The room for a name in a member's header. A slash ends the name.
pub const NAME_FIELD: usize = 16;
/// Where a header has the length of its member, in decimal.
const LEN_FIELD: Range<usize> = 48..58;

/// A file in an archive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Member<'a> {
    /// Its name. Several members may have the same one.
    pub name: &'a [u8],
    /// Its bytes.
    pub content: &'a [u8],
}

/// A symbol in the index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IndexEntry<'a> {
    /// Its name.
    pub name: &'a [u8],
    /// The position of the member that defines it.
    pub member: usize,
}

/// Whether these are the first bytes of an archive, thin or not.
pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(THIN_MAGIC)
}

/// The members of an archive. Those of a thin archive have no content.
pub fn members(bytes: &[u8]) -> Result<Vec<Member<'_>>> {
    let mut members = Vec::new();
    for member in ArchiveFile::parse(bytes)?.members() {
        let member = member?;
        members.push(Member { name: member.name(), content: member.data(bytes)? });
    }
    Ok(members)
}

/// The index as stored, if there is one. It may come from a compiler's plug-in, so it cannot always be
/// made again.
pub fn index(bytes: &[u8]) -> Result<Option<Vec<IndexEntry<'_>>>> {
    let archive = ArchiveFile::parse(bytes)?;
    let mut content_starts = Vec::new();
    for member in archive.members() {
        let (start, _) = member?.file_range();
        content_starts.push(start);
    }
    let Some(symbols) = archive.symbols()? else { return Ok(None) };
    let mut index = Vec::new();
    for symbol in symbols {
        let symbol = symbol?;
        // The index gives the offset of a member's header, which lies just before its content.
        let member = content_starts.partition_point(|&start| start <= symbol.offset().0);
        if member >= content_starts.len() {
            fail!(Damaged, "the archive's index leads past its last member");
        }
        index.push(IndexEntry { name: symbol.name(), member });
    }
    Ok(Some(index))
}

/// A member as it lies in its archive. Indices and tables of names are such members too.
#[derive(Debug, Clone)]
pub struct RawMember<'a> {
    header: &'a [u8],
    /// The file offsets of its bytes.
    pub content: Range<usize>,
}

impl RawMember<'_> {
    /// The name field, without its padding.
    pub fn name(&self) -> &[u8] {
        self.header[..NAME_FIELD].trim_ascii_end()
    }

    /// Its header, for content of another length.
    pub fn header_for(&self, len: usize) -> Result<Vec<u8>> {
        let digits = format!("{len:<width$}", width = LEN_FIELD.len());
        if digits.len() > LEN_FIELD.len() {
            fail!(Limit, "a member would take {len} bytes, and an ar file has room for ten digits");
        }
        Ok([&self.header[..LEN_FIELD.start], digits.as_bytes(), &self.header[LEN_FIELD.end..]].concat())
    }
}

/// Every member of an archive that is not thin, in file order.
pub fn raw_members(bytes: &[u8]) -> Result<Vec<RawMember<'_>>> {
    let mut members = Vec::new();
    let mut at = MAGIC.len();
    while at < bytes.len() {
        let start = at + HEADER_LEN;
        let header = bytes.get(at..start).filter(|header| header.ends_with(b"`\n"));
        let len =
            header.and_then(|header| str::from_utf8(&header[LEN_FIELD]).ok()?.trim().parse::<usize>().ok());
        let (Some(header), Some(len)) = (header, len.filter(|len| start + len <= bytes.len())) else {
            fail!(Damaged, "the member at {at:#x} is cut short, or has no header")
        };
        members.push(RawMember { header, content: start..start + len });
        at = (start + len).next_multiple_of(2);
    }
    Ok(members)
}
