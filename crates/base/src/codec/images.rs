//! Writes NVIDIA's cubins and PTX as one Zstandard frame, by our parser or libzstd's.

use super::parser::{self, Content, Input};
use super::{Level, compress_after};
use crate::error::Result;
use crate::work::Work;

/// Below this size, our parser takes longer to set up than libzstd's takes to finish.
const TINY: usize = 4 << 10;

/// Compresses the images at the sorted `starts` of `plain` into a frame without a checksum.
pub fn compress_images(plain: &[u8], starts: &[usize], level: Level, work: &Work) -> Result<Vec<u8>> {
    if level < Level::OWN_PARSER || plain.len() < TINY {
        return compress_after(&[], plain, level, work);
    }
    let content = Content::of_images(plain, starts);
    let code = content.instructions(plain, starts);
    let Some(own) = parser::compress(Input::Images { plain, code: &code, content }, level, work)? else {
        return compress_after(&[], plain, level, work);
    };
    if level < Level::LAST {
        return Ok(own);
    }
    work.progress.repeat(plain.len());
    let stock = compress_after(&[], plain, level, work)?;
    Ok(if own.len() < stock.len() { own } else { stock })
}

#[cfg(test)]
mod tests;
