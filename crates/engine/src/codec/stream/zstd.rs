//! Writes one Zstandard frame with a checksum ([RFC 8878](https://www.rfc-editor.org/rfc/rfc8878)).
//!
//! The parts are joined as `zstd -T0` joins them. libzstd's own threads would be outside the pool and its memory budget,
//! and would write other bytes when the system refuses to start them.

use super::{Compression, Format, STEP, Sizes, THOROUGH_WINDOW};
use crate::base::error::Result;
use crate::base::sys::zstd::{Compressor, LongDistance, Search, Settings};
use crate::base::work::Progress;
use kernpress_format::Cursor;
use kernpress_format::zstd::FrameHeader;
use xxhash_rust::xxh64::Xxh64;

/// The window of zstd's levels 3 to 8.
pub const USUAL_WINDOW: u64 = 2 << 20;
pub const MAX_BLOCK: u64 = 128 << 10;
const MIN_WINDOW: u64 = 1 << 10;
/// The largest that is written, which is that of `zstd -22`.
const MAX_WINDOW: u64 = 128 << 20;

/// The magic number, and a descriptor that announces a checksum and a window but no content size.
const FRAME_START: [u8; 5] = [0x28, 0xb5, 0x2f, 0xfd, 0x04];
/// The window's exponent lies above a mantissa of this many bits.
const MANTISSA_BITS: u32 = 3;
const EMPTY_LAST_BLOCK: [u8; 3] = [1, 0, 0];

pub fn compression(bytes: &[u8]) -> Compression {
    let frame = FrameHeader::read(&mut Cursor::new(bytes)).ok().flatten();
    let window = frame.as_ref().map_or(USUAL_WINDOW, |frame| frame.window);
    Compression::Zstd { window, is_whole: frame.is_some_and(|frame| frame.content_size == Some(window)) }
}

pub struct Zstd {
    window_log: u32,
    settings: Settings,
    sizes: Sizes,
    checksum: Xxh64,
}

impl Zstd {
    pub fn new(window: u64, is_whole: bool, is_best: bool) -> Self {
        // zstd cuts the window to the content's size, so the one that it was given was at least this large.
        let window =
            if is_whole { window.clamp(USUAL_WINDOW, MAX_WINDOW).next_power_of_two() } else { window };
        let window_log = window.clamp(MIN_WINDOW, MAX_WINDOW).ilog2();
        let history = 1 << window_log;
        let (level, sizes) = if is_best || is_whole || window >= THOROUGH_WINDOW {
            (19, Sizes { part: 32 << 20, history, memory: 104 << 20 })
        } else if window > USUAL_WINDOW {
            (12, Sizes { part: 16 << 20, history: history / 2, memory: 56 << 20 })
        } else {
            (3, Sizes { part: 4 << 20, history: history / 8, memory: 8 << 20 })
        };
        let long_distance = if window > THOROUGH_WINDOW { LongDistance::On } else { LongDistance::Off };
        let settings = Settings { search: Search::of_level(level), long_distance, checksum: false };
        Self { window_log, settings, sizes, checksum: Xxh64::default() }
    }
}

impl Format for Zstd {
    fn sizes(&self) -> Sizes {
        self.sizes
    }

    fn header(&self) -> Vec<u8> {
        let exponent = self.window_log - MIN_WINDOW.ilog2();
        [&FRAME_START[..], &[(exponent << MANTISSA_BITS) as u8]].concat()
    }

    fn compress(&self, bytes: &[u8], start: usize, progress: &Progress) -> Result<Vec<u8>> {
        let mut compressor = Compressor::for_part(bytes, start, self.window_log, self.settings)?;
        let len = bytes.len() - start;
        let mut frame = Vec::with_capacity(len / 2);
        for end in (STEP..len).step_by(STEP).chain([len]) {
            progress.check()?;
            compressor.advance(end, end == len, &mut frame)?;
        }
        Ok(frame)
    }

    fn append(&mut self, plain: &[u8], compressed: &[u8], stream: &mut Vec<u8>) -> Result<()> {
        self.checksum.update(plain);
        let mut cursor = Cursor::new(compressed);
        FrameHeader::read(&mut cursor)?;
        stream.extend_from_slice(cursor.rest());
        Ok(())
    }

    fn trailer(&mut self) -> Vec<u8> {
        // The checksum is the low half of the hash.
        [&EMPTY_LAST_BLOCK[..], &self.checksum.digest().to_le_bytes()[..4]].concat()
    }
}
