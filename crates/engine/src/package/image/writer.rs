//! Writes an image with new layers, and with new versions of the documents that lead to them.

use super::documents::{Change, NewLayer};
use super::layout::{Image, Store, tags};
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Attributes, Likeness, Output, temporary};
use crate::base::sys::map::Mapped;
use crate::base::work::{into_inner, lock};
use crate::host::compare::FAILED_CHECK;
use crate::package::directory::Directory;
use crate::package::format::{
    Accept, Destination, Format, Item, NewFile, Proposal, Replacement, Writer, Written,
};
use crate::package::hash::Hasher;
use crate::package::listing::{Entry, Listing, Role};
use crate::package::tar::file::Tar;
use crate::package::tar::reader::Options;
use crate::package::tar::writer::{Edits, NewEntry, TarWriter};
use crate::package::unlink;
use crate::report::notes::Note;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// The documents depend on every layer, so all is written at the end.
pub struct ImageWriter<'a> {
    image: &'a Image,
    destination: &'a Destination<'a>,
    /// By the layer's old name.
    layers: Mutex<BTreeMap<PathBuf, (NewLayer, Mapped)>>,
}

/// For each layer or document that changes, by its old name, what takes its place. A document that two images share may
/// come to differ between them, so the old one may be among its successors.
type Blobs = BTreeMap<PathBuf, Vec<(Change, Mapped)>>;

fn is_new(change: &Change) -> bool {
    change.hash != change.old_hash
}

impl<'a> ImageWriter<'a> {
    pub fn new(image: &'a Image, destination: &'a Destination) -> Result<Self> {
        if let Store::Directory(directory) = &image.store {
            check_layouts(image, directory, destination)?;
        }
        Ok(Self { image, destination, layers: Mutex::default() })
    }
}

/// Refuses to write where that would take something from another layout, or from the one in the output.
fn check_layouts(image: &Image, directory: &Directory, destination: &Destination) -> Result<()> {
    let names = image.documents.iter().chain(image.layers.iter().map(|layer| &layer.name));
    let used = BTreeSet::from_iter(names.flat_map(|name| name.ancestors()));
    if let Some((link, _)) = directory.listing.links().find(|(link, _)| used.contains(&*link.name)) {
        fail!(
            Unsupported,
            "{} is a symbolic link, so other layouts may share it; copy the image first",
            link.name.display()
        );
    }
    let output = destination.path;
    if !destination.dry_run
        && let Some(tag) = tags(output).in_file(output)?.difference(&tags(&directory.root)?).next()
    {
        fail!(Request, "the output is a layout with another image, {tag}; name a new directory");
    }
    Ok(())
}

impl Writer for ImageWriter<'_> {
    fn prepare(&self, item: &Item, new: NewFile) -> Result<Replacement<'_>> {
        let layer = &self.image.layers[item.entry.index];
        let content = new.file.map()?;
        let hash = Hasher::sha256().of(&content, self.destination.work)?;
        let plain_hash = new.plain_hash.unwrap_or_else(|| hash.clone());
        let Some(old_hash) = layer.hash.get().cloned() else { fail!(Mismatch, "the layer was not opened") };
        let new = NewLayer { change: Change { old_hash, hash, len: content.len() as u64 }, plain_hash };
        Ok(Replacement::new(move || {
            lock(&self.layers).insert(layer.name.clone(), (new, content));
            Ok(())
        }))
    }

    fn remove(&self, _item: &Item) -> Result<()> {
        fail!(Unsupported, "a layer cannot be removed")
    }

    fn amend(&self, entry: &Entry, files: BTreeMap<PathBuf, Mapped>) -> Result<()> {
        let Destination { level, work, .. } = *self.destination;
        let replaced =
            lock(&self.layers).get(&self.image.layers[entry.index].name).map(|(_, new)| new.clone());
        let tar = Tar::new(replaced.map_or_else(|| self.image.content(entry, work), Ok)?);
        let listing = tar.reader(Options::default())?.drain(work)?;
        let mut edits = Edits::new();
        for (name, content) in files {
            let Some(file) = listing.find_file(&name) else {
                fail!(Mismatch, "{} is missing", name.display())
            };
            edits.insert(file.index, vec![content.into()]);
        }
        let hashes = Options { plain_hash: true, ..Options::default() };
        let Some(new) = TarWriter::new(&tar, &Output::scratch, level, work).apply(&edits, hashes)? else {
            return Ok(());
        };
        let item = Item { entry: entry.clone(), ..Item::default() };
        (self.prepare(&item, NewFile { file: new.file, plain_hash: new.listing.plain_hash })?.apply)()
            .map(drop)
    }

    fn finish(self: Box<Self>, _old: &Listing, accept: Accept) -> Result<Written> {
        let Self { image, destination, layers } = *self;
        let mut changed = BTreeMap::new();
        let mut blobs = Blobs::new();
        for (name, (layer, content)) in into_inner(layers) {
            blobs.insert(name.clone(), vec![(layer.change.clone(), content)]);
            changed.insert(name, layer);
        }
        let documents = image.new_documents(&changed, destination.recorded_flags)?;
        let drops_signature = documents.drops_signatures;
        for (name, successors) in documents.successors {
            if successors.iter().any(|new| is_new(&new.change)) {
                blobs.insert(name, successors.into_iter().map(|new| (new.change, new.text.into())).collect());
            }
        }
        match &image.store {
            Store::Tarball(tar, listing) => match write_tarball(tar, listing, &blobs, destination)? {
                Some(new) => Written::propose(new, drops_signature, accept),
                None => Ok(Written::default()),
            },
            Store::Directory(directory) => {
                let old_len = |name| directory.listing.find_file(name).map_or(0, |entry| entry.len);
                let removed: u64 = blobs.keys().map(|name| old_len(name)).sum();
                let added: u64 = blobs.values().flatten().map(|(change, _)| change.len).sum();
                let len = (image.len + added).saturating_sub(removed);
                if !blobs.is_empty() && !accept(Proposal { len, drops_signature })? {
                    blobs.clear();
                }
                write_directory(directory, &blobs, destination)
            }
        }
    }
}

fn write_tarball(
    tar: &Tar,
    listing: &Listing,
    blobs: &Blobs,
    destination: &Destination,
) -> Result<Option<NewFile>> {
    let Destination { start, level, work, .. } = *destination;
    let rename = |change: &Change| (change.old_hash.clone(), change.hash.clone());
    let mut edits = Edits::new();
    for entry in &listing.entries {
        if let Role::HardLink(target) | Role::SymbolicLink(target) = &entry.role {
            let changes = blobs.values().flatten().map(|(change, _)| change);
            let named =
                changes.filter(|change| [&entry.name, target].iter().any(|&own| change.rename(own) != *own));
            let renames = Vec::from_iter(named.map(rename));
            if !renames.is_empty() {
                edits.insert(entry.index, vec![NewEntry { content: Vec::new().into(), renames }]);
            }
        } else if let Some(new) = blobs.get(&entry.name) {
            let new = new.iter().map(|(change, content)| NewEntry {
                content: content.clone(),
                renames: vec![rename(change)],
            });
            edits.insert(entry.index, new.collect());
        }
    }
    let options = Options { unpacks: true, ..Options::default() };
    let Some(new) = TarWriter::new(tar, start, level, work).apply(&edits, options)? else {
        return Ok(None);
    };
    // This finds every document and layer under its new name.
    Image::new(Store::Tarball(Arc::new(new.tar), Arc::new(new.listing))).at(FAILED_CHECK)?;
    Ok(Some(NewFile { file: new.file, plain_hash: None }))
}

/// The blobs take their names first, then the documents at the top, and last the old blobs go. So the layout is whole
/// throughout.
fn write_directory(directory: &Directory, blobs: &Blobs, destination: &Destination) -> Result<Written> {
    let Destination { path: output, dry_run, work, .. } = *destination;
    if dry_run {
        return Ok(Written::default());
    }
    let is_replaced =
        |name: &PathBuf| blobs.get(name).is_some_and(|new| new.iter().all(|(change, _)| is_new(change)));
    let listing = &directory.listing;
    let copy = directory.writer(destination)?;
    let mut notes = Vec::new();
    for entry in listing.entries.iter().filter(|entry| !is_replaced(&entry.name)) {
        let item = Item { entry: entry.clone(), names: listing.names(entry), ..Item::default() };
        notes.extend(copy.keep(&item, false)?.into_iter().map(|note| (entry.name.clone(), note)));
    }
    let mut pending = Vec::new();
    for (old_name, new) in blobs {
        let old = directory.root.join(old_name);
        let attributes = Attributes::of(&old).in_file(&old)?;
        for (change, content) in new.iter().filter(|(change, _)| is_new(change)) {
            let name = change.rename(old_name);
            let file = Output::create(&output.join(&name), 0o600)?;
            file.copy_at(0, content, work, |part| content.release(part))?;
            file.sync()?;
            let file = file.finish();
            let losses = file.take_attributes(&attributes, Likeness::Mirror { same_content: false })?;
            notes.extend(losses.into_iter().map(|loss| (name.clone(), Note::Lost(loss))));
            pending.push((name == *old_name, name, file));
        }
    }
    pending.sort_by_key(|&(is_at_top, ..)| is_at_top);
    let kept = BTreeSet::from_iter(pending.iter().map(|(_, name, _)| name.clone()));
    let gone = Vec::from_iter(blobs.keys().filter(|name| is_replaced(name) && !kept.contains(*name)));
    unlink::check(output, gone.iter().copied())?;
    let not_removed = temporary::uninterrupted(|| {
        pending.into_iter().try_for_each(|(.., file)| file.commit_as_it_is())?;
        Result::Ok(unlink::remove(output, gone))
    })?;
    notes.extend(copy.finish(listing, &mut |_| Ok(true))?.notes);
    Ok(Written { new: None, notes, not_removed })
}
