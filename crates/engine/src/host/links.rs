//! The pointers through which a runtime reaches a file's containers.

use crate::base::error::{Context, Result};
use crate::device::place::Family;
use crate::host::{Host, Region};
use kernpress_binary::Binary;
use std::ops::Range;

/// A pointer that a runtime follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Link {
    /// Its own address.
    pub site: u64,
    /// The index of its container in the region.
    pub container: usize,
}

/// The wrappers or descriptors of one region. An object file's and a bare file's are not listed.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Links {
    /// The pointers to the containers' starts.
    pub starts: Vec<Link>,
    /// The pointers to their ends.
    pub ends: Vec<Link>,
}

/// The section that holds a region, and the addresses of its containers.
pub(super) struct Placed<'a> {
    pub binary: &'a dyn Binary,
    pub index: usize,
    pub addresses: Range<u64>,
    pub containers: Vec<Range<u64>>,
}

impl<'a> Placed<'a> {
    pub fn new(host: &'a Host, region: &Region) -> Option<Self> {
        let binary = host.binary.as_deref()?;
        let index = region.section?;
        let addresses = binary.section_info(index).addresses;
        let containers = host
            .extents(region)
            .map(|range| addresses.start + range.start..addresses.start + range.end)
            .collect();
        Some(Self { binary, index, addresses, containers })
    }

    pub fn starting_at(&self, address: u64) -> Option<usize> {
        self.containers.binary_search_by_key(&address, |container| container.start).ok()
    }

    /// The container that holds `address`, or else ends there.
    pub fn holding(&self, address: u64) -> Option<usize> {
        let index = self.containers.partition_point(|container| container.start <= address).checked_sub(1)?;
        (address <= self.containers[index].end).then_some(index)
    }
}

impl Links {
    /// Finds the pointers, and checks that each leads to a container.
    pub fn find(host: &Host, region: &Region) -> Result<Self> {
        let Some(placed) = Placed::new(host, region) else { return Ok(Self::default()) };
        if !host.is_linked() || !region.family.can_shrink() {
            return Ok(Self::default());
        }
        let family = region.family;
        let mut sites = Vec::new();
        if let Some(name) = family.wrapper_section() {
            for (address, records) in placed.binary.sections_named(name)? {
                sites.extend(family.wrapper_sites(address, records)?);
            }
        }
        let mut ends = Vec::new();
        for descriptor in &region.descriptors.list {
            sites.push(descriptor.start_site);
            if let Some(container) =
                placed.starting_at(placed.addresses.start + descriptor.extent.start as u64)
            {
                ends.push(Link { site: descriptor.end_site, container });
            }
        }
        sites.extend(region.descriptors.rows.iter().map(|row| row.site));
        let starts = follow(&placed, family, &sites).at(&host.containers_of(region)[0].place().section)?;
        Ok(Self { starts, ends })
    }
}

/// Finds the container that the pointer at each of `sites` leads to.
fn follow(placed: &Placed, family: Family, sites: &[u64]) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for (site, target) in placed.binary.pointers_at(sites)? {
        match placed.starting_at(target) {
            Some(container) => links.push(Link { site, container }),
            None => family.check_stray(site, target, &placed.addresses)?,
        }
    }
    Ok(links)
}

/// Checks that each of a file's wrappers and descriptors leads to a container.
pub fn check(host: &Host) -> Result<()> {
    host.regions.iter().try_for_each(|region| Links::find(host, region).map(drop))
}
