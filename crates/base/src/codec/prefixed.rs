//! Writes a frame that may refer to bytes which the reader already has.
//!
//! These frames have no checksum. An archive has its own: see `docs/archive-format.md`.

use super::parser::{self, Input};
use super::{Level, STEP};
use crate::error::Result;
use crate::sys::zstd::{Compressor, LongDistance, Search, Settings};
use crate::work::Work;

/// From this level, libzstd's tables reach across `TABLE_REACH` bytes without long-distance matching.
const FIRST_FAR_LEVEL: u8 = 9;
const TABLE_REACH: usize = 4 << 20;

/// Compresses `plain` with `prefix` before it in the window.
pub fn compress_after(prefix: &[u8], plain: &[u8], level: Level, work: &Work) -> Result<Vec<u8>> {
    let tables_suffice = level.number() >= FIRST_FAR_LEVEL && prefix.len() + plain.len() <= TABLE_REACH;
    let settings = Settings {
        search: Search::of_level(level.number().into()),
        long_distance: if tables_suffice { LongDistance::Off } else { LongDistance::On },
        checksum: false,
    };
    let mut compressor = Compressor::new(prefix, plain, settings)?;
    let mut frame = Vec::new();
    // Even an empty source takes one step, which writes the frame's header.
    for start in (0..plain.len().max(1)).step_by(STEP) {
        work.progress.check()?;
        let end = plain.len().min(start + STEP);
        compressor.advance(end, false, &mut frame)?;
        work.progress.advance(end - start);
    }
    Ok(frame)
}

/// As `compress_after`, for machine code, where our own parser does better.
///
/// An archive is written once and shipped often, so the parser works one level harder than it is
/// asked to. That is still faster than libzstd, which is tried too at the last level.
pub fn compress_code_after(prefix: &[u8], plain: &[u8], level: Level, work: &Work) -> Result<Vec<u8>> {
    let harder = if level == Level::LAST { level } else { Level::new(level.number() + 1)? };
    let window = [prefix, plain].concat();
    let input = Input::Prefixed { window: &window, prefix_len: prefix.len() };
    own_or_stock(parser::compress(input, harder, work)?, prefix, plain, level, work)
}

/// Our parser's frame, or libzstd's if there is none. At the last level, it is the smaller of the two.
pub(super) fn own_or_stock(
    own: Option<Vec<u8>>,
    prefix: &[u8],
    plain: &[u8],
    level: Level,
    work: &Work,
) -> Result<Vec<u8>> {
    let Some(own) = own else {
        return compress_after(prefix, plain, level, work);
    };
    if level < Level::LAST {
        return Ok(own);
    }
    work.progress.repeat(plain.len());
    let stock = compress_after(prefix, plain, level, work)?;
    Ok(if own.len() < stock.len() { own } else { stock })
}

/// About the memory that `compress_code_after` needs, for `len` bytes and a prefix as long.
pub fn code_memory(len: usize) -> usize {
    // The window is held twice: in its two parts, and joined.
    let window = 2 * len;
    2 * window + parser::table_memory(window, Level::LAST)
}
