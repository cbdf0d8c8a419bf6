//! What the directories of an image lead to: pointers, imports, exports, debug data and the signature.

use super::raw::*;
use super::{Coff, raw_range, read, records};
use crate::Appended;
use crate::elf::string;
use crate::error::{Result, fail};
use crate::{Reference, references_in_image};
use std::collections::BTreeMap;
use std::ops::Range;

/// A block of base relocations begins with its page and its own length. Each entry then has a kind in its top four
/// bits, and an offset in that page.
const BLOCK_HEADER_LEN: usize = 8;
const KIND_SHIFT: u32 = 12;
const PADDING: u16 = 0;
const POINTER_64: u16 = 10;
/// No real image has a hundredth of these imports or debug entries.
const MAX_LISTED: usize = 4096;

impl<'a> Coff<'a> {
    /// The file offsets from which `address` and the rest of its section are loaded.
    pub(super) fn loaded_from(&self, address: u64) -> Option<Range<usize>> {
        // The loader requires the sections in the order of their addresses.
        let index =
            self.sections.partition_point(|section| u64::from(section.address) <= address).checked_sub(1)?;
        let section = &self.sections[index];
        let range = self.file_range(section);
        let start = range.start + address.checked_sub(section.address.into())? as usize;
        (start < range.end).then_some(start..range.end)
    }

    fn bytes_at(&self, address: u64) -> &'a [u8] {
        self.loaded_from(address).map_or(&[], |range| &self.data[range])
    }

    fn directory_bytes(&self, position: usize) -> Result<&'a [u8]> {
        let Directory { address, len } = self.directory(position);
        match self.bytes_at(address.into()).get(..len as usize) {
            Some(bytes) => Ok(bytes),
            None => fail!(Damaged, "directory {position} at {address:#x} is in no section"),
        }
    }

    /// The address that the pointer at `site` holds.
    pub fn pointer_at(&self, site: u64) -> Option<u64> {
        Some(read::<u64>(self.bytes_at(site), 0)?.wrapping_sub(self.image?.base))
    }

    /// Every pointer that leads into `wanted` or to its end, by its own address.
    pub fn pointers_into(&self, wanted: &Range<u64>) -> Result<BTreeMap<u64, u64>> {
        let mut found = BTreeMap::new();
        let mut rest = self.directory_bytes(BASE_RELOCATIONS)?;
        while let Some([page, len @ (1..)]) = read::<[u32; 2]>(rest, 0) {
            let Some(entries) = rest.get(BLOCK_HEADER_LEN..len as usize) else {
                fail!(Damaged, "the base relocations for {page:#x} have an impossible length")
            };
            for entry in records::<u16>(entries).filter(|entry| entry >> KIND_SHIFT != PADDING) {
                let site = u64::from(page) + u64::from(entry) % (1 << KIND_SHIFT);
                if entry >> KIND_SHIFT != POINTER_64 || wanted.contains(&site) {
                    fail!(Unsupported, "the base relocation at {site:#x} is no pointer of the host");
                }
                if let Some(target) = self.pointer_at(site)
                    && (wanted.start..=wanted.end).contains(&target)
                {
                    found.insert(site, target);
                }
            }
            rest = &rest[len as usize..];
        }
        Ok(found)
    }

    /// For each of the sorted `containers`, the first instruction that takes its address.
    pub fn references(&self, containers: &[Range<u64>]) -> Vec<Option<Reference>> {
        let code = self.sections.iter().filter(|section| section.flags & EXECUTABLE != 0);
        references_in_image(containers, code.map(|section| (section.address.into(), self.content(section))))
    }

    /// The addresses of all that the image exports.
    pub fn exports(&self) -> impl Iterator<Item = u64> {
        let exports = read::<Exports>(self.bytes_at(self.directory(EXPORTS).address.into()), 0);
        exports.into_iter().flat_map(|exports| {
            records::<u32>(self.bytes_at(exports.addresses.into()))
                .take(exports.address_count as usize)
                .map(u64::from)
        })
    }

    /// The names of the DLLs that the image imports, at once or on first use.
    pub fn library_names(&self) -> Vec<&'a [u8]> {
        let descriptors = |position| self.bytes_at(self.directory(position).address.into());
        let at_once = records::<[u32; 5]>(descriptors(IMPORTS)).map(|[_, _, _, name, _]| name);
        let delayed = records::<[u32; 8]>(descriptors(DELAYED_IMPORTS)).map(|[_, name, ..]| name);
        let names = at_once.take_while(|&name| name != 0).chain(delayed.take_while(|&name| name != 0));
        names.take(MAX_LISTED).map(|name| string(self.bytes_at(name.into()), 0)).collect()
    }

    /// The entries of the debug directory, each with its own file offset.
    pub(super) fn debug_entries(&self) -> Result<Vec<(usize, DebugEntry)>> {
        let bytes = self.directory_bytes(DEBUG)?;
        let start = self.loaded_from(self.directory(DEBUG).address.into()).map_or(0, |range| range.start);
        if bytes.len() > MAX_LISTED * size_of::<DebugEntry>() {
            fail!(Limit, "its debug directory has more than {MAX_LISTED} entries");
        }
        Ok((start..).step_by(size_of::<DebugEntry>()).zip(records(bytes)).collect())
    }

    /// Whether it has an Authenticode signature, which any change would break.
    pub fn is_signed(&self) -> bool {
        self.directory(CERTIFICATES).len > 0
    }

    /// The *overlay*: the bytes between the last section and the signature or the end. They are not loaded.
    pub(super) fn overlay(&self) -> Result<Range<usize>> {
        let headers_end = self.image.map_or(0, |image| image.headers_len as usize);
        let start = self.sections.iter().map(|section| raw_range(section).end).fold(headers_end, usize::max);
        let Directory { address, len } = self.directory(CERTIFICATES);
        let end = if len > 0 { address as usize } else { self.data.len() };
        if end < start || end + len as usize != self.data.len() {
            fail!(Unsupported, "its sections and its signature do not end where the file does");
        }
        Ok(start..end)
    }

    /// The bytes at the end of the overlay that no header accounts for.
    pub fn appended(&self) -> Option<Appended> {
        let (Ok(overlay), Ok(entries)) = (self.overlay(), self.debug_entries()) else { return None };
        let mut known = overlay.start;
        if self.symbols.start > 0 {
            // The long names begin with their own length.
            known =
                known.max(self.symbols.end + read::<u32>(self.data, self.symbols.end).unwrap_or(0) as usize);
        }
        known = entries
            .iter()
            .map(|(_, entry)| entry.offset as usize + entry.len as usize)
            .fold(known, usize::max);
        Appended::find(self.data, known as u64..overlay.end as u64)
    }
}

/// Computes an image's checksum from its bytes, among which the checksum itself is zero.
pub mod checksum {
    /// The sum of the 16-bit words of `bytes`, which begin at an even offset.
    pub fn sum(bytes: &[u8]) -> u64 {
        let (words, last) = bytes.as_chunks();
        words
            .iter()
            .map(|&word| u64::from(u16::from_le_bytes(word)))
            .chain(last.iter().map(|&byte| byte.into()))
            .sum()
    }

    /// The checksum of a file of `len` bytes whose words have this `sum`.
    pub fn finish(mut sum: u64, len: u64) -> u32 {
        while sum > 0xffff {
            sum = (sum & 0xffff) + (sum >> 16);
        }
        (sum + len) as u32
    }
}
