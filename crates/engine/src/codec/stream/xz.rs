//! Writes one xz stream. Each part is compressed as a stream of one block, and the blocks are then joined.

use super::xz_blocks::{self, Record};
use super::{Format, STEP, Sizes, THOROUGH_WINDOW};
use crate::base::error::{Result, fail};
use crate::base::work::Progress;
use liblzma::stream::{Check, Filters, LzmaOptions, Stream};
use liblzma::write::XzEncoder;
use std::io::{self, Write};

/// The largest window that is written, which is that of `xz -9`.
const MAX_WINDOW: u64 = 64 << 20;
/// The blocks of `xz -T0` are three windows long, and at least this long.
const MIN_BLOCK: usize = 1 << 20;
const WINDOWS_PER_BLOCK: usize = 3;
/// The encoder's tables, and room for a block that does not compress.
const WINDOWS_OF_MEMORY: usize = 13;

pub struct Xz {
    window: u32,
    check: Check,
    is_thorough: bool,
    records: Vec<Record>,
}

impl Xz {
    pub fn new(window: u64, check: u8, is_best: bool) -> Self {
        Self {
            window: window.min(MAX_WINDOW) as u32,
            check: xz_blocks::known_check(check).map_or(Check::Crc64, |(check, _)| check),
            is_thorough: is_best || window >= THOROUGH_WINDOW,
            records: Vec::new(),
        }
    }

    fn encoder(&self) -> io::Result<XzEncoder<Vec<u8>>> {
        let mut options = LzmaOptions::new_preset(if self.is_thorough { 6 } else { 3 })?;
        options.dict_size(self.window);
        if self.is_thorough {
            // Level 6 with twice the match length. That helps to pay for the short blocks before copied ones.
            options.nice_len(128).depth(48);
        }
        let stream = Stream::new_stream_encoder(Filters::new().lzma2(&options), self.check)?;
        Ok(XzEncoder::new_stream(Vec::new(), stream))
    }
}

impl Format for Xz {
    fn sizes(&self) -> Sizes {
        let window = self.window as usize;
        Sizes {
            part: (WINDOWS_PER_BLOCK * window).max(MIN_BLOCK),
            history: 0,
            memory: WINDOWS_OF_MEMORY * window,
        }
    }

    fn header(&self) -> Vec<u8> {
        xz_blocks::header(self.check as u8)
    }

    fn compress(&self, bytes: &[u8], start: usize, progress: &Progress) -> Result<Vec<u8>> {
        let mut encoder = self.encoder()?;
        for step in bytes[start..].chunks(STEP) {
            progress.check()?;
            encoder.write_all(step)?;
        }
        Ok(encoder.finish()?)
    }

    fn append(&mut self, _: &[u8], compressed: &[u8], stream: &mut Vec<u8>) -> Result<()> {
        let block = xz_blocks::blocks(compressed).and_then(|mut blocks| blocks.pop());
        let Some(record) = block.and_then(|block| block.write(compressed, stream)) else {
            fail!(Damaged, "an xz block has a malformed header");
        };
        self.records.push(record);
        Ok(())
    }

    fn trailer(&mut self) -> Vec<u8> {
        xz_blocks::trailer(self.check as u8, &self.records)
    }
}
