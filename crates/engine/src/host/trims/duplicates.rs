//! Finds the cubins that are the same as the one which their GPUs would load instead.
//!
//! Host code can ask a kernel for its architecture. CUB does so for one kernel that every source file defines, and tunes
//! all of its launches by the answer. That answer must not change while other cubins with that kernel stay as they are.
//! Those may be in other files, if this one exports the kernel or CUB's cache of the answer.

use super::Trims;
use super::images::{At, Images};
use crate::base::error::Result;
use crate::device::container::Container;
use crate::device::cuda::first_driver;
use crate::device::cuda::trim::{Likeness, Removal, likeness};
use crate::device::pick;
use crate::host::Host;
use kernpress_format::target::{Fit, Target};
use memchr::memmem;
use std::collections::{BTreeMap, BTreeSet};

/// A fatbin with more images is left alone. Real ones have up to about twenty.
const MAX_IMAGES: usize = 64;
/// From this compute capability on, the driver may compile a cubin again for a later GPU of its family.
const FIRST_RECOMPILED: u16 = 100;
/// Parts of the names of CUB's kernel, and of the functions and the cache that hold its answer.
const CUB_NAMES: [&[u8]; 2] = [b"EmptyKernel", b"PtxVersion"];

struct Candidate {
    at: At,
    /// What its GPUs would load instead.
    instead: At,
    /// Their compute capabilities.
    gpus: Vec<u16>,
}

/// Marks the duplicates among the decoded cubins of these `fatbins`.
pub fn mark(images: &mut Images, fatbins: &[usize], trims: &mut Trims) -> Result<()> {
    let shares_answer = shares_cub_answer(images.host)?;
    // The oldest and plainest target goes first, so a cubin that takes another's place is known to stay.
    let mut by_target = BTreeMap::<_, Vec<At>>::new();
    for &fatbin in fatbins.iter().filter(|&&fatbin| images.listed[fatbin].len() <= MAX_IMAGES) {
        for (at, target) in images.targets(fatbin).filter(|(_, target)| target.is_cubin()) {
            by_target.entry((target.compute_capability(), target.clone())).or_default().push(at);
        }
    }
    for cubins in by_target.into_values() {
        let candidates = Vec::from_iter(cubins.into_iter().filter_map(|at| candidate(images, at, trims)));
        let likenesses = images.each(
            &candidates,
            |candidate| candidate.at,
            |reader, Candidate { at, instead, .. }| {
                Ok(likeness(&reader.get(at.position)?, &reader.get(instead.position)?))
            },
        )?;
        let mut removed = Vec::new();
        let mut by_new_answer = BTreeMap::<Option<Target>, Vec<Candidate>>::new();
        for (candidate, likeness) in candidates.into_iter().zip(likenesses) {
            match likeness {
                Likeness::SameArchitecture => removed.push(candidate),
                Likeness::SameCode if shares_answer && images.contents(candidate.at).has_cub_probe => {}
                // An object file is yet to meet the others that have its kernels.
                Likeness::SameCode if images.host.is_linked() || images.host.is_bare() => {
                    by_new_answer
                        .entry(images.get(candidate.instead).target.clone())
                        .or_default()
                        .push(candidate);
                }
                Likeness::SameCode | Likeness::Different => {}
            }
        }
        for candidates in by_new_answer.into_values() {
            removed.extend(sharing_no_kernel(images, candidates, trims)?);
        }
        for Candidate { at, instead, .. } in removed {
            trims[at.container][at.position].removal = Some(Removal::Duplicate { of: instead.position });
        }
    }
    Ok(())
}

fn shares_cub_answer(host: &Host) -> Result<bool> {
    let Some(binary) = &host.binary else { return Ok(false) };
    let is_cub = |name: &&[u8]| CUB_NAMES.iter().any(|part| memmem::find(name, part).is_some());
    Ok(binary.shared_names()?.iter().any(is_cub))
}

/// The images of a container that are not known to be duplicates.
fn remaining<'a>(images: &'a Images, container: usize, trims: &Trims) -> Vec<(At, &'a Target)> {
    let is_duplicate =
        |at: &At| matches!(trims[container][at.position].removal, Some(Removal::Duplicate { .. }));
    images.targets(container).filter(|(at, _)| !is_duplicate(at)).collect()
}

/// Those of the `images` that the driver may pick for a GPU.
fn picked(images: &[(At, &Target)], gpu: u16) -> BTreeSet<At> {
    let targets = pick::candidates(images.iter().map(|&(_, target)| target), &pick::nvidia(gpu));
    let targets = BTreeSet::from_iter(targets);
    images.iter().filter(|(_, target)| targets.contains(target)).map(|&(at, _)| at).collect()
}

/// It is `None` unless every GPU that loads this cubin would load one other, which has the same machine code.
fn candidate(images: &Images, at: At, trims: &Trims) -> Option<Candidate> {
    let before = remaining(images, at.container, trims);
    let after = Vec::from_iter(before.iter().copied().filter(|&(other, _)| other != at));
    let target = images.get(at).target.as_ref()?;
    let own = target.compute_capability()?;
    let [instead] = Vec::from_iter(picked(&after, own))[..] else { return None };
    let other = images.get(instead).target.as_ref().filter(|other| other.is_cubin() && *other != target)?;
    let has_same_code = images.code_hash(at)? == images.code_hash(instead)?;
    let is_older = other.compute_capability() < Some(own) && own < FIRST_RECOMPILED;
    let is_plainer = other.compute_capability() == Some(own) && other.nvidia_suffix().is_empty();
    let is_as_readable =
        images.get(instead).storage.minimum <= images.get(at).storage.minimum.max(first_driver(own));
    if !has_same_code || !(is_older || is_plainer) || !is_as_readable {
        return None;
    }
    let mut gpus = Vec::new();
    // A cubin runs on no GPU of another major version.
    for gpu in (own..(own + 1).next_multiple_of(10)).filter(|&gpu| picked(&before, gpu).contains(&at)) {
        let mut expected = picked(&before, gpu);
        expected.remove(&at);
        expected.insert(instead);
        let is_sure = |code: &Target| code.fit(&pick::nvidia(gpu)) > Some(Fit::Possible);
        if picked(&after, gpu) != expected || (is_sure(target) && !is_sure(other)) {
            return None;
        }
        gpus.push(gpu);
    }
    Some(Candidate { at, instead, gpus })
}

/// Those of the `candidates` that share no kernel with any image which stays for their GPUs. One that does stays too.
fn sharing_no_kernel(
    images: &mut Images,
    candidates: Vec<Candidate>,
    trims: &Trims,
) -> Result<Vec<Candidate>> {
    let gpus = BTreeSet::from_iter(candidates.iter().flat_map(|candidate| &candidate.gpus));
    let mut going = BTreeSet::from_iter(candidates.iter().map(|candidate| candidate.at));
    let mut staying = BTreeSet::new();
    for (index, container) in images.host.containers.iter().enumerate() {
        let is_linked_in = trims[index].iter().any(|trim| trim.removal == Some(Removal::Relocatable));
        if matches!(container, Container::Fatbin(_)) && !is_linked_in {
            let remaining = remaining(images, index, trims);
            staying.extend(gpus.iter().flat_map(|&&gpu| picked(&remaining, gpu)));
        }
    }
    let mut staying = Vec::from_iter(staying.difference(&going).copied());
    images.decode(&staying)?;

    let mut by_kernel = BTreeMap::<u64, Vec<At>>::new();
    for &at in &going {
        images.contents(at).kernels.iter().for_each(|&kernel| by_kernel.entry(kernel).or_default().push(at));
    }
    while let Some(at) = staying.pop() {
        for kernel in &images.contents(at).kernels {
            staying
                .extend(by_kernel.remove(kernel).into_iter().flatten().filter(|other| going.remove(other)));
        }
    }
    Ok(candidates.into_iter().filter(|candidate| going.contains(&candidate.at)).collect())
}
