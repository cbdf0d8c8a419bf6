//! What `--trim` can remove from each container of a file: the one rule that a shrink follows and its check applies.

mod duplicates;
mod images;
mod in_data;
mod relocatable;

use crate::base::error::Result;
use crate::base::work::Work;
use crate::device::container::Container;
use crate::device::cuda::trim::{self, Removal, Trim};
use crate::device::place::Family;
use crate::device::selection::Selection;
use crate::host::{Host, pins};
use images::{At, Images};

/// For each container, one for each image. A container that is not NVIDIA's has none.
pub type Trims = Vec<Vec<Trim>>;

/// This decodes most cubins, so it is done once for each file, which must always be given the same `selection`. The cubins
/// that an exact one drops are passed over.
pub fn possible<'a>(host: &'a Host, selection: &Selection, work: &Work) -> Result<&'a Trims> {
    if let Some(known) = host.trims.get() {
        return Ok(known);
    }
    let trims = find(host, selection, &work.uncounted())?;
    Ok(host.trims.get_or_init(|| trims))
}

/// Those of one container's `possible` trims that are made under a `selection`. It has one for each image.
pub fn chosen(container: &Container, possible: &[Trim], selection: &Selection) -> Vec<Trim> {
    let images = container.images();
    trim::chosen(possible, &Vec::from_iter(images.iter().map(|image| image.target.as_ref())), selection)
}

fn find(host: &Host, selection: &Selection, work: &Work) -> Result<Trims> {
    let mut images = Images::new(host, work);
    let mut trims = Vec::from_iter(images.listed.iter().map(|own| vec![Trim::default(); own.len()]));
    if trims.iter().all(Vec::is_empty) {
        return Ok(trims);
    }
    for index in in_data::clearable(host)? {
        trims[index].fill(Trim { removal: Some(Removal::InData), table_bytes: 0 });
    }

    let loaded = Vec::from_iter((0..trims.len()).filter(|&index| {
        let place = host.containers[index].place();
        place.is_free() && place.family == Family::Cuda
    }));
    let mut cubins = Vec::new();
    for &index in &loaded {
        let kept = selection.is_exact().then(|| selection.apply(host.containers[index].targets()));
        let may_stay = |at: &At| kept.as_ref().is_none_or(|kept| kept.has(images.get(*at).target.as_ref()));
        cubins.extend(images.cubins(index).filter(may_stay));
    }
    images.decode(&cubins)?;
    for at in cubins {
        trims[at.container][at.position].table_bytes = images.contents(at).table_bytes;
    }

    let links = relocatable::Links::find(&mut images)?;
    for at in links.needless.iter().flat_map(|&index| images.cubins(index)) {
        trims[at.container][at.position].removal = Some(Removal::Relocatable);
    }

    let pins = pins::of_all(host)?;
    let may_change = |index: &usize| pins[*index].is_none() && !links.may_be_relinked.contains(index);
    duplicates::mark(&mut images, &Vec::from_iter(loaded.into_iter().filter(may_change)), &mut trims)?;
    Ok(trims)
}
