//! Writes a bundle as one Zstandard frame whose window spans all of it, by our parser or libzstd's.

use super::parser::{self, Content, Input};
use super::{Level, stock};
use crate::error::Result;
use crate::work::Work;
use memchr::memmem;
use std::ops::Range;

/// Below this size, trying both parsers takes no time to speak of.
const SMALL: usize = 128 << 10;
/// Where less than one byte in this many is an instruction, libzstd may do better from `SPARSE_LEVEL` up.
const SPARSE: usize = 16;
const SPARSE_LEVEL: u8 = 16;

/// Compresses `plain` into a frame that does not contain the bytes `forbidden`.
///
/// `starts` are the sorted offsets of the code objects. The result is `None` only if the bytes fall
/// in the frame's header or checksum, a chance of about one in a billion.
pub fn compress(
    plain: &[u8],
    starts: &[usize],
    level: Level,
    forbidden: &[u8; 4],
    work: &Work,
) -> Result<Option<Vec<u8>>> {
    let code = if level < Level::OWN_PARSER { Vec::new() } else { Content::Amd.instructions(plain, starts) };
    if !code.is_empty()
        && let Some(own) = parser::compress(Input::Bundle { plain, code: &code }, level, work)?
        && memmem::find(&own, forbidden).is_none()
    {
        if !stock_may_win(plain.len(), &code, level) {
            return Ok(Some(own));
        }
        work.progress.repeat(plain.len());
        return Ok(match stock::compress(plain, starts, level, forbidden, work)? {
            Some(stock) if stock.len() < own.len() => Some(stock),
            _ => Some(own),
        });
    }
    stock::compress(plain, starts, level, forbidden, work)
}

/// Whether libzstd's parser is worth trying after ours, for `len` bytes with instructions at `code`.
fn stock_may_win(len: usize, code: &[Range<usize>], level: Level) -> bool {
    let code_len: usize = code.iter().map(|range| range.len()).sum();
    let is_sparse = code_len < len / SPARSE;
    len < SMALL || level == Level::LAST || (is_sparse && level.number() >= SPARSE_LEVEL)
}
