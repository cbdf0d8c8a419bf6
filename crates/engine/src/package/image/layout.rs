//! An image's layers, and the directory or tar file that holds them.

use super::documents::{self, INDEX, Listed, NewLayer, Source, Successor};
use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::host::compare::FAILED_CHECK;
use crate::host::file_kind::{FileKind, Unread};
use crate::package::directory::Directory;
use crate::package::format::Format;
use crate::package::json;
use crate::package::listing::{Entry, Listing, Seen};
use crate::package::merged::Stack;
use crate::package::tar::file::Tar;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// Registries take no larger manifest.
const MAX_DOCUMENT: u64 = 4 << 20;

pub enum Store {
    Directory(Directory),
    Tarball(Arc<Tar>, Arc<Listing>),
}

impl Store {
    /// The position of a file, and the bytes that it takes.
    fn find(&self, name: &Path) -> Result<Option<(usize, u64)>> {
        Ok(match self {
            Self::Directory(directory) => {
                path(&directory.root, name)?.metadata().ok().map(|own| (0, own.len()))
            }
            Self::Tarball(_, listing) => listing.find(name).map(|entry| (entry.index, entry.stored)),
        })
    }

    /// The libraries and packages outside `blobs`. Docker's layers are among those.
    fn files_beside(&self) -> Result<BTreeSet<PathBuf>> {
        let listing = match self {
            Self::Directory(directory) => &directory.listing,
            Self::Tarball(_, listing) => listing,
        };
        let mut names = BTreeSet::new();
        for file in listing.files().filter(|file| !file.name.starts_with("blobs")) {
            let kind = match self {
                Self::Directory(directory) => Some(directory.kind(file)?),
                Self::Tarball(..) => file.seen.kind,
            };
            if matches!(kind, Some(FileKind::Host | FileKind::Package)) {
                names.insert(file.name.clone());
            }
        }
        Ok(names)
    }

    pub fn content(&self, name: &Path) -> Result<Option<Mapped>> {
        match self {
            Self::Directory(directory) => read(&directory.root, name),
            // It has been unpacked, so this is no work.
            Self::Tarball(tar, listing) => {
                listing.resolve_file(name).map(|entry| tar.content(entry, &Work::default())).transpose()
            }
        }
    }
}

/// A name from a document is used on disk only if it stays within the directory.
fn path(root: &Path, name: &Path) -> Result<PathBuf> {
    if !name.components().all(|part| matches!(part, Component::Normal(_))) {
        fail!(Damaged, "the name {} leads out of the image", name.display());
    }
    Ok(root.join(name))
}

fn read(root: &Path, name: &Path) -> Result<Option<Mapped>> {
    let path = path(root, name)?;
    path.exists().then(|| Mapped::open(&path)).transpose()
}

fn document(name: &Path, content: Option<Mapped>) -> Result<Option<Vec<u8>>> {
    if content.as_ref().is_some_and(|text| text.len() as u64 > MAX_DOCUMENT) {
        fail!(Limit, "{} is no JSON document of up to 4 MiB", name.display());
    }
    Ok(content.map(|text| text.to_vec()))
}

/// The tags of the layout in a directory.
pub fn tags(root: &Path) -> Result<BTreeSet<String>> {
    let name = Path::new(INDEX);
    let Some(text) = document(name, read(root, name)?)? else { return Ok(BTreeSet::new()) };
    let index = json::parse(&text).at(INDEX)?;
    let manifests = index["manifests"].as_array().into_iter().flatten();
    let tags = manifests
        .filter_map(|manifest| manifest["annotations"]["org.opencontainers.image.ref.name"].as_str());
    Ok(tags.map(String::from).collect())
}

impl Source for Store {
    fn document(&self, name: &Path) -> Result<Option<Vec<u8>>> {
        document(name, self.content(name)?)
    }

    fn resolve(&self, name: &Path) -> PathBuf {
        match self {
            Self::Directory(_) => name.into(),
            Self::Tarball(_, listing) => listing.resolve_file(name).map_or(name, |entry| &entry.name).into(),
        }
    }
}

#[derive(Debug)]
pub struct Layer {
    /// Its name in the directory or tar file.
    pub name: PathBuf,
    /// What each manifest that has it says of it.
    pub listed: Vec<Listed>,
    /// The SHA-256 of its stored bytes, once it has been opened.
    pub hash: OnceLock<String>,
}

pub struct Image {
    pub store: Store,
    pub len: u64,
    /// Both have the layers, in the order in which they are stored.
    pub layers: Vec<Layer>,
    pub listing: Arc<Listing>,
    /// The files that are no layer of an image, and may hold device code.
    pub unopened: BTreeSet<PathBuf>,
    /// The environment, command and labels in each configuration.
    pub settings: BTreeMap<PathBuf, String>,
    /// Each image in it.
    pub stacks: Vec<Stack>,
    /// The names of its documents.
    pub documents: BTreeSet<PathBuf>,
    pub has_signatures: bool,
}

impl Image {
    pub fn new(store: Store) -> Result<Self> {
        let found = documents::walk(&store, &BTreeMap::new(), None)?;
        let mut by_name = BTreeMap::<PathBuf, (usize, Vec<Listed>)>::new();
        for listed in found.layers {
            let number = by_name.len() + 1;
            by_name.entry(listed.name.clone()).or_insert((number, Vec::new())).1.push(listed);
        }
        let mut sorted = BTreeMap::new();
        for (name, (number, listed)) in by_name {
            let Some((position, stored)) = store.find(&name)? else {
                fail!(Damaged, "the layer {} is missing", name.display())
            };
            let kind = if listed.iter().any(|listed| listed.has_index) {
                FileKind::Unread(Unread::IndexedLayer)
            } else if found.other_blobs.contains(&name) {
                // Something that is no image has it too, and would not follow a change.
                FileKind::Unread(Unread::SharedLayer)
            } else {
                FileKind::Package
            };
            let seen = Seen { kind: Some(kind), ..Seen::default() };
            let label = format!("layer-{number}").into();
            let entry = Entry { name: label, len: stored, stored, seen, ..Entry::default() };
            sorted.insert((position, number), (entry, Layer { name, listed, hash: OnceLock::new() }));
        }
        let mut listing = Listing::default();
        let mut layers = Vec::new();
        for (entry, layer) in sorted.into_values() {
            listing.push(entry);
            layers.push(layer);
        }
        let indices =
            BTreeMap::from_iter(layers.iter().enumerate().map(|(index, layer)| (&layer.name, index)));
        let stack =
            |names: &Vec<Option<PathBuf>>| names.iter().map(|name| Some(indices[name.as_ref()?])).collect();
        let stacks = found.stacks.iter().map(stack).collect();
        let mut unopened = &found.unopened | &store.files_beside()?;
        unopened.retain(|name| !indices.contains_key(name));
        let len = match &store {
            Store::Directory(directory) => directory.properties().len,
            Store::Tarball(tar, _) => tar.bytes.len() as u64,
        };
        let documents = found.successors.into_keys().collect();
        Ok(Self {
            store,
            len,
            layers,
            listing: Arc::new(listing),
            unopened,
            settings: found.settings,
            stacks,
            documents,
            has_signatures: found.has_signatures,
        })
    }

    /// Each document as it must be with the `changed` layers, which are listed by their old names.
    pub fn new_documents(
        &self,
        changed: &BTreeMap<PathBuf, NewLayer>,
        recorded_flags: Option<&str>,
    ) -> Result<documents::Findings> {
        let found = documents::walk(&self.store, changed, recorded_flags)?;
        let renamed = |(name, all): (&PathBuf, &Vec<Successor>)| {
            Vec::from_iter(all.iter().map(|new| (new.change.rename(name), new.text.clone())))
        };
        let new = NewDocuments(found.successors.iter().flat_map(renamed).collect());
        let check = || {
            let listed = documents::walk(&new, &BTreeMap::new(), None)?.layers;
            let is_true = |(old, new): (&Listed, &Listed)| match changed.get(&old.name) {
                Some(NewLayer { change, plain_hash }) => {
                    new.plain_hash == *plain_hash
                        && new
                            .stored
                            .as_ref()
                            .is_none_or(|stored| *stored == (change.hash.clone(), change.len))
                }
                None => (&new.stored, &new.plain_hash) == (&old.stored, &old.plain_hash),
            };
            if listed.len() != found.layers.len() || !found.layers.iter().zip(&listed).all(is_true) {
                fail!(Mismatch, "its manifests do not describe its layers");
            }
            Ok(())
        };
        check().at(FAILED_CHECK)?;
        Ok(found)
    }
}

/// The documents that are about to be written.
struct NewDocuments(BTreeMap<PathBuf, Vec<u8>>);

impl Source for NewDocuments {
    fn document(&self, name: &Path) -> Result<Option<Vec<u8>>> {
        Ok(self.0.get(name).cloned())
    }

    fn resolve(&self, name: &Path) -> PathBuf {
        name.into()
    }
}
