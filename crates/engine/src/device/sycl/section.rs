//! Where a SYCL program keeps its images.

use super::descriptors::{self, SECTION_PREFIX};
use super::image::SyclImage;
use crate::base::error::{Context, Result, fail};
use crate::device::area::{Area, Descriptor, Descriptors, is_loaded_data};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{ET_REL, Section};

pub const ALIGNMENT: u64 = 16;

/// In an object file, a section of this name holds code that is still to be linked.
pub fn holds_images(elf: &Elf, section: &Section, name: &str) -> bool {
    name.starts_with(SECTION_PREFIX) && is_loaded_data(section) && elf.header.kind != ET_REL
}

/// Hands each image in `area` to `add`, and returns the records that describe them.
pub fn find<'a>(
    area: &Area<'a, '_>,
    mut add: impl FnMut(SyclImage<'a>) -> Result<()>,
) -> Result<Descriptors> {
    let Some((elf, section)) = area.section else { return Ok(Descriptors::default()) };
    let descriptors = descriptors::find(elf, section).at(&area.start.section)?;
    let is_same_image =
        |a: &Descriptor, b: &Descriptor| a.extent == b.extent && a.is_compressed == b.is_compressed;
    let mut previous_end = 0;
    for (index, sharing) in descriptors.list.chunk_by(is_same_image).enumerate() {
        let Descriptor { extent, is_compressed, .. } = &sharing[0];
        let place = area.place(index, area.start.offset + extent.start);
        if extent.start < previous_end {
            fail!(Unsupported, "{place}: it overlaps another image");
        }
        previous_end = extent.end;
        let stored = &area.data[place.offset..][..extent.len()];
        add(SyclImage::new(stored, *is_compressed, place.clone()).at(place)?)?;
    }
    Ok(descriptors)
}
