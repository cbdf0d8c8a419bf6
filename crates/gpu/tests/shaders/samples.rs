//! Seeded content and frames, and frames that are written out byte by byte.

use crate::libzstd::{NO_FLUSH, compress};
use zstd_safe::CParameter::*;

/// A linear congruential generator, and its seed.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Bytes below `alphabet`. The low ones are a little likelier, so that code lengths differ.
    pub fn bytes(&mut self, len: usize, alphabet: usize) -> Vec<u8> {
        (0..len).map(|_| self.below(alphabet).min(self.below(alphabet * 4)) as u8).collect()
    }

    /// Literals, runs and matches near and far, in proportions that differ from call to call.
    pub fn content(&mut self, len: usize) -> Vec<u8> {
        const LONGER_THAN_A_BLOCK: usize = 150_000;
        let alphabet = self.pick(&[2, 12, 90, 256]);
        let most_literals = 1 << self.below(11);
        let usual_match_limit = 4 << self.below(9);
        let mut bytes = self.bytes(1, alphabet);
        // Three offsets are reused, or changed, as the format's repeat offsets are.
        let mut offsets = [1; 3];
        while bytes.len() < len {
            let literal_count = self.below(most_literals + 1);
            bytes.extend(self.bytes(literal_count, alphabet));
            let slot = self.below(3);
            match self.below(8) {
                0..3 => {}
                3 => offsets[slot] = (offsets[0] - 1).max(1),
                _ => offsets[slot] = 1 + (self.below(bytes.len()) >> self.below(16)),
            }
            let match_limit = if self.below(2000) == 0 { LONGER_THAN_A_BLOCK } else { usual_match_limit };
            for _ in 0..self.below(match_limit) {
                bytes.push(bytes[bytes.len() - offsets[slot]]);
            }
        }
        bytes.truncate(len);
        bytes
    }
}

/// Frames, and what each decodes to.
#[derive(Default)]
pub struct Samples {
    pub frames: Vec<Vec<u8>>,
    pub contents: Vec<Vec<u8>>,
}

impl Samples {
    /// Frames across levels and parameters. Each has under 2^`max_log` random bytes, after some that
    /// it shares with the dictionary.
    pub fn varied(seed: u64, count: usize, max_log: usize, dictionary: &[u8]) -> Self {
        let mut random = Random(seed);
        let mut samples = Self::default();
        for _ in 0..count {
            let len_limit = 1 << random.below(max_log + 1);
            let len = random.below(len_limit);
            let shared = &dictionary[dictionary.len().saturating_sub(len / 2)..];
            let content = [shared, &random.content(len)].concat();
            let optional = [
                ChecksumFlag(true),
                ContentSizeFlag(false),
                WindowLog(10 + random.below(12) as u32),
                MinMatch(3),
                EnableLongDistanceMatching(true),
                TargetCBlockSize(1400),
            ];
            let mut parameters = vec![CompressionLevel(random.pick(&[-5, 1, 3, 5, 9, 13, 16, 19]))];
            for parameter in optional {
                if random.below(3) == 0 {
                    parameters.push(parameter);
                }
            }
            let step = random.pick(&[300, 9000, NO_FLUSH, NO_FLUSH]);
            samples.push(compress(&content, &parameters, dictionary, step), content);
        }
        samples
    }

    pub fn push(&mut self, frame: Vec<u8>, content: Vec<u8>) {
        self.frames.push(frame);
        self.contents.push(content);
    }
}

pub const MAGIC: [u8; 4] = 0xFD2F_B528_u32.to_le_bytes();
/// The modes byte of a sequences section whose three tables are RLE. A symbol for literal lengths, one
/// for offsets and one for match lengths follow it.
pub const RLE_TABLES: u8 = 0b01_01_01_00;
/// A bitstream that holds only its end mark.
pub const NO_BITS: u8 = 1;

/// A block of no literals, and `count` matches of three bytes that read no bits. Eight bytes must precede it.
pub fn chained_matches(count: u16) -> Vec<u8> {
    let count = match count {
        ..128 => vec![count as u8],
        128..0x7f00 => (0x8000 | count).to_be_bytes().to_vec(),
        _ => [&[255][..], &(count - 0x7f00).to_le_bytes()].concat(),
    };
    [&[0][..], &count, &[RLE_TABLES, 0, 0, 0, NO_BITS]].concat()
}

pub enum Block<'a> {
    Raw(&'a [u8]),
    Compressed(&'a [u8]),
}

/// A frame that declares a window of 2^`window_log` bytes, and nothing else.
pub fn frame_of(window_log: u8, blocks: &[Block]) -> Vec<u8> {
    with_header(&[0, (window_log - 10) << 3], blocks)
}

/// A frame that declares a window of 2 MiB, and `size`.
pub fn frame_declaring(size: u32, blocks: &[Block]) -> Vec<u8> {
    with_header(&[&[0x80, 11 << 3][..], &size.to_le_bytes()].concat(), blocks)
}

fn with_header(header: &[u8], blocks: &[Block]) -> Vec<u8> {
    let mut frame = [&MAGIC[..], header].concat();
    for (index, block) in blocks.iter().enumerate() {
        let (block_type, bytes) = match *block {
            Block::Raw(bytes) => (0, bytes),
            Block::Compressed(bytes) => (2, bytes),
        };
        let is_last = index + 1 == blocks.len();
        let header = bytes.len() << 3 | block_type << 1 | usize::from(is_last);
        frame.extend(&header.to_le_bytes()[..3]);
        frame.extend(bytes);
    }
    frame
}
