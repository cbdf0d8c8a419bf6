//! What the planner is given, what it gives back, and what the comparison then expects.

use crate::pe::checksum;
use std::collections::BTreeMap;
use std::ops::Range;

/// Where one container in the section was and where it is now, both counted from the section's start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    /// The old bytes.
    pub from: Range<u64>,
    /// The new bytes.
    pub to: Range<u64>,
}

impl Move {
    /// Whether the container keeps its place and its length.
    pub(crate) fn stays(&self) -> bool {
        self.from == self.to
    }

    pub(crate) fn new_len(&self) -> u64 {
        self.to.end - self.to.start
    }
}

/// The one of the ordered `moves` whose container started at `offset`.
pub(crate) fn starting_at(moves: &[Move], offset: u64) -> Option<&Move> {
    let index = moves.binary_search_by_key(&offset, |container| container.from.start).ok()?;
    Some(&moves[index])
}

/// The one of the ordered `moves` whose container ended at `offset`.
pub(crate) fn ending_at(moves: &[Move], offset: u64) -> Option<&Move> {
    let index = moves.binary_search_by_key(&offset, |container| container.from.end).ok()?;
    Some(&moves[index])
}

/// New content for a section. If the section has no room for it, the section gets a new address.
#[derive(Debug, Clone, Copy)]
pub struct Replacement<'a> {
    /// The index of the section.
    pub section: usize,
    /// The new length.
    pub len: u64,
    /// The containers in the section, in order. Every pointer and symbol must be at the start of one,
    /// or within one that has not changed.
    pub moves: &'a [Move],
    /// Addresses of pointers into the section that may have no relocation.
    pub sites: &'a [u64],
    /// Addresses of pointers that hold the end of a container, and not the start of the next.
    pub ends: &'a [u64],
    /// Single bytes to change elsewhere, by their offset in the old file.
    pub bytes: &'a [(u64, u8)],
}

/// One step in writing the new file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Edit {
    /// Copies a range of the old file to an offset in the new one.
    Copy(Range<u64>, u64),
    /// Writes bytes at an offset in the new file.
    Write(u64, Vec<u8>),
}

/// How to write the new file: first the section's new content, then the edits, and last the checksum.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan {
    /// The length of the new file. Bytes that nothing covers are zero.
    pub len: u64,
    /// The file offset of the new content. It is the section's old one, unless that has no room.
    pub content_offset: u64,
    /// The edits, to be applied in order. The first ones copy what lies before the section.
    pub edits: Vec<Edit>,
    /// The file offset of a Windows image's checksum, if it has one. The edits leave it zero.
    pub(crate) checksum_at: Option<u64>,
}

impl Plan {
    /// The offset and the bytes of the checksum, if the file has one. `read` is asked for each part of the new
    /// file in turn, by its offset and its length.
    pub fn checksum<E>(
        &self,
        read: impl Fn(u64, usize) -> Result<Vec<u8>, E>,
    ) -> Result<Option<(u64, [u8; 4])>, E> {
        let Some(at) = self.checksum_at else { return Ok(None) };
        let mut sum = 0;
        for offset in (0..self.len).step_by(checksum::CHUNK) {
            sum += checksum::sum(&read(offset, checksum::CHUNK.min((self.len - offset) as usize))?);
        }
        Ok(Some((at, checksum::finish(sum, self.len).to_le_bytes())))
    }

    /// The new file, in memory. `old` and `content` must be what the plan was made for.
    pub fn apply(&self, old: &[u8], content: &[u8]) -> Vec<u8> {
        let mut file = vec![0; self.len as usize];
        let write = |file: &mut [u8], at: u64, bytes: &[u8]| {
            file[at as usize..][..bytes.len()].copy_from_slice(bytes)
        };
        write(&mut file, self.content_offset, content);
        for edit in &self.edits {
            match edit {
                Edit::Copy(from, to) => write(&mut file, *to, &old[from.start as usize..from.end as usize]),
                Edit::Write(at, bytes) => write(&mut file, *at, bytes),
            }
        }
        if let Some(at) = self.checksum_at {
            let checksum = checksum::finish(checksum::sum(&file), self.len);
            write(&mut file, at, &checksum.to_le_bytes());
        }
        file
    }
}

/// A section whose containers were stored anew.
#[derive(Debug, Clone)]
pub struct Rewritten {
    /// Its index in the old file.
    pub old: usize,
    /// Its index in the new file.
    pub new: usize,
    /// Where each container was and is, in order.
    pub moves: Vec<Move>,
}

/// The edits that storing containers anew calls for. Any other difference is a fault.
#[derive(Debug, Clone, Default)]
pub struct Expected {
    /// The sections whose content the caller compares.
    pub sections: Vec<Rewritten>,
    /// In a linked file, the address that each of these pointers must now hold, by its own address.
    pub pointers: BTreeMap<u64, u64>,
    /// In a linked file, the value that each of these bytes must now have, by its address.
    pub bytes: BTreeMap<u64, u8>,
    /// In a linked ELF file, the addresses of data that has been overwritten where it lies. The caller compares it.
    pub cleared: Vec<Range<u64>>,
    /// Whether the old file is the result that is being checked, and the new one its original.
    pub is_reversed: bool,
}

impl Expected {
    /// The rewritten section that had this index in the old file.
    pub(crate) fn rewritten(&self, old_index: usize) -> Option<&Rewritten> {
        self.sections.iter().find(|section| section.old == old_index)
    }
}
