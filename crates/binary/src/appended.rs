//! Bytes after all that a file's headers describe, such as an installer's payload or a model's weights.
//!
//! A program may find them at the end of its file, right after its last header, or at an aligned offset that it
//! maps. A rewrite keeps them last and aligned, and where the file gets shorter puts no gap before them.

use std::ops::Range;

/// The largest page size in common use. Any part of the bytes may be aligned to that, wherever they begin.
const LEAST_ALIGNMENT: u64 = 64 << 10;
/// The size of a huge page.
const MOST_ALIGNMENT: u64 = 2 << 20;

/// The unknown bytes at the end of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Appended {
    /// Their offsets in the file, with any zeros before them.
    pub range: Range<u64>,
    /// They may move only by a multiple of this.
    pub alignment: u64,
}

impl Appended {
    /// The bytes of `file` in `range`, unless all are zeros, which are padding.
    pub(crate) fn find(file: &[u8], range: Range<u64>) -> Option<Self> {
        let bytes = file.get(range.start as usize..range.end as usize)?;
        let first = range.start + bytes.iter().position(|&byte| byte != 0)? as u64;
        // The data may itself begin with zeros, so any aligned offset among those may be its start.
        let mut alignment = MOST_ALIGNMENT;
        while alignment > LEAST_ALIGNMENT && range.start.next_multiple_of(alignment) > first {
            alignment /= 2;
        }
        Some(Self { range, alignment })
    }

    /// The bytes themselves, from the `file` that they were found in.
    pub fn bytes<'a>(&self, file: &'a [u8]) -> &'a [u8] {
        &file[self.range.start as usize..self.range.end as usize]
    }

    /// The first offset from `earliest` at which they keep their alignment.
    pub fn offset_from(&self, earliest: u64) -> u64 {
        earliest + self.range.start.wrapping_sub(earliest) % self.alignment
    }
}
