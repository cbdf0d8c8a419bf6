//! Which architectures get a part, and which of them the flags put together.

use super::options::SplitOptions;
use crate::base::error::{Result, fail};
use crate::device::gpu::Gpu;
use crate::device::selection::{self, Ptx};
use crate::host::skipped::Skipped;
use crate::package::wheel::architectures::{Architectures, Group};
use crate::plan::options::ShrinkOptions;

/// The smallest parts that the flags allow, in order.
pub fn smallest(architectures: &Architectures, options: &SplitOptions) -> Result<Vec<Group>> {
    let offered = offered(architectures, &options.shrink)?;
    let mut groups = Vec::from_iter(offered.iter().map(|&position| Group::from([position])));
    // An architecture with no part of its own may be given an earlier one's, which must then have its code.
    for position in 0..architectures.all.len() {
        if let Some(stand_in) = architectures.stand_in(position, &offered) {
            groups.iter_mut().filter(|own| own.contains(&stand_in)).for_each(|own| own.extend([position]));
        }
    }
    let mut named = Vec::<Group>::new();
    for gpus in options.groups.iter().filter(|gpus| !gpus.is_empty()) {
        let mut joined = Group::new();
        for gpu in gpus {
            let position = architectures.position(gpu)?;
            if joined.contains(&position) {
                continue;
            }
            if let Some(other) = named.iter().find(|own| own.contains(&position)) {
                let label = architectures.label(other);
                fail!(Request, "{gpu} gets the part {label} of an earlier --group, and can be in no other");
            }
            joined.extend(groups.extract_if(.., |own| own.contains(&position)).flatten());
            if !joined.contains(&position) {
                fail!(Request, "--group names {gpu}, which --for, --keep or --drop leaves without a part");
            }
        }
        if architectures.members(&joined).any(|own| own.maker != architectures.maker(&joined)) {
            fail!(Request, "two makers' GPUs cannot share a part, as a machine would need both to get it");
        }
        named.push(joined);
    }
    groups.extend(named);
    groups.sort();
    Ok(groups)
}

fn offered(architectures: &Architectures, options: &ShrinkOptions) -> Result<Group> {
    let ShrinkOptions { for_gpus, keep, drop, ptx, .. } = options;
    if *ptx != Ptx::All {
        fail!(Request, "a part has just the PTX that its GPUs load, so split does not take --ptx");
    }
    if !for_gpus.is_empty() {
        selection::check_alone(keep, drop, *ptx)?;
    }
    if architectures.all.is_empty() {
        let causes = Skipped::warnings(&architectures.skipped).into_iter().map(|cause| format!(". {cause}"));
        let causes = String::from_iter(causes);
        fail!(
            Request,
            "it has no machine code for a named GPU that can be removed, so there is nothing to split{causes}"
        );
    }
    let mut offered =
        for_gpus.iter().chain(keep).map(|gpu| architectures.position(gpu)).collect::<Result<Group>>()?;
    if offered.is_empty() {
        offered.extend(0..architectures.all.len());
    }
    for gpu in drop {
        let position = architectures.position(gpu)?;
        // One of Intel's families stands for all of its GPUs, and some may get the part of another.
        let is_dropped =
            |own: &Gpu| architectures.find(own) == Some(position) && architectures.is_own(position, own);
        if !drop.iter().any(is_dropped) {
            let label = architectures.label(&[position].into());
            fail!(Request, "{gpu} has no part of its own to drop, and gets {label}");
        }
        offered.remove(&position);
    }
    if offered.is_empty() {
        fail!(Request, "--drop leaves no GPU with a part");
    }
    Ok(offered)
}
