//! The records through which a program hands each bundle to the HIP runtime.
//!
//! A record is a `u32` magic, a `u32` version, a pointer to the bundle and a spare pointer.

use crate::Result;
use crate::error::fail;
use kernpress_elf::Elf;

const SECTION: &str = ".hipFatBinSegment";
/// The magic `HIPF` and version 1, as one little-endian word.
const MAGIC: u64 = 1 << 32 | 0x4849_5046;

/// The address of each record's pointer. AddressSanitizer pads the records with zeros, so they are
/// found by their magic.
pub fn wrapper_sites(elf: &Elf) -> Result<Vec<u64>> {
    let Some(index) = elf.find(SECTION)? else { return Ok(Vec::new()) };
    let section = &elf.sections[index];
    let (mut words, mut sites) = (elf.records::<u64>(section), Vec::new());
    while let Some((offset, word)) = words.find(|&(_, word)| word != 0) {
        let address = section.addr + (offset - section.offset);
        if word != MAGIC || words.nth(1).is_none() {
            fail!(Unsupported, "{SECTION}: the record at {address:#x} is not a version 1 HIP wrapper");
        }
        sites.push(address + 8);
    }
    Ok(sites)
}
