//! Brings the manifests among some files up to date.
//!
//! A digest is replaced only if it is that of the file's old content. A row that was stale before stays as it is.

use super::fingerprint::Fingerprint;
use super::known::{Kind, Known};
use super::rows::{Edit, Row};
use super::variant;
use crate::base::error::{Context, Result};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::device::verdict::Change;
use crate::package::hash::Algorithm;
use crate::package::listing::{Entry, Listing};
use std::collections::btree_map::Entry::Vacant;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What has become of an entry that is not as it was.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// Its old and its new content, unless it has been removed.
    pub versions: Option<[Arc<Fingerprint>; 2]>,
    /// What that means for the GPUs.
    pub changes: Arc<BTreeSet<Change>>,
}

/// The files of one package, or of an image's layers together. Entries go by their indices.
#[derive(Debug, Default)]
pub struct Files {
    pub listing: Arc<Listing>,
    /// The content of each manifest.
    pub manifests: BTreeMap<usize, Mapped>,
    pub outcomes: BTreeMap<usize, Outcome>,
}

impl Files {
    /// The new content of each manifest that changes.
    pub fn updated_manifests(&self, work: &Work) -> Result<BTreeMap<usize, Mapped>> {
        let mut updated = BTreeMap::new();
        if self.outcomes.is_empty() {
            return Ok(updated);
        }
        let known = |&index: &usize| Some((index, Known::by_name(&self.listing.entries[index].name)?));
        let mut manifests = Vec::from_iter(self.manifests.keys().filter_map(known));
        manifests.sort_by_cached_key(|(_, known)| known.order());
        let mut updater =
            Updater { files: self, outcomes: self.outcomes.clone(), by_digest: BTreeMap::new(), work };
        for (index, known) in manifests {
            work.progress.check()?;
            let (name, old) = (&self.listing.entries[index].name, &self.manifests[&index]);
            let Some(new) = updater.updated(name, known, old).at(name.display())? else { continue };
            let new = Mapped::from(new);
            let versions = [old, &new].map(|content| Arc::new(Fingerprint::keeping(content.clone())));
            updater.outcomes.insert(index, Outcome { versions: Some(versions), ..Outcome::default() });
            updated.insert(index, new);
        }
        Ok(updated)
    }
}

pub fn is_variant(name: &Path) -> bool {
    Known::by_name(name).is_some_and(|known| known.kind == Kind::Variant)
}

struct Updater<'a> {
    files: &'a Files,
    /// Those of the manifests so far too.
    outcomes: BTreeMap<usize, Outcome>,
    /// The replaced entries by their old digests, for each algorithm that has been asked for.
    by_digest: BTreeMap<Algorithm, HashMap<Vec<u8>, Vec<usize>>>,
    work: &'a Work,
}

impl<'a> Updater<'a> {
    fn updated(&mut self, name: &Path, known: Known, old: &[u8]) -> Result<Option<Vec<u8>>> {
        if known.kind == Kind::Variant {
            let new = variant::updated(old, &self.changes_of_wheel(name))?;
            return Ok((new != old).then_some(new));
        }
        match known.parse(old) {
            Some(list) => list.edited(|row| self.edit(known.base, row)),
            None => Ok(None),
        }
    }

    /// What has become of the code that is installed with the `variant.json` of this name.
    fn changes_of_wheel(&self, name: &Path) -> BTreeSet<Change> {
        let name = name.with_file_name("RECORD");
        let own_files = || {
            let known = Known::by_name(&name)?;
            let record = known.parse(self.files.manifests.get(&self.files.listing.find(&name)?.index)?)?;
            let file =
                |row: &Row| self.files.listing.resolve_file(&self.locate(known.base, row.path.as_ref()?)?);
            Some(Vec::from_iter(record.rows().filter_map(file).map(|file| file.index)))
        };
        // A wheel may have files that its RECORD does not list, but its manifests are at its top.
        let is_wheel =
            name.iter().count() == 2 && self.files.listing.find(name.with_file_name("INSTALLER")).is_none();
        let files =
            own_files().filter(|_| !is_wheel).unwrap_or_else(|| self.outcomes.keys().copied().collect());
        let outcomes = files.iter().filter_map(|index| self.outcomes.get(index));
        outcomes.flat_map(|outcome| outcome.changes.iter().cloned()).collect()
    }

    /// The name of the entry that a manifest means by `path`, unless that leads outside. dpkg's paths begin with a slash
    /// and count from the base all the same. pip's may be absolute too, and then count from the top.
    fn locate(&self, base: &Path, path: &Path) -> Option<PathBuf> {
        let listing = &self.files.listing;
        let from_top = path.has_root().then(|| listing.resolve_directory_of(path)).flatten();
        let from_base = listing.resolve_directory_of(&base.join(path.strip_prefix("/").unwrap_or(path)));
        from_base.clone().filter(|name| listing.find(name).is_some()).or(from_top).or(from_base)
    }

    fn edit(&mut self, base: &Path, row: &Row) -> Result<Edit> {
        let listing = &*self.files.listing;
        let mut named: Option<&Entry> = None;
        if let Some(path) = &row.path {
            let Some(name) = self.locate(base, path) else { return Ok(Edit::Keep) };
            named = listing.find(name);
        }
        let file = match named {
            Some(named) if self.outcomes.get(&named.index).is_some_and(|own| own.versions.is_none()) => {
                return Ok(Edit::Remove);
            }
            Some(named) => listing.resolve_file(&named.name).map(|file| file.index),
            None => self.find_by_digest(row)?,
        };
        let Some([old, new]) = file.and_then(|index| self.outcomes.get(&index)?.versions.as_ref()) else {
            return Ok(Edit::Keep);
        };
        let mut digests = Vec::new();
        for field in &row.digests {
            let is_true = field.is_unknown()
                || old.digest(field.algorithm, self.work)?.is_some_and(|own| own == field.digest);
            digests.push(if is_true { new.digest(field.algorithm, self.work)? } else { None });
        }
        let has_old_size = row.size.as_ref().is_some_and(|size| size.value == old.len);
        let was_true = if digests.is_empty() { has_old_size } else { digests.iter().any(Option::is_some) };
        Ok(Edit::Update { digests, size: was_true.then_some(new.len) })
    }

    /// An SBOM gives no path. Another manifest's may count from a prefix or lead through a link that is not in the input,
    /// so there the file's own name must agree.
    fn find_by_digest(&mut self, row: &Row) -> Result<Option<usize>> {
        let Some(field) = row.digests.first() else { return Ok(None) };
        if let Vacant(slot) = self.by_digest.entry(field.algorithm) {
            let mut entries = HashMap::<_, Vec<usize>>::new();
            for (&index, outcome) in &self.files.outcomes {
                if let Some([old, _]) = &outcome.versions
                    && let Some(digest) = old.digest(field.algorithm, self.work)?
                {
                    entries.entry(digest).or_default().push(index);
                }
            }
            slot.insert(entries);
        }
        let has_name = |index: &&usize| {
            // A manifest is UTF-8, and spells a name in another encoding differently.
            let name = self.files.listing.entries[**index].name.file_name().and_then(OsStr::to_str);
            row.path.as_ref().zip(name).is_none_or(|(path, name)| path.ends_with(name))
        };
        Ok(self.by_digest[&field.algorithm].get(&field.digest).into_iter().flatten().find(has_name).copied())
    }
}
