//! Where a SYCL program keeps its images.

use super::descriptors::{Records, SECTION_PREFIX};
use super::image::SyclImage;
use crate::base::error::{Context, Result, fail};
use crate::device::area::{Area, Descriptor, Descriptors, is_loaded_data};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{ET_REL, Section};
use memchr::memmem;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub const ALIGNMENT: u64 = 16;

/// A file with images links the runtime, or calls it by this name.
const RUNTIME_NAMES: [&[u8]; 2] = [b"libsycl", b"__sycl_register_lib"];
/// Each section is a pass over the file's relocations. Real files have one for each target.
const MAX_OTHER_SECTIONS: usize = 16;

/// The indices of the sections that hold images. In an object file, their code is still to be linked.
///
/// A linker script may give them any name, as that of `-flink-huge-device-code` does. Such a section counts if it has
/// nothing but the images of known descriptors.
pub fn sections(elf: &Elf) -> BTreeSet<usize> {
    if elf.header.kind == ET_REL {
        return BTreeSet::new();
    }
    let data = elf.sections.iter().enumerate().filter(|(_, section)| is_loaded_data(section));
    let (named, others): (Vec<_>, Vec<_>) =
        data.partition(|(_, section)| elf.name(section).starts_with(SECTION_PREFIX));
    let mut found = BTreeSet::from_iter(named.into_iter().map(|(index, _)| index));
    let names = elf.content_of(".dynstr");
    if RUNTIME_NAMES.iter().any(|name| memmem::find(names, name).is_some())
        && let Ok(records) = Records::find(elf)
    {
        let images = BTreeMap::from_iter(records.images().map(|image| (image.start, image.end)));
        let filled = others.into_iter().filter(|(_, section)| has_only_images(elf, section, &images));
        found.extend(filled.map(|(index, _)| index).take(MAX_OTHER_SECTIONS));
    }
    found
}

/// `images` has the address of each image's end, by that of its start.
fn has_only_images(elf: &Elf, section: &Section, images: &BTreeMap<u64, u64>) -> bool {
    let Range { start, end } = section.addresses();
    let content = elf.content(section);
    let is_padding = |gap: Range<u64>| {
        let bytes = content.get((gap.start - start) as usize..(gap.end - start) as usize);
        bytes.is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0))
    };
    let mut previous_end = start;
    for (&image_start, &image_end) in images.range(start..end) {
        if !is_padding(previous_end..image_start) {
            return false;
        }
        previous_end = image_end;
    }
    previous_end > start && is_padding(previous_end..end)
}

/// Hands each image in `area` to `add`, and returns the records that describe them.
pub fn find<'a>(
    area: &Area<'a, '_>,
    mut add: impl FnMut(SyclImage<'a>) -> Result<()>,
) -> Result<Descriptors> {
    let Some((elf, section)) = area.section else {
        add(SyclImage::of_loose_archive(area.data, area.start.clone())?)?;
        return Ok(Descriptors::default());
    };
    let records = Records::find(elf).at(&area.start.section)?;
    let descriptors = records.of_section(section);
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
        let target =
            area.start.section.strip_prefix(SECTION_PREFIX).or_else(|| records.target_name(&sharing[0]));
        add(SyclImage::new(stored, *is_compressed, target.unwrap_or("unknown"), place.clone()).at(place)?)?;
    }
    Ok(descriptors)
}
