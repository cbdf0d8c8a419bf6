//! Libraries, programs, objects and static libraries of the host, with no knowledge of GPUs.

pub mod ar;
pub mod coff;
pub mod data_object;
pub mod symbols;

use crate::base::error::{Error, ErrorKind, Result};
use coff::Coff;
use kernpress_elf::raw::ET_REL;
use kernpress_elf::{Appended, Elf};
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
                let found = coff.sections.iter().filter(|section| coff::is_named(&coff.name(section), name));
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

#[doc(hidden)]
impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::new(ErrorKind::Damaged, error)
    }
}

/// Whether `bytes` look like an ELF, COFF or Mach-O file.
pub fn is_object(bytes: &[u8]) -> bool {
    use object::FileKind::*;
    match object::FileKind::parse(bytes) {
        Ok(Elf32 | Elf64 | MachO32 | MachO64) => true,
        // COFF has no magic to speak of.
        Ok(Coff | CoffBig) => object::File::parse(bytes).is_ok(),
        _ => false,
    }
}
