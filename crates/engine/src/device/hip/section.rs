//! Where a HIP program keeps its bundles, and the records through which it hands each to the runtime.
//!
//! A record is a `u32` magic, a `u32` version, a pointer to the bundle and a spare pointer. clang writes
//! them in `clang/lib/CodeGen/CGCUDANV.cpp`.

use crate::base::error::{Result, fail};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::ET_REL;
use kernpress_format::bundle::MAGIC;

pub const SECTION: &str = ".hip_fatbin";
/// clang puts each bundle, and each code object in it, on a page of its own.
pub const ALIGNMENT: usize = 4096;

pub const WRAPPER_SECTION: &str = ".hipFatBinSegment";
/// The magic `HIPF` and version 1, as one little-endian word.
const MAGIC_AND_VERSION: u64 = 1 << 32 | 0x4849_5046;
const POINTER_AT: u64 = 8;

/// The magic `HIPK`, in either byte order, which rocm-kpack gives a record whose bundle it has moved into
/// an archive.
const KPACK_MAGICS: [&[u8]; 2] = [b"HIPK", b"KPIH"];

/// Whether an object file has a section for each GPU's bitcode, as `-fgpu-rdc` and `-fsycl` leave it.
pub fn has_unlinked_entries(elf: &Elf) -> bool {
    let is_for_gpu =
        |name: String| name.as_bytes().strip_prefix(MAGIC).is_some_and(|id| !id.starts_with(b"host-"));
    elf.header.kind == ET_REL && elf.sections.iter().map(|section| elf.name(section)).any(is_for_gpu)
}

/// Whether rocm-kpack has moved the bundles out of a library. A separate debug file has no bundles
/// either, but nor has it records.
pub fn is_split_by_kpack(elf: &Elf) -> bool {
    let (words, _) = elf.content_of(WRAPPER_SECTION).as_chunks::<8>();
    let has_kpack_magic = |word: &[u8; 8]| KPACK_MAGICS.iter().any(|magic| word.starts_with(magic));
    elf.content_of(SECTION).is_empty() && words.iter().any(has_kpack_magic)
}

/// The address of each record's pointer. AddressSanitizer pads the records with zeros, so they are
/// found by their magic.
pub fn wrapper_sites(start: u64, records: &[u8]) -> Result<Vec<u64>> {
    let mut words = (start..)
        .step_by(size_of::<u64>())
        .zip(records.as_chunks().0.iter().copied().map(u64::from_le_bytes));
    let mut sites = Vec::new();
    while let Some((address, word)) = words.find(|&(_, word)| word != 0) {
        let has_both_pointers = words.next().is_some() && words.next().is_some();
        if word != MAGIC_AND_VERSION || !has_both_pointers {
            fail!(
                Unsupported,
                "{WRAPPER_SECTION}: the record at {address:#x} is not a version 1 HIP wrapper"
            );
        }
        sites.push(address + POINTER_AT);
    }
    Ok(sites)
}
