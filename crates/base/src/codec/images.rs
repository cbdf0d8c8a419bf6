//! Writes NVIDIA's cubins and PTX as one Zstandard frame, by our parser or libzstd's.

use super::parser::{self, Content, Input};
use super::prefixed::own_or_stock;
use super::{Level, compress_after};
use crate::error::Result;
use crate::work::Work;

/// Below this size, our parser takes longer to set up than libzstd's takes to finish.
const TINY: usize = 4 << 10;

/// Compresses the images at the sorted `starts` of `plain` into a frame without a checksum.
pub fn compress_images(plain: &[u8], starts: &[usize], level: Level, work: &Work) -> Result<Vec<u8>> {
    compress_images_after(plain, 0, starts, level, work)
}

/// The same for what follows the first `prefix_len` bytes of `window`, which the reader already has.
pub fn compress_images_after(
    window: &[u8],
    prefix_len: usize,
    starts: &[usize],
    level: Level,
    work: &Work,
) -> Result<Vec<u8>> {
    let (prefix, plain) = window.split_at(prefix_len);
    if level < Level::OWN_PARSER || plain.len() < TINY {
        return compress_after(prefix, plain, level, work);
    }
    let content = Content::of_images(window, starts);
    let code = content.instructions(window, starts);
    let input = Input::Images { window, prefix_len, code: &code, content };
    own_or_stock(parser::compress(input, level, work)?, prefix, plain, level, work)
}

/// Whether `image` is a cubin for a GPU before sm_70, whose instructions have 8 bytes.
pub fn is_narrow_cubin(image: &[u8]) -> bool {
    Content::of_images(image, &[0]) == Content::NarrowSass
}

#[cfg(test)]
mod tests;
