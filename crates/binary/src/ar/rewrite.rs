//! Writes a static library again, with other contents in its members.
//!
//! `ar_archive_writer` cannot do this: it always makes a new index, and the stored one must be kept.

use super::{HEADER_LEN, IndexEntry, MAGIC, Member, NAME_FIELD, index, members, raw_members};
use crate::error::{Result, fail};
use object::read::archive::{ArchiveFile, ArchiveKind};
use std::collections::BTreeMap;

/// The names of the two special members.
const INDEX: &[u8] = b"/";
const LONG_NAMES: &[u8] = b"//";
/// As llvm-ar does, an index with no symbols is padded to this.
const MIN_INDEX_LEN: usize = 8;

/// The static library `old`, with other `contents` in its members, in their order.
pub fn with_contents(old: &[u8], contents: &[&[u8]]) -> Result<Vec<u8>> {
    let archive = ArchiveFile::parse(old)?;
    if archive.kind() == ArchiveKind::Coff {
        return edit_microsoft(old, &archive, contents);
    }
    let members = members(old)?.into_iter().zip(contents).map(|(old, content)| Member { content, ..old });
    write_gnu(&Vec::from_iter(members), index(old)?.as_deref())
}

/// Microsoft's form has a second index, and perhaps a third. Only the offsets in the first two change.
fn edit_microsoft(old: &[u8], archive: &ArchiveFile, contents: &[&[u8]]) -> Result<Vec<u8>> {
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
    // The first two members are the indices. Each begins with a count of the offsets that follow. The first is big-endian.
    for (position, index) in raw.iter().enumerate().take(2) {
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

/// An archive in GNU's form, with no timestamps.
pub(super) fn write_gnu(members: &[Member], index: Option<&[IndexEntry]>) -> Result<Vec<u8>> {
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

fn index_len(index: &[IndexEntry]) -> usize {
    let numbers_len = size_of::<u32>() * (1 + index.len());
    let names_len: usize = index.iter().map(|symbol| symbol.name.len() + 1).sum();
    (numbers_len + names_len).next_multiple_of(2).max(MIN_INDEX_LEN)
}

/// The count of the symbols, the offset of each one's member, and then their names.
fn index_bytes(index: &[IndexEntry], member_offsets: &[u32]) -> Vec<u8> {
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
