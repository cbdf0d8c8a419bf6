//! Which entries of a package serve no GPU that stays: the one rule that `--delete-files` follows and `verify` applies.

use super::links::{MAX_LINKS, Skeleton};
use super::{Glob, Leaf, Member, Node};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::device::file_name::{self, Named};
use crate::device::gpu::Gpu;
use crate::device::selection::Selection;
use crate::host::Host;
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Which GPUs an input has code for.
#[derive(Debug, Default)]
pub struct Survey {
    pub targets: BTreeSet<Target>,
    /// The targets of the code that can be removed. Code in data sections stays anyway, and so holds nothing else back.
    pub removable: BTreeSet<Target>,
    /// The files that hold nothing but device code, by their paths in the input, each with all of its targets. There are
    /// none if one is not known.
    loose: BTreeMap<PathBuf, Vec<Target>>,
    /// The links that lead to nothing in their own package, each with the last part of its text. What one leads to may
    /// be in another layer of an image, or under the prefix that a tree is installed at.
    stray_links: Vec<(PathBuf, OsString)>,
}

fn all_targets(host: &Host) -> Vec<Target> {
    let images = host.containers.iter().flat_map(|container| container.images());
    images.filter(|image| image.len > 0).map(|image| image.target).collect::<Option<_>>().unwrap_or_default()
}

impl Survey {
    /// Reads the headers of every file. `deletes` says whether links and tables matter too.
    pub fn of(input: &Node, keep: &[Gpu], deletes: bool, work: &Work) -> Result<Self> {
        let mut survey = Self::default();
        let mut see = |leaf: Leaf| {
            survey.targets.extend(leaf.host.own_targets());
            survey.removable.extend(leaf.host.removable_targets());
            if leaf.host.is_bare() {
                survey.loose.insert(leaf.name.into(), all_targets(leaf.host));
            }
            Ok(())
        };
        let mut see_package = |package: &Node, _: &Path| {
            if deletes {
                survey.stray_links.extend(Skeleton::of(package, work)?.stray_links(&package.members()?));
            }
            Ok(())
        };
        input.for_each_sound_and_package(work, &mut see, &mut see_package)?;
        // In a package of tables alone, their names are all that a GPU's can be checked against.
        if deletes && survey.targets.iter().all(Target::is_nvidia) {
            let tables = input.members()?.into_iter().filter(|member| file_name::is_table(&member.name));
            for named in tables.flat_map(|table| file_name::gpus(&table.name)) {
                survey.targets.extend(keep.iter().map(|gpu| &gpu.0).filter(|gpu| named.covers(gpu)).cloned());
                if let Named::One(target) = named {
                    survey.removable.insert(target.clone());
                    survey.targets.insert(target);
                }
            }
        }
        Ok(survey)
    }

    /// The targets of the loose file at `path` in the input.
    pub fn targets_of(&self, path: &Path) -> Option<&[Target]> {
        self.loose.get(path).map(Vec::as_slice)
    }
}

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
    /// The files, the links to them, and the folders of a GPU that they leave empty.
    pub names: BTreeSet<PathBuf>,
    /// Those of them that are the first names of files, and those that are folders.
    pub files: BTreeSet<PathBuf>,
    pub folders: BTreeSet<PathBuf>,
    /// The bytes of the files, once installed.
    pub bytes: u64,
    /// The files that would go but for a pattern.
    pub excluded: Vec<PathBuf>,
    /// The files that would go, but that a GPU which stays may open: by another name, or in place of its own.
    pub shared: Vec<PathBuf>,
    /// The files that are named for GPUs that go, but are of no known kind.
    pub unknown: Vec<PathBuf>,
}

/// The files and folders that links lead to: by their paths, or else by their names alone.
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

    /// Whether a file serves only other GPUs. A kernel's content says so, and a table's name.
    fn is_needless(&self, file: &Member) -> bool {
        match self.survey.targets_of(&self.outer.join(&file.name)) {
            Some(targets) => self.selection.leaves_nothing(targets),
            None => file.names.iter().all(|name| file_name::is_table(name) && self.is_named_for_others(name)),
        }
    }

    /// What a GPU that stays may reach through the `links`, each of which is given with its end.
    fn wanted<'a>(&'a self, links: &'a [(&PathBuf, PathBuf)]) -> Wanted<'a> {
        let is_needed = |link: &Path| self.is_wanted(link) || self.is_excluded(link);
        let strays = self.survey.stray_links.iter().filter(|(link, _)| is_needed(link));
        let mut wanted =
            Wanted { paths: BTreeSet::new(), names: strays.map(|(_, name)| name.as_os_str()).collect() };
        // A link to a folder reaches the links in that. A system follows only so many.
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

    pub fn apply(&self, package: &Node, work: &Work) -> Result<Removal> {
        let mut removal = Removal::default();
        if !self.selection.names_gpus()
            || matches!(package, Node::Package(own) if own.format.has_other_manifest())
        {
            return Ok(removal);
        }
        let skeleton = Skeleton::of(package, work)?;
        let links =
            Vec::from_iter(skeleton.links.keys().filter_map(|name| Some((name, skeleton.resolve(name)?))));
        let wanted = self.wanted(&links);

        // A zip file lists its links and folders among its members.
        let folders = BTreeSet::from_iter(&skeleton.folders);
        let mut files = package.members()?;
        files.retain(|file| !skeleton.links.contains_key(&file.name) && !folders.contains(&file.name));
        for file in files.iter().filter(|file| !file.is_repeat) {
            let targets = self.survey.targets_of(&self.outer.join(&file.name));
            // A kernel that is named for its own processor may still be for another variant of it.
            let is_for_others = |name: &PathBuf| {
                let is_own =
                    |named: &Named| targets.into_iter().flatten().any(|target| named.includes(target));
                self.is_wanted(name) && !file_name::gpus(name).iter().all(is_own)
            };
            if !self.is_needless(file) {
                if targets.is_none() && self.is_named_for_others(&file.name) {
                    removal.unknown.push(file.name.clone());
                }
            } else if file.is_excluded(self.exclude, self.outer) {
                removal.excluded.push(file.name.clone());
            } else if file.names.iter().any(|name| is_for_others(name) || wanted.has(name))
                || targets.into_iter().flatten().any(|target| self.selection.is_borrowed(target))
            {
                removal.shared.push(file.name.clone());
            } else {
                removal.names.extend(file.names.iter().cloned());
                removal.files.insert(file.name.clone());
                removal.bytes += file.len;
            }
        }

        removal.add_links(&links);
        let entries = files.iter().map(|file| &file.name).chain(skeleton.links.keys());
        removal.folders = self.emptied_folders(&removal.names, entries, &skeleton.folders);
        removal.names.extend(removal.folders.iter().cloned());
        removal.add_links(&links);
        Ok(removal)
    }

    /// The folders of other GPUs that hold nothing once the `removed` of the `entries` are gone.
    fn emptied_folders<'a>(
        &self,
        removed: &BTreeSet<PathBuf>,
        entries: impl Iterator<Item = &'a PathBuf>,
        folders: &'a [PathBuf],
    ) -> BTreeSet<PathBuf> {
        let touched = BTreeSet::from_iter(removed.iter().flat_map(|name| name.ancestors().skip(1)));
        let untouched = folders.iter().filter(|folder| !touched.contains(folder.as_path()));
        let left = entries.filter(|name| !removed.contains(*name)).chain(untouched);
        let used = BTreeSet::from_iter(left.flat_map(|name| name.ancestors()));
        // The folder is judged as a file in it would be.
        let is_gone =
            |folder: &&Path| !used.contains(folder) && self.is_named_for_others(&folder.join("file"));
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
