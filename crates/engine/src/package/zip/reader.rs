//! Reads a member's content from the bytes that it takes in its zip file.

use super::members::ZipMember;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sys::map::{CHUNK, Mapped};
use flate2::bufread::DeflateDecoder;
use std::io::{self, BufRead, Read};

/// How much of a package is decoded at a time.
pub const PART: usize = 256 << 10;

/// Lets go of the bytes that it has passed.
struct Reader {
    map: Mapped,
    position: usize,
}

/// The content of a member. Nothing is checked.
pub fn content(zip: &Mapped, member: &ZipMember) -> Result<Box<dyn Read>> {
    member.check_readable()?;
    let reader = Reader { map: zip.part(member.data.clone()), position: 0 };
    // Some tools write no deflate stream at all for an empty file.
    if member.is_deflated() && member.stored > 0 {
        return Ok(Box::new(DeflateDecoder::new(reader)));
    }
    Ok(Box::new(reader))
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let rest = &self.map[self.position..];
        Ok(&rest[..rest.len().min(PART)])
    }

    fn consume(&mut self, count: usize) {
        let start = self.position;
        self.position += count;
        if start / CHUNK < self.position / CHUNK || (self.position == self.map.len() && start >= PART) {
            self.map.release(&self.map[start / CHUNK * CHUNK..self.position]);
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

/// A package is read from memory, so no error in reading it is the system's.
pub fn damaged(error: io::Error) -> Error {
    Error::new(ErrorKind::Damaged, error)
}
