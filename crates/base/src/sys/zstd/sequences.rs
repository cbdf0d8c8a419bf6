//! Writes a frame from matches that the caller found. libzstd does only the entropy coding.
//!
//! `ZSTD_compressSequences` trusts its sequences. It copies literals by their lengths, subtracts 3
//! from each match length, and indexes its tables by the logarithm of each offset plus 3, which is
//! undefined if that wraps to 0. Its own validation is optional, comes after that addition, and
//! forgets the prefix. So every sequence is checked here first, in one pass.

use super::context::{Context, ENABLE, LongDistance, Search, Settings};
use super::{MAX_WINDOW_LOG, checked};
use crate::error::{ErrorKind, Result, fail};
use crate::sys::map::Buffer;
use kernpress_format::zstd::MAX_BLOCK;
use std::mem::offset_of;
use zstd_sys::{ZSTD_Sequence, ZSTD_cParameter};

/// The shortest match that a frame can hold.
pub const MIN_MATCH: u32 = 3;
/// A prefix and a source together must be shorter than this.
pub const MAX_WINDOW: usize = 1 << MAX_WINDOW_LOG;

const BLOCK_HEADER_LEN: usize = 3;

/// `ZSTD_c_blockDelimiters`: the sequences say where blocks end, and libzstd cuts none of them.
const BLOCK_DELIMITERS: ZSTD_cParameter = ZSTD_cParameter::ZSTD_c_experimentalParam11;
/// `ZSTD_c_repcodeResolution`: libzstd notices which offsets repeat, and codes them so.
const FIND_REPEAT_OFFSETS: ZSTD_cParameter = ZSTD_cParameter::ZSTD_c_experimentalParam19;

/// The level decides how carefully entropy tables are chosen. The match finders stay idle, so their
/// tables are as small as can be.
const ENTROPY_ONLY: Search =
    Search { hash_log: 6, chain_log: 6, min_match: MIN_MATCH as i32, ..Search::of_level(20) };

/// Some literals, and then either a match or the end of a block. It is laid out as `ZSTD_Sequence`.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Sequence {
    /// How far back the match begins. It is 0 at the end of a block.
    pub offset: u32,
    pub literal_len: u32,
    /// It is 0 at the end of a block.
    pub match_len: u32,
    /// The offset as the caller expects it to be coded. libzstd does not read it.
    pub coded_offset: u32,
}

const _: () = assert!(
    size_of::<Sequence>() == size_of::<ZSTD_Sequence>()
        && align_of::<Sequence>() == align_of::<ZSTD_Sequence>()
        && offset_of!(Sequence, offset) == offset_of!(ZSTD_Sequence, offset)
        && offset_of!(Sequence, literal_len) == offset_of!(ZSTD_Sequence, litLength)
        && offset_of!(Sequence, match_len) == offset_of!(ZSTD_Sequence, matchLength)
);

impl Sequence {
    /// Ends a block after `literal_len` more literals.
    pub const fn end_of_block(literal_len: u32) -> Self {
        Self { offset: 0, literal_len, match_len: 0, coded_offset: 0 }
    }

    /// How many bytes of the source it stands for.
    pub fn source_len(&self) -> usize {
        self.literal_len as usize + self.match_len as usize
    }

    fn ends_block(&self) -> bool {
        self.offset == 0 && self.match_len == 0
    }
}

/// Writes the frame of `source`, whose matches may reach into `prefix`.
///
/// The bytes of a match are not compared. A wrong one gives a frame that decodes to other bytes.
pub fn encode_sequences(
    prefix: &[u8],
    source: &[u8],
    sequences: &[Sequence],
    checksum: bool,
) -> Result<Vec<u8>> {
    validate(sequences, prefix.len(), source.len())?;
    let settings = Settings { search: ENTROPY_ONLY, long_distance: LongDistance::Off, checksum };
    let mut context = Context::new(prefix, source.len(), settings)?;
    context.set(BLOCK_DELIMITERS, 1)?;
    context.set(FIND_REPEAT_OFFSETS, ENABLE)?;

    // libzstd's bound is for blocks of the full size, and each sequence may end a smaller one.
    let mut frame =
        Buffer::sparse(zstd_safe::compress_bound(source.len()) + BLOCK_HEADER_LEN * sequences.len())?;
    // SAFETY: the context is new. All three slices are live for the call, and their lengths are given.
    // `Sequence` has the layout of `ZSTD_Sequence`, and `validate` has checked every field that is read.
    let code = unsafe {
        zstd_sys::ZSTD_compressSequences(
            context.as_ptr(),
            frame.as_mut_ptr().cast(),
            frame.len(),
            sequences.as_ptr().cast(),
            sequences.len(),
            source.as_ptr().cast(),
            source.len(),
        )
    };
    Ok(frame[..checked(code, ErrorKind::Io)?].to_vec())
}

/// Checks that the sequences cut the source into blocks, and that each match begins in the window.
fn validate(sequences: &[Sequence], prefix_len: usize, source_len: usize) -> Result<()> {
    // libzstd counts sequences and positions in 32 bits.
    if prefix_len + source_len >= MAX_WINDOW || u32::try_from(sequences.len()).is_err() {
        fail!(Limit, "a frame of sequences must have less than 2 GiB in its window");
    }
    let mut position = 0;
    let mut block_start = 0;
    for (index, sequence) in sequences.iter().enumerate() {
        let before_match = prefix_len + position + sequence.literal_len as usize;
        position += sequence.source_len();
        if position > source_len || position - block_start > MAX_BLOCK {
            fail!(Request, "sequence {index} runs past its block or the source");
        }
        if sequence.ends_block() {
            block_start = position;
        } else if sequence.match_len < MIN_MATCH {
            fail!(Request, "sequence {index} has too short a match");
        } else if !(1..=before_match).contains(&(sequence.offset as usize)) {
            fail!(Request, "sequence {index} has a match outside the window");
        }
    }
    if block_start != source_len {
        fail!(Request, "the last block of sequences does not end with the source");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const END: Sequence = Sequence::end_of_block(0);

    fn matched(literal_len: u32, offset: u32, match_len: u32) -> Sequence {
        Sequence { offset, literal_len, match_len, coded_offset: 0 }
    }

    #[test]
    fn sequences_at_every_limit_decode() {
        let prefix = [7; 10];
        let source = vec![7; MAX_BLOCK + 100];
        let sequences = [
            matched(5, 15, MIN_MATCH),
            matched(0, 1, MAX_BLOCK as u32 - 8),
            END,
            END,
            matched(0, MAX_BLOCK as u32 + 10, 99),
            Sequence::end_of_block(1),
        ];
        let frame = encode_sequences(&prefix, &source, &sequences, true).unwrap();
        let mut plain = vec![0; source.len()];
        let len = zstd_safe::DCtx::create().decompress_using_dict(&mut plain[..], &frame, &prefix);
        assert_eq!(len, Ok(source.len()));
        assert_eq!(plain, source);
    }

    #[test]
    fn an_empty_source_needs_no_sequences() {
        let frame = encode_sequences(b"prefix", &[], &[], false).unwrap();
        assert_eq!(zstd_safe::decompress(&mut [0; 1][..], &frame), Ok(0));
    }

    #[test]
    fn wrong_sequences_never_reach_libzstd() {
        let cases: [(&[Sequence], &str); 12] = [
            // Adding 3 wraps the first to 0, and the second to the code of a repeat offset.
            (&[matched(5, u32::MAX - 2, 95), END], "outside the window"),
            (&[matched(5, u32::MAX, 95), END], "outside the window"),
            (&[matched(5, 16, 95), END], "outside the window"),
            (&[matched(5, 0, 95), END], "outside the window"),
            (&[matched(98, 1, 2), END], "too short"),
            (&[matched(100, 1, 0), END], "too short"),
            (&[matched(5, 1, 96), END], "runs past"),
            // These lengths come to 100 in 32 bits.
            (&[matched(u32::MAX, 1, 101), END], "runs past"),
            (&[Sequence::end_of_block(100), Sequence::end_of_block(1)], "runs past"),
            (&[matched(5, 1, 95)], "does not end"),
            (&[matched(5, 1, 94), END], "does not end"),
            (&[], "does not end"),
        ];
        for (sequences, cause) in cases {
            let error = encode_sequences(&[7; 10], &[7; 100], sequences, false).unwrap_err();
            assert!(error.to_string().contains(cause), "{sequences:?}: {error}");
        }
    }

    #[test]
    fn blocks_and_windows_have_limits() {
        let too_long = [Sequence::end_of_block(MAX_BLOCK as u32 + 1)];
        assert_eq!(validate(&too_long, 0, MAX_BLOCK + 1).unwrap_err().kind(), ErrorKind::Request);
        let one_byte = [Sequence::end_of_block(1)];
        validate(&one_byte, MAX_WINDOW - 2, 1).unwrap();
        assert_eq!(validate(&one_byte, MAX_WINDOW - 1, 1).unwrap_err().kind(), ErrorKind::Limit);
    }
}
