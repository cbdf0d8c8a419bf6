//! Goes through the uncompressed bytes of a tar file, from its start.

use crate::base::error::{Result, fail};
use crate::base::sys::map::{CHUNK, Mapped};
use crate::base::work::Work;
use crate::codec::{Compression, Decoder};
use crate::package::hash::{Hasher, for_each_chunk};
use crate::package::listing::Checkpoint;
use crate::package::spool::Spool;
use std::ops::Range;

pub struct Source {
    /// Uncompressed input has none, and is all in `piece`.
    decoder: Option<Decoder>,
    piece: Mapped,
    /// How much of the piece has been taken.
    taken: usize,
    /// The compressed bytes that the piece came from.
    stored: Range<u64>,
    pub position: u64,
    /// How far the plain and the compressed bytes had come at the end of each piece.
    pub checkpoints: Vec<Checkpoint>,
    /// Each of these is given all that is decompressed.
    pub hash: Option<Hasher>,
    pub copy: Option<Spool>,
}

impl Source {
    pub fn new(bytes: &Mapped) -> Result<Self> {
        if Compression::of(bytes) == Compression::None {
            return Ok(Self::plain(bytes.clone()));
        }
        Ok(Self { decoder: Some(Decoder::new(bytes)?), ..Self::plain(Vec::new().into()) })
    }

    pub fn plain(piece: Mapped) -> Self {
        let stored = 0..piece.len() as u64;
        Self {
            decoder: None,
            piece,
            taken: 0,
            stored,
            position: 0,
            checkpoints: Vec::new(),
            hash: None,
            copy: None,
        }
    }

    pub fn is_compressed(&self) -> bool {
        self.decoder.is_some()
    }

    /// About how many compressed bytes it has taken to come this far.
    pub fn stored_position(&self) -> u64 {
        let share = u128::from(self.stored.end - self.stored.start) * self.taken as u128;
        self.stored.start + (share / self.piece.len().max(1) as u128) as u64
    }

    /// Up to `len` of the next bytes, without copying them. There are none only at the end.
    pub fn next(&mut self, len: u64, work: &Work) -> Result<Mapped> {
        work.progress.check()?;
        let len = len.min(CHUNK as u64) as usize;
        if self.taken == self.piece.len()
            && let Some(decoder) = &mut self.decoder
            && let Some(piece) = decoder.next(len, work)?
        {
            work.progress.count_unpacked(piece.len());
            self.copy.iter_mut().try_for_each(|copy| copy.push(&piece))?;
            self.stored = self.stored.end..decoder.position().max(self.stored.end);
            self.checkpoints
                .push(Checkpoint { plain: self.position + piece.len() as u64, stored: self.stored.end });
            self.piece = piece.into();
            self.taken = 0;
        }
        let start = self.taken;
        self.taken += (self.piece.len() - start).min(len);
        if start / CHUNK < self.taken / CHUNK {
            self.piece.release(&self.piece[(start / CHUNK).saturating_sub(1) * CHUNK..start]);
        }
        let part = self.piece.part(start..self.taken);
        self.position += part.len() as u64;
        if let Some(hash) = &mut self.hash {
            hash.add(&part);
        }
        Ok(part)
    }

    /// Up to `len` of the next bytes. The stream must not have ended.
    pub fn next_of(&mut self, len: u64, work: &Work) -> Result<Mapped> {
        let part = self.next(len, work)?;
        if part.is_empty() {
            fail!(Damaged, "cut short by {len} bytes");
        }
        Ok(part)
    }

    /// The next `len` bytes, which are few. There are fewer only at the end.
    pub fn read(&mut self, len: usize, work: &Work) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < len
            && let part @ [_, ..] = &*self.next((len - bytes.len()) as u64, work)?
        {
            bytes.extend_from_slice(part);
        }
        Ok(bytes)
    }

    /// Shows the next `len` bytes to `see`, in parts.
    pub fn pass(&mut self, len: u64, work: &Work, mut see: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let end = self.position + len;
        while self.position < end {
            for_each_chunk(&self.next_of(end - self.position, work)?, work, &mut see)?;
        }
        Ok(())
    }
}
