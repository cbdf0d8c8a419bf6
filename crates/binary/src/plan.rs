//! What the planner is given, and what it gives back.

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

/// New content for a section. If it is longer than the old, the section gets a new address.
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

/// How to finish a new file that so far holds the old bytes up to the section, and its new content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan {
    /// The length of the new file. Bytes that no edit covers are zero.
    pub len: u64,
    /// The file offset of the new content. It is the section's old one, unless that has grown.
    pub content_offset: u64,
    /// The edits, to be applied in order.
    pub edits: Vec<Edit>,
}
