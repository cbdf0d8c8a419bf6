//! Holds bytes that have been unpacked, so that large ones take no memory.

use crate::base::error::Result;
use crate::base::output::Output;
use crate::base::sys::map::Mapped;

/// More than this goes to a temporary file.
pub const MOST_IN_MEMORY: u64 = 8 << 20;

/// The most that is kept in a temporary file only so that it need not be decompressed again.
pub const MOST_KEPT: u64 = 512 << 20;

#[derive(Debug)]
pub struct Spool {
    memory: Vec<u8>,
    file: Option<Output>,
    pub len: u64,
}

impl Spool {
    /// A spool for at most `len` bytes.
    pub fn new(len: u64) -> Result<Self> {
        if len > MOST_IN_MEMORY {
            return Self::in_file();
        }
        Ok(Self { memory: Vec::with_capacity(len as usize), file: None, len: 0 })
    }

    pub fn in_file() -> Result<Self> {
        Ok(Self { memory: Vec::new(), file: Some(Output::scratch()?), len: 0 })
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        match &self.file {
            Some(file) => file.write_at(self.len, bytes)?,
            None => self.memory.extend_from_slice(bytes),
        }
        self.len += bytes.len() as u64;
        Ok(())
    }

    pub fn finish(self) -> Result<Mapped> {
        match self.file {
            Some(file) => file.finish().map(),
            None => Ok(self.memory.into()),
        }
    }
}
