//! A regular file of a package, as a command meets it.

use super::format::{Item, Placeholder};
use super::listing::{Entry, Listing, Role};
use super::open::{Address, Node, Package};
use super::rules::Treatment;
use crate::base::error::{Context, Result};
use crate::base::glob::Glob;
use crate::base::output::Attributes;
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::host::file_kind::{FileKind, Unread};
use crate::host::skipped::Skipped;
use std::path::PathBuf;

pub struct Member<'a> {
    pub package: &'a Package,
    pub item: Item,
    pub treatment: Treatment,
    /// Whether the writer is told to remove it, whatever the command answers.
    pub is_removed: bool,
}

/// What a member turns out to be.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    Node(&'a Node),
    /// It may hold device code, but is not read.
    Unread(Unread),
    Other,
}

impl Package {
    /// Says in an error which entry is at fault.
    pub fn blame<T>(&self, entry: &Entry, result: Result<T>) -> Result<T> {
        match self.format().path_on_disk(entry) {
            Some(path) => result.in_file(&path),
            None => result.at(entry.name.display()),
        }
    }

    /// What a listed entry is, by its name and its first bytes.
    pub fn kind(&self, entry: &Entry) -> Result<FileKind> {
        if entry.role != Role::File {
            return Ok(FileKind::Other);
        }
        self.format().kind(entry)
    }

    /// The content of a regular file that `list` has given.
    pub fn content(&self, entry: &Entry, work: &Work) -> Result<Mapped> {
        self.format().content(entry, work)
    }

    /// What may hold device code and is met by no walk, by its path in this package.
    pub fn unopened(&self, listing: &Listing, exclude: &[Glob]) -> Vec<Skipped> {
        let mut all = self.format().unopened();
        all.extend(listing.has_trailer.then(|| Skipped::new("", Unread::AfterTar)));
        for skipped in all.iter_mut().filter(|skipped| self.excludes(exclude, &skipped.path)) {
            skipped.what = Unread::Excluded.describe();
        }
        all
    }

    /// The texts that are no members, with their names.
    pub(super) fn other_texts(&self, work: &Work) -> Result<Vec<(PathBuf, Mapped)>> {
        self.format().other_texts(work)
    }

    /// All uncompressed bytes of a stream that has been unpacked, and so does not go by in a walk.
    pub fn unpacked_stream(&self) -> Option<Mapped> {
        self.format().unpacked_stream()
    }
}

impl Member<'_> {
    /// Its path in the input.
    pub fn path(&self) -> PathBuf {
        self.package.path.join(&self.item.entry.name)
    }

    pub fn address(&self) -> Address {
        self.package.address().of_member(&self.item.entry)
    }

    /// Whether its bytes lie in the input as they are.
    pub(super) fn is_on_disk(&self) -> bool {
        self.package.is_on_disk
            && self.package.properties().compression.is_none()
            && !self.item.entry.is_deflated
    }

    pub fn bytes(&self, work: &Work) -> Result<Mapped> {
        match &self.item.content {
            Some(content) => Ok(content.clone()),
            None => self.package.content(&self.item.entry, work),
        }
    }

    /// Whether an extended attribute signs its content.
    pub fn is_signed(&self) -> bool {
        let path = self.package.format().path_on_disk(&self.item.entry);
        self.item.entry.seen.is_signed
            || path.is_some_and(|path| Attributes::of(&path).is_ok_and(|own| own.is_signed()))
    }

    pub fn placeholder(&self) -> Option<&Placeholder> {
        self.item.names.iter().find_map(|name| self.package.format().placeholder(name))
    }

    /// Opens it, whether or not it is excluded, and shows it to `see`.
    pub fn open<T>(&self, work: &Work, see: impl FnOnce(Content) -> Result<T>) -> Result<T> {
        let entry = &self.item.entry;
        let package = match self.treatment.kind {
            FileKind::Host => return see(Content::Node(&Node::File(self.bytes(work)?))),
            FileKind::Unread(what) => return see(Content::Unread(what)),
            FileKind::Text | FileKind::Other => return see(Content::Other),
            FileKind::Package => {
                let bytes = self.bytes(work)?;
                match self.package.format().open_member(entry, &bytes, work)? {
                    Some(format) => Some(Package::new(format)),
                    None => Package::open_member(&entry.name, bytes, work)?,
                }
            }
        };
        let Some(mut package) = package else { return see(Content::Unread(Unread::UnreadablePackage)) };
        package.path = self.path();
        package.position = [&self.package.position[..], &[entry.index]].concat();
        package.is_layer = self.package.properties().has_layers;
        package.is_on_disk = self.is_on_disk();
        package.depth = self.package.depth_within();
        see(Content::Node(&Node::Package(Box::new(package))))
    }
}
