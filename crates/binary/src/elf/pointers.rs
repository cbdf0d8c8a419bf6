//! Finds the stored addresses in a linked file, whichever way the linker encoded them:
//! <https://gabi.xinuos.com/elf/06-reloc.html>.

use crate::elf::Elf;
use crate::elf::raw::*;
use crate::{Result, damaged, unsupported};
use std::collections::BTreeMap;
use std::mem::offset_of;
use zerocopy::FromBytes;

/// Eight bytes that hold an address once the file is loaded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pointer {
    /// The address of the pointer itself.
    pub site: u64,
    /// The address that it holds.
    pub target: u64,
    /// There is none if the site itself holds the target.
    pub(crate) addend: Option<Addend>,
}

/// The number in a relocation from which the loader computes a pointer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Addend {
    /// Where it is in the file.
    pub offset: u64,
    /// The address that it counts from: a symbol's, or zero.
    pub base: u64,
}

/// One machine's numbers for the relocations that store a whole address.
#[derive(Debug, Clone, Copy)]
struct RelocationKinds {
    relative: u32,
    symbolic: [u32; 2],
}

impl RelocationKinds {
    fn of(machine: u16) -> Result<Self> {
        match machine {
            EM_X86_64 => Ok(Self { relative: R_X86_64_RELATIVE, symbolic: [R_X86_64_64, R_X86_64_GLOB_DAT] }),
            EM_AARCH64 => {
                Ok(Self { relative: R_AARCH64_RELATIVE, symbolic: [R_AARCH64_ABS64, R_AARCH64_GLOB_DAT] })
            }
            other => unsupported(format!("ELF machine {other}; only x86-64 and AArch64 are known")),
        }
    }
}

impl Elf<'_> {
    /// The relocated pointers whose target passes `wanted`, and the pointers at `sites`.
    ///
    /// A file linked to a fixed address has no relocation for most of its pointers, so the caller
    /// names the ones that it knows of. The result is ordered by site.
    pub fn pointers(&self, wanted: impl Fn(u64) -> bool, sites: &[u64]) -> Result<Vec<Pointer>> {
        let kinds = RelocationKinds::of(self.header.machine)?;
        let mut found = BTreeMap::new();
        for &site in sites {
            let Some((_, target)) = self.word_at(site) else {
                return damaged(format!("the pointer at {site:#x} is in no segment"));
            };
            found.insert(site, Pointer { site, target, addend: None });
        }
        for table in self.sections.iter().filter(|section| section.is_loaded()) {
            match table.kind {
                SHT_RELA => self.add_rela_pointers(table, kinds, &wanted, &mut found)?,
                SHT_RELR | SHT_ANDROID_RELR => {
                    for site in self.relr_sites(table) {
                        if let Some((_, target)) = self.word_at(site)
                            && wanted(target)
                        {
                            found.insert(site, Pointer { site, target, addend: None });
                        }
                    }
                }
                SHT_REL | SHT_CREL | SHT_ANDROID_REL | SHT_ANDROID_RELA => {
                    return unsupported(format!("the relocation format of {}", self.name(table)));
                }
                _ => {}
            }
        }
        Ok(found.into_values().collect())
    }

    /// Adds the wanted pointers of one table to those `found`, which are kept by site. A relocation
    /// overrides what is stored at its site, so it also replaces a pointer that was found before.
    fn add_rela_pointers(
        &self,
        table: &Section,
        kinds: RelocationKinds,
        wanted: &impl Fn(u64) -> bool,
        found: &mut BTreeMap<u64, Pointer>,
    ) -> Result<()> {
        for (offset, rela) in self.records::<Rela>(table) {
            let site = rela.offset;
            let base = if rela.kind == kinds.relative {
                Some(0)
            } else if kinds.symbolic.contains(&rela.kind) {
                self.defined_at(table, rela.symbol)?
            } else {
                None
            };
            let was_found = found.contains_key(&site);
            let Some(base) = base else {
                if was_found {
                    return unsupported(format!("the pointer at {site:#x} leads out of this file"));
                }
                continue;
            };
            let target = base.wrapping_add(rela.addend);
            if was_found || wanted(target) {
                let addend = Addend { offset: offset + offset_of!(Rela, addend) as u64, base };
                found.insert(site, Pointer { site, target, addend: Some(addend) });
            }
        }
        Ok(())
    }

    /// The address of a relocation's symbol, if this file defines it.
    pub(crate) fn defined_at(&self, relocations: &Section, index: u32) -> Result<Option<u64>> {
        let symbol = self.symbol(relocations, index)?;
        Ok(if symbol.shndx == SHN_UNDEF { None } else { Some(symbol.value) })
    }

    /// The symbol that a relocation in the section `relocations` names.
    pub(crate) fn symbol(&self, relocations: &Section, index: u32) -> Result<Symbol> {
        let symbols = self.content(self.section(relocations.link)?);
        let rest = symbols.get(index as usize * size_of::<Symbol>()..).unwrap_or_default();
        match Symbol::read_from_prefix(rest) {
            Ok((symbol, _)) => Ok(symbol),
            Err(_) => damaged(format!("a relocation refers to symbol {index}, which does not exist")),
        }
    }

    /// The sites in a table of packed relative relocations. An even word is the address of one. An odd
    /// word's other 63 bits stand for the next 63 pointers, and say which of them are sites.
    fn relr_sites(&self, table: &Section) -> impl Iterator<Item = u64> {
        let mut next = 0u64;
        self.array::<u64>(table).flat_map(move |word| {
            let run = if word & 1 == 0 {
                Run { start: word, len: 1, bitmap: 1 }
            } else {
                Run { start: next, len: 63, bitmap: word >> 1 }
            };
            next = run.address(run.len);
            (0..run.len)
                .filter(move |index| (run.bitmap >> index) & 1 != 0)
                .map(move |index| run.address(index))
        })
    }
}

/// The neighbouring pointers that one word of a packed table describes.
#[derive(Debug, Clone, Copy)]
struct Run {
    start: u64,
    len: u64,
    bitmap: u64,
}

impl Run {
    fn address(self, index: u64) -> u64 {
        self.start.wrapping_add(index * POINTER_LEN)
    }
}
