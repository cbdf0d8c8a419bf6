//! The files of an image that a later layer has deleted or replaced. They are downloaded, and never seen.

use super::merged::{self, Merged};
use super::survey::Survey;
use crate::base::error::Result;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The name and the size of each file that no image with its layer shows.
pub fn files(survey: &Survey) -> Result<Vec<(PathBuf, u64)>> {
    survey.check_size()?;
    let mut hidden = Vec::new();
    for image in survey.images.values() {
        let listing_of = |layer: usize| survey.listings.get(&image.layers[layer]);
        merged::check_size(&image.stacks, |layer| listing_of(layer).map_or(0, |own| own.entries.len()))?;
        let mut is_seen = BTreeMap::new();
        for stack in &image.stacks {
            let opened = stack.iter().flatten().filter_map(|&layer| Some((layer, &**listing_of(layer)?)));
            let Merged { listing, origins, .. } = Merged::new(opened)?;
            for file in listing.files() {
                *is_seen.entry(origins[file.index]).or_insert(false) |=
                    listing.with_links(file).any(|name| listing.is_visible(name));
            }
        }
        for (origin, _) in is_seen.into_iter().filter(|&(_, is_seen)| !is_seen) {
            let entry = listing_of(origin.layer).map(|own| &own.entries[origin.entry]);
            hidden.extend(entry.filter(|own| own.len > 0).map(|own| (own.name.clone(), own.len)));
        }
    }
    Ok(hidden)
}
