//! An image as a package, and a layer as a package within it.

use super::layout::{Image, Store};
use super::writer::ImageWriter;
use crate::base::error::{Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::Compression;
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::directory::Directory;
use crate::package::format::{Destination, Format, Properties, Storage, Writer};
use crate::package::hash::Hasher;
use crate::package::listing::{Entry, Listing};
use crate::package::merged::Stack;
use crate::package::tar::file::Tar;
use crate::package::tar::package::{Manifest, TarPackage};
use crate::package::tar::reader::Options;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub fn from_directory(path: &Path) -> Result<Box<dyn Format>> {
    Ok(Box::new(Image::new(Store::Directory(Directory::open(path)?))?))
}

pub fn from_tar(tar: Arc<Tar>, work: &Work) -> Result<Box<dyn Format>> {
    let listing = tar.list(work)?;
    Ok(Box::new(Image::new(Store::Tarball(tar, listing))?))
}

impl Format for Image {
    fn properties(&self) -> Properties {
        Properties {
            len: self.len,
            storage: if let Store::Directory(_) = self.store { Storage::Tree } else { Storage::File },
            is_signed: self.has_signatures,
            has_layers: true,
            ..Properties::default()
        }
    }

    fn list(&self, _work: &Work) -> Result<Arc<Listing>> {
        Ok(self.listing.clone())
    }

    fn content(&self, entry: &Entry, _work: &Work) -> Result<Mapped> {
        let name = &self.layers[entry.index].name;
        let Some(content) = self.store.content(name)? else {
            fail!(Damaged, "the layer {} is missing", name.display())
        };
        Ok(content)
    }

    fn open_member(&self, entry: &Entry, content: &Mapped, work: &Work) -> Result<Option<Box<dyn Format>>> {
        let layer = &self.layers[entry.index];
        let stored = (Hasher::sha256().of(content, work)?, content.len() as u64);
        if layer.listed.iter().any(|listed| listed.stored.as_ref().is_some_and(|listed| *listed != stored)) {
            fail!(Damaged, "{} does not have the digest and size in its manifest", layer.name.display());
        }
        let hash = layer.hash.get_or_init(|| stored.0);
        let tar = Tar::new(content.clone());
        let manifest = DiffIds {
            name: layer.name.clone(),
            listed: layer.listed.iter().map(|listed| listed.plain_hash.clone()).collect(),
            known: (tar.compression == Compression::None).then(|| hash.clone()),
        };
        Ok(Some(TarPackage::with(Arc::new(tar), manifest)))
    }

    fn unopened(&self) -> Vec<Skipped> {
        self.unopened.iter().map(|name| Skipped::new(name, Unread::OtherBlob)).collect()
    }

    fn other_texts(&self, _work: &Work) -> Result<Vec<(PathBuf, Mapped)>> {
        Ok(self
            .settings
            .iter()
            .map(|(name, text)| (name.clone(), text.clone().into_bytes().into()))
            .collect())
    }

    fn stacks(&self) -> &[Stack] {
        &self.stacks
    }

    fn writer<'a>(&'a self, destination: &'a Destination) -> Result<Box<dyn Writer + 'a>> {
        Ok(Box::new(ImageWriter::new(self, destination)?))
    }
}

/// What an image's configurations say of a layer: the SHA-256 of its uncompressed bytes.
struct DiffIds {
    name: PathBuf,
    listed: Vec<String>,
    /// That of an uncompressed layer is its digest, and is not computed again.
    known: Option<String>,
}

impl Manifest for DiffIds {
    fn hashes(&self) -> Options {
        Options { plain_hash: self.known.is_none(), ..Options::default() }
    }

    fn is_always_checked(&self) -> bool {
        true
    }

    fn check(&self, listing: &Listing) -> Result<()> {
        let hash = self.known.as_ref().or(listing.plain_hash.as_ref());
        if self.listed.iter().any(|listed| Some(listed) != hash) {
            fail!(Damaged, "{} does not have the diff ID in its configuration", self.name.display());
        }
        Ok(())
    }
}
