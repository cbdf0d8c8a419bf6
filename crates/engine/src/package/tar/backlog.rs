//! Holds the bytes of a stream that cannot be written yet, so that they need not be decompressed again.

use crate::base::error::{Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::package::format::Bytes;
use crate::package::hash::for_each_chunk;
use crate::package::spool::{MOST_KEPT, Spool};
use std::ops::Range;

/// The bytes of one entry, or those that end the stream.
struct Run {
    entry: Option<usize>,
    /// Its offset in the stream.
    offset: u64,
    in_spool: Range<usize>,
}

pub struct Backlog {
    spool: Spool,
    runs: Vec<Run>,
}

impl Backlog {
    pub fn new() -> Result<Self> {
        Ok(Self { spool: Spool::in_file()?, runs: Vec::new() })
    }

    /// Takes the next bytes. It fails if there is no room, and is then of no more use.
    pub fn push(&mut self, bytes: &Bytes, work: &Work) -> Result<()> {
        if self.spool.len + bytes.plain.len() as u64 > MOST_KEPT {
            fail!(Limit, "more than {MOST_KEPT} bytes wait to be written");
        }
        let start = self.spool.len as usize;
        for_each_chunk(&bytes.plain, work, |chunk| self.spool.push(chunk))?;
        let end = self.spool.len as usize;
        match self.runs.last_mut() {
            Some(last) if last.entry == bytes.entry => last.in_spool.end = end,
            _ => self.runs.push(Run { entry: bytes.entry, offset: bytes.offset, in_spool: start..end }),
        }
        Ok(())
    }

    /// What it was given, in one piece for each entry.
    pub fn finish(self) -> Result<impl Iterator<Item = Bytes>> {
        let all: Mapped = self.spool.finish()?;
        Ok(self.runs.into_iter().map(move |Run { entry, offset, in_spool }| Bytes {
            entry,
            offset,
            plain: all.part(in_spool),
            stored: 0,
        }))
    }
}
