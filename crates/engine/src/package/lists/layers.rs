//! The manifests of an image, which may lie in another layer than their files.
//!
//! Each layer is first updated by itself. What is then still wrong in the image's merged view is put right afterward.

use super::shelf::Shelf;
use super::update::{Files, Update};
use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::package::merged::{self, Merged, Origin, Stack};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A layer that has been shrunk.
#[derive(Debug, Default)]
pub struct Layer {
    pub files: Files,
    /// The manifests that it has been written with.
    pub updated: BTreeMap<usize, Mapped>,
}

impl Layer {
    /// The same layer, if its new version is not kept.
    pub fn unchanged(self) -> Self {
        Self { files: Files { outcomes: BTreeMap::new(), ..self.files }, updated: BTreeMap::new() }
    }
}

#[derive(Debug, Default)]
pub struct Corrections {
    /// The content that each manifest must get.
    pub manifests: BTreeMap<Origin, Mapped>,
    /// The manifests that cannot be true for all the files, or all the images, that they stand for.
    pub conflicts: BTreeSet<Origin>,
}

/// `layers` has those that were opened, by their indices in the image.
pub fn corrections<'a>(
    stacks: &'a [Stack],
    layers: &BTreeMap<usize, Layer>,
    shelf: &Shelf,
    work: &Work,
) -> Result<Corrections> {
    let mut corrections = Corrections::default();
    let opened = |stack: &'a Stack| stack.iter().flatten().filter_map(|index| layers.get_key_value(index));
    let may_be_wrong = |stack: &&'a Stack| {
        opened(stack).count() > 1 && opened(stack).any(|(_, layer)| !layer.files.manifests.is_empty())
    };
    let stacks = Vec::from_iter(stacks.iter().filter(may_be_wrong));
    merged::check_size(stacks.iter().copied(), |index| {
        layers.get(&index).map_or(0, |own| own.files.listing.entries.len())
    })?;
    for stack in stacks {
        let Merged { listing, origins, .. } =
            Merged::new(opened(stack).map(|(&index, layer)| (index, &*layer.files.listing)))?;
        let mut files = Files { listing: Arc::new(listing), ..Files::default() };
        for (entry, origin) in files.listing.entries.iter().zip(&origins) {
            let layer = &layers[&origin.layer].files;
            files.outcomes.extend(layer.outcomes.get(&origin.entry).map(|own| (entry.index, own.clone())));
            if files.names_of(entry.index).next().is_some() {
                files
                    .manifests
                    .extend(layer.manifests.get(&origin.entry).map(|own| (entry.index, own.clone())));
            }
        }
        let Update { manifests: updated, ambiguous, faults } = files.update(shelf, work)?;
        corrections.conflicts.extend(ambiguous.iter().chain(faults.keys()).map(|&index| origins[index]));
        for (index, old) in &files.manifests {
            let right = updated.get(index).unwrap_or(old);
            if **corrections.manifests.entry(origins[*index]).or_insert_with(|| right.clone()) != **right {
                corrections.conflicts.insert(origins[*index]);
            }
        }
    }
    corrections.manifests.retain(|origin, right| {
        let Layer { files, updated } = &layers[&origin.layer];
        **updated.get(&origin.entry).unwrap_or(&files.manifests[&origin.entry]) != **right
    });
    Ok(corrections)
}
