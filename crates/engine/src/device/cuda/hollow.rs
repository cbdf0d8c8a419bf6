//! Tells the fatbins that hold no code and no data.
//!
//! nvcc adds one to every program and library that it links, with an empty cubin for each GPU and no PTX.
//! A `.cu` file without kernels or variables gives one too, with empty PTX. A GPU that finds no image in such a fatbin
//! still runs the kernels of the others.

use super::fatbin::Fatbin;
use crate::base::work::Work;
use crate::device::image::Image;
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::Section;

/// An empty cubin takes about 2 KiB. Larger images are not worth decoding.
const MAX_EMPTY_LEN: usize = 8 << 10;

impl Fatbin<'_> {
    /// Whether each of its images is known to be a cubin or PTX from which the driver loads nothing.
    pub fn is_hollow(&self, work: &Work) -> bool {
        let images = self.images();
        let is_small = |image: &Image| {
            image.len <= MAX_EMPTY_LEN
                && image.target.as_ref().is_some_and(|own| own.is_cubin() || own.is_ptx())
        };
        if !images.iter().all(is_small) {
            return false;
        }
        let Ok(plain) = self.read(work) else { return false };
        (0..images.len())
            .map(|index| plain.get(index))
            .all(|image| is_empty_cubin(image) || is_empty_ptx(image))
    }
}

fn is_empty_cubin(image: &[u8]) -> bool {
    Elf::parse(image)
        .is_ok_and(|elf| !elf.sections.is_empty() && !elf.sections.iter().any(Section::is_loaded))
}

/// Whether it has nvcc's header, and nothing else but comments.
fn is_empty_ptx(image: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(image) else { return false };
    let lines = text.trim_end_matches('\0').lines().filter(|line| !line.starts_with("//"));
    let words = Vec::from_iter(lines.flat_map(str::split_whitespace));
    matches!(words[..], [".version", _, ".target", _, ".address_size", _])
}
