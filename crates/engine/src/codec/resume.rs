//! Gives a Zstandard frame another ending, and keeps its earlier blocks as they are.
//!
//! nvcc may have spent seconds on a cubin at its highest level. This keeps that work, and takes a fraction of the time.

use super::Level;
use crate::base::error::Result;
use crate::base::sys::map::Buffer;
use crate::base::sys::zstd::{Compressor, Decompressor, LongDistance, Search, Settings};
use crate::base::work::Work;
use kernpress_format::Cursor;
use kernpress_format::zstd::{Block, FrameHeader, MAX_BLOCK, skip_frame};

/// The new blocks may refer to this much of the old ones. Indexing that costs nearly as much as compressing it.
const HISTORY: usize = 128 << 10;
/// The lowest level for the new blocks, so that they are about as small as the old ones at any level.
const LEAST_LEVEL: u8 = 17;
/// libzstd's limit on a 32-bit system.
const MAX_WINDOW_LOG: u32 = 30;
const STEP: usize = 1 << 20;

/// A frame for `plain`, from the `old` one, whose content has the same length and the same start.
///
/// It is `None` if `old` is not one frame with no checksum, or is too small to be worth it.
pub fn resume_frame(old: &[u8], plain: &[u8], level: Level, work: &Work) -> Result<Option<Vec<u8>>> {
    let mut whole = Cursor::new(old);
    skip_frame(&mut whole)?;
    let mut cursor = Cursor::new(old);
    let Some(header) = FrameHeader::read(&mut cursor)? else { return Ok(None) };
    if !whole.rest().is_empty() || header.has_checksum || header.window < MAX_BLOCK as u64 {
        return Ok(None);
    }

    let mut buffer = Buffer::sparse(plain.len())?;
    let mut decoder = Decompressor::new(old, &mut buffer)?;
    // The end of the last block that stays, in the frame and in the content.
    let (mut kept, mut start) = (cursor.position(), 0);
    while let (_, false) = Block::read(&mut cursor)? {
        work.progress.check()?;
        while decoder.consumed() < cursor.position() && decoder.step()? {}
        let block = &decoder.decoded()[start..];
        if !plain[start..].starts_with(block) || start + block.len() == plain.len() {
            break;
        }
        (kept, start) = (cursor.position(), start + block.len());
    }

    let search = Search::of_level(level.number().max(LEAST_LEVEL).into());
    let settings = Settings { search, long_distance: LongDistance::Off, checksum: false };
    let history = start.min(HISTORY);
    let mut compressor = Compressor::for_part(
        &plain[start - history..],
        history,
        header.window.ilog2().min(MAX_WINDOW_LOG),
        settings,
    )?;
    let mut ending = Vec::new();
    let len = plain.len() - start;
    for end in (STEP..len).step_by(STEP).chain([len]) {
        work.progress.check()?;
        compressor.advance(end, end == len, &mut ending)?;
    }
    let mut frame = old[..kept].to_vec();
    let mut blocks = Cursor::new(&ending);
    FrameHeader::read(&mut blocks)?;
    while !blocks.rest().is_empty() {
        let (block, _) = Block::read(&mut blocks)?;
        block.write(blocks.rest().is_empty(), &mut frame);
    }
    Ok(Some(frame))
}

#[test]
fn a_resumed_frame_keeps_its_start_and_decodes_to_the_new_content() {
    let text = Vec::from_iter((0..150_000_u32).flat_map(|n| format!("{} ", n * 7 % 9973).into_bytes()));
    let (level, work) = (Level::new(1).unwrap(), Work::default());
    for old_level in [1, 9] {
        let old = zstd::bulk::compress(&text, old_level).unwrap();
        for start in [0, 1, MAX_BLOCK - 1, MAX_BLOCK, 4 * MAX_BLOCK + 9, text.len() - 1, text.len()] {
            let mut plain = text.clone();
            plain[start..text.len().min(start + 50_000)].fill(0);
            let new = resume_frame(&old, &plain, level, &work).unwrap().unwrap();
            assert!(zstd::decode_all(&new[..]).unwrap() == plain, "{old_level} {start}");
            assert!(start < MAX_BLOCK || new[..1000] == old[..1000], "{old_level} {start}");
        }
        assert!(resume_frame(&old.repeat(2), &text.repeat(2), level, &work).unwrap().is_none());
    }
}
