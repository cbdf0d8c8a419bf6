//! Container images: an OCI layout, as a folder or a tar file, or what `docker save` writes.
//!
//! Its members are its layers. A layer's own name changes with its content, so they are called `layer-1` and so on.

mod documents;

pub use documents::{Change, NewLayer, Successor};

use super::tar::{Role, Tar};
use super::{FAILED_CHECK, hex, json};
use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::{CHUNK, Mapped};
use crate::base::work::Work;
use crate::host::file_kind::Unread;
use documents::{DOCKER_MANIFEST, HASH_LEN, INDEX, Listed, Source};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

/// The file that marks an OCI layout.
const LAYOUT: &str = "oci-layout";
/// Registries take no larger manifest.
const MAX_DOCUMENT: u64 = 4 << 20;
/// All the documents of a tar file, which are kept in memory.
const MAX_DOCUMENTS_LEN: u64 = 256 << 20;

pub enum Store {
    Folder(PathBuf),
    Tarball { tar: Box<Tar>, documents: BTreeMap<usize, Vec<u8>> },
}

impl Store {
    /// A name from a document is used on disk only if it stays within the folder.
    fn path(root: &Path, name: &Path) -> Result<PathBuf> {
        if !name.components().all(|part| matches!(part, Component::Normal(_))) {
            fail!(Damaged, "the name {} leads out of the image", name.display());
        }
        Ok(root.join(name))
    }

    /// The position and the length of a file.
    fn find(&self, name: &Path) -> Result<(usize, u64)> {
        let found = match self {
            Self::Folder(root) => Self::path(root, name)?.metadata().ok().map(|metadata| (0, metadata.len())),
            Self::Tarball { tar, .. } => tar.find(name).map(|index| (index, tar.entries[index].stored)),
        };
        let Some(found) = found else { fail!(Damaged, "the layer {} is missing", name.display()) };
        Ok(found)
    }
}

impl Source for Store {
    fn document(&self, name: &Path) -> Result<Option<Vec<u8>>> {
        let too_large = || fail!(Limit, "{} is no JSON document of up to 4 MiB", name.display());
        match self {
            Self::Folder(root) => match Self::path(root, name)? {
                path if !path.exists() => Ok(None),
                path => match Mapped::open(&path)? {
                    text if text.len() as u64 > MAX_DOCUMENT => too_large(),
                    text => Ok(Some(text.to_vec())),
                },
            },
            Self::Tarball { tar, documents } => match tar.resolve(name).map(|index| documents.get(&index)) {
                Some(None) => too_large(),
                found => Ok(found.flatten().cloned()),
            },
        }
    }

    fn resolve(&self, name: &Path) -> PathBuf {
        match self {
            Self::Folder(_) => name.into(),
            Self::Tarball { tar, .. } => {
                tar.resolve(name).map_or(name, |index| &tar.entries[index].name).into()
            }
        }
    }
}

#[derive(Debug)]
pub struct Layer {
    /// What reports call it.
    pub label: PathBuf,
    /// Its name in the image, and its position in a tar file.
    pub name: PathBuf,
    pub position: usize,
    pub stored: u64,
    /// Whether something that is no image has it too, and would not follow a change.
    is_shared: bool,
    /// What each manifest that has it says of it.
    listed: Vec<Listed>,
}

impl Layer {
    /// Why it is not opened, if it is not.
    pub fn unread(&self) -> Option<Unread> {
        if self.listed.iter().any(|listed| listed.has_index) {
            Some(Unread::IndexedLayer)
        } else {
            self.is_shared.then_some(Unread::SharedLayer)
        }
    }
}

pub struct Image {
    pub store: Store,
    /// In the order in which they are stored.
    pub layers: Vec<Layer>,
    /// The names of its documents.
    pub documents: BTreeSet<PathBuf>,
    pub has_signatures: bool,
}

pub fn sha256(bytes: &Mapped, work: &Work) -> Result<String> {
    let mut hash = Sha256::new();
    for chunk in bytes.chunks(CHUNK) {
        work.progress.check()?;
        hash.update(chunk);
        bytes.release(chunk);
    }
    Ok(hex(&hash.finalize()))
}

/// The folders among these names that hold an image, in any form. A layer in there cannot be changed by itself.
pub fn roots<'a>(names: impl Iterator<Item = &'a Path>) -> BTreeSet<PathBuf> {
    let is_hash =
        |name: &OsStr| name.len() == HASH_LEN && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
    let mut roots = BTreeSet::new();
    let mut with_manifest = BTreeSet::new();
    let mut with_hashes = BTreeSet::new();
    for name in names {
        let Some(folder) = name.parent() else { continue };
        if name.ends_with(LAYOUT) {
            roots.insert(folder);
        } else if name.ends_with(DOCKER_MANIFEST) {
            with_manifest.insert(folder);
        } else if name.file_stem().is_some_and(is_hash) {
            with_hashes.insert(folder);
        }
    }
    roots.into_iter().chain(with_manifest.intersection(&with_hashes).copied()).map(PathBuf::from).collect()
}

/// Whether a file of this name marks such a folder.
pub fn is_mark(name: &Path) -> bool {
    name.ends_with(LAYOUT) || name.ends_with(DOCKER_MANIFEST)
}

impl Image {
    pub fn is_folder(path: &Path) -> bool {
        path.join(LAYOUT).is_file() && path.join(INDEX).is_file()
    }

    pub fn is_in(tar: &Tar, work: &Work) -> Result<bool> {
        let is_docker =
            |(_, text): (usize, Mapped)| json(&text).is_ok_and(|images| images[0]["Layers"].is_array());
        Ok((tar.find(LAYOUT).is_some() && tar.find(INDEX).is_some())
            || tar.manifest(DOCKER_MANIFEST, work)?.is_some_and(is_docker))
    }

    pub fn from_folder(path: &Path) -> Result<Self> {
        Self::new(Store::Folder(path.into()))
    }

    pub fn from_tar(tar: Tar, work: &Work) -> Result<Self> {
        let mut documents = BTreeMap::new();
        let mut total = 0;
        for (index, entry) in tar.entries.iter().enumerate() {
            if entry.role == Role::File && entry.may_be_json && entry.len() <= MAX_DOCUMENT {
                total += entry.len();
                if total > MAX_DOCUMENTS_LEN {
                    fail!(Limit, "its JSON documents take over 256 MiB");
                }
                documents.insert(index, tar.content(index, work)?.to_vec());
            }
        }
        Self::new(Store::Tarball { tar: Box::new(tar), documents })
    }

    fn new(store: Store) -> Result<Self> {
        let found = documents::walk(&store, &BTreeMap::new())?;
        let has_signatures = found.has_signatures;
        let mut layers: Vec<Layer> = Vec::new();
        let mut by_name = BTreeMap::new();
        for listed in found.layers {
            let index = *by_name.entry(listed.name.clone()).or_insert(layers.len());
            if index == layers.len() {
                let (position, stored) = store.find(&listed.name)?;
                let label = format!("layer-{}", index + 1).into();
                let is_shared = found.other_blobs.contains(&listed.name);
                layers.push(Layer {
                    label,
                    name: listed.name.clone(),
                    position,
                    stored,
                    is_shared,
                    listed: Vec::new(),
                });
            }
            layers[index].listed.push(listed);
        }
        layers.sort_by_key(|layer| layer.position);
        Ok(Self { store, layers, documents: found.successors.into_keys().collect(), has_signatures })
    }

    /// The tags of the layout in a folder.
    pub fn tags(folder: &Path) -> Result<BTreeSet<String>> {
        let Some(text) = Store::Folder(folder.into()).document(Path::new(INDEX))? else {
            return Ok(BTreeSet::new());
        };
        let index = json(&text).at(INDEX)?;
        let manifests = index["manifests"].as_array().into_iter().flatten();
        let tags = manifests
            .filter_map(|manifest| manifest["annotations"]["org.opencontainers.image.ref.name"].as_str());
        Ok(tags.map(String::from).collect())
    }

    pub fn layer_bytes(&self, layer: &Layer, work: &Work) -> Result<Mapped> {
        match &self.store {
            Store::Folder(root) => Mapped::open(&Store::path(root, &layer.name)?),
            Store::Tarball { tar, .. } => tar.content(layer.position, work),
        }
    }

    /// Opens a layer, and checks its digest and its diff ID. Returns the hash of its stored bytes too.
    pub fn open_layer(&self, layer: &Layer, work: &Work) -> Result<(Tar, String)> {
        let bytes = self.layer_bytes(layer, work)?;
        let stored = (sha256(&bytes, work)?, bytes.len() as u64);
        if layer.listed.iter().any(|listed| listed.stored.as_ref().is_some_and(|listed| *listed != stored)) {
            fail!(Damaged, "{} does not have the digest and size in its manifest", layer.name.display());
        }
        let tar = Tar::open_layer(bytes, work)?;
        if layer.listed.iter().any(|listed| Some(&listed.plain_hash) != tar.plain_hash.as_ref()) {
            fail!(Damaged, "{} does not have the diff ID in its configuration", layer.name.display());
        }
        Ok((tar, stored.0))
    }

    /// Whether a signature or an attestation would no longer hold with the `changed` layers.
    pub fn is_signed_for(&self, changed: &BTreeMap<PathBuf, NewLayer>) -> Result<bool> {
        Ok(documents::walk(&self.store, changed)?.drops_signatures)
    }

    /// Each document, as it must be with the `changed` layers. Both are listed by their old names.
    pub fn new_documents(
        &self,
        changed: &BTreeMap<PathBuf, NewLayer>,
    ) -> Result<BTreeMap<PathBuf, Vec<Successor>>> {
        let found = documents::walk(&self.store, changed)?;
        let renamed = |(name, all): (&PathBuf, &Vec<Successor>)| {
            Vec::from_iter(all.iter().map(|new| (new.change.rename(name), new.text.clone())))
        };
        let new = NewDocuments(found.successors.iter().flat_map(renamed).collect());
        let check = || {
            let listed = documents::walk(&new, &BTreeMap::new())?.layers;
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
        Ok(found.successors)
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
