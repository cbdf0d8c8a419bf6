//! Libraries, programs, objects and static libraries of the host, with no knowledge of GPUs.

use crate::Appended;
use crate::elf::Elf;
use crate::elf::raw::ET_REL;
use crate::error::Result;
use crate::pe::{self, Coff};
use std::ops::Range;

/// A file that has sections.
#[derive(Debug)]
pub enum Binary<'a> {
    Elf(Elf<'a>),
    Coff(Coff<'a>),
}

impl<'a> Binary<'a> {
    /// Whether it is a library or a program, and not an object.
    pub fn is_linked(&self) -> bool {
        match self {
            Self::Elf(elf) => elf.header.kind != ET_REL,
            Self::Coff(coff) => coff.is_linked(),
        }
    }

    /// Refuses a file of which a rewrite would miss something that the loader sees.
    pub fn check_supported(&self) -> Result<()> {
        match self {
            Self::Elf(elf) => Ok(elf.check_agreement()?),
            Self::Coff(coff) => coff.check_supported(),
        }
    }

    /// Whether it has an Authenticode signature, which any change would break.
    pub fn is_signed(&self) -> bool {
        matches!(self, Self::Coff(coff) if coff.is_signed())
    }

    /// The step by which the file can shrink.
    pub fn page_size(&self) -> u64 {
        let least = self.appended().map_or(1, |appended| appended.alignment);
        let Self::Elf(elf) = self else { return least };
        elf.loads().map(|(_, load)| load.align).fold(least, u64::max)
    }

    /// The unknown bytes at its end, which its own code may read at a fixed offset.
    pub fn appended(&self) -> Option<Appended> {
        match self {
            Self::Elf(elf) => elf.appended(),
            Self::Coff(coff) if coff.is_linked() => coff.appended(),
            Self::Coff(_) => None,
        }
    }

    /// The names of the libraries that it depends on. An ELF library's own is among them.
    pub fn library_names(&self) -> Result<Vec<&'a [u8]>> {
        match self {
            Self::Elf(elf) => Ok(elf.library_names()?),
            Self::Coff(coff) => Ok(coff.library_names()),
        }
    }

    pub fn addresses(&self, section: usize) -> Range<u64> {
        match self {
            Self::Elf(elf) => elf.sections[section].addresses(),
            Self::Coff(coff) => coff.sections[section].addresses(),
        }
    }

    pub fn alignment(&self, section: usize) -> u64 {
        match self {
            Self::Elf(elf) => elf.sections[section].align,
            Self::Coff(coff) => coff.alignment(&coff.sections[section]),
        }
    }

    /// The address and the bytes of each section called `name`, in a linked file.
    pub fn find(&self, name: &str) -> Result<Vec<(u64, &'a [u8])>> {
        Ok(match self {
            Self::Elf(elf) => {
                let found = elf.find(name)?.map(|index| &elf.sections[index]);
                found.into_iter().map(|section| (section.addr, elf.content(section))).collect()
            }
            // Contributions with different flags make sections of one name.
            Self::Coff(coff) => {
                let found = coff.sections.iter().filter(|section| pe::is_named(&coff.name(section), name));
                found.map(|section| (section.address.into(), coff.content(section))).collect()
            }
        })
    }

    /// The address that is held by the pointer at each of `sites`, with that site.
    pub fn pointers(&self, sites: &[u64]) -> Result<Vec<(u64, u64)>> {
        Ok(match self {
            Self::Elf(elf) => {
                elf.pointers(|_| false, sites)?.iter().map(|found| (found.site, found.target)).collect()
            }
            Self::Coff(coff) => {
                sites.iter().filter_map(|&site| Some((site, coff.pointer_at(site)?))).collect()
            }
        })
    }
}
