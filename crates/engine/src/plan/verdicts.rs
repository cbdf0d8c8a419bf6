//! The code that each of a file's containers has before and after, from which each GPU's verdict follows.

use super::decide::Plan;
use super::description::{Description, Group};
use super::runtimes::Runtimes;
use crate::device::cuda::trim::{Removal, Trim};
use crate::device::decision::{Fate, ImageOutline};
use crate::device::place::Family;
use crate::device::runtime::Runtime;
use crate::device::verdict::{Change, Code, runtime_of, sycl_device};
use crate::host::Host;
use std::collections::{BTreeMap, BTreeSet};

/// Some containers of the input, and the images that they end up with.
type Outcome<'a> = (&'a Group, Vec<ImageOutline>);

/// The changes if the file gets every form that its `plan` allows.
pub fn planned(file: &Description, plan: &Plan) -> BTreeSet<Change> {
    by_group(file, &plan.runtimes, |index| {
        let (before, own) = (&file.groups[index].outline.images, &plan.groups[index]);
        let after = |(position, image): (usize, &ImageOutline)| match own.fate(position) {
            Fate::Dropped => None,
            Fate::Kept => Some(image.clone()),
            Fate::Rewritten(storage) => Some(ImageOutline { storage, ..image.clone() }),
        };
        with_trimmed(before, own.trims(), before.iter().enumerate().filter_map(after).collect())
    })
}

/// The changes if the file is left as it is.
pub fn unchanged(file: &Description, runtimes: &Runtimes) -> BTreeSet<Change> {
    by_group(file, runtimes, |index| file.groups[index].outline.images.clone())
}

/// The changes in the file that was written. An image that did not get smaller has kept its form, and only the result
/// shows which those are. Its containers pair up with the input's.
pub fn written(file: &Description, plan: &Plan, new: &Host) -> BTreeSet<Change> {
    let mut members = BTreeMap::<&str, BTreeSet<Outcome>>::new();
    for (container, &group) in new.containers.iter().zip(&file.group_of) {
        let images = container.images().into_iter().map(ImageOutline::from).collect();
        let images = with_trimmed(&file.groups[group].outline.images, plan.groups[group].trims(), images);
        members.entry(&container.place().member).or_default().insert((&file.groups[group], images));
    }
    members.into_values().flat_map(|member| changes(&Vec::from_iter(member), &plan.runtimes)).collect()
}

/// Adds the cubins that `--trim` has removed to those that a container has `after`, as no GPU misses them.
fn with_trimmed(before: &[ImageOutline], trims: &[Trim], mut after: Vec<ImageOutline>) -> Vec<ImageOutline> {
    for (image, trim) in before.iter().zip(trims) {
        let storage = match trim.removal {
            Some(Removal::Relocatable) => Some(image.storage),
            Some(Removal::Duplicate { of }) => {
                after.iter().find(|own| own.target == before[of].target).map(|own| own.storage)
            }
            Some(Removal::InData) | None => None,
        };
        after.extend(storage.map(|storage| ImageOutline { storage, ..image.clone() }));
    }
    after
}

/// `images_after` takes the index of a group.
fn by_group(
    file: &Description,
    runtimes: &Runtimes,
    images_after: impl Fn(usize) -> Vec<ImageOutline>,
) -> BTreeSet<Change> {
    let outcome = |&index: &usize| (&file.groups[index], images_after(index));
    let members = file.members.iter().map(|groups| Vec::from_iter(groups.iter().map(outcome)));
    members.flat_map(|member| changes(&member, runtimes)).collect()
}

/// The changes in one file, or in one member of a static library.
fn changes(outcomes: &[Outcome], runtimes: &Runtimes) -> Vec<Change> {
    let before = codes(outcomes.iter().map(|(group, _)| (group.family, &group.outline.images)), runtimes);
    let after = codes(outcomes.iter().map(|(group, images)| (group.family, images)), runtimes);
    let mut changes = Vec::new();
    for ((before, mut after), (group, _)) in before.into_iter().zip(after).zip(outcomes) {
        for (reader, before) in before {
            let after = after.remove(&reader).unwrap_or_default();
            changes.push(Change {
                runtime: reader.runtime,
                before,
                after,
                is_embedded: group.is_embedded,
                is_hollow: group.is_hollow,
            });
        }
    }
    changes
}

/// Who picks among some of a container's images: a vendor's runtime, or NVIDIA's linker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Reader {
    runtime: Runtime,
    is_linker: bool,
}

/// For each of the `containers`, its images by reader, each with the oldest runtime that loads it.
fn codes<'a>(
    containers: impl Iterator<Item = (Family, &'a Vec<ImageOutline>)>,
    runtimes: &Runtimes,
) -> Vec<BTreeMap<Reader, Vec<Code>>> {
    let mut all = Vec::new();
    for (family, images) in containers {
        let mut own = BTreeMap::<Reader, Vec<Code>>::new();
        for ImageOutline { target, storage } in images {
            let Some(target) = target.clone().or_else(|| (family == Family::Sycl).then(sycl_device)) else {
                continue;
            };
            let runtime = runtime_of(&target);
            let minimum = storage.minimum.max(runtimes.built_for(runtime));
            own.entry(Reader { runtime, is_linker: target.is_lto() })
                .or_default()
                .push(Code { target, minimum });
        }
        all.push(own);
    }
    // A HIP runtime that meets one bundle that it cannot read fails on all of them.
    let reader = Reader { runtime: Runtime::Rocm, is_linker: false };
    let hip = Vec::from_iter(all.iter_mut().filter_map(|own| own.get_mut(&reader)).flatten());
    let newest = hip.iter().filter_map(|code| code.minimum).max();
    hip.into_iter().for_each(|code| code.minimum = newest);
    all
}
