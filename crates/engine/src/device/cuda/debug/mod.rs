//! Drops what nvcc's `-lineinfo` and `-G` put into an image, which `strip` never reaches.

mod cubin;
mod ptx;

use super::fatbin::IMAGE_PADDING;
use kernpress_binary::elf::Elf;

/// A cubin or PTX without its debug information. It is `None` if there is none, or if the code is not
/// understood well enough to be changed.
pub fn strip_file(code: &[u8]) -> Option<Vec<u8>> {
    if code.starts_with(Elf::MAGIC) {
        return cubin::strip(code);
    }
    let mut text = ptx::strip(code)?;
    // A program may hand the bytes to the driver as they are.
    if code.ends_with(&[0]) {
        text.push(0);
    }
    Some(text)
}

/// The same for an image of a fatbin, where PTX always ends in a NUL.
pub fn strip_image(image: &[u8]) -> Option<Vec<u8>> {
    let mut stripped = strip_file(image)?;
    if !image.starts_with(Elf::MAGIC) && !stripped.ends_with(&[0]) {
        stripped.push(0);
    }
    // Then its length is the same in every form of entry.
    stripped.resize(stripped.len().next_multiple_of(IMAGE_PADDING), 0);
    Some(stripped)
}
