//! The records through which a program hands each bundle to the HIP runtime.
//!
//! A record is a `u32` magic, a `u32` version, a pointer to the bundle and a spare pointer.

use crate::Result;
use crate::error::{Context, fail};
use crate::host::Host;
use kernpress_elf::Elf;

const SECTION: &str = ".hipFatBinSegment";
/// The magic `HIPF` and version 1, as one little-endian word.
const MAGIC: u64 = 1 << 32 | 0x4849_5046;

/// The wrapper records of a file. A bare bundle has none.
#[derive(Debug, Default)]
pub struct Wrappers {
    /// The address of each record's pointer, in order.
    pub sites: Vec<u64>,
    /// The index of the bundle that each record points at.
    pub bundles: Vec<usize>,
}

impl Wrappers {
    /// Reads the records, and checks that each points at the start of a bundle.
    pub fn find(host: &Host) -> Result<Self> {
        let (Some(elf), Some(section)) = (&host.elf, host.section) else { return Ok(Self::default()) };
        let start = elf.sections[section].addr;
        let address = |offset: usize| start + (offset - host.region.start) as u64;
        let resolve = || {
            let sites = pointer_sites(elf)?;
            let mut bundles = Vec::new();
            for pointer in elf.pointers(|_| false, &sites)? {
                match host
                    .bundles
                    .binary_search_by_key(&pointer.target, |bundle| address(bundle.place.offset))
                {
                    Ok(index) => bundles.push(index),
                    Err(_) => fail!(
                        Damaged,
                        "the wrapper at {:#x} points at {:#x}, where no bundle starts",
                        pointer.site - 8,
                        pointer.target
                    ),
                }
            }
            Ok(Self { sites, bundles })
        };
        resolve().at(SECTION)
    }
}

/// AddressSanitizer pads the records with zeros, so they are found by their magic.
fn pointer_sites(elf: &Elf) -> Result<Vec<u64>> {
    let Some(index) = elf.find(SECTION)? else { return Ok(Vec::new()) };
    let section = &elf.sections[index];
    let (mut words, mut sites) = (elf.records::<u64>(section), Vec::new());
    while let Some((offset, word)) = words.find(|&(_, word)| word != 0) {
        let address = section.addr + (offset - section.offset);
        if word != MAGIC || words.nth(1).is_none() {
            fail!(Unsupported, "the record at {address:#x} is not a version 1 HIP wrapper");
        }
        sites.push(address + 8);
    }
    Ok(sites)
}
