//! Input files as byte slices, and large zeroed buffers.

use crate::error::{Context, Result, fail};
use crate::sys::os;
use memmap2::{Mmap, MmapMut, MmapOptions};
use std::fs::{self, File};
use std::ops::{Deref, DerefMut, Range};
use std::path::Path;
use std::sync::Arc;

/// How much of a file is copied or compared before its pages are released.
pub const CHUNK: usize = 8 << 20;

/// Shared, read-only bytes: a map of a file, a buffer, or a part of either.
#[derive(Debug, Clone)]
pub struct Mapped {
    whole: Arc<Whole>,
    range: Range<usize>,
}

#[derive(Debug)]
enum Whole {
    File(Mmap),
    Memory(Vec<u8>),
}

impl From<Vec<u8>> for Mapped {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), whole: Arc::new(Whole::Memory(bytes)) }
    }
}

impl Mapped {
    /// Maps a regular file. Anything else is refused before it is opened, as a pipe would block.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            if !fs::metadata(path)?.is_file() {
                fail!(Unsupported, "not a regular file");
            }
            let file = File::open(path)?;
            // SAFETY: kernpress replaces a file that has a name, and never writes into one. Another process
            // that does so breaks the slice, as it does for a linker; the manual says not to.
            unsafe { Self::new(&file) }
        };
        open().in_file(path)
    }

    /// Maps an open file.
    ///
    /// # Safety
    ///
    /// Nothing may write to the file, or cut it short, for as long as the map lives.
    pub(crate) unsafe fn new(file: &File) -> Result<Self> {
        // SAFETY: the caller has promised that the content stays as it is.
        let whole = unsafe { Mmap::map(file)? };
        Ok(Self { range: 0..whole.len(), whole: Arc::new(Whole::File(whole)) })
    }

    /// A part of it, which must lie within it.
    pub fn part(&self, range: Range<usize>) -> Self {
        let start = self.range.start + range.start;
        Self { whole: self.whole.clone(), range: start..start + self[range].len() }
    }

    /// Compares with little of either in memory at a time.
    pub fn has_same_bytes(&self, other: &Self) -> bool {
        let is_same = |(own, others): (&[u8], &[u8])| {
            let is_same = own == others;
            self.release(own);
            other.release(others);
            is_same
        };
        self.len() == other.len() && self.chunks(CHUNK).zip(other.chunks(CHUNK)).all(is_same)
    }

    /// Stops `part` from counting toward this process's memory. It stays readable.
    /// A slice that is not part of this map is ignored.
    pub fn release(&self, part: &[u8]) {
        let Whole::File(map) = &*self.whole else { return };
        let offset = part.as_ptr().addr().wrapping_sub(map.as_ptr().addr());
        if offset < map.len() && !part.is_empty() {
            os::release_pages(map, offset..offset + part.len());
        }
    }
}

impl Deref for Mapped {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        match &*self.whole {
            Whole::File(map) => &map[self.range.clone()],
            Whole::Memory(bytes) => &bytes[self.range.clone()],
        }
    }
}

/// Zeroed bytes that take memory only once they are written, and give it back when dropped.
#[derive(Debug)]
pub struct Buffer(MmapMut);

impl Buffer {
    /// A buffer that will be filled.
    pub fn new(len: usize) -> Result<Self> {
        let buffer = Self::sparse(len)?;
        // Page faults otherwise cost more than decoding does.
        os::prefer_huge_pages(&buffer.0);
        Ok(buffer)
    }

    /// A buffer of which little will be used.
    pub fn sparse(len: usize) -> Result<Self> {
        let map = MmapOptions::new().len(len).no_reserve_swap().map_anon();
        map.map(Self).at(format_args!("reserving {len} bytes of memory"))
    }

    /// A buffer that shows each file at its range, without a copy. Each range starts at a multiple of `align`, and is as
    /// long as its file. The result is `None` where the system cannot do that.
    pub fn of_files(len: usize, files: &[(Range<usize>, &Path)], align: usize) -> Result<Option<Self>> {
        let mut buffer = Self::sparse(len)?;
        for (range, path) in files {
            let file = File::open(path).in_file(path)?;
            if file.metadata().in_file(path)?.len() != range.len() as u64 {
                return Ok(None);
            }
            // SAFETY: the file stays as it is, for the reason in `Mapped::open`. An error drops the buffer.
            if !unsafe { os::map_file_into(&mut buffer.0, range.clone(), align, &file) }.in_file(path)? {
                return Ok(None);
            }
        }
        Ok(Some(buffer))
    }
}

impl Deref for Buffer {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Bytes that are either part of the input or were made from it.
#[derive(Debug)]
pub enum Bytes<'a> {
    Borrowed(&'a [u8]),
    Large(Buffer),
    Small(Vec<u8>),
}

impl Deref for Bytes<'_> {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Large(buffer) => buffer,
            Self::Small(bytes) => bytes,
        }
    }
}
