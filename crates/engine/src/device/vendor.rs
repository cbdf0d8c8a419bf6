//! Where a host keeps each family's containers, and what leads to them.

use crate::base::error::{Result, fail};
use crate::device::area::{Area, Descriptors, is_loaded_data};
use crate::device::container::Container;
use crate::device::offload_binary::{self, OffloadBinary};
use crate::device::place::{Family, Place};
use crate::device::{compressed_file, cuda, embedded, hip, intel, kernel, sycl};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{ET_REL, SHT_NOBITS, Section};
use kernpress_binary::pe;
use std::ops::Range;

impl Family {
    /// In the order in which they are offered a section. The last takes any data that is left.
    pub const ALL: [Self; 9] = [
        Self::Hip,
        Self::Cuda,
        Self::RelocatableCuda,
        Self::Sycl,
        Self::OffloadBinary,
        Self::UnlinkedOffloadBinary,
        Self::CompressedFile,
        Self::Kernel,
        Self::AmongData,
    ];

    /// The family of a file that begins with `head`, if it is nothing but containers.
    pub fn of_bare_file(head: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|family| match family {
            Self::Hip => hip::starts_bundle(head),
            Self::Cuda => head.starts_with(kernpress_format::fatbin::MAGIC),
            Self::Sycl => intel::starts_archive(head),
            Self::UnlinkedOffloadBinary => head.starts_with(kernpress_format::offload_binary::MAGIC),
            Self::CompressedFile => {
                compressed_file::head(head).is_some_and(|plain| Container::starts_file(&plain))
            }
            Self::Kernel => kernel::starts_kernel(head),
            Self::RelocatableCuda | Self::OffloadBinary | Self::AmongData => false,
        })
    }

    /// The sections of an ELF file that may hold containers, by their indices, each with the family of those.
    pub fn of_sections(elf: &Elf) -> Vec<(usize, Self)> {
        let with_sycl_images = sycl::sections(elf);
        let family = |index: usize, section: &Section| {
            let name = elf.name(section);
            let is_unlinked =
                elf.header.kind == ET_REL && name == offload_binary::SECTION && section.kind != SHT_NOBITS;
            // A separate debug file has the sections' headers, but none of their content. Pruning may empty an object's.
            if section.file_range().is_empty() && !is_unlinked {
                return None;
            }
            Self::ALL.into_iter().find(|family| match family {
                Self::Sycl => with_sycl_images.contains(&index),
                Self::OffloadBinary => {
                    (name == offload_binary::SECTION && !is_unlinked)
                        || name == offload_binary::LINKED_SECTION
                }
                Self::UnlinkedOffloadBinary => is_unlinked,
                Self::AmongData => is_loaded_data(section),
                _ => family.section() == Some(&name),
            })
        };
        elf.sections
            .iter()
            .enumerate()
            .filter_map(|(index, section)| Some((index, family(index, section)?)))
            .collect()
    }

    /// The same for a section of a Windows file.
    pub fn of_windows_section(section: &pe::ImageSectionHeader, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|family| match family.section() {
            Some(own) => pe::is_named(name, own),
            None => *family == Self::AmongData && pe::is_loaded_data(section),
        })
    }

    /// The name of the section that holds its containers, if that has a fixed one.
    fn section(self) -> Option<&'static str> {
        match self {
            Self::Hip => Some(hip::SECTION),
            Self::Cuda => Some(cuda::SECTION),
            Self::RelocatableCuda => Some(cuda::RELOCATABLE_SECTION),
            Self::OffloadBinary => Some(offload_binary::SECTION),
            Self::Sycl
            | Self::UnlinkedOffloadBinary
            | Self::CompressedFile
            | Self::Kernel
            | Self::AmongData => None,
        }
    }

    /// How compilers align the containers that can move. Tools that list them rely on that.
    pub fn alignment(self) -> u64 {
        match self {
            Self::Hip => hip::ALIGNMENT as u64,
            Self::Cuda | Self::RelocatableCuda => cuda::ALIGNMENT,
            Self::Sycl => sycl::ALIGNMENT,
            Self::UnlinkedOffloadBinary => offload_binary::ALIGNMENT as u64,
            Self::OffloadBinary | Self::CompressedFile | Self::Kernel | Self::AmongData => 1,
        }
    }

    /// Hands each container in `area` to `add`, in file order. Returns what describes them, if the
    /// containers cannot be found without that.
    pub fn find<'a>(
        self,
        area: &Area<'a, '_>,
        mut add: impl FnMut(Container<'a>) -> Result<()>,
    ) -> Result<Descriptors> {
        let mut step_through = |parse: fn(&'a [u8], Place) -> Result<Container<'a>>| {
            area.step_through(parse, |container| container.stored().len(), &mut add)
        };
        match self {
            Self::Hip => step_through(|rest, place| hip::Bundle::parse(rest, place).map(Container::Bundle))?,
            Self::Cuda | Self::RelocatableCuda => {
                step_through(|rest, place| cuda::Fatbin::parse(rest, place).map(Container::Fatbin))?
            }
            Self::OffloadBinary => {
                step_through(|rest, place| OffloadBinary::parse(rest, place).map(Container::OffloadBinary))?
            }
            Self::UnlinkedOffloadBinary => add(Container::OffloadBinary(OffloadBinary::parse_all(area)?))?,
            Self::CompressedFile => add(Container::of_compressed_file(area.data, area.start.clone())?)?,
            Self::Sycl => return sycl::find(area, |image| add(Container::Sycl(image))),
            Self::Kernel => add(Container::Kernel(kernel::Kernel::new(area.data, area.start.clone())))?,
            Self::AmongData => embedded::find(area, add)?,
        }
        Ok(Descriptors::default())
    }

    /// The section with the records through which a program hands each container to the runtime.
    pub fn wrapper_section(self) -> Option<&'static str> {
        match self {
            Self::Hip => Some(hip::WRAPPER_SECTION),
            Self::Cuda | Self::RelocatableCuda => Some(cuda::WRAPPER_SECTION),
            _ => None,
        }
    }

    /// The address of the pointer in each of those `records`, which are loaded at `address`.
    pub fn wrapper_sites(self, address: u64, records: &[u8]) -> Result<Vec<u64>> {
        match self {
            Self::Hip => hip::wrapper_sites(address, records),
            Self::Cuda | Self::RelocatableCuda => Ok(cuda::wrapper_sites(address, records)),
            _ => Ok(Vec::new()),
        }
    }

    /// Judges a wrapper or descriptor that leads to no container of the `section` at these addresses.
    pub fn check_stray(self, site: u64, target: u64, section: &Range<u64>) -> Result<()> {
        match self {
            // The wrappers also lead to fat binaries in other sections.
            Self::Cuda | Self::RelocatableCuda if !section.contains(&target) => Ok(()),
            // The image is there, but its descriptor is of a version that is not known.
            Self::Sycl => fail!(Unsupported, "no known descriptor has the image at {target:#x}"),
            _ => fail!(Damaged, "the pointer at {site:#x} leads to {target:#x}, where no container starts"),
        }
    }

    /// Whether real libraries begin the section with a container that nothing refers to. NVIDIA's own do, and that
    /// fat binary keeps its address anyway.
    pub fn may_begin_unwrapped(self) -> bool {
        self == Self::Cuda
    }
}
