//! Finds the records that describe each SYCL image to Intel's runtime, with no help from symbols.
//!
//! A record is a `sycl_device_binary_struct` of
//! <https://github.com/intel/llvm/blob/sycl/sycl/source/detail/compiler.hpp>. It starts with a `u16`
//! version, a kind, a format and padding. The pointers to the image's start and end lie at an offset that
//! depends on the version. Upstream LLVM's records have another kind, and give the format another
//! meaning, so they never match.

use crate::base::error::Result;
use crate::device::area::{Descriptor, Descriptors, is_loaded_data};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{ET_EXEC, Section};
use std::collections::BTreeMap;

/// How the name of each target's section begins.
pub const SECTION_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-";

const INTEL_KIND: u8 = 4;
/// The format that means "one zstd frame". It is the highest there is.
pub const COMPRESSED: u8 = 4;
/// With this format the runtime goes by the image's first bytes, as it does once it has decoded a frame.
pub const UNNAMED: u8 = 0;
const FORMAT_AT: u64 = 3;
const POINTER_LEN: u64 = 8;
/// A table with the address and the size of each image, for tools that list them.
const IMAGE_TABLE: &str = ".tgtimg";

/// Where a record has the pointer to its image's start. Version 3 has dropped the two before that.
fn start_pointer_at(version: u8) -> Option<u64> {
    match version {
        2 => Some(48),
        3 => Some(32),
        _ => None,
    }
}

/// The pointers of a file that lead into the section with the images, or to its end.
struct Pointers<'a> {
    elf: &'a Elf<'a>,
    images: &'a Section,
    /// The target of each pointer that has a relocation, by its own address.
    relocated: BTreeMap<u64, u64>,
}

fn reaches(section: &Section, address: u64) -> bool {
    (section.addr..=section.addr + section.size).contains(&address)
}

impl Pointers<'_> {
    /// Where in the section the pointer at `site` leads.
    fn offset_at(&self, site: u64) -> Option<usize> {
        let target = match self.relocated.get(&site) {
            Some(&target) => target,
            // A program at a fixed address needs no relocations.
            None if self.elf.header.kind == ET_EXEC => self.elf.word_at(site).map(|(_, value)| value)?,
            None => return None,
        };
        reaches(self.images, target).then(|| (target - self.images.addr) as usize)
    }

    /// The descriptor that begins with `head`, if it is one, and of an image in the section.
    fn descriptor(&self, head: [u8; 8], offset: u64, address: u64) -> Option<Descriptor> {
        let [version, 0, INTEL_KIND, format @ ..=COMPRESSED, 0, 0, 0, 0] = head else { return None };
        let start_site = address + start_pointer_at(version)?;
        let end_site = start_site + POINTER_LEN;
        let extent = self.offset_at(start_site)?..self.offset_at(end_site)?;
        if extent.is_empty() {
            return None;
        }
        Some(Descriptor {
            extent,
            start_site,
            end_site,
            is_compressed: format == COMPRESSED,
            format_offset: offset + FORMAT_AT,
            format_address: address + FORMAT_AT,
        })
    }
}

/// What describes the images in the section `images`.
pub fn find(elf: &Elf, images: &Section) -> Result<Descriptors> {
    let relocated = elf.pointers(|target| reaches(images, target), &[])?;
    let relocated = relocated.iter().map(|pointer| (pointer.site, pointer.target)).collect();
    let pointers = Pointers { elf, images, relocated };
    let mut found = Descriptors::default();
    for section in elf.sections.iter().filter(|section| is_loaded_data(section)) {
        let address = |offset: u64| section.addr + (offset - section.offset);
        let name = elf.name(section);
        if name == IMAGE_TABLE {
            for (offset, _) in elf.records::<[u64; 2]>(section) {
                if pointers.offset_at(address(offset)).is_some_and(|start| (start as u64) < images.size) {
                    found.other_sites.push(address(offset));
                }
            }
        } else if !name.starts_with(SECTION_PREFIX) {
            for (offset, head) in elf.records::<[u8; 8]>(section) {
                found.list.extend(pointers.descriptor(head, offset, address(offset)));
            }
        }
    }
    found.list.sort_by_key(|descriptor| descriptor.extent.start);
    Ok(found)
}
