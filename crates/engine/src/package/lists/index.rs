//! The digests that the text files of a whole input have.
//!
//! Where that is cheap, the text files are read before anything is changed. Otherwise they are read as the shrink meets
//! them, and the index remembers the files that have changed. If a list has one of those, the shrink begins again.

use super::fingerprint::Fingerprint;
use super::known::Known;
use super::listed::{Found, Key, Listed, key};
use super::search;
use super::shelf::Shelf;
use crate::base::error::{Result, fail};
use crate::base::glob::Glob;
use crate::base::sys::map::Mapped;
use crate::base::work::{Work, lock};
use crate::device::file_name;
use crate::host::file_kind::{FileKind, has_extension};
use crate::package::hash::Algorithm;
use crate::package::limits::{MAX_ALL_MANIFESTS, MAX_ALL_ROWS};
use crate::package::listing::Listing;
use crate::package::member::Member;
use crate::package::open::{Address, Package};
use crate::package::spool::{MOST_IN_MEMORY, MOST_KEPT};
use crate::plan::options::ShrinkOptions;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

const DETACHED_SIGNATURES: &str = "asc sig minisig sigstore p7s";

pub struct Index {
    /// The algorithms that are looked for.
    algorithms: &'static [Algorithm],
    exclude: Vec<Glob>,
    drops_signatures: bool,
    pub shelf: Shelf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_complete: bool,
    listed: Listed,
    /// The manifests of the packages that are being walked, by their indices in those.
    manifests: BTreeMap<Address, BTreeMap<usize, Manifest>>,
    /// The bytes and the rows of all manifests.
    manifests_len: u64,
    rows: usize,
    /// The files that were taken to be in no list, and how many of their bytes wait in temporary files to be hashed.
    waiting: Vec<Arc<OldFile>>,
    kept_len: u64,
    /// The digests of the input's files, if a later shrink may need them again.
    old_files: Option<BTreeMap<Address, Arc<Fingerprint>>>,
}

pub struct Manifest {
    name: PathBuf,
    pub content: Mapped,
    pub is_signed: bool,
    /// Whether it must stay as it is, and so holds its files back.
    is_fixed: bool,
}

/// A file that is to be replaced or removed.
#[derive(Debug)]
pub struct OldFile {
    /// Its path in the input, and that of the tree which it is installed with.
    pub path: PathBuf,
    tree: PathBuf,
    is_removed: bool,
    pub fingerprint: Arc<Fingerprint>,
}

impl Index {
    pub fn new(algorithms: &'static [Algorithm], options: &ShrinkOptions) -> Self {
        let (exclude, drops_signatures) = (options.exclude.clone(), options.drop_signature);
        Self { algorithms, exclude, drops_signatures, shelf: Shelf::default(), state: Mutex::default() }
    }

    /// The same, but each file of the input is hashed only once.
    pub fn for_several_shrinks(self) -> Self {
        lock(&self.state).old_files = Some(BTreeMap::new());
        self
    }

    pub fn is_complete(&self) -> bool {
        lock(&self.state).is_complete
    }

    /// The members that a shrink reads. Once the index is complete, it needs no text but the manifests. If it `deletes`
    /// files, it needs the digests of tables too.
    pub fn wants(&self, deletes: bool) -> fn(&Path, FileKind) -> bool {
        fn is_opened(kind: FileKind) -> bool {
            matches!(kind, FileKind::Host | FileKind::Package)
        }
        if deletes {
            |name, kind| is_opened(kind) || kind == FileKind::Text || file_name::is_table(name)
        } else if self.is_complete() {
            |name, kind| is_opened(kind) || (kind == FileKind::Text && Known::by_name(name).is_some())
        } else {
            |_, kind| is_opened(kind) || kind == FileKind::Text
        }
    }

    /// Takes in a text file. Returns whether it is a manifest.
    pub fn read(&self, member: &Member, work: &Work) -> Result<bool> {
        let (content, entry) = (member.bytes(work)?, &member.item.entry);
        let known = Known::by_name(&entry.name);
        lock(&self.state).check_size()?;
        let list = known.and_then(|known| known.parse(&content));
        if !self.is_complete() {
            let mut listed = Found::default();
            list.iter()
                .flat_map(|list| list.rows())
                .flat_map(|row| &row.digests)
                .try_for_each(|field| listed.add(field))?;
            // A manifest may have other digests too, as conda's has that of the package which it came from.
            self.search(&member.path(), &content, &listed, work)?;
            if let Some(list) = &list {
                let own = keys(&Fingerprint::keeping(content.clone()), self.algorithms, work)?;
                let state = &mut *lock(&self.state);
                state.manifests_len += entry.len;
                state.rows += list.rows().count();
                state.listed.add_manifest(member.path(), own, listed)?;
            }
        }
        let Some((known, _)) = known.zip(list) else { return Ok(false) };
        // A package's own manifest must follow, or the package would be damaged.
        let is_own = known.base == "" && member.package.is_one_package();
        let is_excluded =
            !is_own && member.item.names.iter().any(|name| member.package.excludes(&self.exclude, name));
        let is_signed = member.is_signed();
        let is_fixed = is_excluded || (is_signed && !self.drops_signatures);
        let manifest =
            Manifest { name: entry.name.clone(), content: self.shelf.keep(&content)?, is_signed, is_fixed };
        lock(&self.state)
            .manifests
            .entry(member.package.address())
            .or_default()
            .insert(entry.index, manifest);
        Ok(true)
    }

    /// Takes in the digests of the text at `path`, but for those that are `known`.
    fn search(&self, path: &Path, content: &Mapped, known: &Found, work: &Work) -> Result<()> {
        let mut found = Found::default();
        let searched = search::in_file(content, work, |field| {
            if known.keys.contains(&key(&field.digest)) { Ok(()) } else { found.add(&field) }
        });
        lock(&self.state).listed.add_fixed(&path.into(), &found).and(searched)
    }

    /// Called after a package's members have been read. Returns the manifests among them that may be updated.
    pub fn end_package(
        &self,
        package: &Package,
        listing: &Listing,
        work: &Work,
    ) -> Result<BTreeMap<usize, Manifest>> {
        let mut manifests = lock(&self.state).manifests.remove(&package.address()).unwrap_or_default();
        // A stream may have been taken for a plain tar file at first.
        manifests
            .retain(|&index, own| listing.entries.get(index).is_some_and(|entry| entry.name == own.name));
        if !self.is_complete() {
            lock(&self.state).check_size()?;
            for (name, text) in package.other_texts(work)? {
                self.search(&package.path.join(name), &text, &Found::default(), work)?;
            }
            // A signature beside a file holds a digest that cannot be read.
            let own = package.signatures();
            for file in listing
                .files()
                .filter(|file| has_extension(&file.name, DETACHED_SIGNATURES) && !own.contains(&file.index))
            {
                let path = package.path.join(&file.name);
                lock(&self.state).listed.add_path(&path.as_path().into(), path.with_extension(""));
            }
            manifests.values().try_for_each(|manifest| self.follow_rows(package, listing, manifest))?;
        }
        manifests.retain(|_, own| !own.is_fixed);
        Ok(manifests)
    }

    /// A row whose path leads to no file may be about one in another package, which its manifest would not follow.
    fn follow_rows(&self, package: &Package, listing: &Listing, manifest: &Manifest) -> Result<()> {
        let Some(known) = Known::by_name(&manifest.name) else { return Ok(()) };
        let path = Arc::from(package.path.join(&manifest.name));
        let (list, mut pathless) = (known.parse(&manifest.content).unwrap_or_default(), Found::default());
        manifest.content.release(&manifest.content);
        for row in list.rows().filter(|row| !row.digests.is_empty()) {
            let Some(named) = known.locate(row, listing) else {
                row.digests.iter().try_for_each(|field| pathless.add(field))?;
                continue;
            };
            if manifest.is_fixed
                && let Some(file) = listing.resolve_file(&named.name)
            {
                lock(&self.state).listed.add_path(&path, package.path.join(&file.name));
            }
        }
        let listed = &mut lock(&self.state).listed;
        if manifest.is_fixed {
            return listed.add_fixed(&path, &pathless);
        }
        listed.add_pathless(&path, &package.installed_tree().into(), &pathless);
        Ok(())
    }

    /// Until the index is complete, any algorithm may yet be needed. So a large file is kept while there is room, as
    /// most inputs need few.
    fn fingerprint(
        &self,
        content: Mapped,
        takes_room: bool,
        needed: fn(&State) -> &BTreeSet<Algorithm>,
        work: &Work,
    ) -> Result<Fingerprint> {
        let mut state = lock(&self.state);
        let len = content.len() as u64;
        let kept_len = state.kept_len + if takes_room { len } else { 0 };
        if !state.is_complete && len > MOST_IN_MEMORY && kept_len <= 2 * MOST_KEPT {
            state.kept_len = kept_len;
            return Ok(Fingerprint::keeping(content));
        }
        let algorithms = if state.is_complete {
            needed(&state).iter().copied().collect()
        } else {
            self.algorithms.to_vec()
        };
        drop(state);
        Fingerprint::taken(content, &algorithms, work)
    }

    /// What a manifest needs to know of a file's new content.
    pub fn new_file(&self, content: Mapped, work: &Work) -> Result<Fingerprint> {
        self.fingerprint(content, true, |state| &state.listed.manifest_algorithms, work)
    }

    /// Takes in a member that is to be replaced or removed.
    pub fn old_file(&self, member: &Member, work: &Work) -> Result<Arc<OldFile>> {
        let known = lock(&self.state).old_files.as_ref().and_then(|all| all.get(&member.address()).cloned());
        let fingerprint = match known {
            Some(fingerprint) => fingerprint,
            None => {
                let (content, takes_room) = (member.bytes(work)?, !member.is_on_disk());
                Arc::new(self.fingerprint(content, takes_room, |state| &state.listed.algorithms, work)?)
            }
        };
        let tree = member.package.installed_tree().into();
        let old = Arc::new(OldFile { path: member.path(), tree, is_removed: member.is_removed, fingerprint });
        let mut state = lock(&self.state);
        if let Some(all) = &mut state.old_files {
            all.insert(member.address(), old.fingerprint.clone());
        }
        if !state.is_complete {
            state.waiting.push(old.clone());
        }
        Ok(old)
    }

    /// The lists that would be stale without the `old` file. None are known until the index is complete.
    pub fn lists_of(&self, old: &OldFile, work: &Work) -> Result<BTreeSet<PathBuf>> {
        if !self.is_complete() {
            return Ok(BTreeSet::new());
        }
        let mut algorithms = self.algorithms.to_vec();
        algorithms.retain(|own| lock(&self.state).listed.algorithms.contains(own));
        let keys = keys(&old.fingerprint, &algorithms, work)?;
        Ok(lock(&self.state).listed.lists(&old.path, &keys, (!old.is_removed).then_some(&old.tree)))
    }

    /// The same for the manifest at `path`.
    pub fn lists_of_manifest(&self, path: &Path) -> BTreeSet<PathBuf> {
        lock(&self.state).listed.lists(path, &[], None)
    }

    /// Called once all text files have been read. Returns the files that were wrongly taken to be in no list.
    pub fn complete(&self, work: &Work) -> Result<BTreeSet<PathBuf>> {
        let mut state = lock(&self.state);
        if state.is_complete {
            return Ok(BTreeSet::new());
        }
        state.check_size()?;
        state.listed.complete()?;
        state.is_complete = true;
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        let mut listed = BTreeSet::new();
        let lists_of = |at: usize| self.lists_of(&waiting[at], work);
        work.in_order(&vec![0; waiting.len()], lists_of, |at, lists| {
            listed.extend((!lists.is_empty()).then(|| waiting[at].path.clone()));
            Ok(())
        })?;
        Ok(listed)
    }
}

fn keys(fingerprint: &Fingerprint, algorithms: &[Algorithm], work: &Work) -> Result<Vec<Key>> {
    fingerprint.compute(algorithms, work)?;
    let digests = algorithms.iter().filter_map(|&algorithm| fingerprint.digest(algorithm, work).transpose());
    digests.map(|digest| Ok(key(&digest?))).collect()
}

impl State {
    fn check_size(&self) -> Result<()> {
        if self.manifests_len > MAX_ALL_MANIFESTS || self.rows > MAX_ALL_ROWS {
            fail!(
                Limit,
                "its manifests have more than {} MiB or {MAX_ALL_ROWS} rows together",
                MAX_ALL_MANIFESTS >> 20
            );
        }
        Ok(())
    }
}
