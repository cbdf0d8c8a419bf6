//! Static libraries: reads every common form, writes GNU's, and edits Microsoft's.
//!
//! No standard describes them. The forms are set out in <https://man.freebsd.org/cgi/man.cgi?query=ar&sektion=5>.

use super::symbols;
use crate::error::{Result, fail};
use object::read::archive::{ArchiveFile, ArchiveKind};
use std::collections::BTreeMap;
use std::ops::Range;

pub const MAGIC: &[u8; 8] = b"!<arch>\n";
/// A thin archive has only the names of its members, which are files of their own.
pub const THIN_MAGIC: &[u8] = b"!<thin>\n";
const HEADER_LEN: usize = 60;
/// The room for a name in a member's header. A slash ends the name.
const NAME_FIELD: usize = 16;
/// Where a header has the length of its member, in decimal.
const LEN_FIELD: Range<usize> = 48..58;
/// The names of the two special members.
const INDEX: &[u8] = b"/";
const LONG_NAMES: &[u8] = b"//";
/// As llvm-ar does, an index with no symbols is padded to this.
const MIN_INDEX_LEN: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Member<'a> {
    pub name: &'a [u8],
    pub content: &'a [u8],
}

/// A symbol in the index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Indexed<'a> {
    name: &'a [u8],
    /// The position of the member that defines it.
    member: usize,
}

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
pub fn index(bytes: &[u8]) -> Result<Option<Vec<Indexed<'_>>>> {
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
        index.push(Indexed { name: symbol.name(), member });
    }
    Ok(Some(index))
}

/// A member as it lies in its archive. Indices and tables of names are such members too.
#[derive(Debug, Clone)]
pub struct RawMember<'a> {
    header: &'a [u8],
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

/// The static library `old`, with other `contents` in its members.
pub fn with_contents(old: &[u8], contents: &[&[u8]]) -> Result<Vec<u8>> {
    let archive = ArchiveFile::parse(old)?;
    if archive.kind() != ArchiveKind::Coff {
        let members = members(old)?.into_iter().zip(contents).map(|(old, content)| Member { content, ..old });
        return write_indexed(&Vec::from_iter(members), index(old)?.as_deref());
    }
    // Microsoft's form has a second index, and perhaps a third. Only the offsets in the first two change.
    let mut by_start = BTreeMap::new();
    for (member, &content) in archive.members().zip(contents) {
        by_start.insert(member?.file_range().0 as usize, content);
    }
    let raw = raw_members(old)?;
    let mut new = MAGIC.to_vec();
    let mut offsets = BTreeMap::new();
    for member in &raw {
        let content = by_start.get(&member.content.start).copied().unwrap_or(&old[member.content.clone()]);
        let Ok(offset) = u32::try_from(new.len()) else {
            fail!(Limit, "the archive would be over the limit of 4 GiB")
        };
        offsets.insert((member.content.start - HEADER_LEN) as u32, offset);
        new.extend(member.header_for(content.len())?);
        new.extend(content);
        pad(&mut new);
    }
    // Each begins with a count of the offsets that follow. The first is big-endian.
    for (position, index) in raw.iter().enumerate().take(2).filter(|(_, member)| member.name() == INDEX) {
        let in_order = |number: u32| if position == 0 { number.swap_bytes() } else { number };
        let (words, _) = new[index.content.clone()].as_chunks_mut();
        let Some((count, words)) = words.split_first_mut() else { continue };
        for word in words.iter_mut().take(in_order(u32::from_le_bytes(*count)) as usize) {
            let Some(&offset) = offsets.get(&in_order(u32::from_le_bytes(*word))) else {
                fail!(Damaged, "the archive's index leads to no member")
            };
            *word = in_order(offset).to_le_bytes();
        }
    }
    Ok(new)
}

/// An archive with an index that covers bitcode too.
pub fn write(members: &[Member]) -> Result<Vec<u8>> {
    let mut index: Option<Vec<Indexed>> = None;
    for (position, member) in members.iter().enumerate() {
        // A member whose symbols cannot be read is still stored: lld does not use the index.
        if let Ok(Some(globals)) = symbols::globals(member.content) {
            let defined = globals.into_iter().filter(|&(_, is_defined)| is_defined);
            index.get_or_insert_default().extend(defined.map(|(name, _)| Indexed { name, member: position }));
        }
    }
    write_indexed(members, index.as_deref())
}

/// An archive with no timestamps.
fn write_indexed(members: &[Member], index: Option<&[Indexed]>) -> Result<Vec<u8>> {
    // A name that does not fit its header is given there by its offset in a table.
    let mut long_names = Vec::new();
    let mut header_names = Vec::new();
    for &Member { name, .. } in members {
        if name.len() < NAME_FIELD && !name.contains(&b'/') {
            header_names.push([name, b"/"].concat());
        } else {
            header_names.push(format!("/{}", long_names.len()).into_bytes());
            long_names.extend([name, b"/\n"].concat());
        }
    }
    pad(&mut long_names);

    let mut end = MAGIC.len();
    if let Some(index) = index {
        end += HEADER_LEN + index_len(index);
    }
    if !long_names.is_empty() {
        end += HEADER_LEN + long_names.len();
    }
    let mut offsets = Vec::new();
    for member in members {
        offsets.push(end as u32);
        end += HEADER_LEN + member.content.len().next_multiple_of(2);
    }
    if u32::try_from(end).is_err() {
        fail!(Limit, "the archive would take {end} bytes, over the limit of 4 GiB");
    }

    let mut archive = MAGIC.to_vec();
    if let Some(index) = index {
        append(&mut archive, INDEX, "0", "0", &index_bytes(index, &offsets));
    }
    if !long_names.is_empty() {
        append(&mut archive, LONG_NAMES, "", "", &long_names);
    }
    for (name, member) in header_names.iter().zip(members) {
        append(&mut archive, name, "0", "644", member.content);
    }
    Ok(archive)
}

fn index_len(index: &[Indexed]) -> usize {
    let numbers_len = size_of::<u32>() * (1 + index.len());
    let names_len: usize = index.iter().map(|symbol| symbol.name.len() + 1).sum();
    (numbers_len + names_len).next_multiple_of(2).max(MIN_INDEX_LEN)
}

/// The count of the symbols, the offset of each one's member, and then their names.
fn index_bytes(index: &[Indexed], member_offsets: &[u32]) -> Vec<u8> {
    let mut bytes = (index.len() as u32).to_be_bytes().to_vec();
    bytes.extend(index.iter().flat_map(|symbol| member_offsets[symbol.member].to_be_bytes()));
    bytes.extend(index.iter().flat_map(|symbol| symbol.name.iter().chain(b"\0")));
    bytes.resize(index_len(index), 0);
    bytes
}

/// Adds a member, with `stamp` for its date, its owner and its group.
fn append(archive: &mut Vec<u8>, name: &[u8], stamp: &str, mode: &str, content: &[u8]) {
    archive.extend(name.iter().chain(&[b' '; NAME_FIELD]).take(NAME_FIELD));
    archive.extend(format!("{stamp:12}{stamp:6}{stamp:6}{mode:8}{:<10}`\n", content.len()).bytes());
    archive.extend(content);
    pad(archive);
}

/// Every header starts at an even offset.
fn pad(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(2), b'\n');
}
