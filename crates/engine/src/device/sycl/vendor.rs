//! Where a SYCL program keeps its images.

use super::{SECTION_PREFIX, SyclImage, descriptors};
use crate::base::error::{Context, Result, fail};
use crate::device::floor::Runtime;
use crate::device::vendor::{Add, Area, Descriptor, Descriptors, Vendor, is_loaded_data};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{ET_REL, Section};
use std::ops::Range;

#[derive(Debug)]
pub struct Images;

impl Vendor for Images {
    fn noun(&self) -> &'static str {
        "image"
    }

    fn runtime(&self) -> Option<Runtime> {
        Some(Runtime::Sycl)
    }

    fn alignment(&self) -> u64 {
        16
    }

    fn begins_file(&self, _: &[u8]) -> bool {
        false
    }

    /// In an object file, a section of this name holds code that is still to be linked.
    fn claims_section(&self, elf: &Elf, section: &Section, name: &str) -> bool {
        name.starts_with(SECTION_PREFIX) && is_loaded_data(section) && elf.header.kind != ET_REL
    }

    fn find<'a>(&self, area: &Area<'a, '_>, add: &mut Add<'a, '_>) -> Result<Descriptors> {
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
            add(Box::new(SyclImage::new(stored, *is_compressed, place.clone()).at(place)?))?;
        }
        Ok(descriptors)
    }

    /// The image is there, but its descriptor is of a version that is not known.
    fn check_stray(&self, _: u64, target: u64, _: &Range<u64>) -> Result<()> {
        fail!(Unsupported, "no known descriptor has the image at {target:#x}")
    }
}
