//! The compression of a whole tar file: which one a file has, and how to read it and write it again.
//!
//! A stream does not record its level, so that is picked from its window. The window is kept, so that unpacking
//! takes no more memory than before.

mod bzip2;
mod decoder;
mod encoder;
mod gzip;
#[cfg(test)]
mod tests;
mod xz;
mod xz_blocks;
mod zstd;

pub use decoder::Decoder;
pub use encoder::Encoder;

use super::Level;
use crate::base::error::Result;
use crate::base::work::Progress;

/// xz has this window from its level 5 on, and zstd from 17.
const THOROUGH_WINDOW: u64 = 8 << 20;
/// How much is compressed between two looks at the progress handle.
const STEP: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip {
        header: Vec<u8>,
    },
    Xz {
        window: u64,
        check: u8,
    },
    /// `is_whole` says that the window is the content's size, and so says nothing about the level.
    Zstd {
        window: u64,
        is_whole: bool,
    },
    Bzip2 {
        level: u8,
    },
}

impl Compression {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0x1f, 0x8b, ..] => Self::Gzip { header: gzip::header(bytes) },
            &[0xfd, b'7', b'z', b'X', b'Z', 0, _, check, ..] => {
                Self::Xz { window: xz_blocks::window(bytes).unwrap_or(THOROUGH_WINDOW), check }
            }
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => zstd::compression(bytes),
            &[b'B', b'Z', b'h', digit @ b'1'..=b'9', ..] => Self::Bzip2 { level: digit - b'0' },
            _ => Self::None,
        }
    }

    /// The size to which an [`Encoder`] compresses `sample`, without the stream's own header and trailer.
    pub fn compressed_len(&self, sample: &[u8], level: Level) -> Result<usize> {
        let Some(format) = self.format(level) else { return Ok(sample.len()) };
        let parts = sample.chunks(format.sizes().part);
        parts.map(|part| Ok(format.compress(part, 0, &Progress::default())?.len())).sum()
    }

    /// The parts of a stream on which our encoder can be compared with the one that wrote it. There are none where
    /// the header shows that the two have the same settings.
    pub fn comparable_parts(&self) -> Option<ComparableParts> {
        let (len, step) = match *self {
            Self::None | Self::Bzip2 { .. } => return None,
            Self::Xz { window: THOROUGH_WINDOW.., .. } => return None,
            Self::Zstd { window: THOROUGH_WINDOW, is_whole: false } => return None,
            Self::Gzip { .. } => (512 << 10, 4 << 20),
            Self::Zstd { window: ..=zstd::USUAL_WINDOW, is_whole: false } => (4 << 20, 16 << 20),
            // With a long window, any part but the first owes much to the bytes before it.
            Self::Xz { .. } | Self::Zstd { .. } => (4 << 20, u64::MAX),
        };
        Some(ComparableParts { len, step })
    }

    /// About how many plain bytes a decoder has read the input for, once it has given `len` of them.
    pub fn read_ahead(&self, len: u64) -> u64 {
        match *self {
            Self::None | Self::Gzip { .. } | Self::Xz { .. } => len,
            // Most blocks are full, and the next is read as soon as one has been given.
            Self::Zstd { .. } => (len + 1).next_multiple_of(zstd::MAX_BLOCK),
            // The level is the size of a block in units of 100 kB, and half a block is left on average.
            Self::Bzip2 { level } => len + u64::from(level) * 50_000,
        }
    }

    fn format(&self, level: Level) -> Option<Box<dyn Format>> {
        let is_best = level >= Level::BEST;
        Some(match *self {
            Self::None => return None,
            Self::Gzip { ref header } => Box::new(gzip::Gzip::new(header, level)),
            Self::Xz { window, check } => Box::new(xz::Xz::new(window, check, is_best)),
            Self::Zstd { window, is_whole } => Box::new(zstd::Zstd::new(window, is_whole, is_best)),
            Self::Bzip2 { level } => Box::new(bzip2::Bzip2::new(level)),
        })
    }
}

/// The first `len` bytes of each `step` bytes.
#[derive(Debug, Clone, Copy)]
pub struct ComparableParts {
    pub len: u64,
    pub step: u64,
}

/// A format whose parts are compressed side by side, and then joined into one stream.
trait Format: Send + Sync {
    fn sizes(&self) -> Sizes;

    fn header(&self) -> Vec<u8>;

    /// How much of `plain` makes the next part. That is at least one byte.
    fn part_len(&self, plain: &[u8]) -> usize {
        plain.len()
    }

    /// Compresses the part `bytes[start..]`. Matches may reach into the bytes before it.
    fn compress(&self, bytes: &[u8], start: usize, progress: &Progress) -> Result<Vec<u8>>;

    /// Adds the next part to `stream`, given its plain bytes and what `compress` made of them.
    fn append(&mut self, plain: &[u8], compressed: &[u8], stream: &mut Vec<u8>) -> Result<()>;

    fn trailer(&mut self) -> Vec<u8>;
}

#[derive(Debug, Clone, Copy)]
struct Sizes {
    /// The most plain bytes in a part.
    part: usize,
    /// How many of the bytes before a part its matches can use.
    history: usize,
    /// The memory that compressing a part takes.
    memory: usize,
}
