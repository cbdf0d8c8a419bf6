//! The entries of a package, and where its links lead.

use super::limits::{self, Tally};
use crate::base::error::Result;
use crate::base::sys::os;
use crate::host::file_kind::FileKind;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Bound;
use std::path::{Component, Path, PathBuf};

/// How many symbolic links Linux follows in one path.
pub const MAX_LINKS: usize = 40;
/// How many parts the links in one path may have together.
const MAX_STEPS: usize = 128;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    File,
    /// Another name for the earlier entry of this name.
    HardLink(PathBuf),
    SymbolicLink(PathBuf),
    /// A directory, a device or a pipe.
    Other,
}

#[derive(Debug, Clone, Default)]
pub struct Entry {
    /// Its position in the listing.
    pub index: usize,
    pub name: PathBuf,
    pub role: Role,
    /// Its size once unpacked.
    pub len: u64,
    /// About how many bytes of the package it takes.
    pub stored: u64,
    pub is_deflated: bool,
    /// Empty but in a tar file, whose content goes by while it is listed.
    pub seen: Seen,
}

/// What reading an entry of a tar file has shown.
#[derive(Debug, Clone, Default)]
pub struct Seen {
    /// Where its content begins in the uncompressed tar file.
    pub offset: u64,
    pub kind: Option<FileKind>,
    /// Whether an extended attribute signs its content.
    pub is_signed: bool,
    /// The hash with which the result is checked.
    pub quick_hash: u64,
    /// The hash that the package's manifest uses, in hexadecimal.
    pub digest: Option<String>,
}

/// How many compressed bytes it took to decode a stream up to some offset.
#[derive(Debug, Clone, Copy, Default)]
pub struct Checkpoint {
    pub plain: u64,
    pub stored: u64,
}

#[derive(Debug, Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    /// Those of a compressed tar file, in order.
    pub checkpoints: Vec<Checkpoint>,
    /// The SHA-256 of a whole uncompressed tar file, if that was asked for.
    pub plain_hash: Option<String>,
    /// Whether more than zeros follows the end of a tar file.
    pub has_trailer: bool,
    pub tally: Tally,
    /// The last entry of each name, which is the one that unpacking leaves.
    by_name: BTreeMap<Key, usize>,
    /// For each entry whose name was taken, the entry that had it.
    replaced: BTreeMap<usize, usize>,
    /// For each hard link, the entry that it leads to.
    link_targets: BTreeMap<usize, usize>,
    /// For each entry that has hard links, those.
    hard_links: BTreeMap<usize, Vec<usize>>,
    has_symbolic_links: bool,
}

/// A name with a slash after each part. Bytes compare much faster than paths, and a directory's files follow each other.
type Key = Vec<u8>;

fn key(name: &Path) -> Key {
    let mut key = Key::with_capacity(name.as_os_str().len() + 1);
    name.iter().for_each(|part| push_part(&mut key, part));
    key
}

fn push_part(key: &mut Key, part: &OsStr) {
    key.extend(part.as_encoded_bytes());
    key.push(b'/');
}

/// A name from a package as a relative path. It may still have `..` in it.
pub fn member_name(bytes: &[u8]) -> PathBuf {
    let name = PathBuf::from(os::name_from(bytes));
    let parts = name.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    os::name_from(&Vec::from_iter(parts.map(|part| part.as_os_str().as_encoded_bytes())).join(&b'/')).into()
}

impl Listing {
    /// Adds an entry, and gives it its index.
    pub fn push(&mut self, entry: Entry) -> &Entry {
        let index = self.entries.len();
        if let Role::HardLink(name) = &entry.role
            && let Some(target) = self.find_file(name).map(|target| target.index)
        {
            self.link_targets.insert(index, target);
            self.hard_links.entry(target).or_default().push(index);
        }
        self.has_symbolic_links |= matches!(entry.role, Role::SymbolicLink(_));
        self.replaced.extend(self.by_name.insert(key(&entry.name), index).map(|earlier| (index, earlier)));
        self.tally
            .add(Tally { members: 1, names_len: entry.names().map(|name| name.as_os_str().len()).sum() });
        self.entries.push(Entry { index, ..entry });
        &self.entries[index]
    }

    /// The same for a package, a few bytes of which can stand for any number of names.
    pub fn push_within_limits(&mut self, entry: Entry) -> Result<&Entry> {
        entry.names().try_for_each(limits::check_name)?;
        self.tally.check()?;
        Ok(self.push(entry))
    }

    /// Takes a name from the entry that has it.
    pub fn hide(&mut self, name: &Path) {
        self.by_name.remove(&key(name));
    }

    /// Takes their names from the entries in a directory. Returns whether there were any.
    pub fn hide_within(&mut self, directory: &Path) -> bool {
        let start = key(directory);
        let within = self.by_name.range::<Key, _>((Bound::Excluded(&start), Bound::Unbounded));
        let names =
            Vec::from_iter(within.map(|(name, _)| name).take_while(|name| name.starts_with(&start)).cloned());
        for name in &names {
            self.by_name.remove(name);
        }
        !names.is_empty()
    }

    pub fn find(&self, name: impl AsRef<Path>) -> Option<&Entry> {
        self.by_name.get(&key(name.as_ref())).map(|&index| &self.entries[index])
    }

    /// The entry called `name`, or the one that it is a hard link to.
    pub fn find_file(&self, name: &Path) -> Option<&Entry> {
        Some(self.link_target(self.find(name)?.index))
    }

    /// The entry at `index`, or the one that it is a hard link to.
    pub fn link_target(&self, index: usize) -> &Entry {
        &self.entries[*self.link_targets.get(&index).unwrap_or(&index)]
    }

    /// Whether unpacking leaves this entry's content under its name.
    pub fn is_visible(&self, entry: &Entry) -> bool {
        self.find(&entry.name).is_some_and(|last| {
            last.index == entry.index || self.link_target(last.index).index == entry.index
        })
    }

    /// The earlier entry whose name the one at `index` has taken.
    pub fn entry_replaced_by(&self, index: usize) -> Option<usize> {
        self.replaced.get(&index).copied()
    }

    /// The regular files. One with hard links comes once, under its first name.
    pub fn files(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.role == Role::File)
    }

    /// An entry, and the hard links to it.
    pub fn with_links<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        let links = self.hard_links.get(&entry.index).into_iter().flatten();
        [entry].into_iter().chain(links.map(|&index| &self.entries[index]))
    }

    /// An entry's own name, and those of the hard links to it. GNU tar stores a file that it is given twice as a hard link
    /// to its own name.
    pub fn names(&self, entry: &Entry) -> Vec<PathBuf> {
        let others = self.with_links(entry).map(|link| &link.name).filter(|name| **name != entry.name);
        [&entry.name].into_iter().chain(others).cloned().collect()
    }

    /// The text of the entry at `index`, if it is a symbolic link, and whether that counts from the top.
    fn link(&self, index: usize) -> Option<(&Path, bool)> {
        let (own, target) = (&self.entries[index], self.link_target(index));
        let Role::SymbolicLink(text) = &target.role else { return None };
        // A hard link to a symbolic link can be unpacked only while that link is there.
        Some(if own.name == target.name { (text, false) } else { (&target.name, true) })
    }

    /// The symbolic links that unpacking leaves, each with its text.
    pub fn links(&self) -> impl Iterator<Item = (&Entry, &Path)> {
        let links = self.entries.iter().filter_map(|entry| Some((entry, self.link(entry.index)?.0)));
        links.filter(|(entry, _)| self.is_visible(entry))
    }

    /// The name that `name` leads to through symbolic links, unless that is outside or the links loop. An absolute
    /// link is taken to begin at the top, as it will once a package or a staged tree is installed.
    pub fn resolve(&self, name: &Path) -> Option<PathBuf> {
        let mut reached = Key::new();
        let leave_last = |reached: &mut Key| {
            reached.pop()?;
            reached.truncate(memchr::memrchr(b'/', reached).map_or(0, |slash| slash + 1));
            Some(())
        };
        let mut pending = Vec::from_iter(name.components().rev());
        let mut followed = 0;
        for _ in 0..=pending.len() + MAX_STEPS {
            match pending.pop() {
                None => return Some(member_name(&reached)),
                Some(Component::Normal(part)) => push_part(&mut reached, part),
                Some(Component::CurDir) => continue,
                Some(Component::RootDir | Component::Prefix(_)) => reached.clear(),
                Some(Component::ParentDir) => leave_last(&mut reached)?,
            }
            if self.has_symbolic_links
                && !reached.is_empty()
                && let Some((text, is_from_top)) =
                    self.by_name.get(&reached).and_then(|&index| self.link(index))
            {
                followed += 1;
                if followed > MAX_LINKS {
                    return None;
                }
                leave_last(&mut reached)?;
                pending.extend(text.components().rev());
                pending.extend(is_from_top.then_some(Component::RootDir));
            }
        }
        None
    }

    /// The same, but a link at the end of `name` is not followed.
    pub fn resolve_directory_of(&self, name: &Path) -> Option<PathBuf> {
        Some(self.resolve(name.parent()?)?.join(name.file_name()?))
    }

    /// The entry that has the content for `name`, through links of both kinds.
    pub fn resolve_file(&self, name: &Path) -> Option<&Entry> {
        self.find_file(&self.resolve(name)?)
    }
}

impl Entry {
    /// Its name, and the text of a link.
    fn names(&self) -> impl Iterator<Item = &Path> {
        let text = match &self.role {
            Role::HardLink(text) | Role::SymbolicLink(text) => Some(&**text),
            Role::File | Role::Other => None,
        };
        [&*self.name].into_iter().chain(text)
    }
}
