//! Which entries of a package no GPU that stays needs: the one rule that `--delete-files` follows and `verify` applies.

use super::listing::{Entry, Listing, MAX_LINKS, Role};
use super::survey::Survey;
use crate::base::glob::Glob;
use crate::device::file_name::{self, Named};
use crate::device::selection::Selection;
use crate::device::verdict::{Change, table_targets};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// What decides on the entries of one package.
#[derive(Debug, Clone, Copy)]
pub struct Rule<'a> {
    pub survey: &'a Survey,
    pub selection: &'a Selection,
    pub exclude: &'a [Glob],
    /// The package's own path in the input.
    pub outer: &'a Path,
}

/// What can go from one package.
#[derive(Debug, Default)]
pub struct Removal {
    /// The files, the links to them, and the directories of a GPU that they leave empty.
    pub names: BTreeSet<PathBuf>,
    /// Those of them that are the first names of files, and those that are directories.
    pub files: BTreeSet<PathBuf>,
    pub directories: BTreeSet<PathBuf>,
    /// The bytes of the files, once installed.
    pub bytes: u64,
    /// The files that would go but for a pattern.
    pub excluded: Vec<PathBuf>,
    /// The files that would go, but that a GPU which stays may open: by another name, or in place of its own.
    pub shared: Vec<PathBuf>,
    /// The files that are named for GPUs that go, but are of no known kind.
    pub unknown: Vec<PathBuf>,
}

/// The files and directories that links lead to: by their paths, or else by their names alone.
struct Wanted<'a> {
    paths: BTreeSet<&'a Path>,
    names: BTreeSet<&'a OsStr>,
}

impl Wanted<'_> {
    fn has(&self, entry: &Path) -> bool {
        entry.ancestors().any(|path| self.paths.contains(path))
            || entry.iter().any(|part| self.names.contains(part))
    }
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

    fn is_excluded(&self, name: &Path) -> bool {
        Glob::any_matches(self.exclude, &self.outer.join(name))
    }

    /// Whether a file is only for other GPUs. A kernel's content says so, and a table's name.
    fn is_needless(&self, file: &Entry, names: &[PathBuf]) -> bool {
        match self.survey.targets_of(&self.outer.join(&file.name)) {
            Some(targets) => self.selection.leaves_nothing(targets),
            None => names.iter().all(|name| file_name::is_table(name) && self.is_named_for_others(name)),
        }
    }

    /// What a GPU that stays may reach through the `links`, each of which is given with its end.
    fn wanted<'a>(&'a self, links: &'a [(&PathBuf, PathBuf)]) -> Wanted<'a> {
        let is_needed = |link: &Path| self.is_wanted(link) || self.is_excluded(link);
        let strays = self.survey.stray_links.iter().filter(|(link, _)| is_needed(link));
        let mut wanted =
            Wanted { paths: BTreeSet::new(), names: strays.map(|(_, name)| name.as_os_str()).collect() };
        // A link to a directory reaches the links in that. A system follows only so many.
        for _ in 0..MAX_LINKS {
            let reached = links.iter().filter(|(link, _)| is_needed(link) || wanted.has(link));
            let paths = BTreeSet::from_iter(reached.map(|(_, end)| end.as_path()));
            if paths == wanted.paths {
                break;
            }
            wanted.paths = paths;
        }
        wanted
    }

    pub fn apply(&self) -> Removal {
        let mut removal = Removal::default();
        let listing = self.survey.listings.get(self.outer).filter(|_| self.selection.names_gpus());
        let Some(listing) = listing else { return removal };
        let links =
            Vec::from_iter(listing.links().filter_map(|(name, _)| Some((name, listing.resolve(name)?))));
        let wanted = self.wanted(&links);
        for file in listing.files() {
            let names = listing.names(file);
            let targets = self.survey.targets_of(&self.outer.join(&file.name));
            // A kernel that is named for its own processor may still be for another variant of it.
            let is_for_others = |name: &PathBuf| {
                let is_own =
                    |named: &Named| targets.into_iter().flatten().any(|target| named.includes(target));
                self.is_wanted(name) && !file_name::gpus(name).iter().all(is_own)
            };
            if !self.is_needless(file, &names) {
                if targets.is_none() && self.is_named_for_others(&file.name) {
                    removal.unknown.push(file.name.clone());
                }
            } else if names.iter().any(|name| self.is_excluded(name)) {
                removal.excluded.push(file.name.clone());
            } else if names.iter().any(|name| is_for_others(name) || wanted.has(name))
                || targets.into_iter().flatten().any(|target| self.selection.is_borrowed(target))
            {
                removal.shared.push(file.name.clone());
            } else {
                removal.names.extend(names);
                removal.files.insert(file.name.clone());
                removal.bytes += file.len;
            }
        }

        removal.add_links(&links);
        removal.directories = self.emptied_directories(&removal.names, listing);
        removal.names.extend(removal.directories.iter().cloned());
        removal.add_links(&links);
        removal
    }

    /// What each GPU loses with a `file` that is deleted.
    pub fn changes_of_deleted(&self, file: &Entry) -> BTreeSet<Change> {
        let targets = self.survey.targets_of(&self.outer.join(&file.name));
        Change::of_deleted_file(&targets.map_or_else(|| table_targets(&file.name), Vec::from))
    }

    /// The directories of other GPUs that hold nothing once the `removed` are gone.
    fn emptied_directories(&self, removed: &BTreeSet<PathBuf>, listing: &Listing) -> BTreeSet<PathBuf> {
        let touched = BTreeSet::from_iter(removed.iter().flat_map(|name| name.ancestors().skip(1)));
        let is_left = |entry: &&Entry| match entry.role {
            Role::Other => !touched.contains(entry.name.as_path()),
            _ => !removed.contains(&entry.name),
        };
        let left = listing.entries.iter().filter(is_left).map(|entry| &entry.name);
        let used = BTreeSet::from_iter(left.flat_map(|name| name.ancestors()));
        // The directory is judged as a file in it would be.
        let is_gone = |directory: &&Path| {
            !used.contains(directory) && self.is_named_for_others(&directory.join("file"))
        };
        touched.into_iter().filter(is_gone).map(PathBuf::from).collect()
    }
}

impl Removal {
    /// Adds those of the `links` that end at something which goes.
    fn add_links(&mut self, links: &[(&PathBuf, PathBuf)]) {
        for (name, end) in links {
            if self.names.contains(end) {
                self.names.insert((*name).clone());
            }
        }
    }
}
