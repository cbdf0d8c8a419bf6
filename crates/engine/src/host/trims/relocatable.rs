//! Finds the relocatable fatbins of a linked file whose cubins the driver never needs.
//!
//! Each device link leaves a linked fatbin, and a list of the relocatable ones that went into it. On a GPU that the linked
//! one has no code for, the driver links all of the list again. So the cubins of a list stay or go together.
//!
//! A list is filled in at run time. A kernel that only one object file can define shows which list that object is in.
//! An object with no such kernel is taken to be in each.

use super::images::{At, Images};
use crate::base::error::Result;
use crate::device::cuda::{MODULES_SECTION, WRAPPER_SECTION, link_wrapper_sites, linked_module_count};
use crate::device::place::Family;
use crate::host::{Host, links};
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};

/// Both have the indices of containers.
#[derive(Debug, Default)]
pub struct Links {
    /// The relocatable fatbins that can lose their cubins.
    pub needless: Vec<usize>,
    /// The linked fatbins whose lists keep theirs. One that lost a target might be linked again for that.
    pub may_be_relinked: BTreeSet<usize>,
}

impl Links {
    pub fn find(images: &mut Images) -> Result<Self> {
        let host = images.host;
        let is_relocatable =
            |&index: &usize| host.containers[index].place().family == Family::RelocatableCuda;
        let members = Vec::from_iter((0..host.containers.len()).filter(is_relocatable));
        if members.is_empty() || !host.is_linked() {
            return Ok(Self::default());
        }
        let (linked, is_complete) = linked_fatbins(host, members.len())?;
        if !is_complete {
            return Ok(Self { needless: Vec::new(), may_be_relinked: linked });
        }
        let in_all = linked.iter().map(|&index| images.cubin_targets(index)).reduce(|a, b| &a & &b);
        let in_all = in_all.unwrap_or_default();
        if members.iter().all(|&member| images.cubin_targets(member).is_subset(&in_all)) {
            return Ok(Self { needless: members, may_be_relinked: BTreeSet::new() });
        }

        let owners = owners(images, &members, &linked)?;
        // The targets of each list, and those of the members that may be in any.
        let mut needed = BTreeMap::<Option<usize>, BTreeSet<&Target>>::new();
        for (&member, &owner) in members.iter().zip(&owners) {
            needed.entry(owner).or_default().extend(images.cubin_targets(member));
        }
        let lacks_target = |&index: &usize| {
            let present = images.cubin_targets(index);
            [Some(index), None].iter().filter_map(|list| needed.get(list)).any(|own| !own.is_subset(&present))
        };
        let may_be_relinked = BTreeSet::from_iter(linked.iter().copied().filter(lacks_target));
        let is_needless = |owner: &Option<usize>| match owner {
            Some(index) => !may_be_relinked.contains(index),
            None => may_be_relinked.is_empty(),
        };
        let needless = members.into_iter().zip(&owners).filter(|(_, owner)| is_needless(owner));
        Ok(Self { needless: needless.map(|(member, _)| member).collect(), may_be_relinked })
    }
}

/// The fatbins that device links have made, and whether their lists have exactly the file's `member_count` relocatable
/// ones. A library may leave its device link to the program that uses it.
fn linked_fatbins(host: &Host, member_count: usize) -> Result<(BTreeSet<usize>, bool)> {
    let Some(binary) = &host.binary else { return Ok((BTreeSet::new(), false)) };
    let wrappers = binary.sections_named(WRAPPER_SECTION)?;
    let sites = wrappers.into_iter().flat_map(|(address, records)| link_wrapper_sites(address, records));
    let mut sites = BTreeSet::from_iter(sites);
    let mut linked = BTreeSet::new();
    for region in host.regions.iter().filter(|region| region.family == Family::Cuda) {
        for link in links::Links::find(host, region)?.starts {
            if sites.remove(&link.site) {
                linked.insert(region.containers.start + link.container);
            }
        }
    }
    let modules = binary.sections_named(MODULES_SECTION)?;
    let listed_count: usize = modules.into_iter().map(|(_, names)| linked_module_count(names)).sum();
    let is_complete = sites.is_empty() && !linked.is_empty() && listed_count == member_count;
    Ok((linked, is_complete))
}

/// For each of the `members`, the one `linked` fatbin that has its kernels, if that is known.
fn owners(images: &mut Images, members: &[usize], linked: &BTreeSet<usize>) -> Result<Vec<Option<usize>>> {
    if linked.len() == 1 {
        return Ok(vec![linked.first().copied(); members.len()]);
    }
    let first_cubins = Vec::<At>::from_iter(members.iter().filter_map(|&index| images.cubins(index).next()));
    let linked_cubins = Vec::from_iter(linked.iter().flat_map(|&index| images.cubins(index)));
    images.decode(&first_cubins)?;
    images.decode(&linked_cubins)?;
    // It is `None` for a kernel that several have.
    let mut by_kernel = BTreeMap::<u64, Option<usize>>::new();
    for at in linked_cubins {
        for &kernel in &images.contents(at).kernels {
            by_kernel.entry(kernel).or_insert(Some(at.container)).take_if(|&mut own| own != at.container);
        }
    }
    let owner = |&member: &usize| {
        let kernels = &images.contents(images.cubins(member).next()?).own_kernels;
        let mut owners = kernels.iter().filter_map(|kernel| by_kernel.get(kernel).copied());
        let first = owners.next()?;
        if owners.all(|other| other == first) { first } else { None }
    };
    Ok(members.iter().map(owner).collect())
}
