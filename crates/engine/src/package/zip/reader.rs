//! A zip file's bytes, for the zip crate to read.

use crate::base::error::{Error, ErrorKind};
use crate::base::sys::map::{CHUNK, Mapped};
use std::io::{self, BufRead, Cursor, Read, Seek, SeekFrom};

/// How much of a package is decoded at a time.
pub const PART: usize = 256 << 10;

/// Lets go of the bytes that it has passed. Each thread has one of its own.
#[derive(Debug, Clone)]
pub struct Reader {
    map: Mapped,
    position: u64,
}

impl Reader {
    pub fn new(map: &Mapped) -> Self {
        Self { map: map.clone(), position: 0 }
    }

    fn start(&self) -> usize {
        self.map.len().min(self.position as usize)
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let rest = &self.map[self.start()..];
        Ok(&rest[..rest.len().min(PART)])
    }

    fn consume(&mut self, count: usize) {
        let start = self.start();
        self.position += count as u64;
        if start / CHUNK < self.start() / CHUNK {
            self.map.release(&self.map[start / CHUNK * CHUNK..self.start()]);
        }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let mut cursor = Cursor::new(&self.map[..]);
        cursor.set_position(self.position);
        self.position = cursor.seek(to)?;
        Ok(self.position)
    }
}

/// A package is read from memory, so no error in reading it is the system's.
pub fn damaged(error: io::Error) -> Error {
    Error::new(ErrorKind::Damaged, error)
}
