//! A package that keeps its files in one tar file. Its `Manifest` adds what is particular to its kind.

use super::file::Tar;
use super::reader::Options;
use super::writer::{Edits, NewTar, TarWriter};
use crate::base::error::Result;
use crate::base::output::{Finished, Output, Start};
use crate::base::sys::map::Mapped;
use crate::base::work::{Work, into_inner, lock};
use crate::codec::Compression;
use crate::package::format::{
    Accept, Bytes, Destination, Format, Item, NewFile, Placeholder, Properties, Reading, Replacement, Stream,
    Writer, Written,
};
use crate::package::listing::{Entry, Listing, member_name};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub trait Manifest: Send + Sync {
    /// The hashes that `check` needs.
    fn hashes(&self) -> Options;

    /// Whether even a command that only looks at the files checks them.
    fn is_always_checked(&self) -> bool {
        false
    }

    fn check(&self, listing: &Listing) -> Result<()>;

    fn placeholder(&self, _name: &Path) -> Option<&Placeholder> {
        None
    }

    /// The whole package, if the tar file is only a part of it.
    fn outer_file(&self) -> Option<&Mapped> {
        None
    }

    fn is_signed(&self) -> bool {
        false
    }

    /// Updates the lists that lie in the tar file itself, which must then be no stream.
    fn update_within(&self, _changes: &Changes, _work: &Work) -> Result<Edits> {
        Ok(Edits::new())
    }

    /// Makes the whole package from the `new` tar file, and checks that against the updated manifest.
    fn finish(&self, new: NewTar, _changes: &Changes, _destination: &Destination) -> Result<Finished> {
        Ok(new.file)
    }
}

/// A file's new content, as a manifest lists it.
#[derive(Debug, Clone)]
pub struct NewContent {
    pub digest: String,
    pub len: u64,
}

/// How the result differs from the input.
pub struct Changes<'a> {
    pub old: &'a Listing,
    /// By the entry's index. A removed entry has no new content.
    entries: BTreeMap<usize, Option<NewContent>>,
}

impl Changes<'_> {
    /// Whether the entry that a manifest calls `name` has been removed.
    pub fn has_lost(&self, name: &[u8]) -> bool {
        self.old
            .find(member_name(name))
            .is_some_and(|entry| matches!(self.entries.get(&entry.index), Some(None)))
    }

    pub fn new_content(&self, entry: &Entry) -> Option<&NewContent> {
        self.entries.get(&entry.index)?.as_ref()
    }
}

pub struct TarPackage {
    pub tar: Arc<Tar>,
    pub manifest: Option<Box<dyn Manifest>>,
}

impl TarPackage {
    pub fn with(tar: Arc<Tar>, manifest: impl Manifest + 'static) -> Box<dyn Format> {
        Box::new(Self { tar, manifest: Some(Box::new(manifest)) })
    }

    fn hashes(&self) -> Options {
        self.manifest.as_ref().map(|manifest| manifest.hashes()).unwrap_or_default()
    }

    fn outer_file(&self) -> Option<&Mapped> {
        self.manifest.as_ref()?.outer_file()
    }
}

impl Format for TarPackage {
    fn properties(&self) -> Properties {
        Properties {
            len: self.outer_file().unwrap_or(&self.tar.bytes).len() as u64,
            compression: Some(self.tar.compression.clone()).filter(|own| *own != Compression::None),
            is_signed: self.manifest.as_ref().is_some_and(|manifest| manifest.is_signed()),
            is_generic: self.manifest.is_none(),
            is_always_checked: self.manifest.as_ref().is_some_and(|manifest| manifest.is_always_checked()),
            ..Properties::default()
        }
    }

    fn stream(&self, reading: Reading) -> Result<Option<Box<dyn Stream>>> {
        if !self.tar.is_stream() {
            return Ok(None);
        }
        let hashes = if reading.checks { self.hashes() } else { Options::default() };
        let options = Options { wants: Some(reading.wants), quick_hashes: reading.checks, ..hashes };
        Ok(Some(Box::new(self.tar.reader(options)?)))
    }

    fn list(&self, work: &Work) -> Result<Arc<Listing>> {
        self.tar.list(work)
    }

    fn content(&self, entry: &Entry, work: &Work) -> Result<Mapped> {
        self.tar.content(entry, work)
    }

    fn unpacked_stream(&self) -> Option<Mapped> {
        self.tar.plain()
    }

    fn check(&self, listing: &Listing, work: &Work) -> Result<()> {
        match &self.manifest {
            Some(manifest) if self.tar.is_stream() => manifest.check(listing),
            Some(manifest) => manifest.check(&self.tar.reader(self.hashes())?.drain(work)?),
            None => Ok(()),
        }
    }

    fn placeholder(&self, name: &Path) -> Option<&Placeholder> {
        self.manifest.as_ref()?.placeholder(name)
    }

    fn writer<'a>(&'a self, destination: &'a Destination) -> Result<Box<dyn Writer + 'a>> {
        let start: Start = if self.outer_file().is_some() { &Output::scratch } else { destination.start };
        let tar = TarWriter::new(&self.tar, start, destination.level, destination.work);
        let state = Mutex::new(State { tar, edits: Edits::new(), changes: BTreeMap::new() });
        Ok(Box::new(PackageWriter { package: self, destination, state }))
    }
}

/// A stream is written as it is read. Any other tar file is written at the end, so that a list in it can be updated
/// wherever it lies.
struct PackageWriter<'a> {
    package: &'a TarPackage,
    destination: &'a Destination<'a>,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    tar: TarWriter<'a>,
    edits: Edits,
    changes: BTreeMap<usize, Option<NewContent>>,
}

impl PackageWriter<'_> {
    fn edit(&self, index: usize, headers: Vec<u8>, new: Option<(Mapped, NewContent)>) -> Result<()> {
        let (content, listed) = new.unzip();
        let entries = Vec::from_iter(content.map(Into::into));
        let mut state = lock(&self.state);
        state.changes.insert(index, listed);
        if self.package.tar.is_stream() {
            return state.tar.edit(index, headers, &entries);
        }
        state.edits.insert(index, entries);
        Ok(())
    }
}

impl Writer for PackageWriter<'_> {
    fn prepare(&self, item: &Item, new: NewFile) -> Result<Replacement<'_>> {
        let content = new.file.map()?;
        let digest = self.package.hashes().digest.map(|hash| hash.of(&content, self.destination.work));
        let listed =
            NewContent { digest: digest.transpose()?.unwrap_or_default(), len: content.len() as u64 };
        let (index, headers) = (item.entry.index, item.headers.clone());
        Ok(Replacement::new(move || self.edit(index, headers, Some((content, listed)))))
    }

    fn remove(&self, item: &Item) -> Result<()> {
        self.edit(item.entry.index, item.headers.clone(), None)
    }

    fn copy(&self, bytes: &Bytes) -> Result<()> {
        lock(&self.state).tar.copy(bytes)
    }

    fn finish(self: Box<Self>, old: &Listing, accept: Accept) -> Result<Written> {
        let Self { package, destination, state } = *self;
        let State { tar, mut edits, changes } = into_inner(state);
        let changes = Changes { old, entries: changes };
        if let Some(manifest) = package.manifest.as_ref().filter(|_| !edits.is_empty()) {
            edits.extend(manifest.update_within(&changes, destination.work)?);
        }
        let hashes = package.hashes();
        let new = if package.tar.is_stream() { tar.finish(old, hashes) } else { tar.apply(&edits, hashes) };
        let Some(new) = new? else { return Ok(Written::default()) };
        let plain_hash = new.listing.plain_hash.clone();
        let file = match &package.manifest {
            Some(manifest) => manifest.finish(new, &changes, destination)?,
            None => new.file,
        };
        Written::propose(NewFile { file, plain_hash }, package.properties().is_signed, accept)
    }
}
