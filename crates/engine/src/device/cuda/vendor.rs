//! Where a CUDA program keeps its fat binaries.
//!
//! The section names and the wrapper are those of `fatbinary_section.h` in the CUDA toolkit.

use super::Fatbin;
use crate::base::error::Result;
use crate::device::floor::Runtime;
use crate::device::vendor::{Add, Area, Descriptors, Vendor, refuse_stray};
use kernpress_format::fatbin;
use std::ops::Range;

const WRAPPERS: &str = ".nvFatBinSegment";
const ALIGNMENT: u64 = 8;

/// A wrapper has this magic, a `u32` version, a pointer to the fat binary, and a pointer that is not followed here.
const WRAPPER_MAGIC: u32 = 0x4662_43b1;
const POINTER_AT: u64 = 8;

/// Those that nvcc registers with the runtime.
#[derive(Debug, PartialEq, Eq)]
pub enum Fatbins {
    Executable,
    /// From `nvcc -rdc`. The device linker reads them from objects. In a linked file, the runtime finds them
    /// through their wrappers, and the driver links them again on a GPU that the executable one does not serve.
    Relocatable,
}

impl Vendor for Fatbins {
    fn noun(&self) -> &'static str {
        "fatbin"
    }

    fn runtime(&self) -> Option<Runtime> {
        Some(Runtime::Cuda)
    }

    fn alignment(&self) -> u64 {
        ALIGNMENT
    }

    fn begins_file(&self, head: &[u8]) -> bool {
        *self == Self::Executable && head.starts_with(fatbin::MAGIC)
    }

    fn section(&self) -> Option<&'static str> {
        Some(match self {
            Self::Executable => ".nv_fatbin",
            Self::Relocatable => "__nv_relfatbin",
        })
    }

    fn find<'a>(&self, area: &Area<'a, '_>, add: &mut Add<'a, '_>) -> Result<Descriptors> {
        area.step_through(Fatbin::parse, |fatbin| add(Box::new(fatbin)))?;
        Ok(Descriptors::default())
    }

    fn wrapper_section(&self) -> Option<&'static str> {
        Some(WRAPPERS)
    }

    /// Microsoft's linker pads the records with zeros, so they are found by their magic.
    fn wrapper_sites(&self, address: u64, records: &[u8]) -> Result<Vec<u64>> {
        let mut words = (address..).step_by(size_of::<u64>()).zip(records.as_chunks::<8>().0);
        let mut sites = Vec::new();
        while let Some((address, _)) = words.find(|(_, word)| word.starts_with(&WRAPPER_MAGIC.to_le_bytes()))
        {
            let has_both_pointers = words.nth(1).is_some();
            if has_both_pointers {
                sites.push(address + POINTER_AT);
            }
        }
        Ok(sites)
    }

    /// The wrappers also lead to fat binaries in other sections.
    fn check_stray(&self, site: u64, target: u64, section: &Range<u64>) -> Result<()> {
        if section.contains(&target) { refuse_stray(site, target) } else { Ok(()) }
    }

    /// NVIDIA's own do. That fat binary keeps its address anyway.
    fn may_begin_unwrapped(&self) -> bool {
        *self == Self::Executable
    }
}
