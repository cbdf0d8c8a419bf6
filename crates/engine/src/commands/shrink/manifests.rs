//! Writes the manifests of a package that has been walked.

use super::handled::Handled;
use crate::base::error::{Faults, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::package::deletion::Deletion;
use crate::package::format::{Item, NewFile, Storage, Writer};
use crate::package::hash::Algorithm;
use crate::package::listing::Listing;
use crate::package::lists::fingerprint::Fingerprint;
use crate::package::lists::index::{Index, Manifest};
use crate::package::lists::known::{Kind, Known};
use crate::package::lists::layers::{self, Layer};
use crate::package::lists::update::{Files, Outcome, Update};
use crate::package::merged::Origin;
use crate::package::open::Package;
use crate::package::walk::Walked;
use crate::report::notes::Note;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The manifests that have been given to a package's writer.
#[derive(Default)]
pub struct Updated {
    pub own: Layer,
    /// In an image, those that were put right afterward: their paths, and how many bytes each has lost.
    pub in_layers: Vec<(PathBuf, i64)>,
    pub notes: Vec<(PathBuf, Note)>,
}

pub struct ManifestWriter<'a> {
    pub package: &'a Package,
    pub writer: &'a dyn Writer,
    pub lists: &'a Index,
    pub work: &'a Work,
}

impl ManifestWriter<'_> {
    pub fn update(
        &self,
        walked: &mut Walked<Handled>,
        manifests: BTreeMap<usize, Manifest>,
        deletion: &Deletion,
    ) -> Result<Updated> {
        let Self { package, lists, work, .. } = *self;
        let mut files = Files { listing: walked.listing.clone(), ..Files::default() };
        files.manifests.extend(manifests.iter().map(|(&index, own)| (index, own.content.clone())));
        for index in deletion.removed() {
            let changes = deletion.files.get(&index).map(|file| file.changes.clone()).unwrap_or_default();
            files.outcomes.insert(index, Outcome { changes, ..Outcome::default() });
        }
        let mut layers = BTreeMap::new();
        for (&index, handled) in &mut walked.answers {
            let Handled::Shrunk(shrunk) = handled else { continue };
            files.outcomes.extend(shrunk.outcome.take().map(|outcome| (index, outcome)));
            let is_kept = shrunk.findings.rejected.is_none();
            layers
                .extend(shrunk.layer.take().map(|own| (index, if is_kept { own } else { own.unchanged() })));
        }
        if !files.outcomes.is_empty() {
            files.outcomes.extend(package.signatures().into_iter().map(|index| (index, Outcome::default())));
            self.find_unchanged_copies(&mut files)?;
        }
        let mut all = self.amend_layers(&walked.listing, &layers)?;

        let Update { manifests: mut updated, ambiguous, mut faults } = files.update(&lists.shelf, work)?;
        for (&index, content) in &updated {
            let name = &files.listing.entries[index].name;
            match self.replace(&files.listing, index, content) {
                Ok(mut notes) => {
                    notes.extend(manifests[&index].is_signed.then_some(Note::SignatureDropped));
                    all.notes.extend(
                        notes.into_iter().chain(self.notes_on(name)).map(|note| (name.clone(), note)),
                    );
                }
                Err(error) => faults.extend([(index, error)]),
            }
        }
        all.notes.extend(
            ambiguous.iter().map(|&index| (files.listing.entries[index].name.clone(), Note::SharedManifest)),
        );
        updated.retain(|index, _| !faults.contains_key(index));
        // In a directory, the other files have been replaced already, and must be reported.
        let mut errors = Faults::default();
        for (index, error) in faults {
            errors.note(package.blame::<()>(&files.listing.entries[index], Err(error)))?;
        }
        if package.properties().storage == Storage::SeparateFiles {
            walked.faults.extend(errors.into_list());
        } else {
            errors.into_result()?;
        }
        Ok(Updated { own: Layer { files, updated }, ..all })
    }

    /// What follows from a change to the manifest of this name.
    fn notes_on(&self, name: &Path) -> impl Iterator<Item = Note> {
        let lists = self.lists.lists_of_manifest(&self.package.path.join(name));
        lists
            .into_iter()
            .map(Note::StaleList)
            .chain(is_of_kind(name, Kind::Variant).then_some(Note::VariantChanged))
    }

    /// An SBOM knows a file only by its digest, which an excluded copy of a library still has.
    fn find_unchanged_copies(&self, files: &mut Files) -> Result<()> {
        let entries = &files.listing.entries;
        if !files.manifests.keys().any(|&index| is_of_kind(&entries[index].name, Kind::Sbom)) {
            return Ok(());
        }
        let lens = BTreeSet::from_iter(files.outcomes.keys().map(|&index| entries[index].len));
        let mut copies = BTreeSet::new();
        for file in files
            .listing
            .files()
            .filter(|own| lens.contains(&own.len) && !files.outcomes.contains_key(&own.index))
        {
            // A stream's content has gone by, and has left a hash.
            if file.seen.quick_hash != 0 {
                copies.insert(file.seen.quick_hash.to_le_bytes().to_vec());
            } else if let Ok(content) = self.package.content(file, self.work) {
                let own = Fingerprint::keeping(content);
                for algorithm in Algorithm::ALL {
                    copies.extend(own.digest(algorithm, self.work)?);
                }
            }
        }
        for (&index, outcome) in files.outcomes.iter_mut().filter(|_| !copies.is_empty()) {
            let Some([old, _]) = &outcome.versions else { continue };
            outcome.has_unchanged_copy = copies.contains(&entries[index].seen.quick_hash.to_le_bytes()[..]);
            for algorithm in Algorithm::ALL {
                outcome.has_unchanged_copy |=
                    old.digest(algorithm, self.work)?.is_some_and(|own| copies.contains(&own));
            }
        }
        Ok(())
    }

    fn replace(&self, listing: &Listing, index: usize, content: &Mapped) -> Result<Vec<Note>> {
        let entry = &listing.entries[index];
        let item = Item { entry: entry.clone(), names: listing.names(entry), ..Item::default() };
        let output = self.writer.start(entry)?;
        output.copy_at(0, content, self.work, |part| content.release(part))?;
        output.sync()?;
        let replacement = self.writer.prepare(&item, NewFile { file: output.finish(), plain_hash: None })?;
        if let Some(reason) = replacement.obstacle {
            fail!(Request, "it no longer matches its files, but {reason}");
        }
        (replacement.apply)()
    }

    fn amend_layers(&self, image: &Listing, layers: &BTreeMap<usize, Layer>) -> Result<Updated> {
        let mut all = Updated::default();
        if layers.values().all(|layer| layer.files.outcomes.is_empty()) {
            return Ok(all);
        }
        let corrections = layers::corrections(self.package.stacks(), layers, &self.lists.shelf, self.work)?;
        let file = |origin: Origin| &layers[&origin.layer].files.listing.entries[origin.entry];
        let path = |origin: Origin| image.entries[origin.layer].name.join(&file(origin).name);
        let mut by_layer = BTreeMap::<usize, BTreeMap<PathBuf, Mapped>>::new();
        for (origin, content) in corrections.manifests {
            let written = layers[&origin.layer].updated.get(&origin.entry);
            let written = written.map_or(file(origin).len, |own| own.len() as u64);
            all.notes.extend(self.notes_on(&path(origin)).map(|note| (path(origin), note)));
            all.in_layers.push((path(origin), written as i64 - content.len() as i64));
            by_layer.entry(origin.layer).or_default().insert(file(origin).name.clone(), content);
        }
        for (layer, files) in by_layer {
            let layer = &image.entries[layer];
            self.package.blame(layer, self.writer.amend(layer, files))?;
        }
        all.notes
            .extend(corrections.conflicts.into_iter().map(|origin| (path(origin), Note::SharedManifest)));
        Ok(all)
    }
}

fn is_of_kind(name: &Path, kind: Kind) -> bool {
    Known::by_name(name).is_some_and(|known| known.kind == kind)
}
