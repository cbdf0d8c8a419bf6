//! Tells an image by the names of its files.

use super::documents::{DOCKER_TAGS, HASH_LEN, INDEX};
use super::mark::{DOCKER_MANIFEST, LAYOUT};
use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::host::file_kind::{FileKind, Unread};
use crate::package::json;
use crate::package::listing::Listing;
use crate::package::tar::file::Tar;
use std::ffi::OsStr;
use std::path::Path;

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

/// Whether a tar file with these entries may be an image.
pub fn may_be_in(tar: &Listing) -> bool {
    has_layout(tar)
        || tar
            .find(DOCKER_MANIFEST)
            .is_some_and(|entry| entry.seen.kind == Some(FileKind::Unread(Unread::PartOfImage)))
}

pub fn is_in(tar: &Tar, work: &Work) -> Result<bool> {
    let is_docker =
        |(_, text): (usize, Mapped)| json::parse(&text).is_ok_and(|images| images[0]["Layers"].is_array());
    let listing = tar.list(work)?;
    if !may_be_in(&listing) {
        return Ok(false);
    }
    Ok(has_layout(&listing) || tar.manifest(DOCKER_MANIFEST, work)?.is_some_and(is_docker))
}
