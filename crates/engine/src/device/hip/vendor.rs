//! Where a HIP program keeps its bundles.

use super::{Bundle, SECTION, starts_bundle, wrappers};
use crate::base::error::Result;
use crate::device::floor::Runtime;
use crate::device::vendor::{Add, Area, Descriptors, Vendor};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::ET_REL;
use kernpress_format::bundle::MAGIC;

/// clang puts each bundle, and each code object in it, on a page of its own.
pub const ALIGNMENT: usize = 4096;

/// Whether an object file has a section for each GPU's bitcode, as `-fgpu-rdc` and `-fsycl` leave it.
pub fn has_unlinked_entries(elf: &Elf) -> bool {
    let is_for_gpu =
        |name: String| name.as_bytes().strip_prefix(MAGIC).is_some_and(|id| !id.starts_with(b"host-"));
    elf.header.kind == ET_REL && elf.sections.iter().map(|section| elf.name(section)).any(is_for_gpu)
}

#[derive(Debug)]
pub struct Bundles;

impl Vendor for Bundles {
    fn noun(&self) -> &'static str {
        "bundle"
    }

    fn runtime(&self) -> Option<Runtime> {
        Some(Runtime::Rocm)
    }

    fn alignment(&self) -> u64 {
        ALIGNMENT as u64
    }

    fn begins_file(&self, head: &[u8]) -> bool {
        starts_bundle(head)
    }

    fn section(&self) -> Option<&'static str> {
        Some(SECTION)
    }

    fn find<'a>(&self, area: &Area<'a, '_>, add: &mut Add<'a, '_>) -> Result<Descriptors> {
        area.step_through(Bundle::parse, |bundle| add(Box::new(bundle)))?;
        Ok(Descriptors::default())
    }

    fn wrapper_section(&self) -> Option<&'static str> {
        Some(wrappers::SECTION)
    }

    fn wrapper_sites(&self, address: u64, records: &[u8]) -> Result<Vec<u64>> {
        wrappers::sites(address, records)
    }
}
