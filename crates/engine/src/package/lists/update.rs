//! Brings the manifests among some files up to date.
//!
//! A digest is replaced only if it is that of the file's old content. A row that was stale before stays as it is.

use super::fingerprint::Fingerprint;
use super::known::{Kind, Known};
use super::rows::{Edit, Row};
use super::shelf::Shelf;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::device::verdict::Change;
use crate::package::hash::Algorithm;
use crate::package::listing::Listing;
use crate::package::wheel::variants;
use std::collections::btree_map::Entry::Vacant;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

/// Manifests nearly always come in an order in which one round is enough. Two cannot have each other's digests.
const MAX_ROUNDS: usize = 4;
/// Under how many names a manifest with hard links is looked at.
const MOST_NAMES: usize = 16;

/// What has become of an entry that is not as it was.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// Its old and its new content, unless it has been removed.
    pub versions: Option<[Arc<Fingerprint>; 2]>,
    /// What that means for the GPUs.
    pub changes: Arc<BTreeSet<Change>>,
    /// Whether another file still has its old content, so that a digest alone does not tell which is meant.
    pub has_unchanged_copy: bool,
}

/// The files of one package, or of an image's layers together. Entries go by their indices.
#[derive(Debug, Default)]
pub struct Files {
    pub listing: Arc<Listing>,
    /// The content of each manifest.
    pub manifests: BTreeMap<usize, Mapped>,
    pub outcomes: BTreeMap<usize, Outcome>,
}

#[derive(Debug, Default)]
pub struct Update {
    /// The new content of each manifest that changes.
    pub manifests: BTreeMap<usize, Mapped>,
    /// The manifests that stand for several files in one row, of which only some have changed.
    pub ambiguous: BTreeSet<usize>,
    /// Why a manifest cannot follow.
    pub faults: BTreeMap<usize, Error>,
}

impl Files {
    /// The names under which unpacking leaves a manifest.
    pub fn names_of(&self, manifest: usize) -> impl Iterator<Item = (&Path, Known<'_>)> {
        let entries = self.listing.with_links(&self.listing.entries[manifest]);
        let visible = entries.filter(|entry| self.listing.is_visible(entry));
        visible.filter_map(|entry| Some((&*entry.name, Known::by_name(&entry.name)?))).take(MOST_NAMES)
    }

    pub fn update(&self, shelf: &Shelf, work: &Work) -> Result<Update> {
        if self.outcomes.is_empty() {
            return Ok(Update::default());
        }
        let order = |&index: &usize| Some((self.names_of(index).next()?.1.order(), index));
        let order = BTreeSet::from_iter(self.manifests.keys().filter_map(order));
        let mut updater = Updater {
            files: self,
            outcomes: self.outcomes.clone(),
            all_changes: self.outcomes.values().flat_map(|own| own.changes.iter().cloned()).collect(),
            by_digest: BTreeMap::new(),
            consulted: BTreeSet::new(),
            is_ambiguous: false,
            work,
        };
        let mut update = Update::default();
        for _ in 0..MAX_ROUNDS {
            let mut is_settled = true;
            updater.consulted.clear();
            for &(_, index) in &order {
                work.progress.check()?;
                let new = match updater.under_all_names(index) {
                    Err(error) if error.kind() == ErrorKind::Request => {
                        update.faults.insert(index, error);
                        continue;
                    }
                    result => result?,
                };
                update.ambiguous.extend(updater.is_ambiguous.then_some(index));
                let Some(new) =
                    new.filter(|new| update.manifests.get(&index).is_none_or(|own| **own != **new))
                else {
                    continue;
                };
                let new = shelf.keep(&new)?;
                let versions =
                    [&self.manifests[&index], &new].map(|own| Arc::new(Fingerprint::keeping(own.clone())));
                updater.outcomes.insert(index, Outcome { versions: Some(versions), ..Outcome::default() });
                update.manifests.insert(index, new);
                is_settled &= !updater.consulted.contains(&index);
            }
            if is_settled {
                break;
            }
        }
        Ok(update)
    }
}

struct Updater<'a> {
    files: &'a Files,
    /// Those of the manifests so far too.
    outcomes: BTreeMap<usize, Outcome>,
    all_changes: BTreeSet<Change>,
    /// The replaced entries by their old digests, for each algorithm that has been asked for.
    by_digest: BTreeMap<Algorithm, HashMap<Vec<u8>, usize>>,
    /// The manifests whose digests another one has been found to have.
    consulted: BTreeSet<usize>,
    /// Whether the manifest in hand cannot be true for all that it stands for.
    is_ambiguous: bool,
    work: &'a Work,
}

impl Updater<'_> {
    fn under_all_names(&mut self, index: usize) -> Result<Option<Vec<u8>>> {
        let (files, mut first) = (self.files, None);
        let old = &files.manifests[&index];
        self.is_ambiguous = false;
        for (name, known) in files.names_of(index) {
            let new = self.updated(name, known, old)?;
            self.is_ambiguous |= *first.get_or_insert_with(|| new.clone()) != new;
        }
        old.release(old);
        Ok(first.flatten())
    }

    fn updated(&mut self, name: &Path, known: Known, old: &[u8]) -> Result<Option<Vec<u8>>> {
        if known.kind == Kind::Variant {
            let own = self.changes_of_installed(name);
            let new = variants::updated(old, own.as_ref().unwrap_or(&self.all_changes))?;
            return Ok((new != old).then_some(new));
        }
        // Any text is a list of names, so only the files beside it can show that it is conda's.
        let is_beside = |other: &&str| self.files.listing.find(name.with_file_name(other)).is_some();
        if known.kind == Kind::CondaFiles && !["index.json", "paths.json"].iter().any(is_beside) {
            return Ok(None);
        }
        match known.parse(old) {
            Some(list) => list.edited(|row| self.edit(known, row)),
            None => Ok(None),
        }
    }

    /// What has become of the code that was installed with the `variant.json` of this name. In a wheel, that is all code.
    fn changes_of_installed(&self, name: &Path) -> Option<BTreeSet<Change>> {
        let (listing, name) = (&self.files.listing, name.with_file_name("RECORD"));
        let known = Known::by_name(&name)?;
        if known.base == "" {
            listing.find(name.with_file_name("INSTALLER"))?;
        }
        let record = known.parse(self.files.manifests.get(&listing.find_file(&name)?.index)?)?;
        let outcome =
            |row: &Row| self.outcomes.get(&listing.resolve_file(&known.locate(row, listing)?.name)?.index);
        Some(record.rows().filter_map(outcome).flat_map(|own| own.changes.iter().cloned()).collect())
    }

    fn edit(&mut self, known: Known, row: &Row) -> Result<Edit> {
        let listing = &*self.files.listing;
        let named = known.locate(row, listing);
        if named
            .is_some_and(|named| self.outcomes.get(&named.index).is_some_and(|own| own.versions.is_none()))
        {
            return Ok(Edit::Remove);
        }
        let file = named.and_then(|named| listing.resolve_file(&named.name));
        if let Some(file) = file {
            if !row.digests.is_empty() && self.files.manifests.contains_key(&file.index) {
                self.consulted.insert(file.index);
            }
            if let Some(edit) = self.edit_for(row, file.index)? {
                return Ok(edit);
            }
        } else if named.is_some() {
            return Ok(Edit::Keep);
        }
        // An SBOM gives no path, and a file may have been moved since its manifest was made, as by `dpkg-divert`.
        let Some(index) = self.find_by_digest(row)? else { return Ok(Edit::Keep) };
        if file.is_some_and(|file| file.len == listing.entries[index].len) {
            return Ok(Edit::Keep);
        }
        if self.outcomes[&index].has_unchanged_copy {
            self.is_ambiguous = true;
            return Ok(Edit::Keep);
        }
        Ok(self.edit_for(row, index)?.unwrap_or(Edit::Keep))
    }

    /// It is `None` unless the entry at `index` has been replaced, and the row is true of its old content.
    fn edit_for(&self, row: &Row, index: usize) -> Result<Option<Edit>> {
        let Some([old, new]) = self.outcomes.get(&index).and_then(|own| own.versions.as_ref()) else {
            return Ok(None);
        };
        let mut digests = Vec::new();
        for field in &row.digests {
            let is_true = field.is_unknown()
                || old.digest(field.algorithm, self.work)?.is_some_and(|own| own == field.digest);
            digests.push(if is_true { new.digest(field.algorithm, self.work)? } else { None });
        }
        let has_old_size = row.size.as_ref().is_some_and(|size| size.value == old.len);
        let was_true = if digests.is_empty() { has_old_size } else { digests.iter().any(Option::is_some) };
        Ok(was_true.then_some(Edit::Update { digests, size: Some(new.len) }))
    }

    fn find_by_digest(&mut self, row: &Row) -> Result<Option<usize>> {
        let Some(field) = row.digests.first() else { return Ok(None) };
        if let Vacant(slot) = self.by_digest.entry(field.algorithm) {
            let mut entries = HashMap::new();
            for (&index, outcome) in &self.files.outcomes {
                if let Some([old, _]) = &outcome.versions {
                    entries.extend(old.digest(field.algorithm, self.work)?.map(|digest| (digest, index)));
                }
            }
            slot.insert(entries);
        }
        Ok(self.by_digest[&field.algorithm].get(&field.digest).copied())
    }
}
