//! Decides how a member is treated, from its own kind and from the names around it.

use super::image::mark::has_name_of_mark;
use super::limits::MAX_DEPTH;
use super::listing::{Entry, Listing};
use super::open::Package;
use crate::base::glob::Glob;
use crate::host::file_kind::{FileKind, Unread};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// A zip or tar file with one of these at its top has checksums, signatures or alignments that are not updated here.
const UNKNOWN_MANIFESTS: [&str; 6] =
    ["checksums.yaml.gz", "AppxBlockMap.xml", ".PKGINFO", "AndroidManifest.xml", "+MANIFEST", "+CONTENTS"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Treatment {
    pub kind: FileKind,
    /// Whether the user has said to leave it alone. A file has one content, so a pattern for any of its names counts.
    pub is_excluded: bool,
    /// Whether its package has a manifest that cannot be updated.
    pub is_read_only: bool,
}

impl Treatment {
    /// That of a file with no device code, and of anything that is no file.
    pub const OTHER: Self = Self { kind: FileKind::Other, is_excluded: false, is_read_only: false };
}

/// What the entries so far have shown.
pub struct Rules<'a> {
    package: &'a Package,
    exclude: &'a [Glob],
    pub is_read_only: bool,
    /// The directories that hold an image. A layer in there cannot be changed by itself.
    images: HashSet<PathBuf>,
}

impl<'a> Rules<'a> {
    pub fn new(package: &'a Package, exclude: &'a [Glob], listing: &Listing) -> Self {
        let mut rules = Self { package, exclude, is_read_only: false, images: HashSet::new() };
        listing.entries.iter().for_each(|entry| rules.add(entry));
        rules
    }

    pub fn add(&mut self, entry: &Entry) {
        if has_name_of_mark(&entry.name)
            && matches!(self.package.kind(entry), Ok(FileKind::Unread(Unread::PartOfImage)))
        {
            self.images.extend(entry.name.parent().map(PathBuf::from));
        }
        self.is_read_only |= self.package.properties().is_generic
            && UNKNOWN_MANIFESTS.iter().any(|name| entry.name == Path::new(name));
    }

    pub fn excludes(&self, names: &[PathBuf]) -> bool {
        names.iter().any(|name| self.package.excludes(self.exclude, name))
    }

    /// How a regular file with these `names` is treated, if its first bytes say that it is of this `kind`.
    pub fn treatment(&self, names: &[PathBuf], kind: FileKind) -> Treatment {
        let is_in_image = || names[0].ancestors().any(|directory| self.images.contains(directory));
        let kind = match kind {
            FileKind::Text | FileKind::Other => return Treatment { kind, ..Treatment::OTHER },
            FileKind::Package | FileKind::Unread(_) if is_in_image() => FileKind::Unread(Unread::PartOfImage),
            FileKind::Package if self.package.depth_within() > MAX_DEPTH => FileKind::Unread(Unread::TooDeep),
            kind => kind,
        };
        Treatment { kind, is_excluded: self.excludes(names), is_read_only: self.is_read_only }
    }
}
