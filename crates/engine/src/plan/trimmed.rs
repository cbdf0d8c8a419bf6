//! Adds up what `--trim` has saved in one file.

use super::container::ContainerPlan;
use crate::device::cuda::trim::Removal;
use crate::device::image::{Image, Packing};
use crate::host::Host;
use crate::report::trimmed::Trimmed;
use std::collections::{BTreeMap, VecDeque};

/// `plans` has one for each container.
pub fn saved(old: &Host, new: &Host, plans: &[&ContainerPlan]) -> Trimmed {
    let mut saved = Trimmed::default();
    for ((old, new), plan) in
        old.containers.iter().zip(&new.containers).zip(plans).filter(|(_, own)| own.is_trimmed())
    {
        // Images with one name keep their order.
        let mut after = BTreeMap::<String, VecDeque<Image>>::new();
        new.images()
            .into_iter()
            .for_each(|image| after.entry(image.id.clone()).or_default().push_back(image));
        for (image, trim) in old.images().into_iter().zip(plan.trims()) {
            let stored = image.stored_share as u64;
            match trim.removal {
                Some(Removal::Relocatable) => saved.relocatable_cubins += stored,
                Some(Removal::Duplicate { .. }) => saved.duplicate_cubins += stored,
                Some(Removal::InData) => saved.data_sections += stored,
                None => {
                    let Some(new) = after.get_mut(&image.id).and_then(VecDeque::pop_front) else { continue };
                    // A better compression may have saved more, and that does not count here.
                    let smaller_by = image.stored_share.saturating_sub(new.stored_share);
                    let is_plain = new.storage.packing == Packing::Plain;
                    saved.curand_tables +=
                        if is_plain { trim.table_bytes } else { trim.table_bytes.min(smaller_by) } as u64;
                }
            }
        }
    }
    saved
}
