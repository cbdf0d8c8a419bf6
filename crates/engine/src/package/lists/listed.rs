//! Which lists have a file, by its digests or by its path.

use super::digest::Field;
use crate::base::error::{Result, fail};
use crate::package::hash::Algorithm;
use crate::package::limits::MAX_DIGESTS;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How many lists are named for one digest.
const MOST_LISTS: usize = 4;

/// A digest's first bytes, which are enough to tell it from all others.
pub type Key = u64;

pub fn key(digest: &[u8]) -> Key {
    digest.first_chunk().map_or(0, |&start| Key::from_le_bytes(start))
}

fn check_count(count: usize) -> Result<()> {
    if count > MAX_DIGESTS {
        fail!(Limit, "its text files have more than {MAX_DIGESTS} hashes");
    }
    Ok(())
}

/// Some digests of one file.
#[derive(Default)]
pub struct Found {
    pub keys: HashSet<Key>,
    pub algorithms: BTreeSet<Algorithm>,
}

impl Found {
    pub fn add(&mut self, field: &Field) -> Result<()> {
        self.keys.insert(key(&field.digest));
        self.algorithms.insert(field.algorithm);
        check_count(self.keys.len())
    }
}

/// A manifest's own digests, and those that it has.
struct Summary {
    path: PathBuf,
    own: Vec<Key>,
    listed: Vec<Key>,
}

/// Lists go by their paths in the input.
#[derive(Default)]
pub struct Listed {
    /// Each digest that cannot be updated, with its list. `complete` sorts them.
    fixed: Vec<(Key, Arc<Path>)>,
    /// The files that a list has under their paths, such as a signature beside one.
    by_path: BTreeMap<PathBuf, Arc<Path>>,
    /// The digests in manifests whose paths lead to no file. For each tree in which one is updated, a manifest that has it.
    pathless: BTreeMap<Key, BTreeMap<Arc<Path>, Arc<Path>>>,
    manifests: Vec<Summary>,
    count: usize,
    /// The algorithms of all digests, and of those in manifests.
    pub algorithms: BTreeSet<Algorithm>,
    pub manifest_algorithms: BTreeSet<Algorithm>,
}

/// The first by its path stands for several lists, whichever thread has come first.
fn keep_first<K: Ord>(lists: &mut BTreeMap<K, Arc<Path>>, key: K, list: &Arc<Path>) {
    let first = lists.entry(key).or_insert_with(|| list.clone());
    *first = list.min(first).clone();
}

impl Listed {
    fn count(&mut self, found: &Found) -> Result<()> {
        self.algorithms.extend(&found.algorithms);
        self.count += found.keys.len();
        check_count(self.count)
    }

    pub fn add_fixed(&mut self, list: &Arc<Path>, found: &Found) -> Result<()> {
        self.count(found)?;
        self.fixed.extend(found.keys.iter().map(|&key| (key, list.clone())));
        Ok(())
    }

    pub fn add_path(&mut self, list: &Arc<Path>, file: PathBuf) {
        keep_first(&mut self.by_path, file, list);
    }

    pub fn add_manifest(&mut self, path: PathBuf, own: Vec<Key>, found: Found) -> Result<()> {
        self.count(&found)?;
        self.manifest_algorithms.extend(found.algorithms);
        self.manifests.push(Summary { path, own, listed: found.keys.into_iter().collect() });
        Ok(())
    }

    /// Takes in those digests of a manifest in this `tree` whose paths lead to no file.
    pub fn add_pathless(&mut self, list: &Arc<Path>, tree: &Arc<Path>, found: &Found) {
        for &key in &found.keys {
            keep_first(self.pathless.entry(key).or_default(), tree.clone(), list);
        }
    }

    /// Called once all lists are in. A manifest that is in a list must not change either, and so that list holds the
    /// manifest's files too.
    pub fn complete(&mut self) -> Result<()> {
        check_count(self.count)?;
        self.fixed.sort_unstable();
        let mut manifests = std::mem::take(&mut self.manifests);
        manifests.sort_by(|a, b| a.path.cmp(&b.path));
        let mut by_digest = BTreeMap::<Key, Vec<&Summary>>::new();
        let mut held = Vec::new();
        for manifest in &manifests {
            manifest.own.iter().for_each(|&key| by_digest.entry(key).or_default().push(manifest));
            let lists = manifest.own.iter().flat_map(|&key| self.fixed_lists(key));
            held.extend(
                lists.chain(self.by_path.get(&manifest.path)).min().map(|list| (manifest, list.clone())),
            );
        }
        while let Some((manifest, list)) = held.pop() {
            self.add_path(&list, manifest.path.clone());
            for key in &manifest.listed {
                self.fixed.push((*key, list.clone()));
                held.extend(by_digest.remove(key).into_iter().flatten().map(|inner| (inner, list.clone())));
            }
        }
        self.fixed.sort_unstable();
        self.fixed.dedup();
        Ok(())
    }

    fn fixed_lists(&self, key: Key) -> impl Iterator<Item = &Arc<Path>> {
        let from = self.fixed.partition_point(|&(own, _)| own < key);
        self.fixed[from..]
            .iter()
            .take_while(move |(own, _)| *own == key)
            .map(|(_, list)| list)
            .take(MOST_LISTS)
    }

    /// The lists that have the file with this `path` and these `keys`, and that do not follow a change to it. The manifests
    /// of its `tree` do. It has none if it is removed.
    pub fn lists(&self, path: &Path, keys: &[Key], tree: Option<&Path>) -> BTreeSet<PathBuf> {
        let mut lists = Vec::from_iter(self.by_path.get(path));
        for key in keys {
            lists.extend(self.fixed_lists(*key));
            // Where its own tree has such a manifest, those of other trees are about their own copies of it.
            let is_foreign =
                |trees: &&BTreeMap<Arc<Path>, _>| tree.is_none_or(|own| !trees.contains_key(own));
            lists.extend(
                self.pathless
                    .get(key)
                    .filter(is_foreign)
                    .into_iter()
                    .flat_map(|trees| trees.values().take(MOST_LISTS)),
            );
        }
        lists.into_iter().map(|list| list.to_path_buf()).collect()
    }
}
