//! A directory as a package. Its files are replaced in place or in a copy, one by one, and its links are kept.

use super::format::{
    Accept, Destination, Format, Item, NewFile, Properties, Replacement, Storage, Writer, Written,
};
use super::limits::MAX_DIRECTORIES;
use super::listing::{Entry, Listing, Role};
use super::placement::Placement;
use super::{kind, links_out, unlink};
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Output, Stamp, is_same_file, mirror, temporary};
use crate::base::sys::map::Mapped;
use crate::base::sys::os;
use crate::base::work::{Work, into_inner, lock};
use crate::host::file_kind::{FileKind, Unread, has_extension};
use crate::host::skipped::Skipped;
use crate::report::notes::Note;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use walkdir::WalkDir;

pub struct Directory {
    pub root: PathBuf,
    /// Everything under the root, in the order of the names. Links are not followed.
    pub listing: Arc<Listing>,
    /// That of each entry, from before any file was opened.
    metadata: Vec<Metadata>,
    links_out: OnceLock<Vec<PathBuf>>,
}

impl Directory {
    pub fn open(root: &Path) -> Result<Self> {
        let real_root = fs::canonicalize(root).in_file(root)?;
        let mut listing = Listing::default();
        let mut all_metadata = Vec::new();
        let mut first_names = BTreeMap::new();
        for found in WalkDir::new(root).min_depth(1).sort_by_file_name() {
            let found = found.or_else(|error| {
                let path = error.path().unwrap_or(root).to_owned();
                Err(error.into_io_error().unwrap_or(NotFound.into())).in_file(&path)
            })?;
            let path = found.path();
            let metadata = fs::symlink_metadata(path).in_file(path)?;
            if metadata.is_dir() && found.depth() > MAX_DIRECTORIES {
                fail!(Limit, "directories nest more than {MAX_DIRECTORIES} deep");
            }
            let name = PathBuf::from(path.strip_prefix(root).unwrap_or(path));
            let mut entry = Entry { name: name.clone(), role: Role::Other, ..Entry::default() };
            if metadata.is_symlink() {
                let text = fs::read_link(path).in_file(path)?;
                let own = text.strip_prefix(&real_root).map(|own| Path::new("/").join(own));
                entry.role = Role::SymbolicLink(own.unwrap_or(text));
            } else if metadata.is_file() {
                let first = os::identity(&metadata).map(|file| &*first_names.entry(file).or_insert(name));
                match first.filter(|&first| *first != entry.name) {
                    Some(first) => entry.role = Role::HardLink(first.clone()),
                    None => {
                        (entry.role, entry.len, entry.stored) = (Role::File, metadata.len(), metadata.len())
                    }
                }
            }
            listing.push(entry);
            all_metadata.push(metadata);
        }
        Ok(Self {
            root: root.into(),
            listing: Arc::new(listing),
            metadata: all_metadata,
            links_out: OnceLock::new(),
        })
    }

    fn entries(&self) -> impl DoubleEndedIterator<Item = (&PathBuf, &Metadata)> {
        self.listing.entries.iter().map(|entry| &entry.name).zip(&self.metadata)
    }

    /// Creates the copy, with its directories and symbolic links.
    fn begin_copy(&self, output: &Path) -> Result<()> {
        // The output may not exist yet.
        let nearest = std::path::absolute(output)?.ancestors().find_map(|path| fs::canonicalize(path).ok());
        let real = fs::canonicalize(&self.root)?;
        if nearest.is_some_and(|nearest| nearest.starts_with(&real))
            || fs::canonicalize(output).is_ok_and(|output| real.starts_with(output))
        {
            fail!(Request, "the output directory lies inside it, or holds it");
        }
        fs::create_dir_all(output).in_file(output)?;
        for (name, metadata) in self.entries() {
            let to = output.join(name);
            // A link that an earlier run left must not lead this one's writes elsewhere.
            if to.is_symlink() {
                fs::remove_file(&to).in_file(&to)?;
            }
            if metadata.is_dir() {
                fs::create_dir_all(&to).in_file(&to)?;
            } else if metadata.is_symlink() {
                mirror::symbolic_link(&self.root.join(name), metadata, &to)?;
            }
        }
        Ok(())
    }
}

impl Format for Directory {
    fn properties(&self) -> Properties {
        let len = self.listing.files().map(|file| file.len).sum();
        Properties { len, storage: Storage::SeparateFiles, has_random_access: true, ..Properties::default() }
    }

    fn list(&self, _work: &Work) -> Result<Arc<Listing>> {
        Ok(self.listing.clone())
    }

    fn kind(&self, entry: &Entry) -> Result<FileKind> {
        // A damaged wheel is an error, and no file of another kind.
        if has_extension(&entry.name, "whl") {
            return Ok(FileKind::Package);
        }
        Ok(kind::of_member(&Mapped::open(&self.root.join(&entry.name))?, &entry.name, entry.len))
    }

    fn content(&self, entry: &Entry, _work: &Work) -> Result<Mapped> {
        Mapped::open(&self.root.join(&entry.name))
    }

    fn unopened(&self) -> Vec<Skipped> {
        let links = self.links_out.get_or_init(|| links_out::find(&self.root, &self.listing));
        links.iter().map(|link| Skipped::new(link, Unread::LinkOut)).collect()
    }

    fn path_on_disk(&self, entry: &Entry) -> Option<PathBuf> {
        Some(self.root.join(&entry.name))
    }

    fn writer<'a>(&'a self, destination: &'a Destination) -> Result<Box<dyn Writer + 'a>> {
        let is_copy = !destination.dry_run && !is_same_file(&self.root, destination.path);
        if is_copy {
            self.begin_copy(destination.path)?;
        }
        Ok(Box::new(DirectoryWriter { directory: self, destination, is_copy, removed: Mutex::default() }))
    }
}

struct DirectoryWriter<'a> {
    directory: &'a Directory,
    destination: &'a Destination<'a>,
    /// Whether the output is another directory, and is to be written.
    is_copy: bool,
    removed: Mutex<BTreeSet<PathBuf>>,
}

impl DirectoryWriter<'_> {
    /// What was concluded from a file holds only if it has not changed since it was listed.
    fn placement(&self, entry: &Entry, was_opened: bool) -> Result<Placement> {
        let Destination { path, dry_run, work, .. } = *self.destination;
        let from = self.directory.root.join(&entry.name);
        let names = self.directory.listing.names(entry).len();
        let mut placement =
            Placement::new(&from, &path.join(&entry.name), dry_run, work)?.in_directory(names);
        if was_opened {
            placement.stamp = Stamp::of(&self.directory.metadata[entry.index]);
            placement.check_unchanged()?;
        }
        Ok(placement)
    }

    /// Points a file's other names at the result.
    fn link(&self, names: &[PathBuf], placement: &Placement) -> Result<()> {
        for other in names[1..].iter().map(|name| self.destination.path.join(name)) {
            // In place, a name that has been given to another file in the meantime stays that file's.
            if self.is_copy || (!self.destination.dry_run && placement.stamp.is_at(&other)) {
                mirror::hard_link(&placement.output, &other)?;
            }
        }
        Ok(())
    }
}

impl Writer for DirectoryWriter<'_> {
    fn start(&self, entry: &Entry) -> Result<Output> {
        self.placement(entry, false)?.start()
    }

    fn prepare(&self, item: &Item, new: NewFile) -> Result<Replacement<'_>> {
        let placement = Arc::new(self.placement(&item.entry, true)?);
        let Replacement { stored, obstacle, apply } = placement.clone().prepare(new)?;
        let names = item.names.clone();
        let apply = move || apply().and_then(|notes| self.link(&names, &placement).map(|()| notes));
        Ok(Replacement { stored, obstacle, apply: Box::new(apply) })
    }

    fn keep(&self, item: &Item, was_opened: bool) -> Result<Vec<Note>> {
        let metadata = &self.directory.metadata[item.entry.index];
        if self.is_copy && !(metadata.is_file() || metadata.is_dir() || metadata.is_symlink()) {
            return Ok(vec![Note::NotRegular]);
        }
        if item.entry.role != Role::File || !(self.is_copy || was_opened) {
            return Ok(Vec::new());
        }
        let placement = self.placement(&item.entry, was_opened)?;
        let notes = placement.copy()?;
        if self.is_copy {
            self.link(&item.names, &placement)?;
        }
        Ok(notes)
    }

    fn check_removable(&self, entries: &BTreeSet<usize>) -> Result<()> {
        let names = entries.iter().map(|&index| &self.directory.listing.entries[index].name);
        if self.destination.dry_run { Ok(()) } else { unlink::check(self.destination.path, names) }
    }

    fn remove(&self, item: &Item) -> Result<()> {
        lock(&self.removed).insert(item.entry.name.clone());
        Ok(())
    }

    fn finish(self: Box<Self>, _old: &Listing, _accept: Accept) -> Result<Written> {
        let Destination { path: output, dry_run, work, .. } = *self.destination;
        let removed = into_inner(self.removed);
        let mut written = Written::default();
        if !dry_run && !removed.is_empty() {
            work.progress.check()?;
            // A copy may have them from an earlier run. What is in a directory sorts after it.
            written.not_removed = temporary::uninterrupted(|| unlink::remove(output, removed.iter().rev()));
        }
        // A directory's mode and date come last, as the one may forbid writing, and writing changes the other.
        if self.is_copy {
            let inner =
                self.directory.entries().rev().filter(|(name, own)| own.is_dir() && !removed.contains(*name));
            for name in inner.map(|(name, _)| name.as_path()).chain([Path::new(".")]) {
                let losses = mirror::folder_attributes(&self.directory.root.join(name), &output.join(name))?;
                written.notes.extend(losses.into_iter().map(|loss| (name.into(), Note::Lost(loss))));
            }
        }
        Ok(written)
    }
}
