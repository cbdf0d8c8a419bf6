//! Tells the fatbins that hold no code and no data.
//!
//! nvcc adds one to every program and library that it links, with an empty cubin for each GPU and no PTX.
//! A GPU that finds no image in it still runs the kernels of the other fatbins.

use super::fatbin::Fatbin;
use crate::base::work::Work;
use crate::device::image::Image;
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::Section;
use kernpress_format::target::Target;

/// An empty cubin takes about 2 KiB. Larger ones are not worth decoding.
const MAX_EMPTY_CUBIN_LEN: usize = 8 << 10;

impl Fatbin<'_> {
    /// Whether each of its images is known to be a cubin from which the driver loads nothing.
    pub fn is_hollow(&self, work: &Work) -> bool {
        let images = self.images();
        let is_small_cubin = |image: &Image| {
            image.len <= MAX_EMPTY_CUBIN_LEN && image.target.as_ref().is_some_and(Target::is_cubin)
        };
        if !images.iter().all(is_small_cubin) {
            return false;
        }
        let Ok(plain) = self.read(work) else { return false };
        (0..images.len()).all(|index| loads_nothing(plain.get(index)))
    }
}

fn loads_nothing(cubin: &[u8]) -> bool {
    Elf::parse(cubin)
        .is_ok_and(|elf| !elf.sections.is_empty() && !elf.sections.iter().any(Section::is_loaded))
}
