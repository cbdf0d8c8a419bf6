//! Where a CUDA program keeps its fat binaries.
//!
//! The section names and the wrapper are those of `fatbinary_section.h` in the CUDA toolkit.

pub const SECTION: &str = ".nv_fatbin";
pub const RELOCATABLE_SECTION: &str = "__nv_relfatbin";
pub const ALIGNMENT: u64 = 8;

pub const WRAPPER_SECTION: &str = ".nvFatBinSegment";
/// A wrapper has this magic, a `u32` version, a pointer to the fat binary, and a pointer that is not followed here.
const WRAPPER_MAGIC: u32 = 0x4662_43b1;
const POINTER_AT: u64 = 8;

/// The address of each wrapper's pointer. Microsoft's linker pads the records with zeros, so they are found by their
/// magic.
pub fn wrapper_sites(address: u64, records: &[u8]) -> Vec<u64> {
    let mut words = (address..).step_by(size_of::<u64>()).zip(records.as_chunks::<8>().0);
    let mut sites = Vec::new();
    while let Some((address, _)) = words.find(|(_, word)| word.starts_with(&WRAPPER_MAGIC.to_le_bytes())) {
        let has_both_pointers = words.nth(1).is_some();
        if has_both_pointers {
            sites.push(address + POINTER_AT);
        }
    }
    sites
}
