//! What every kind of package gives to the walk: its entries, and a writer for the result.

use super::listing::{Entry, Listing};
use super::merged::Stack;
use super::unlink::NotRemoved;
use crate::base::error::{Result, fail};
use crate::base::output::{Finished, Output, Start};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::{Compression, Level};
use crate::host::file_kind::FileKind;
use crate::host::skipped::Skipped;
use crate::report::notes::Note;
use crate::report::reason::Reason;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub trait Format: Send + Sync {
    fn properties(&self) -> Properties;

    /// Begins to read the entries in their order, if there is no cheaper way to them.
    fn stream(&self, _reading: Reading) -> Result<Option<Box<dyn Stream>>> {
        Ok(None)
    }

    /// All entries. A stream is unpacked into a temporary file for this, and is no longer a stream afterward.
    fn list(&self, work: &Work) -> Result<Arc<Listing>>;

    /// What a regular file is, by its name and its first bytes.
    fn kind(&self, entry: &Entry) -> Result<FileKind> {
        Ok(entry.seen.kind.unwrap_or(FileKind::Other))
    }

    /// The content of a regular file that `list` has given.
    fn content(&self, entry: &Entry, work: &Work) -> Result<Mapped>;

    /// All uncompressed bytes of a stream that `list` has unpacked.
    fn unpacked_stream(&self) -> Option<Mapped> {
        None
    }

    /// Opens a member that is a package, if only this package knows how to.
    fn open_member(
        &self,
        _entry: &Entry,
        _content: &Mapped,
        _work: &Work,
    ) -> Result<Option<Box<dyn Format>>> {
        Ok(None)
    }

    /// What may hold device code and is no regular file among its entries, so that no walk meets it.
    fn unopened(&self) -> Vec<Skipped> {
        Vec::new()
    }

    /// Checks one entry against the package's checksums. `content` is given if it has been read already.
    fn check_entry(&self, _entry: &Entry, _content: Option<&Mapped>, _work: &Work) -> Result<()> {
        Ok(())
    }

    /// Checks the `listing` against the package's manifest.
    fn check(&self, _listing: &Listing, _work: &Work) -> Result<()> {
        Ok(())
    }

    /// The text in a file that the installer replaces.
    fn placeholder(&self, _name: &Path) -> Option<&Placeholder> {
        None
    }

    /// Where an entry lies, if it is a file of its own.
    fn path_on_disk(&self, _entry: &Entry) -> Option<PathBuf> {
        None
    }

    /// The texts that are no members and may have a member's digest, such as an install script, with their names.
    fn other_texts(&self, _work: &Work) -> Result<Vec<(PathBuf, Mapped)>> {
        Ok(Vec::new())
    }

    /// The indices of the members that sign it, and that a changed package lacks.
    fn signatures(&self) -> BTreeSet<usize> {
        BTreeSet::new()
    }

    /// The images that its members are the layers of.
    fn stacks(&self) -> &[Stack] {
        &[]
    }

    /// Begins a new version of the package.
    fn writer<'a>(&'a self, destination: &'a Destination) -> Result<Box<dyn Writer + 'a>>;
}

#[derive(Debug, Clone, Default)]
pub struct Properties {
    /// The bytes that it takes on disk.
    pub len: u64,
    pub storage: Storage,
    /// The compression of all entries together, if they have one.
    pub compression: Option<Compression>,
    pub is_signed: bool,
    /// Whether even a command that only looks at its files checks them.
    pub is_always_checked: bool,
    /// Whether its installer refuses a file that does not match the manifest, so that this is never harmless.
    pub is_checked_on_install: bool,
    /// Whether its members are layers, which are unpacked too when it is installed.
    pub has_layers: bool,
    /// Whether it is a plain zip or tar file, and so may be a kind of package that is not known here.
    pub is_generic: bool,
    /// Whether its members are stored apart, so that some can be read before the rest at little cost.
    pub has_random_access: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Storage {
    #[default]
    File,
    /// A directory whose files belong together, and are replaced all at once.
    Tree,
    /// A directory whose files are replaced one by one. A bad file does not stop the others.
    SeparateFiles,
}

/// What a pass needs from a stream.
#[derive(Debug, Clone, Copy)]
pub struct Reading {
    /// Whether the content of a regular file of this name and kind is needed.
    pub wants: fn(&Path, FileKind) -> bool,
    /// Whether the package will be checked or rewritten, for which its entries are hashed.
    pub checks: bool,
}

pub trait Stream: Send {
    fn next(&mut self, work: &Work) -> Result<Option<Piece>>;

    /// The entries so far. Their sizes in the package, and their hashes, are known once their bytes have gone by.
    fn listing(&self) -> &Listing;

    fn into_listing(self: Box<Self>) -> Listing;
}

/// A stream gives each entry, and then the bytes that the entry consists of.
pub enum Piece {
    Entry(Box<Item>),
    Bytes(Bytes),
}

/// An entry as a pass meets it.
#[derive(Debug, Default)]
pub struct Item {
    pub entry: Entry,
    /// Its own name, and those of the hard links to it that are known so far.
    pub names: Vec<PathBuf>,
    /// Its headers, if it comes from a stream.
    pub headers: Vec<u8>,
    pub content: Option<Mapped>,
}

/// Some of a stream's uncompressed bytes.
#[derive(Debug)]
pub struct Bytes {
    /// The index of the entry that they belong to. The bytes that end the stream have none.
    pub entry: Option<usize>,
    pub offset: u64,
    pub plain: Mapped,
    /// About how many bytes of the package they take.
    pub stored: u64,
}

/// Text that an installer replaces by the directory that it installs to.
#[derive(Debug)]
pub struct Placeholder {
    pub text: String,
    /// Whether the package lists the places of the text too.
    pub has_offsets: bool,
}

impl Placeholder {
    /// How often the text occurs in `bytes`.
    pub fn count(&self, bytes: &[u8]) -> usize {
        memchr::memmem::find_iter(bytes, &self.text).count()
    }

    /// Whether the installer would do to a file's `new` content what it does to its `old`. It would not if the text is
    /// in device code, where compression hides it.
    pub fn survives(&self, old: &Mapped, new: &Mapped) -> bool {
        let counts = [old, new].map(|content| {
            let count = self.count(content);
            content.release(content);
            count
        });
        !self.has_offsets && counts[0] == counts[1]
    }
}

/// Where and how a result is written.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    /// Begins the result, if that is one file.
    pub start: Start<'a>,
    /// The path that the user gave for the result.
    pub path: &'a Path,
    pub dry_run: bool,
    pub level: Level,
    /// What an image is to say of the shrink, if anything.
    pub recorded_flags: Option<&'a str>,
    pub work: &'a Work,
}

/// A new file that has been checked, and waits for its place.
#[derive(Debug)]
pub struct NewFile {
    pub file: Finished,
    /// For a compressed layer, the SHA-256 of its uncompressed bytes.
    pub plain_hash: Option<String>,
}

/// A new file that is ready to take the place of an old one. Dropping it changes nothing.
pub struct Replacement<'a> {
    /// The bytes that it would take in the package, if members are compressed one by one.
    pub stored: Option<u64>,
    /// Why it must not be applied.
    pub obstacle: Option<Reason>,
    pub apply: Box<dyn FnOnce() -> Result<Vec<Note>> + Send + 'a>,
}

impl<'a> Replacement<'a> {
    pub fn new(apply: impl FnOnce() -> Result<()> + Send + 'a) -> Self {
        Self { stored: None, obstacle: None, apply: Box::new(|| apply().map(|()| Vec::new())) }
    }
}

/// What a changed package is like, before it is kept.
#[derive(Debug, Clone, Copy)]
pub struct Proposal {
    pub len: u64,
    /// Whether the input has a signature that the result lacks.
    pub drops_signature: bool,
}

/// Says whether to keep a changed package.
pub type Accept<'a> = &'a mut dyn FnMut(Proposal) -> Result<bool>;

/// What a writer ends with.
#[derive(Debug, Default)]
pub struct Written {
    /// The result, if it is one file, has changed, and was accepted.
    pub new: Option<NewFile>,
    /// The notes on entries, by name.
    pub notes: Vec<(PathBuf, Note)>,
    /// What is still there, in a directory that has changed all the same.
    pub not_removed: Vec<NotRemoved>,
}

/// Each entry is kept, replaced or removed. Those of a stream come in their order, with the stream's bytes between.
pub trait Writer: Sync {
    /// Begins the new content of an entry.
    fn start(&self, _entry: &Entry) -> Result<Output> {
        Output::scratch()
    }

    /// Does the slow part of replacing an entry. Several threads may call this at once.
    fn prepare(&self, item: &Item, new: NewFile) -> Result<Replacement<'_>>;

    /// `was_opened` says whether anything was concluded from the entry's content.
    fn keep(&self, _item: &Item, _was_opened: bool) -> Result<Vec<Note>> {
        Ok(Vec::new())
    }

    /// Fails if one of the entries at these indices cannot be removed. It is called before anything is written.
    fn check_removable(&self, _entries: &BTreeSet<usize>) -> Result<()> {
        Ok(())
    }

    /// Says, in its turn, that an entry which is kept may still be replaced after the walk.
    fn postpone(&self, _entry: &Entry) {}

    fn remove(&self, item: &Item) -> Result<()>;

    /// Replaces some `files` in a layer after the walk, whether or not that has been replaced itself.
    fn amend(&self, _layer: &Entry, _files: BTreeMap<PathBuf, Mapped>) -> Result<()> {
        fail!(Unsupported, "it has no layers")
    }

    fn copy(&self, _bytes: &Bytes) -> Result<()> {
        Ok(())
    }

    /// Updates the manifest, and reads the result back. `old` lists the input.
    fn finish(self: Box<Self>, old: &Listing, accept: Accept) -> Result<Written>;
}

impl Written {
    /// The end of a writer whose result is one file.
    pub fn propose(new: NewFile, drops_signature: bool, accept: Accept) -> Result<Self> {
        if !accept(Proposal { len: new.file.map()?.len() as u64, drops_signature })? {
            return Ok(Self::default());
        }
        new.file.sync()?;
        Ok(Self { new: Some(new), ..Self::default() })
    }
}
