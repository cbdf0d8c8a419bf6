//! A package that keeps its files in one tar file. Its `Manifest` adds what is particular to its kind.

use super::file::Tar;
use super::reader::Options;
use super::writer::{NewTar, TarWriter};
use crate::base::error::{Error, ErrorKind, Faults, Result};
use crate::base::output::{Finished, Output, Start};
use crate::base::sys::map::Mapped;
use crate::base::work::{Work, into_inner, lock};
use crate::codec::Compression;
use crate::package::format::{
    Accept, Bytes, Destination, Format, Item, NewFile, Placeholder, Properties, Reading, Replacement, Stream,
    Writer, Written,
};
use crate::package::hash::{Algorithm, Hasher, hex};
use crate::package::limits::MOST_FAULTS;
use crate::package::listing::{Entry, Listing, Role};
use crate::package::lists::rows::{Edit, List, Parser, Row};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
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

    /// The texts that are no members and may have a member's digest, such as an install script, with their names.
    fn other_texts(&self, _work: &Work) -> Result<Vec<(PathBuf, Mapped)>> {
        Ok(Vec::new())
    }

    /// The whole package, if the tar file is only a part of it.
    fn outer_file(&self) -> Option<&Mapped> {
        None
    }

    fn is_signed(&self) -> bool {
        false
    }

    /// Makes the whole package from the `new` tar file, and checks that against the updated manifest.
    fn finish(&self, new: NewTar, _changes: &Changes, _destination: &Destination) -> Result<Finished> {
        Ok(new.file)
    }
}

/// A file's new content, as a manifest lists it.
#[derive(Debug, Clone)]
struct NewContent {
    digest: Option<(Algorithm, Vec<u8>)>,
    len: u64,
}

/// How the result differs from the input.
pub struct Changes<'a> {
    pub old: &'a Listing,
    /// By the entry's index. A removed entry has no new content.
    entries: BTreeMap<usize, Option<NewContent>>,
}

impl Changes<'_> {
    /// The new content of a manifest that lies outside the tar file, and that the input has been checked against.
    pub fn update(&self, content: &Mapped, parser: Parser) -> Result<Mapped> {
        let edit = |row: &Row| {
            let name = row.member_name()?;
            if self.entries.get(&self.old.find(&name)?.index).is_some_and(Option::is_none) {
                return Some(Edit::Remove);
            }
            // A symbolic link may be listed with its target's hash and size.
            let new = self.entries.get(&self.old.resolve_file(&name)?.index)?.as_ref()?;
            let (algorithm, digest) = new.digest.as_ref()?;
            Some(Edit::with_digest(row, *algorithm, digest, new.len))
        };
        let edited = List::parse(content, parser)?.edited(|row| Ok(edit(row).unwrap_or(Edit::Keep)))?;
        Ok(edited.map_or_else(|| content.clone(), Mapped::from))
    }
}

/// Checks the files of a `listing` against these rows of the `manifest` of this name.
pub fn check_rows<'a>(rows: impl Iterator<Item = &'a Row>, listing: &Listing, manifest: &str) -> Result<()> {
    let fault = |row: &Row| {
        let name = row.member_name()?;
        let cause = match listing.find_file(&name) {
            // Some tools list symbolic links too.
            Some(entry) if entry.role != Role::File => return None,
            Some(entry) => {
                let has_digest =
                    row.digests.first().is_none_or(|own| Some(hex(&own.digest)) == entry.seen.digest);
                if has_digest && row.size.as_ref().is_none_or(|size| size.value == entry.len) {
                    return None;
                }
                format!("does not match its entry in {manifest}")
            }
            None => format!("is in {manifest}, but not in the package"),
        };
        Some(Error::new(ErrorKind::Damaged, format_args!("{} {cause}", name.display())))
    };
    Faults::from_iter(rows.filter_map(fault).take(MOST_FAULTS)).into_result()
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

    fn other_texts(&self, work: &Work) -> Result<Vec<(PathBuf, Mapped)>> {
        self.manifest.as_ref().map_or(Ok(Vec::new()), |manifest| manifest.other_texts(work))
    }

    fn writer<'a>(&'a self, destination: &'a Destination) -> Result<Box<dyn Writer + 'a>> {
        let start: Start = if self.outer_file().is_some() { &Output::scratch } else { destination.start };
        let tar = TarWriter::new(&self.tar, start, destination.level, destination.work);
        let state = Mutex::new(State { tar, changes: BTreeMap::new() });
        Ok(Box::new(PackageWriter { package: self, destination, state }))
    }
}

/// A stream is written as it is read, up to its first manifest. The rest of it, and any other tar file, is written at the end.
struct PackageWriter<'a> {
    package: &'a TarPackage,
    destination: &'a Destination<'a>,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    tar: TarWriter<'a>,
    changes: BTreeMap<usize, Option<NewContent>>,
}

impl PackageWriter<'_> {
    fn edit(&self, index: usize, headers: Vec<u8>, new: Option<(Mapped, NewContent)>) -> Result<()> {
        let (content, listed) = new.unzip();
        let entries = Vec::from_iter(content.map(Into::into));
        let mut state = lock(&self.state);
        state.changes.insert(index, listed);
        state.tar.edit(index, headers, entries)
    }
}

impl Writer for PackageWriter<'_> {
    fn prepare(&self, item: &Item, new: NewFile) -> Result<Replacement<'_>> {
        let content = new.file.map()?;
        let digest = |hasher: Hasher| {
            Result::Ok((hasher.algorithm(), hasher.digest_of(&content, self.destination.work)?))
        };
        let digest = self.package.hashes().digest.map(digest).transpose()?;
        let listed = NewContent { digest, len: content.len() as u64 };
        let (index, headers) = (item.entry.index, item.headers.clone());
        Ok(Replacement::new(move || self.edit(index, headers, Some((content, listed)))))
    }

    fn postpone(&self, entry: &Entry) {
        lock(&self.state).tar.pause(entry.index);
    }

    fn remove(&self, item: &Item) -> Result<()> {
        self.edit(item.entry.index, item.headers.clone(), None)
    }

    fn copy(&self, bytes: &Bytes) -> Result<()> {
        lock(&self.state).tar.copy(bytes)
    }

    fn finish(self: Box<Self>, old: &Listing, accept: Accept) -> Result<Written> {
        let Self { package, destination, state } = *self;
        let State { tar, changes } = into_inner(state);
        let changes = Changes { old, entries: changes };
        let Some(new) = tar.finish(old, package.hashes())? else { return Ok(Written::default()) };
        let plain_hash = new.listing.plain_hash.clone();
        let file = match &package.manifest {
            Some(manifest) => manifest.finish(new, &changes, destination)?,
            None => new.file,
        };
        Written::propose(NewFile { file, plain_hash }, package.properties().is_signed, accept)
    }
}
