//! What each family of containers answers for itself: where a host keeps them, and what leads to them.

use crate::base::error::{Context, Result, fail};
use crate::device::container::{Container, Place};
use crate::device::floor::Runtime;
use crate::device::{cuda, embedded, hip, kernel, offload_binary, sycl};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{SHF_EXECINSTR, SHT_PROGBITS, Section};
use kernpress_binary::pe;
use std::ops::Range;

/// A kind of container, as it is laid into a host file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Hip,
    Cuda,
    /// Fat binaries that are still to be device-linked. A linked file keeps them too.
    RelocatableCuda,
    Sycl,
    OffloadBinary,
    /// A kernel with no container around it: a file of its own, or among other data.
    Kernel,
    /// Fat binaries among other data, which code reaches directly. They cannot move. Its regions hold kernels too.
    AmongData,
}

impl Family {
    /// In the order in which they are offered a section. The last takes any data that is left.
    pub const ALL: [Self; 7] = [
        Self::Hip,
        Self::Cuda,
        Self::RelocatableCuda,
        Self::Sycl,
        Self::OffloadBinary,
        Self::Kernel,
        Self::AmongData,
    ];

    pub fn vendor(self) -> &'static dyn Vendor {
        match self {
            Self::Hip => &hip::Bundles,
            Self::Cuda => &cuda::Fatbins::Executable,
            Self::RelocatableCuda => &cuda::Fatbins::Relocatable,
            Self::Sycl => &sycl::Images,
            Self::OffloadBinary => &offload_binary::OffloadBinaries,
            Self::Kernel => &kernel::Kernels,
            Self::AmongData => &embedded::AmongData,
        }
    }

    /// The family of a file that is nothing but containers.
    pub fn of_bare_file(data: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|family| family.vendor().begins_file(data))
    }

    /// The family whose containers a section with this `name` may hold.
    pub fn of_section(elf: &Elf, section: &Section, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|family| family.vendor().claims_section(elf, section, name))
    }

    /// The same for a section of a Windows file.
    pub fn of_windows_section(section: &pe::ImageSectionHeader, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|family| match family.vendor().section() {
            Some(own) => pe::is_named(name, own),
            None => family.vendor().shares_sections() && pe::is_loaded_data(section),
        })
    }

    /// Whether `shrink` can store its containers anew.
    pub fn can_shrink(self) -> bool {
        self.vendor().runtime().is_some()
    }
}

/// The rules of one family.
pub trait Vendor {
    /// What messages call one of its containers.
    fn noun(&self) -> &'static str;

    /// The runtime that a new form of its containers must suit, if they can be given one.
    fn runtime(&self) -> Option<Runtime>;

    /// How compilers align its containers. Tools that list them rely on that.
    fn alignment(&self) -> u64;

    /// Whether a file that begins with `head` is nothing but its containers.
    fn begins_file(&self, head: &[u8]) -> bool;

    /// The name of the section that holds its containers, if that has a fixed one.
    fn section(&self) -> Option<&'static str> {
        None
    }

    fn claims_section(&self, _: &Elf, _: &Section, name: &str) -> bool {
        self.section() == Some(name)
    }

    /// Whether its containers lie among the host's own data, and not in sections of their own.
    fn shares_sections(&self) -> bool {
        false
    }

    /// Hands each container in `area` to `add`, in file order. Returns what describes them, if the
    /// containers cannot be found without that.
    fn find<'a>(&self, area: &Area<'a, '_>, add: &mut Add<'a, '_>) -> Result<Descriptors>;

    /// The section with the records through which a program hands each container to the runtime.
    fn wrapper_section(&self) -> Option<&'static str> {
        None
    }

    /// The address of the pointer in each of those `records`, which are loaded at `address`.
    fn wrapper_sites(&self, _address: u64, _records: &[u8]) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }

    /// Judges a wrapper or descriptor that leads to no container of the section at these addresses.
    fn check_stray(&self, site: u64, target: u64, _section: &Range<u64>) -> Result<()> {
        refuse_stray(site, target)
    }

    /// Whether real libraries begin the section with a container that nothing refers to.
    fn may_begin_unwrapped(&self) -> bool {
        false
    }
}

/// The usual judgement of [`Vendor::check_stray`].
pub fn refuse_stray(site: u64, target: u64) -> Result<()> {
    fail!(Damaged, "the pointer at {site:#x} leads to {target:#x}, where no container starts")
}

/// Whether a section is loaded from the file, and holds no code.
pub fn is_loaded_data(section: &Section) -> bool {
    section.is_loaded() && section.kind == SHT_PROGBITS && section.flags & SHF_EXECINSTR == 0
}

/// Takes a container that has been found.
pub type Add<'a, 'f> = dyn FnMut(Box<dyn Container + 'a>) -> Result<()> + 'f;

/// The bytes to look for containers in: one section, or all of a bare file.
#[derive(Debug)]
pub struct Area<'a, 'e> {
    /// The file, up to the area's end.
    pub data: &'a [u8],
    /// The place of a container at the area's start.
    pub start: Place,
    /// Its section, in an ELF file.
    pub section: Option<(&'e Elf<'e>, &'e Section)>,
}

impl<'a> Area<'a, '_> {
    pub fn place(&self, index: usize, offset: usize) -> Place {
        Place { index, offset, ..self.start.clone() }
    }

    /// Finds containers that have only zeros between them.
    ///
    /// Each step is a container's own length, as a magic may also occur inside a payload.
    pub fn step_through<C: Container>(
        &self,
        parse: fn(&'a [u8], Place) -> Result<C>,
        mut add: impl FnMut(C) -> Result<()>,
    ) -> Result<()> {
        let mut offset = self.start.offset;
        let mut index = 0;
        while let Some(padding) = self.data[offset..].iter().position(|&byte| byte != 0) {
            offset += padding;
            let place = self.place(index, offset);
            let container = parse(&self.data[offset..], place.clone()).at(place)?;
            offset += container.stored().len();
            index += 1;
            add(container)?;
        }
        Ok(())
    }
}

/// The records in a host that give the bounds of containers which have no header to give them.
#[derive(Debug, Default)]
pub struct Descriptors {
    /// In the order of their containers.
    pub list: Vec<Descriptor>,
    /// The addresses of further pointers to the containers' starts, which may have no relocation.
    pub other_sites: Vec<u64>,
}

/// One record. Several may describe one container.
#[derive(Debug, Clone)]
pub struct Descriptor {
    /// The container's bytes, counted from the start of its section.
    pub extent: Range<usize>,
    /// The addresses of the pointers to its start and its end.
    pub start_site: u64,
    pub end_site: u64,
    pub is_compressed: bool,
    /// The file offset of the byte that names its format, and that byte's address.
    pub format_offset: u64,
    pub format_address: u64,
}
