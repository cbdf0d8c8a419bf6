//! Writes the manifests of a package that has been walked.

use super::handled::Handled;
use crate::base::error::{Faults, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::package::deletion::Deletion;
use crate::package::format::{Item, NewFile, Storage, Writer};
use crate::package::listing::Entry;
use crate::package::lists::layers::{self, Layer};
use crate::package::lists::update::{Files, Outcome, is_variant};
use crate::package::open::Package;
use crate::package::walk::Walked;
use crate::report::notes::Note;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The manifests that have been given to a package's writer.
#[derive(Default)]
pub struct Updated {
    pub own: Layer,
    /// In an image, those that were put right afterward: their paths, and how many bytes each has lost.
    pub in_layers: Vec<(PathBuf, i64)>,
    pub notes: Vec<(PathBuf, Note)>,
}

pub fn update(
    package: &Package,
    walked: &mut Walked<Handled>,
    deletion: &Deletion,
    writer: &dyn Writer,
    work: &Work,
) -> Result<Updated> {
    let mut files = Files { listing: walked.listing.clone(), ..Files::default() };
    let mut layers = BTreeMap::new();
    for index in deletion.removed() {
        let changes = deletion.files.get(&index).map(|file| file.changes.clone()).unwrap_or_default();
        files.outcomes.insert(index, Outcome { versions: None, changes });
    }
    for (&index, handled) in &mut walked.answers {
        match handled {
            Handled::Manifest { content, .. } => files.manifests.extend([(index, content.clone())]),
            Handled::Shrunk(shrunk) => {
                files.outcomes.extend(shrunk.outcome.take().map(|outcome| (index, outcome)));
                let is_kept = shrunk.findings.rejected.is_none();
                layers.extend(
                    shrunk.layer.take().map(|own| (index, if is_kept { own } else { own.unchanged() })),
                );
            }
            Handled::Removed { .. } | Handled::Skipped(_) | Handled::Other => {}
        }
    }
    if !files.outcomes.is_empty() {
        files.outcomes.extend(package.signatures().into_iter().map(|index| (index, Outcome::default())));
    }
    let mut all = amend_layers(package, walked, &layers, writer, work)?;

    // In a directory, the other files have been replaced already, and must be reported.
    let mut faults = Faults::default();
    let mut updated = faults.note(files.updated_manifests(work))?.unwrap_or_default();
    for (index, content) in updated.clone() {
        let entry = &files.listing.entries[index];
        let item = Item { entry: entry.clone(), names: files.listing.names(entry), ..Item::default() };
        let Some(mut notes) = faults.note(package.blame(entry, replace(&item, &content, writer)))? else {
            updated.remove(&index);
            continue;
        };
        if let Some(Handled::Manifest { is_signed: true, .. }) = walked.answers.get(&index) {
            notes.push(Note::SignatureDropped);
        }
        notes.extend(is_variant(&entry.name).then_some(Note::VariantChanged));
        all.notes.extend(notes.into_iter().map(|note| (entry.name.clone(), note)));
    }
    if package.properties().storage == Storage::SeparateFiles {
        walked.faults.extend(faults.into_list());
    } else {
        faults.into_result()?;
    }
    Ok(Updated { own: Layer { files, updated }, ..all })
}

fn replace(item: &Item, content: &[u8], writer: &dyn Writer) -> Result<Vec<Note>> {
    let output = writer.start(&item.entry)?;
    output.write_at(0, content)?;
    output.sync()?;
    let replacement = writer.prepare(item, NewFile { file: output.finish(), plain_hash: None })?;
    if let Some(reason) = replacement.obstacle {
        fail!(Request, "it no longer matches its files, but {reason}");
    }
    (replacement.apply)()
}

fn amend_layers(
    image: &Package,
    walked: &Walked<Handled>,
    layers: &BTreeMap<usize, Layer>,
    writer: &dyn Writer,
    work: &Work,
) -> Result<Updated> {
    let mut all = Updated::default();
    if layers.values().all(|layer| layer.files.outcomes.is_empty()) {
        return Ok(all);
    }
    let corrections = layers::corrections(image.stacks(), layers, work)?;
    let entries = |layer: usize, index: usize| -> [&Entry; 2] {
        [&walked.listing.entries[layer], &layers[&layer].files.listing.entries[index]]
    };
    let mut by_layer = BTreeMap::<usize, BTreeMap<PathBuf, Mapped>>::new();
    for (origin, content) in corrections.manifests {
        let [layer, file] = entries(origin.layer, origin.entry);
        let written =
            layers[&origin.layer].updated.get(&origin.entry).map_or(file.len, |own| own.len() as u64);
        let path = layer.name.join(&file.name);
        all.notes.extend(is_variant(&file.name).then(|| (path.clone(), Note::VariantChanged)));
        all.in_layers.push((path, written as i64 - content.len() as i64));
        by_layer.entry(origin.layer).or_default().insert(file.name.clone(), content);
    }
    for (layer, files) in by_layer {
        let layer = &walked.listing.entries[layer];
        image.blame(layer, writer.amend(layer, files))?;
    }
    for origin in corrections.conflicts {
        let [layer, file] = entries(origin.layer, origin.entry);
        all.notes.push((layer.name.join(&file.name), Note::SharedManifest));
    }
    Ok(all)
}
