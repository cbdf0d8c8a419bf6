//! Where a CUDA program keeps its fat binaries.
//!
//! The section names and the wrapper are those of `fatbinary_section.h` in the CUDA toolkit.

pub const SECTION: &str = ".nv_fatbin";
pub const RELOCATABLE_SECTION: &str = "__nv_relfatbin";
pub const ALIGNMENT: u64 = 8;

pub const WRAPPER_SECTION: &str = ".nvFatBinSegment";
/// A wrapper has this magic, a `u32` version, a pointer to the fat binary, and a pointer that is not followed here.
const WRAPPER_MAGIC: u32 = 0x4662_43b1;
/// The version of the wrapper that a device link makes. Its second pointer leads to the list of relocatable fat binaries.
const LINK_VERSION: u32 = 2;
const POINTER_AT: u64 = 8;

/// It has the name of each relocatable object, and that name again after `def ` if a device link has taken the object in.
pub const MODULES_SECTION: &str = "__nv_module_id";

/// The address of each wrapper's pointer.
pub fn wrapper_sites(address: u64, records: &[u8]) -> Vec<u64> {
    wrappers(address, records).into_iter().map(|(site, _)| site).collect()
}

/// The same for the wrappers that device links have made.
pub fn link_wrapper_sites(address: u64, records: &[u8]) -> Vec<u64> {
    let all = wrappers(address, records).into_iter();
    all.filter(|&(_, is_of_link)| is_of_link).map(|(site, _)| site).collect()
}

/// Microsoft's linker pads the records with zeros, so they are found by their magic.
fn wrappers(address: u64, records: &[u8]) -> Vec<(u64, bool)> {
    let mut words = (address..).step_by(size_of::<u64>()).zip(records.as_chunks::<8>().0);
    let mut all = Vec::new();
    while let Some((address, word)) = words.find(|(_, word)| word.starts_with(&WRAPPER_MAGIC.to_le_bytes())) {
        let has_both_pointers = words.nth(1).is_some();
        if has_both_pointers {
            all.push((address + POINTER_AT, word.ends_with(&LINK_VERSION.to_le_bytes())));
        }
    }
    all
}

/// How many objects have been device-linked, by the `names` in `MODULES_SECTION`.
pub fn linked_module_count(names: &[u8]) -> usize {
    names.split(|&byte| byte == 0).filter(|name| name.starts_with(b"def ")).count()
}
