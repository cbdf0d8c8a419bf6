//! Zstandard frame and block headers.
//!
//! See sections 3.1.1.1 and 3.1.1.2 of RFC 8878, or `doc/zstd_compression_format.md` in
//! <https://github.com/facebook/zstd>.

use crate::{Cursor, Result, damaged};
use alloc::vec::Vec;

/// The most bytes that one block holds or produces.
pub const MAX_BLOCK: usize = 128 << 10;

const MAGIC: u64 = 0xFD2F_B528;
/// The low four bits of a skippable frame's magic may be anything.
const SKIPPABLE_MAGIC: u64 = 0x184D_2A50;

/// The flags of a frame header's descriptor. Its top and bottom two bits give the widths of fields.
const CHECKSUM_FLAG: u8 = 1 << 2;
const RESERVED_FLAG: u8 = 1 << 3;
/// The window is the whole content, whose size is stored in place of the window's.
const SINGLE_SEGMENT_FLAG: u8 = 1 << 5;
const CHECKSUM_LEN: u64 = 4;

const RAW_BLOCK: u64 = 0;
const RLE_BLOCK: u64 = 1;
const COMPRESSED_BLOCK: u64 = 2;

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
        let descriptor = cursor.byte("the zstd frame header")?;
        if descriptor & RESERVED_FLAG != 0 {
            return Err(damaged!("the reserved bit of a zstd frame header is set"));
        }
        let is_single_segment = descriptor & SINGLE_SEGMENT_FLAG != 0;
        let stated_window =
            if is_single_segment { None } else { Some(window_size(cursor.byte("the zstd window size")?)) };
        let dictionary_width = [0, 1, 2, 4][usize::from(descriptor & 0b11)];
        let dictionary_id = cursor.int(dictionary_width, "the dictionary ID")?;
        let mut size = |width| cursor.int(width, "the zstd content size");
        let content_size = match descriptor >> 6 {
            0 if is_single_segment => Some(size(1)?),
            0 => None,
            // Two bytes go on from where one byte ends.
            1 => Some(size(2)? + 256),
            2 => Some(size(4)?),
            _ => Some(size(8)?),
        };
        Ok(Some(Self {
            // A frame always has one of the two.
            window: stated_window.or(content_size).unwrap_or(0),
            dictionary_id,
            content_size,
            has_checksum: descriptor & CHECKSUM_FLAG != 0,
        }))
    }
}

/// A window descriptor is a power of two from 1 KiB, and how many eighths of that to add.
fn window_size(descriptor: u8) -> u64 {
    let base: u64 = 1024 << (descriptor >> 3);
    let eighths = u64::from(descriptor & 0b111);
    base + base / 8 * eighths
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
        let is_last = header & 1 != 0;
        let block_type = (header >> 1) & 0b11;
        let size = header >> 3;
        if size > MAX_BLOCK as u64 {
            return Err(damaged!("a zstd block declares {size} bytes; the most is {MAX_BLOCK}"));
        }
        let block = match block_type {
            RAW_BLOCK => Self::Raw(cursor.take(size, "a zstd block")?),
            RLE_BLOCK => Self::Rle(cursor.byte("a zstd block")?, size as usize),
            COMPRESSED_BLOCK => Self::Compressed(cursor.take(size, "a zstd block")?),
            _ => return Err(damaged!("a zstd block has the reserved type")),
        };
        Ok((block, is_last))
    }

    /// Appends the block to a frame.
    #[doc(hidden)]
    pub fn write(&self, is_last: bool, frame: &mut Vec<u8>) {
        let (block_type, size, content) = match self {
            Self::Raw(bytes) => (RAW_BLOCK, bytes.len(), *bytes),
            Self::Rle(byte, len) => (RLE_BLOCK, *len, core::slice::from_ref(byte)),
            Self::Compressed(bytes) => (COMPRESSED_BLOCK, bytes.len(), *bytes),
        };
        let header = (size as u64) << 3 | block_type << 1 | u64::from(is_last);
        frame.extend_from_slice(&header.to_le_bytes()[..3]);
        frame.extend_from_slice(content);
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
        let (block, is_last) = Block::read(cursor)?;
        bound += block.bound() as u64;
        if is_last {
            if header.has_checksum {
                cursor.take(CHECKSUM_LEN, "the zstd checksum")?;
            }
            return Ok(bound);
        }
    }
}
