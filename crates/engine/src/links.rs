//! The pointers through which a linked file hands its containers to a runtime.

use crate::container::Family;
use crate::error::{Context, fail};
use crate::host::{Host, Region};
use crate::{Result, cuda, hip};
use kernpress_elf::raw::ET_REL;

/// The pointers into one region. An object file's and a bare file's are not listed.
#[derive(Debug, Default)]
pub struct Links {
    /// The address of each pointer to a container's start, and that container's index in the region.
    pub starts: Vec<(u64, usize)>,
    /// The address of each pointer to a container's end.
    pub ends: Vec<u64>,
}

impl Links {
    /// Finds the pointers, and checks that each leads to a container.
    pub fn find(host: &Host, region: &Region) -> Result<Self> {
        let linked = host.elf.as_ref().filter(|elf| elf.header.kind != ET_REL && region.family.can_shrink());
        let (Some(elf), Some(section)) = (linked, region.section) else { return Ok(Self::default()) };
        let section = &elf.sections[section];
        let ends: Vec<u64> = region.descriptors.iter().map(|descriptor| descriptor.site + 8).collect();
        let sites = match region.family {
            Family::Hip => hip::wrapper_sites(elf)?,
            Family::Cuda => cuda::wrapper_sites(elf)?,
            _ => region
                .descriptors
                .iter()
                .map(|descriptor| descriptor.site)
                .chain(region.other_sites.iter().copied())
                .collect(),
        };
        let containers = &host.containers[region.containers.clone()];
        let address = |offset: usize| section.addr + (offset - region.range.start) as u64;
        let is_cuda = region.family == Family::Cuda;
        let resolve = || {
            let mut starts = Vec::new();
            for pointer in elf.pointers(|target| is_cuda && section.addresses().contains(&target), &sites)? {
                match containers
                    .binary_search_by_key(&pointer.target, |container| address(container.place().offset))
                {
                    Ok(index) => starts.push((pointer.site, index)),
                    // CUDA's wrappers also lead to fat binaries in other sections.
                    Err(_) if is_cuda && !section.addresses().contains(&pointer.target) => {}
                    Err(_) if region.family == Family::Sycl => {
                        fail!(Unsupported, "no known descriptor has the image at {:#x}", pointer.target)
                    }
                    Err(_) => fail!(
                        Damaged,
                        "the pointer at {:#x} leads to {:#x}, where no container starts",
                        pointer.site,
                        pointer.target
                    ),
                }
            }
            Ok(starts)
        };
        Ok(Self { starts: resolve().at(elf.name(section))?, ends })
    }

    /// For every region of a file, which container each pointer leads to.
    pub fn all(host: &Host) -> Result<Vec<Vec<usize>>> {
        let indices = |links: Self| links.starts.into_iter().map(|(_, index)| index).collect();
        host.regions
            .iter()
            .filter(|region| region.family.can_shrink())
            .map(|region| Self::find(host, region).map(indices))
            .collect()
    }
}
