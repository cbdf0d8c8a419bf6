//! Zstandard frame and block headers (RFC 8878, sections 3.1.1.1 and 3.1.1.2).

use crate::{Cursor, Result, damaged};

/// The most bytes that one block holds or produces.
pub const MAX_BLOCK: usize = 128 << 10;

const MAGIC: u64 = 0xFD2F_B528;
const SKIPPABLE_MAGIC: u64 = 0x184D_2A50;

/// The fields of a frame header.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameHeader {
    /// How far back a match may reach.
    pub window: u64,
    /// The dictionary that the frame names, or 0.
    pub dictionary_id: u64,
    /// The declared length of the content.
    pub content_size: Option<u64>,
    /// Whether four checksum bytes follow the last block.
    pub has_checksum: bool,
}

impl FrameHeader {
    /// Reads a frame header, or passes over a whole skippable frame and returns `None`.
    pub fn read(cursor: &mut Cursor) -> Result<Option<Self>> {
        let magic = cursor.int(4, "the zstd magic")?;
        if magic & !0xF == SKIPPABLE_MAGIC {
            let len = cursor.int(4, "a skippable frame's size")?;
            cursor.take(len, "a skippable frame")?;
            return Ok(None);
        }
        if magic != MAGIC {
            return Err(damaged!("no zstd frame starts at byte {}", cursor.position() - 4));
        }
        let flags = cursor.byte("the zstd frame header")?;
        if flags & 0x08 != 0 {
            return Err(damaged!("the reserved bit of a zstd frame header is set"));
        }
        let single_segment = flags & 0x20 != 0;
        let descriptor = cursor.int(u8::from(!single_segment), "the zstd window size")?;
        let dictionary_id = cursor.int([0, 1, 2, 4][usize::from(flags & 3)], "the dictionary ID")?;
        let width = [u8::from(single_segment), 2, 4, 8][usize::from(flags >> 6)];
        let size = cursor.int(width, "the zstd content size")? + if width == 2 { 256 } else { 0 };
        Ok(Some(Self {
            window: if single_segment { size } else { (8 + (descriptor & 7)) << (7 + (descriptor >> 3)) },
            dictionary_id,
            content_size: (width > 0).then_some(size),
            has_checksum: flags & 0x04 != 0,
        }))
    }
}

/// The content of a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Block<'a> {
    /// Bytes stored as they are.
    Raw(&'a [u8]),
    /// One byte, and how often it is repeated.
    Rle(u8, usize),
    /// A literals section and a sequences section.
    Compressed(&'a [u8]),
}

impl<'a> Block<'a> {
    /// Reads a block, and whether it is the last of its frame.
    pub fn read(cursor: &mut Cursor<'a>) -> Result<(Self, bool)> {
        let header = cursor.int(3, "a zstd block header")?;
        let size = header >> 3;
        if size > MAX_BLOCK as u64 {
            return Err(damaged!("a zstd block declares {size} bytes; the most is {MAX_BLOCK}"));
        }
        let block = match header >> 1 & 3 {
            0 => Self::Raw(cursor.take(size, "a zstd block")?),
            1 => Self::Rle(cursor.byte("a zstd block")?, size as usize),
            2 => Self::Compressed(cursor.take(size, "a zstd block")?),
            _ => return Err(damaged!("a zstd block has the reserved type")),
        };
        Ok((block, header & 1 != 0))
    }

    /// The most bytes that the block can produce.
    pub fn bound(&self) -> usize {
        match *self {
            Self::Raw(bytes) => bytes.len(),
            Self::Rle(_, len) => len,
            Self::Compressed(_) => MAX_BLOCK,
        }
    }
}

/// Passes over one frame, and returns the most bytes that its blocks can produce.
pub fn skip_frame(cursor: &mut Cursor) -> Result<u64> {
    let Some(header) = FrameHeader::read(cursor)? else { return Ok(0) };
    let mut bound = 0;
    loop {
        let (block, last) = Block::read(cursor)?;
        bound += block.bound() as u64;
        if last {
            cursor.take(if header.has_checksum { 4 } else { 0 }, "the zstd checksum")?;
            return Ok(bound);
        }
    }
}
