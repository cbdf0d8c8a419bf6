//! What the data directories of an image lead to: pointers, imports, exports, debug data and the signature.

use super::{Coff, addresses, raw_range, read, records};
use crate::elf::string;
use crate::error::{Result, fail};
use object::pe::*;
use object::{LittleEndian as LE, Pod, U16, U32, U64};
use std::collections::BTreeMap;
use std::ops::Range;

/// A base relocation has an offset in its block's page in this many bits, and its type above them.
const OFFSET_BITS: u32 = 12;
/// No real image has a hundredth of these imports or debug entries.
const MAX_LISTED: usize = 4096;

impl<'a> Coff<'a> {
    /// The addresses of a data directory. For the signature alone, they are file offsets.
    pub(super) fn directory(&self, index: usize) -> Range<u64> {
        let Some(directory) = self.directories.get(index) else { return 0..0 };
        let start = u64::from(directory.virtual_address.get(LE));
        start..start + u64::from(directory.size.get(LE))
    }

    /// The file offsets from which `address` and the rest of its section are loaded.
    pub(super) fn loaded_from(&self, address: u64) -> Option<Range<usize>> {
        // The loader requires the sections in the order of their addresses.
        let count = self.sections.partition_point(|section| addresses(section).start <= address);
        let section = self.sections[..count].last()?;
        let range = self.file_range(section);
        let start = range.start.checked_add(address.checked_sub(addresses(section).start)? as usize)?;
        (start < range.end).then_some(start..range.end)
    }

    /// The records from `address` to the end of its section.
    fn records_at<T: Pod>(&self, address: impl Into<u64>) -> &'a [T] {
        self.loaded_from(address.into()).map_or(&[], |range| records(&self.data[range]))
    }

    fn directory_bytes(&self, index: usize) -> Result<&'a [u8]> {
        let Range { start, end } = self.directory(index);
        match self.records_at(start).get(..(end - start) as usize) {
            Some(bytes) => Ok(bytes),
            None => fail!(Damaged, "directory {index} at {start:#x} is in no section"),
        }
    }

    /// The address that the pointer at `site` holds.
    pub(super) fn pointer_at(&self, site: u64) -> Option<u64> {
        let stored = self.records_at::<U64<LE>>(site).first()?.get(LE);
        Some(stored.wrapping_sub(self.optional_header?.image_base.get(LE)))
    }

    /// The target of every pointer that leads into `wanted`, by its site.
    pub(super) fn relocated_pointers(&self, wanted: &Range<u64>) -> Result<BTreeMap<u64, u64>> {
        let mut found = BTreeMap::new();
        let mut rest = self.directory_bytes(IMAGE_DIRECTORY_ENTRY_BASERELOC)?;
        while let Some(block) = read::<ImageBaseRelocation>(rest, 0)
            && block.size_of_block.get(LE) > 0
        {
            let page = u64::from(block.virtual_address.get(LE));
            let len = block.size_of_block.get(LE) as usize;
            let Some(entries) = rest.get(size_of_val(block)..len) else {
                fail!(Damaged, "the base relocations for {page:#x} have an impossible length")
            };
            for entry in records::<U16<LE>>(entries).iter().map(|entry| entry.get(LE)) {
                let kind = BaseRelocationType(entry >> OFFSET_BITS);
                let site = page + u64::from(entry % (1 << OFFSET_BITS));
                // This type only pads a block.
                if kind == IMAGE_REL_BASED_ABSOLUTE {
                    continue;
                }
                if kind != IMAGE_REL_BASED_DIR64 || wanted.contains(&site) {
                    fail!(Unsupported, "the base relocation at {site:#x} is no pointer of the host");
                }
                if let Some(target) = self.pointer_at(site).filter(|target| wanted.contains(target)) {
                    found.insert(site, target);
                }
            }
            rest = &rest[len..];
        }
        Ok(found)
    }

    /// The addresses of all that the image exports.
    pub(super) fn exports(&self) -> impl Iterator<Item = u64> {
        let directory = self.directory(IMAGE_DIRECTORY_ENTRY_EXPORT).start;
        self.records_at::<ImageExportDirectory>(directory).iter().take(1).flat_map(|exports| {
            let table = self.records_at::<U32<LE>>(exports.address_of_functions.get(LE));
            let count = exports.number_of_functions.get(LE) as usize;
            table.iter().take(count).map(|address| address.get(LE).into())
        })
    }

    /// The names of the DLLs that the image imports, at once or on first use.
    pub(super) fn imported_dlls(&self) -> Vec<&'a [u8]> {
        let at_once: &[ImageImportDescriptor] =
            self.records_at(self.directory(IMAGE_DIRECTORY_ENTRY_IMPORT).start);
        let delayed: &[ImageDelayloadDescriptor] =
            self.records_at(self.directory(IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT).start);
        let at_once = at_once.iter().map(|import| import.name.get(LE)).take_while(|&name| name != 0);
        let delayed = delayed.iter().map(|import| import.dll_name_rva.get(LE)).take_while(|&name| name != 0);
        at_once.chain(delayed).take(MAX_LISTED).map(|name| string(self.records_at(name), 0)).collect()
    }

    /// The entries of the debug directory.
    pub(super) fn debug_entries(&self) -> Result<Vec<DebugEntry>> {
        let entries: &[ImageDebugDirectory] = records(self.directory_bytes(IMAGE_DIRECTORY_ENTRY_DEBUG)?);
        if entries.len() > MAX_LISTED {
            fail!(Limit, "its debug directory has more than {MAX_LISTED} entries");
        }
        let stored = self.loaded_from(self.directory(IMAGE_DIRECTORY_ENTRY_DEBUG).start).unwrap_or_default();
        let describe = |(at, entry): (usize, &ImageDebugDirectory)| {
            let start = entry.pointer_to_raw_data.get(LE) as usize;
            DebugEntry {
                pointer_at: at + std::mem::offset_of!(ImageDebugDirectory, pointer_to_raw_data),
                data: start..start + entry.size_of_data.get(LE) as usize,
            }
        };
        Ok(stored.step_by(size_of::<ImageDebugDirectory>()).zip(entries).map(describe).collect())
    }

    /// The *overlay*: the bytes between the last section and the signature or the end. They are not loaded.
    pub(super) fn overlay(&self) -> Result<Range<usize>> {
        let headers_end = self.optional_header.map_or(0, |header| header.size_of_headers.get(LE) as usize);
        let start = self.sections.iter().map(|section| raw_range(section).end).fold(headers_end, usize::max);
        let file_len = self.data.len() as u64;
        let mut signature = self.directory(IMAGE_DIRECTORY_ENTRY_SECURITY);
        if signature.is_empty() {
            signature = file_len..file_len;
        }
        if signature.start < start as u64 || signature.end != file_len {
            fail!(Unsupported, "its sections and its signature do not end where the file does");
        }
        Ok(start..signature.start as usize)
    }

    /// The end of the overlay, after all that a header accounts for.
    pub(super) fn unknown_overlay(&self) -> Result<Range<u64>> {
        let overlay = self.overlay()?;
        let mut start =
            self.debug_entries()?.iter().map(|entry| entry.data.end).fold(overlay.start, usize::max);
        if self.symbol_table.start > 0 {
            start = start.max(self.string_table_end());
        }
        Ok(start as u64..overlay.end as u64)
    }
}

/// Debug data, which an image finds by its file offset.
#[derive(Debug)]
pub(super) struct DebugEntry {
    /// The file offset of the entry's field `pointer_to_raw_data`.
    pub pointer_at: usize,
    /// The file offsets of the data. They start at zero if the file does not have it.
    pub data: Range<usize>,
}
