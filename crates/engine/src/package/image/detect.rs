//! Tells an image by the names of its files.

use super::documents::{DOCKER_MANIFEST, DOCKER_TAGS, HASH_LEN, INDEX};
use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::package::listing::Listing;
use crate::package::manifest::json;
use crate::package::tar::file::Tar;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// The file that marks an OCI layout.
const LAYOUT: &str = "oci-layout";

fn is_hash(name: &OsStr) -> bool {
    name.len() == HASH_LEN && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit)
}

pub fn is_directory(path: &Path) -> bool {
    path.join(LAYOUT).is_file() && path.join(INDEX).is_file()
}

/// Whether a tar file that begins with this file is likely to be an image.
pub fn may_begin(name: &Path) -> bool {
    [LAYOUT, INDEX, DOCKER_MANIFEST, DOCKER_TAGS].iter().any(|own| name == Path::new(own))
        || name.starts_with("blobs/sha256")
        || name.iter().next().and_then(|top| Path::new(top).file_prefix()).is_some_and(is_hash)
}

fn has_layout(tar: &Listing) -> bool {
    tar.find(LAYOUT).is_some() && tar.find(INDEX).is_some()
}

/// Whether a tar file with these entries may be an image. Docker's manifest is a list.
pub fn may_be_in(tar: &Listing) -> bool {
    has_layout(tar) || tar.find(DOCKER_MANIFEST).is_some_and(|entry| entry.seen.first_byte != Some(b'{'))
}

pub fn is_in(tar: &Tar, work: &Work) -> Result<bool> {
    let is_docker =
        |(_, text): (usize, Mapped)| json(&text).is_ok_and(|images| images[0]["Layers"].is_array());
    Ok(has_layout(&*tar.list(work)?) || tar.manifest(DOCKER_MANIFEST, work)?.is_some_and(is_docker))
}

/// The directories of a package that hold an image, in any form. A layer in there cannot be changed by itself.
#[derive(Debug, Default)]
pub struct Roots {
    with_layout: BTreeSet<PathBuf>,
    with_manifest: BTreeSet<PathBuf>,
    with_hashes: BTreeSet<PathBuf>,
}

impl Roots {
    pub fn add(&mut self, name: &Path) {
        let Some(directory) = name.parent() else { return };
        if name.ends_with(LAYOUT) {
            self.with_layout.insert(directory.into());
        } else if name.ends_with(DOCKER_MANIFEST) {
            self.with_manifest.insert(directory.into());
        } else if name.file_stem().is_some_and(is_hash) {
            self.with_hashes.insert(directory.into());
        }
    }

    pub fn contain(&self, name: &Path) -> bool {
        name.ancestors().any(|directory| {
            self.with_layout.contains(directory)
                || (self.with_manifest.contains(directory) && self.with_hashes.contains(directory))
        })
    }
}

/// Whether a file of this name marks such a directory.
pub fn is_mark(name: &Path) -> bool {
    name.ends_with(LAYOUT) || name.ends_with(DOCKER_MANIFEST)
}
