//! Finds the CUDA code among a library's data that can be cleared where it lies.

use crate::base::error::Result;
use crate::device::container::Container;
use crate::device::place::Family;
use crate::host::links::Placed;
use crate::host::{Host, Region, pins};
use kernpress_format::fatbin;
use std::collections::BTreeSet;

/// The indices of the containers.
pub fn clearable(host: &Host) -> Result<Vec<usize>> {
    let mut all = Vec::new();
    if !host.can_clear_data() {
        return Ok(all);
    }
    for region in host.regions.iter().filter(|region| region.family == Family::AmongData) {
        let entered = entered(host, region)?;
        let is_clearable =
            |index: &usize| host.containers[*index].can_be_cleared() && !entered.contains(index);
        all.extend(region.containers.clone().filter(is_clearable));
    }
    Ok(all)
}

/// The fatbins that something leads into the middle of. Their entries must not move up as others go.
fn entered(host: &Host, region: &Region) -> Result<BTreeSet<usize>> {
    let Some(Placed { binary, index: section, containers, .. }) = Placed::new(host, region) else {
        return Ok(BTreeSet::new());
    };
    let (mut indices, mut middles) = (Vec::new(), Vec::new());
    let header_len = fatbin::header(0).len() as u64;
    for (index, addresses) in region.containers.clone().zip(containers) {
        if matches!(&host.containers[index], Container::Fatbin(fatbin) if fatbin.all_images().nth(1).is_some())
        {
            indices.push(index);
            // Code may well read the header, for the length.
            middles.push(addresses.start + header_len..addresses.end);
        }
    }
    if middles.is_empty() {
        return Ok(BTreeSet::new());
    }
    let references = pins::references(host, binary, &middles, &BTreeSet::new());
    let mut addresses = BTreeSet::from_iter(binary.pointers_into(section)?.into_values());
    addresses.extend(binary.symbols(section)?.iter().map(|symbol| symbol.address));
    let is_entered =
        |&at: &usize| references[at].is_some() || addresses.range(middles[at].clone()).next().is_some();
    Ok((0..middles.len()).filter(is_entered).map(|at| indices[at]).collect())
}
