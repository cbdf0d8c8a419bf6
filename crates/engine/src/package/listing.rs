//! The entries of a package, and where its links lead.

use crate::base::sys::os;
use crate::host::file_kind::FileKind;
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

/// How many symbolic links Linux follows in one path.
pub const MAX_LINKS: usize = 40;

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
    /// The last entry of each name, which is the one that unpacking leaves.
    by_name: BTreeMap<PathBuf, usize>,
    /// For each hard link, the entry that it leads to.
    link_targets: BTreeMap<usize, usize>,
    /// For each entry that has hard links, their names.
    link_names: BTreeMap<usize, Vec<PathBuf>>,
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
            self.link_names.entry(target).or_default().push(entry.name.clone());
        }
        self.by_name.insert(entry.name.clone(), index);
        self.entries.push(Entry { index, ..entry });
        &self.entries[index]
    }

    pub fn find(&self, name: impl AsRef<Path>) -> Option<&Entry> {
        self.by_name.get(name.as_ref()).map(|&index| &self.entries[index])
    }

    /// The entry called `name`, or the one that it is a hard link to.
    pub fn find_file(&self, name: &Path) -> Option<&Entry> {
        let index = self.by_name.get(name)?;
        Some(&self.entries[*self.link_targets.get(index).unwrap_or(index)])
    }

    /// The regular files. One with hard links comes once, under its first name.
    pub fn files(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.role == Role::File)
    }

    /// An entry's own name, and those of the hard links to it.
    pub fn names(&self, entry: &Entry) -> Vec<PathBuf> {
        let links = self.link_names.get(&entry.index).into_iter().flatten();
        [&entry.name].into_iter().chain(links).cloned().collect()
    }

    /// The text of the symbolic link called `name`, if there is one, and whether it counts from the top.
    fn link(&self, name: &Path) -> Option<(&Path, bool)> {
        match (&self.find(name)?.role, &self.find_file(name)?.role) {
            (Role::SymbolicLink(text), _) => Some((text, false)),
            // A hard link to a symbolic link can be unpacked only while that link is there.
            (Role::HardLink(target), Role::SymbolicLink(_)) => Some((target, true)),
            _ => None,
        }
    }

    /// The symbolic links, each with its text.
    pub fn links(&self) -> impl Iterator<Item = (&PathBuf, &Path)> {
        let others = self.entries.iter().filter(|entry| entry.role != Role::File);
        others.filter_map(|entry| Some((&entry.name, self.link(&entry.name)?.0)))
    }

    /// The name that `name` leads to through symbolic links, unless that is outside or the links loop. An absolute
    /// link is taken to begin at the top, as it will once a package or a staged tree is installed.
    pub fn resolve(&self, name: &Path) -> Option<PathBuf> {
        let mut reached = PathBuf::new();
        let mut pending = Vec::from_iter(name.components().rev());
        let mut followed = 0;
        while let Some(part) = pending.pop() {
            match part {
                Component::Normal(part) => reached.push(part),
                Component::CurDir => continue,
                Component::RootDir | Component::Prefix(_) => reached.clear(),
                Component::ParentDir if reached.pop() => {}
                Component::ParentDir => return None,
            }
            if let Some((text, is_from_top)) = self.link(&reached) {
                followed += 1;
                if followed > MAX_LINKS {
                    return None;
                }
                reached.pop();
                pending.extend(text.components().rev());
                pending.extend(is_from_top.then_some(Component::RootDir));
            }
        }
        Some(reached)
    }

    /// The entry that has the content for `name`, through links of both kinds.
    pub fn resolve_file(&self, name: &Path) -> Option<&Entry> {
        self.find_file(&self.resolve(name)?)
    }
}
