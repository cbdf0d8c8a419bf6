//! The symbolic links that lead out of a directory, as uv, Nix and Bazel make them. What is behind one is never changed.

use super::listing::Listing;
use crate::base::sys::map::Mapped;
use crate::host::Host;
use crate::host::file_kind::FileKind;
use std::fs;
use std::path::{Path, PathBuf};

/// The links under `root` that lead out of it, to something that may hold device code.
pub fn find(root: &Path, listing: &Listing) -> Vec<PathBuf> {
    let real_root = fs::canonicalize(root).unwrap_or(root.into());
    let leads_out = |link: &&PathBuf| {
        // In a staged tree, an absolute link means what it will once that is installed.
        if listing.resolve(link).is_some_and(|end| listing.find(end).is_some()) {
            return false;
        }
        match fs::canonicalize(root.join(link)) {
            Ok(target) => !target.starts_with(&real_root) && may_hold_code(&target, link),
            Err(error) => error.kind() == std::io::ErrorKind::PermissionDenied,
        }
    };
    listing.links().map(|(link, _)| &link.name).filter(leads_out).cloned().collect()
}

/// A store names its files by their hashes, so the link's `name` counts as well as the target's own.
fn may_hold_code(target: &Path, name: &Path) -> bool {
    let Ok(metadata) = fs::metadata(target) else { return true };
    // Devices and the files in /proc have no length, and cannot be mapped.
    if metadata.is_dir() || metadata.len() == 0 {
        return metadata.is_dir();
    }
    let Ok(bytes) = Mapped::open(target) else { return true };
    match FileKind::of(&bytes, name) {
        FileKind::Host => {
            !Host::from_map(&bytes).is_ok_and(|host| host.containers.is_empty() && host.skipped.is_empty())
        }
        kind => kind.may_hold_code() || FileKind::of(&bytes, target).may_hold_code(),
    }
}
