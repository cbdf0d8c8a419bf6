//! Which entries no GPU that stays needs: the one rule that `--delete-files` follows and `verify` applies.

use super::listing::{Entry, Listing, MAX_LINKS, Role};
use crate::device::file_name::{self, Named};
use crate::device::selection::Selection;
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// What decides on the entries of one package, or of an image's layers together. Entries go by their indices.
pub struct Rule<'a> {
    pub listing: &'a Listing,
    pub selection: &'a Selection,
    /// The targets of a file that holds nothing but device code.
    pub targets_of: &'a dyn Fn(usize) -> Option<&'a [Target]>,
    /// The files of device bitcode that no GPU which stays opens by their own names.
    pub other_bitcode: &'a BTreeSet<usize>,
    pub is_excluded: &'a dyn Fn(usize) -> bool,
    /// The entries that must stay, whatever they are.
    pub held: &'a BTreeSet<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It is such a file, a link to one, or a GPU's directory that they leave empty.
    Removed,
    /// It would go but for a pattern.
    Excluded,
    /// It would go, but a GPU that stays may open it: by another name, or in place of its own.
    Shared,
    /// It would go, but an earlier entry of its name would then come back, or it is held.
    Covering,
    /// It is named for GPUs that go, but is of no known kind.
    Unknown,
}

/// The entries that have none simply stay.
pub type Fates = BTreeMap<usize, Fate>;

/// A symbolic link, and the name that it leads to.
struct Link<'a> {
    entry: &'a Entry,
    text: &'a Path,
    end: Option<PathBuf>,
}

/// The files and directories that links lead to: by their paths, or else by their names alone.
struct Wanted<'a> {
    paths: HashSet<&'a Path>,
    names: HashSet<&'a OsStr>,
}

impl Wanted<'_> {
    fn has(&self, entry: &Path) -> bool {
        entry.ancestors().any(|path| self.paths.contains(path))
            || entry.iter().any(|part| self.names.contains(part))
    }
}

/// These names and all the directories that they lie in.
fn with_directories<'a>(names: impl Iterator<Item = &'a Path>) -> HashSet<&'a Path> {
    let mut all = HashSet::new();
    for name in names {
        // One that is there has brought those above it.
        name.ancestors().all(|own| all.insert(own));
    }
    all
}

fn is_removed(fates: &Fates, index: usize) -> bool {
    fates.get(&index) == Some(&Fate::Removed)
}

impl Rule<'_> {
    fn is_named_for_others(&self, name: &Path) -> bool {
        let gpus = file_name::gpus(name);
        !gpus.is_empty() && gpus.iter().all(|named| self.selection.rules_out(named))
    }

    /// Whether a name is one that a GPU which stays may open, whatever is behind it.
    fn is_wanted(&self, name: &Path) -> bool {
        file_name::gpus(name).iter().any(|named| !self.selection.rules_out(named))
    }

    /// What a GPU that stays may reach through the `links`.
    fn wanted<'a>(&self, links: &'a [Link]) -> Wanted<'a> {
        let (mut reached, mut others): (Vec<_>, Vec<_>) = links
            .iter()
            .partition(|link| self.is_wanted(&link.entry.name) || (self.is_excluded)(link.entry.index));
        let mut wanted = Wanted { paths: HashSet::new(), names: HashSet::new() };
        if reached.is_empty() {
            return wanted;
        }
        // A link that leads to nothing here may count from the prefix that the tree is installed at.
        let files =
            self.listing.entries.iter().filter(|entry| matches!(entry.role, Role::File | Role::HardLink(_)));
        let present = with_directories(files.map(|entry| &*entry.name));
        let strays =
            reached.iter().filter(|link| link.end.as_deref().is_none_or(|end| !present.contains(end)));
        wanted.names.extend(strays.filter_map(|link| link.text.file_name()));
        // A link to a directory reaches the links in that. A system follows only so many.
        for _ in 0..MAX_LINKS {
            wanted.paths.extend(reached.iter().filter_map(|link| link.end.as_deref()));
            reached = others.extract_if(.., |link| wanted.has(&link.entry.name)).collect();
            if reached.is_empty() {
                break;
            }
        }
        wanted
    }

    pub fn apply(&self) -> Fates {
        let listing = self.listing;
        let links =
            listing.links().map(|(entry, text)| Link { entry, text, end: listing.resolve(&entry.name) });
        let links = Vec::from_iter(links);
        let wanted = self.wanted(&links);
        let linked = HashSet::<&Path>::from_iter(links.iter().filter_map(|link| link.end.as_deref()));
        let mut fates = Fates::new();
        for file in listing.files() {
            let is_bitcode = self.other_bitcode.contains(&file.index);
            match self.fate_of_file(file, &wanted) {
                // Its other name may be the one that every GPU opens.
                Some(Fate::Removed)
                    if is_bitcode && (linked.contains(&*file.name) || listing.names(file).len() > 1) =>
                {
                    fates.insert(file.index, Fate::Shared);
                }
                Some(Fate::Removed) => {
                    fates.extend(listing.with_links(file).map(|own| (own.index, Fate::Removed)))
                }
                fate => fates.extend(fate.map(|fate| (file.index, fate))),
            }
        }
        self.restore_covering_files(&mut fates);
        if !fates.values().any(|&fate| fate == Fate::Removed) {
            return fates;
        }

        let is_gone =
            |fates: &Fates, end: &Path| listing.find(end).is_some_and(|end| is_removed(fates, end.index));
        for link in &links {
            if link.end.as_ref().is_some_and(|end| is_gone(&fates, end)) {
                self.remove_if_free(link.entry, &mut fates);
            }
        }
        let directories = self.emptied_directories(&fates);
        for entry in listing.entries.iter().filter(|entry| entry.role == Role::Other) {
            if directories.contains(&*entry.name) {
                self.remove_if_free(entry, &mut fates);
            }
        }
        for link in
            links.iter().filter(|link| link.end.as_deref().is_some_and(|end| directories.contains(end)))
        {
            self.remove_if_free(link.entry, &mut fates);
        }
        fates
    }

    /// A kernel's content says whether it is only for other GPUs, and a table's name.
    fn fate_of_file(&self, file: &Entry, wanted: &Wanted) -> Option<Fate> {
        let entries = || self.listing.with_links(file);
        let targets = (self.targets_of)(file.index);
        let is_needless = match targets {
            Some(targets) => self.selection.leaves_nothing(targets),
            None if self.other_bitcode.contains(&file.index) => true,
            None => {
                entries().all(|own| file_name::is_table(&own.name) && self.is_named_for_others(&own.name))
            }
        };
        if !is_needless {
            // A table is needed only for the sake of another name that it has.
            let fate = if file_name::is_table(&file.name) { Fate::Shared } else { Fate::Unknown };
            return (targets.is_none_or(<[Target]>::is_empty) && self.is_named_for_others(&file.name))
                .then_some(fate);
        }
        // A kernel that is named for its own processor may still be for another variant of it.
        let is_for_others = |name: &Path| {
            let is_own = |named: &Named| targets.into_iter().flatten().any(|target| named.includes(target));
            self.is_wanted(name) && !file_name::gpus(name).iter().all(is_own)
        };
        Some(if entries().any(|own| (self.is_excluded)(own.index)) {
            Fate::Excluded
        } else if entries().any(|own| is_for_others(&own.name) || wanted.has(&own.name))
            || targets.into_iter().flatten().any(|target| self.selection.is_borrowed(target))
        {
            Fate::Shared
        } else {
            Fate::Removed
        })
    }

    /// Whether an entry can go without bringing an earlier one back.
    fn is_free(&self, index: usize, fates: &Fates) -> bool {
        !self.held.contains(&index)
            && self.listing.entry_replaced_by(index).is_none_or(|earlier| is_removed(fates, earlier))
    }

    fn remove_if_free(&self, entry: &Entry, fates: &mut Fates) {
        if self.is_free(entry.index, fates) {
            fates.insert(entry.index, Fate::Removed);
        }
    }

    /// A file goes with all of its hard links, or stays with them. Later entries of those names then stay too.
    fn restore_covering_files(&self, fates: &mut Fates) {
        let listing = self.listing;
        let later = BTreeMap::from_iter(
            fates.keys().filter_map(|&index| Some((listing.entry_replaced_by(index)?, index))),
        );
        let mut pending = Vec::from_iter(fates.keys().copied());
        while let Some(index) = pending.pop() {
            if is_removed(fates, index) && !self.is_free(index, fates) {
                let file = listing.link_target(index);
                for own in listing.with_links(file) {
                    fates.remove(&own.index);
                    pending.extend(later.get(&own.index));
                }
                fates.insert(file.index, Fate::Covering);
            }
        }
    }

    /// The directories of other GPUs that hold nothing once the removed entries are gone.
    fn emptied_directories(&self, fates: &Fates) -> HashSet<&Path> {
        let entries = self.listing.entries.iter();
        let removed = entries.clone().filter(|entry| is_removed(fates, entry.index));
        let mut touched = with_directories(removed.filter_map(|entry| entry.name.parent()));
        let is_left = |entry: &&Entry| match entry.role {
            Role::Other => !touched.contains(&*entry.name),
            _ => !is_removed(fates, entry.index),
        };
        let used = with_directories(entries.filter(is_left).map(|entry| &*entry.name));
        // The directory is judged as a file in it would be.
        touched.retain(|directory| {
            !used.contains(directory) && self.is_named_for_others(&directory.join("file"))
        });
        touched
    }
}
