//! Finds the records that describe each SYCL image to Intel's runtime, with no help from symbols.
//!
//! A record is a `sycl_device_binary_struct` of
//! <https://github.com/intel/llvm/blob/sycl/sycl/source/detail/compiler.hpp>. It starts with a `u16`
//! version, a kind, a format and padding. The pointers to the image's start and end lie at an offset that
//! depends on the version. Upstream LLVM's records have another kind, and give the format another
//! meaning, so they never match.

use crate::base::error::Result;
use crate::device::area::{Descriptor, Descriptors, TableRow, is_loaded_data};
use kernpress_binary::elf::raw::{ET_EXEC, Section};
use kernpress_binary::elf::{Elf, string};
use std::collections::BTreeMap;
use std::ops::Range;

/// How the name of each target's section begins.
pub const SECTION_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-";

const INTEL_KIND: u8 = 4;
/// The format that means "one zstd frame". It is the highest there is.
pub const COMPRESSED: u8 = 4;
/// With this format the runtime goes by the image's first bytes, as it does once it has decoded a frame.
pub const UNNAMED: u8 = 0;
const FORMAT_AT: u64 = 3;
const TARGET_AT: u64 = 8;
const POINTER_LEN: u64 = 8;
const MAX_TARGET_LEN: usize = 100;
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

/// A record that may be a descriptor.
struct Record {
    offset: u64,
    address: u64,
    format: u8,
    start_site: u64,
}

impl Record {
    fn parse(head: [u8; 8], offset: u64, address: u64) -> Option<Self> {
        let [version, 0, INTEL_KIND, format @ ..=COMPRESSED, 0, 0, 0, 0] = head else { return None };
        Some(Self { offset, address, format, start_site: address + start_pointer_at(version)? })
    }
}

/// The records of a file, and where their pointers lead.
pub struct Records<'a> {
    elf: &'a Elf<'a>,
    list: Vec<Record>,
    /// The target of each pointer that has a relocation, by its own address.
    relocated: BTreeMap<u64, u64>,
}

impl<'a> Records<'a> {
    pub fn find(elf: &'a Elf<'a>) -> Result<Self> {
        let pointers = elf.pointers(|_| true, &[])?;
        let relocated = BTreeMap::from_iter(pointers.iter().map(|pointer| (pointer.site, pointer.target)));
        let mut list = Vec::new();
        for section in elf.sections.iter().filter(|section| is_loaded_data(section)) {
            // The loader relocates a record's pointers, unless the program has a fixed address.
            let may_have_pointers =
                relocated.range(section.addresses()).next().is_some() || elf.header.kind == ET_EXEC;
            if may_have_pointers && !elf.name(section).starts_with(SECTION_PREFIX) {
                let parse =
                    |(offset, head)| Record::parse(head, offset, section.addr + (offset - section.offset));
                list.extend(elf.records::<[u8; 8]>(section).filter_map(parse));
            }
        }
        Ok(Self { elf, list, relocated })
    }

    fn target_at(&self, site: u64) -> Option<u64> {
        match self.relocated.get(&site) {
            Some(&target) => Some(target),
            None if self.elf.header.kind == ET_EXEC => self.elf.word_at(site).map(|(_, value)| value),
            None => None,
        }
    }

    /// The addresses of each record's image.
    pub fn images(&self) -> impl Iterator<Item = Range<u64>> {
        self.list.iter().filter_map(|record| self.image(record))
    }

    fn image(&self, record: &Record) -> Option<Range<u64>> {
        let image = self.target_at(record.start_site)?..self.target_at(record.start_site + POINTER_LEN)?;
        (!image.is_empty()).then_some(image)
    }

    /// The compiler's name for an image's target, such as `spir64_gen`.
    pub fn target_name(&self, descriptor: &Descriptor) -> Option<&'a str> {
        let address = self.target_at(descriptor.target_site)?;
        let sections = &self.elf.sections;
        let holder = sections.iter().find(|own| is_loaded_data(own) && own.addresses().contains(&address))?;
        let rest = self.elf.content(holder).get((address - holder.addr) as usize..)?;
        let name = str::from_utf8(string(&rest[..rest.len().min(MAX_TARGET_LEN)], 0)).ok()?;
        (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic())).then_some(name)
    }

    /// What describes the images in the section `images`.
    pub fn of_section(&self, images: &Section) -> Descriptors {
        let Range { start, end } = images.addresses();
        let mut found = Descriptors::default();
        for record in &self.list {
            let Some(image) = self.image(record).filter(|image| start <= image.start && image.end <= end)
            else {
                continue;
            };
            found.list.push(Descriptor {
                extent: (image.start - start) as usize..(image.end - start) as usize,
                start_site: record.start_site,
                end_site: record.start_site + POINTER_LEN,
                target_site: record.address + TARGET_AT,
                is_compressed: record.format == COMPRESSED,
                format_offset: record.offset + FORMAT_AT,
                format_address: record.address + FORMAT_AT,
            });
        }
        found.list.sort_by_key(|descriptor| descriptor.extent.start);
        let is_table = |section: &&Section| is_loaded_data(section) && self.elf.name(section) == IMAGE_TABLE;
        for table in self.elf.sections.iter().filter(is_table) {
            for (offset, _) in self.elf.records::<[u64; 2]>(table) {
                let site = table.addr + (offset - table.offset);
                if let Some(target) = self.target_at(site).filter(|target| (start..end).contains(target)) {
                    let (len_offset, len_address) = (offset + POINTER_LEN, site + POINTER_LEN);
                    found.rows.push(TableRow {
                        site,
                        start: (target - start) as usize,
                        len_offset,
                        len_address,
                    });
                }
            }
        }
        found
    }
}
