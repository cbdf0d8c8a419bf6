//! Writes one bzip2 stream.
//!
//! Each part is compressed as a stream of one block, and the blocks are then joined, which is not at whole bytes.
//! Streams that follow each other would be simpler, but Python's `tarfile` stops after the first when it reads a pipe.

use super::{Format, Sizes};
use crate::base::error::{Result, fail};
use crate::base::work::Progress;
use std::io::Read;

/// A block has room for this many bytes for each level, of which libbz2 leaves a few unused.
const BLOCK_PER_LEVEL: usize = 100_000;
const BLOCK_MARGIN: usize = 32;
/// Before a block is filled, each run of 4 to 255 equal bytes becomes four of them and a count.
const MIN_RUN: usize = 4;
const MAX_RUN: usize = 255;

/// `BZh` and the level.
const HEADER_LEN: usize = 4;
/// A block and the trailer each begin with a magic number of this length, which a checksum follows.
const MAGIC_LEN: usize = 6;
const TRAILER_MAGIC: [u8; MAGIC_LEN] = [0x17, 0x72, 0x45, 0x38, 0x50, 0x90];
const TRAILER_LEN: usize = MAGIC_LEN + size_of::<u32>();

pub struct Bzip2 {
    level: u8,
    crc: u32,
    /// The lowest `pending_len` bits of this do not fill a byte yet.
    pending: u16,
    pending_len: u32,
}

impl Bzip2 {
    pub fn new(level: u8) -> Self {
        Self { level, crc: 0, pending: 0, pending_len: 0 }
    }

    /// Writes the highest `len` bits of `byte`.
    fn write_bits(&mut self, byte: u8, len: u32, stream: &mut Vec<u8>) {
        self.pending = (self.pending << len) | (u16::from(byte) >> (8 - len));
        self.pending_len += len;
        if self.pending_len >= 8 {
            self.pending_len -= 8;
            stream.push((self.pending >> self.pending_len) as u8);
        }
    }
}

impl Format for Bzip2 {
    fn sizes(&self) -> Sizes {
        Sizes { part: 4 << 20, history: 0, memory: 10 << 20 }
    }

    fn header(&self) -> Vec<u8> {
        vec![b'B', b'Z', b'h', b'0' + self.level]
    }

    /// As much as fits one block.
    fn part_len(&self, plain: &[u8]) -> usize {
        let room = usize::from(self.level) * BLOCK_PER_LEVEL - BLOCK_MARGIN;
        let mut filled = 0;
        let runs = plain.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(MAX_RUN));
        let fitting = runs.map(<[u8]>::len).take_while(|&len| {
            filled += if len < MIN_RUN { len } else { MIN_RUN + 1 };
            filled <= room
        });
        fitting.sum()
    }

    fn compress(&self, bytes: &[u8], start: usize, _: &Progress) -> Result<Vec<u8>> {
        let level = bzip2::Compression::new(self.level.into());
        let mut stream = Vec::new();
        bzip2::bufread::BzEncoder::new(&bytes[start..], level).read_to_end(&mut stream)?;
        Ok(stream)
    }

    fn append(&mut self, _: &[u8], compressed: &[u8], stream: &mut Vec<u8>) -> Result<()> {
        let Some((block, last_bits, crc)) = only_block(compressed) else {
            fail!(Mismatch, "libbz2 did not write exactly one block");
        };
        self.crc = self.crc.rotate_left(1) ^ crc;
        for (index, &byte) in block.iter().enumerate() {
            self.write_bits(byte, if index + 1 < block.len() { 8 } else { last_bits }, stream);
        }
        Ok(())
    }

    fn trailer(&mut self) -> Vec<u8> {
        let mut trailer = Vec::new();
        for byte in TRAILER_MAGIC.into_iter().chain(self.crc.to_be_bytes()) {
            self.write_bits(byte, 8, &mut trailer);
        }
        // Seven more bits complete a byte that has begun, and no other.
        self.write_bits(0, 7, &mut trailer);
        trailer
    }
}

/// The block of a stream that has only one, how many bits of its last byte belong to it, and its checksum.
fn only_block(stream: &[u8]) -> Option<(&[u8], u32, u32)> {
    let block = stream.get(HEADER_LEN..stream.len().checked_sub(TRAILER_LEN)?)?;
    let crc: [u8; 4] = *block.get(MAGIC_LEN..)?.first_chunk()?;
    // With one block, the stream's checksum is the block's. So the trailer is known, and shows how it was padded.
    let trailer = [&TRAILER_MAGIC[..], &crc].concat();
    let tail = u128::from_be_bytes(*stream.last_chunk()?);
    let padding = (0..8).find(|padding| (tail >> padding).to_be_bytes().ends_with(&trailer))?;
    Some((block, 8 - padding, u32::from_be_bytes(crc)))
}
