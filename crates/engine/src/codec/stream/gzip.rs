//! Writes one gzip member ([RFC 1952](https://www.rfc-editor.org/rfc/rfc1952)).

use super::{Format, Sizes};
use crate::base::error::Result;
use crate::base::work::Progress;
use crate::codec::Level;
use crate::codec::deflate::{self, DEFLATE_END, DEFLATE_PART, MEMORY_FOR_PART};
use flate2::Crc;
use flate2::bufread::GzDecoder;

/// The fixed fields of the header, and the places of FLG and XFL among them.
const FIXED_LEN: usize = 10;
const FLAGS_AT: usize = 3;
const EXTRA_FLAGS_AT: usize = 8;
/// The XFL of `gzip -9`.
const MAXIMUM_COMPRESSION: u8 = 2;
/// The lowest of libdeflate's levels that match gzip's default and its best on libraries.
const LIKE_GZIP_6: i32 = 6;
const LIKE_GZIP_9: i32 = 7;

/// The header, with its name and date. An extra field may describe the old stream, so then only the fixed part stays.
pub fn header(bytes: &[u8]) -> Vec<u8> {
    let decoder = GzDecoder::new(bytes);
    if decoder.header().is_some_and(|header| header.extra().is_none()) {
        return bytes[..bytes.len() - decoder.get_ref().len()].into();
    }
    let mut fixed = Vec::from_iter(bytes.iter().copied().chain([0; FIXED_LEN]).take(FIXED_LEN));
    fixed[FLAGS_AT] = 0;
    fixed
}

pub struct Gzip {
    header: Vec<u8>,
    effort: i32,
    crc: Crc,
}

impl Gzip {
    pub fn new(header: &[u8], level: Level) -> Self {
        let effort = if level > Level::default() {
            deflate::effort(level)
        } else if header.get(EXTRA_FLAGS_AT) == Some(&MAXIMUM_COMPRESSION) {
            LIKE_GZIP_9
        } else {
            LIKE_GZIP_6
        };
        Self { header: header.into(), effort, crc: Crc::new() }
    }
}

impl Format for Gzip {
    fn sizes(&self) -> Sizes {
        // Shorter parts than in a zip file keep the threads more evenly busy.
        Sizes { part: DEFLATE_PART / 2, history: 0, memory: MEMORY_FOR_PART / 2 }
    }

    fn header(&self) -> Vec<u8> {
        self.header.clone()
    }

    fn compress(&self, bytes: &[u8], start: usize, _: &Progress) -> Result<Vec<u8>> {
        deflate::open_blocks(&bytes[start..], self.effort)
    }

    fn append(&mut self, plain: &[u8], compressed: &[u8], stream: &mut Vec<u8>) -> Result<()> {
        self.crc.update(plain);
        stream.extend_from_slice(compressed);
        Ok(())
    }

    fn trailer(&mut self) -> Vec<u8> {
        [&DEFLATE_END[..], &self.crc.sum().to_le_bytes(), &self.crc.amount().to_le_bytes()].concat()
    }
}
