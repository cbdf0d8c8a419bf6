//! Deflate ([RFC 1951]) by libdeflate, in parts that can be written side by side and then joined.
//!
//! libdeflate writes only whole streams from whole buffers. So each part is a stream of its own, whose
//! end is then opened again.
//!
//! [RFC 1951]: https://www.rfc-editor.org/rfc/rfc1951

use super::Level;
use crate::base::error::{Result, fail};
use crate::base::sys::map::Buffer;
use libdeflater::{CompressionLvl, Compressor};
use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::inflate_flags::{
    TINFL_FLAG_STOP_ON_BLOCK_BOUNDARY, TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF,
};
use miniz_oxide::inflate::core::{BlockBoundaryState, DecompressorOxide, decompress};

/// The size of a part. No match reaches into the part before, which costs under a thousandth.
pub const DEFLATE_PART: usize = 4 << 20;

/// What deflating a part takes: the part, its blocks, room to decode them, and the tables.
pub const MEMORY_FOR_PART: usize = 5 * DEFLATE_PART;
/// An empty last block, which ends the parts.
pub const DEFLATE_END: [u8; 2] = [3, 0];

/// libdeflate's levels: about zlib's default, the last with lazy matching, and the highest.
const QUICK: i32 = 6;
const USUAL: i32 = 9;
const HIGHEST: i32 = 12;
/// Our first level at which the highest is used. It takes eight times as long, for under two percent.
const FIRST_HIGHEST_LEVEL: u8 = 16;

/// A block begins with a bit that is set if it is the last, and two for its type. Stored is 0.
const BLOCK_HEADER_BITS: usize = 3;
/// What follows that header at the next byte, in a stored block with nothing in it.
const EMPTY_STORED_BLOCK: [u8; 4] = [0, 0, 0xff, 0xff];

fn stream(plain: &[u8], effort: i32) -> Vec<u8> {
    let mut compressor = Compressor::new(CompressionLvl::new(effort).expect("each effort is a level"));
    let mut stream = vec![0; compressor.deflate_compress_bound(plain.len())];
    let len = compressor.deflate_compress(plain, &mut stream).expect("the buffer has the bound's length");
    stream.truncate(len);
    stream
}

/// About the size that `plain` takes in a zip file.
pub fn deflated_len(plain: &[u8]) -> usize {
    stream(plain, QUICK).len()
}

/// About the share of their size that `parts` keep in a zip file, by evenly spaced windows.
pub fn deflated_share(parts: &[&[u8]]) -> f64 {
    /// Twice as far as a match reaches.
    const WINDOW: usize = 64 << 10;
    const MIN_WINDOWS: usize = 16;
    const SAMPLED_SHARE: usize = 24;
    let total: usize = parts.iter().map(|part| part.len()).sum();
    let step = (total / MIN_WINDOWS).clamp(WINDOW, SAMPLED_SHARE * WINDOW);
    let mut sample = Vec::new();
    let mut deflated = 0;
    let mut sampled = 0;
    // The first window is in the middle of its step, as a start is seldom typical.
    let mut position = step - (step - WINDOW) / 2;
    for &part in parts {
        let mut rest = part;
        while !rest.is_empty() {
            position %= step;
            let is_taken = position < WINDOW;
            let (piece, after) =
                rest.split_at(rest.len().min(if is_taken { WINDOW } else { step } - position));
            if is_taken {
                sample.extend_from_slice(piece);
            }
            position += piece.len();
            rest = after;
            if sample.len() >= DEFLATE_PART {
                deflated += deflated_len(&sample);
                sampled += std::mem::take(&mut sample).len();
            }
        }
    }
    (deflated + deflated_len(&sample)) as f64 / (sampled + sample.len()).max(1) as f64
}

/// Blocks of which none is the last of its stream, and that end at a whole byte. More may follow them.
pub fn deflate_part(plain: &[u8], level: Level) -> Result<Vec<u8>> {
    open_blocks(plain, effort(level))
}

/// libdeflate's level for one of ours.
pub(super) fn effort(level: Level) -> i32 {
    if level.number() >= FIRST_HIGHEST_LEVEL {
        HIGHEST
    } else if level.number() >= Level::default().number() {
        USUAL
    } else {
        QUICK
    }
}

/// [`deflate_part`] at one of libdeflate's levels.
pub(super) fn open_blocks(plain: &[u8], effort: i32) -> Result<Vec<u8>> {
    let mut blocks = stream(plain, effort);
    // The decoder may look past the end, and the header of the empty block may need one more byte.
    blocks.extend([0; size_of::<u64>()]);
    let end_bit = clear_last_mark(&mut blocks, plain.len())?;
    // The bits after the end are zeros, which are that header.
    blocks.truncate((end_bit + BLOCK_HEADER_BITS).div_ceil(8));
    blocks.extend(EMPTY_STORED_BLOCK);
    Ok(blocks)
}

/// Makes the last block of a stream an ordinary one, and returns the bit at which it ends. Blocks have no
/// lengths, so it can only be found by decoding those before it.
fn clear_last_mark(stream: &mut [u8], plain_len: usize) -> Result<usize> {
    const FLAGS: u32 = TINFL_FLAG_STOP_ON_BLOCK_BOUNDARY | TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
    /// How far a match reaches.
    const WINDOW: usize = 32 << 10;
    // What the blocks decode to does not matter. So each is written to the same place, and most pages stay untouched.
    let mut scratch = Buffer::sparse(WINDOW + plain_len + 1)?;
    let mut state = BlockBoundaryState::default();
    let mut read = 0;
    let mut was_last = false;
    loop {
        let bit = 8 * read - usize::from(state.num_bits);
        if was_last {
            return Ok(bit);
        }
        let mark = 1 << (bit % 8);
        was_last = stream[bit / 8] & mark != 0;
        stream[bit / 8] &= !mark;
        // The decoder may have taken that bit in already.
        state.bit_buf &= !1;
        let mut decoder = DecompressorOxide::from_block_boundary_state(&state);
        let (status, consumed, _) = decompress(&mut decoder, &stream[read..], &mut scratch, WINDOW, FLAGS);
        let (TINFLStatus::BlockBoundary, Some(next)) = (status, decoder.block_boundary_state()) else {
            fail!(Mismatch, "libdeflate wrote a stream that does not decode");
        };
        state = next;
        read += consumed;
    }
}

#[test]
fn joined_parts_inflate_to_the_source() {
    use std::io::Read;
    let mut seed = 1_u32;
    let mut next = move || {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 24) as u8
    };
    let mut source = Vec::new();
    let mut joined = Vec::new();
    // Short parts end at every bit of a byte. Long ones have several blocks, and noise has stored ones.
    for len in (0..200).chain([400_000, 400_001, 400_002]) {
        let mask = [0x03, 0x1f, 0xff][len % 3];
        let part = Vec::from_iter((0..len).map(|_| next() & mask));
        let level = [Level::new(1).unwrap(), Level::default(), Level::BEST][len / 3 % 3];
        joined.extend(deflate_part(&part, level).unwrap());
        source.extend(part);
    }
    joined.extend(DEFLATE_END);
    let mut inflated = Vec::new();
    flate2::read::DeflateDecoder::new(&joined[..]).read_to_end(&mut inflated).unwrap();
    assert!(inflated == source);
}
