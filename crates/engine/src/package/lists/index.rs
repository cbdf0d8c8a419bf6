//! The digests that the text files of a whole input have.
//!
//! Where that is cheap, the text files are read before anything is changed. Otherwise they are read as the shrink meets
//! them, and the index remembers the files that have changed. If a list has one of those, the shrink begins again.

use super::digest::Field;
use super::fingerprint::Fingerprint;
use super::known::{Kind, Known};
use super::search;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sys::map::Mapped;
use crate::base::work::{Work, lock};
use crate::device::file_name;
use crate::host::file_kind::{FileKind, has_extension};
use crate::package::hash::Algorithm;
use crate::package::limits::MAX_DIGESTS;
use crate::package::listing::Listing;
use crate::package::member::Member;
use crate::package::open::Package;
use crate::package::spool::{MOST_IN_MEMORY, MOST_KEPT, Spool};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// Manifests beyond this wait in temporary files.
const MOST_MANIFESTS_IN_MEMORY: usize = 64 << 20;

const DETACHED_SIGNATURES: &str = "asc sig minisig sigstore p7s";

/// A digest's first bytes, which are enough to tell it from all others.
type Key = u64;

fn key(digest: &[u8]) -> Key {
    digest.first_chunk().map_or(0, |&start| Key::from_le_bytes(start))
}

pub struct Index {
    /// The algorithms that are looked for.
    algorithms: &'static [Algorithm],
    /// Whether a manifest that an attribute signs may be updated.
    drops_signatures: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_complete: bool,
    /// The paths of the lists in the input.
    lists: Vec<PathBuf>,
    /// Each digest that cannot be updated, with its list. They are sorted once the index is complete.
    fixed: Vec<(Key, usize)>,
    /// The digests of SBOMs, each with the list and the installed tree within which it is updated.
    by_value: BTreeMap<Key, Vec<(usize, Arc<Path>)>>,
    manifests: Vec<Summary>,
    /// The files that have a signature beside them, each with that.
    signed: BTreeMap<PathBuf, PathBuf>,
    /// How many digests all of those hold.
    count: usize,
    /// The algorithms of all digests, and of those in manifests.
    old_algorithms: BTreeSet<Algorithm>,
    new_algorithms: BTreeSet<Algorithm>,
    /// The files that were taken to be in no list.
    waiting: Vec<Arc<OldFile>>,
    /// The bytes that wait in temporary files to be hashed, and those of the manifests in memory.
    kept_len: u64,
    manifests_len: usize,
}

/// The digests of a manifest itself, and those that it has.
struct Summary {
    own: Vec<Key>,
    listed: Vec<Key>,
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

fn too_many() -> Error {
    Error::new(ErrorKind::Limit, format_args!("its text files have more than {MAX_DIGESTS} digests"))
}

/// The digests of one file.
#[derive(Default)]
struct Found {
    keys: HashSet<Key>,
    algorithms: BTreeSet<Algorithm>,
}

impl Found {
    /// Whether it has room for more.
    fn add(&mut self, field: &Field) -> bool {
        self.keys.insert(key(&field.digest));
        self.algorithms.insert(field.algorithm);
        self.keys.len() <= MAX_DIGESTS
    }
}

impl Index {
    pub fn new(algorithms: &'static [Algorithm], drops_signatures: bool) -> Self {
        Self { algorithms, drops_signatures, state: Mutex::default() }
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

    /// Takes in a text file. Returns whether it is a manifest that can be updated.
    pub fn read(&self, member: &Member, work: &Work) -> Result<bool> {
        let content = member.bytes(work)?;
        let known = Known::by_name(&member.item.entry.name);
        let known = known.filter(|_| self.drops_signatures || !member.is_signed());
        let manifest = known.and_then(|known| Some((known.kind, known.parse(&content)?)));
        if self.is_complete() {
            return Ok(manifest.is_some());
        }
        let (mut fixed, mut listed) = (Found::default(), Found::default());
        for field in manifest.iter().flat_map(|(_, list)| list.rows()).flat_map(|row| &row.digests) {
            listed.add(field);
        }
        // A manifest may have other digests too, as conda's has that of the package which it came from.
        let searched = search::in_file(&content, work, |field| {
            if listed.keys.contains(&key(&field.digest)) || fixed.add(&field) {
                Ok(())
            } else {
                Err(too_many())
            }
        });
        let mut own = Vec::new();
        if !listed.keys.is_empty() {
            own = keys(&Fingerprint::keeping(content), self.algorithms, work)?;
        }

        let state = &mut *lock(&self.state);
        state.count += fixed.keys.len() + listed.keys.len();
        searched?;
        state.check_count()?;
        if fixed.keys.is_empty() && listed.keys.is_empty() {
            return Ok(manifest.is_some());
        }
        let list = state.lists.len();
        state.lists.push(member.path());
        state.fixed.extend(fixed.keys.iter().map(|&key| (key, list)));
        if let Some((Kind::Sbom, _)) = manifest {
            let tree = Arc::<Path>::from(member.package.installed_tree());
            for &key in &listed.keys {
                state.by_value.entry(key).or_default().push((list, tree.clone()));
            }
        }
        let is_wanted = |own: &&Algorithm| self.algorithms.contains(own);
        state.old_algorithms.extend(fixed.algorithms.union(&listed.algorithms).filter(is_wanted));
        state.new_algorithms.extend(listed.algorithms);
        state.manifests.push(Summary { own, listed: listed.keys.into_iter().collect() });
        Ok(manifest.is_some())
    }

    /// Takes in the signatures that lie beside their files, such as `lib.so.asc`. Each holds a digest that cannot be read.
    pub fn read_names(&self, package: &Package, listing: &Listing) {
        for signature in listing.files().filter(|file| has_extension(&file.name, DETACHED_SIGNATURES)) {
            let path = package.path.join(&signature.name);
            lock(&self.state).signed.insert(path.with_extension(""), path);
        }
    }

    /// A copy of a manifest, to be updated once its package has been walked.
    pub fn set_aside(&self, content: &[u8]) -> Result<Mapped> {
        let mut state = lock(&self.state);
        if state.manifests_len + content.len() <= MOST_MANIFESTS_IN_MEMORY {
            state.manifests_len += content.len();
            return Ok(content.to_vec().into());
        }
        drop(state);
        let mut spool = Spool::in_file()?;
        spool.push(content)?;
        spool.finish()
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
        self.fingerprint(content, true, |state| &state.new_algorithms, work)
    }

    /// Takes in a member that is to be replaced or removed.
    pub fn old_file(&self, member: &Member, work: &Work) -> Result<Arc<OldFile>> {
        let fingerprint =
            self.fingerprint(member.bytes(work)?, !member.is_on_disk(), |state| &state.old_algorithms, work)?;
        let tree = member.package.installed_tree().into();
        let old = Arc::new(OldFile {
            path: member.path(),
            tree,
            is_removed: member.is_removed,
            fingerprint: Arc::new(fingerprint),
        });
        let mut state = lock(&self.state);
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
        let algorithms = Vec::from_iter(lock(&self.state).old_algorithms.iter().copied());
        let keys = keys(&old.fingerprint, &algorithms, work)?;
        let state = lock(&self.state);
        let mut lists = BTreeSet::new();
        for key in keys {
            lists.extend(state.lists_with(key));
            let sboms = state.by_value.get(&key).map_or(&[][..], Vec::as_slice);
            // Where its own tree has an SBOM, those of other trees are about their own copies of it.
            let is_own = |(_, tree): &(usize, Arc<Path>)| **tree == old.tree;
            if old.is_removed || !sboms.iter().any(is_own) {
                lists.extend(sboms.iter().map(|&(list, _)| list));
            }
        }
        Ok(lists
            .into_iter()
            .map(|list| &state.lists[list])
            .chain(state.signed.get(&old.path))
            .cloned()
            .collect())
    }

    /// Called once all text files have been read. Returns the files that were wrongly taken to be in no list.
    pub fn complete(&self, work: &Work) -> Result<BTreeSet<PathBuf>> {
        let mut state = lock(&self.state);
        if state.is_complete {
            return Ok(BTreeSet::new());
        }
        state.check_count()?;
        state.fix_listed_manifests();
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
    fn check_count(&self) -> Result<()> {
        if self.count > MAX_DIGESTS { Err(too_many()) } else { Ok(()) }
    }

    fn lists_with(&self, key: Key) -> impl Iterator<Item = usize> {
        let from = self.fixed.partition_point(|&(own, _)| own < key);
        self.fixed[from..].iter().take_while(move |&&(own, _)| own == key).map(|&(_, list)| list)
    }

    /// A manifest that is in a list must not change either, and so that list holds the manifest's files too.
    fn fix_listed_manifests(&mut self) {
        self.fixed.sort_unstable();
        let manifests = std::mem::take(&mut self.manifests);
        let mut by_digest = BTreeMap::<Key, Vec<&Summary>>::new();
        for manifest in &manifests {
            manifest.own.iter().for_each(|&key| by_digest.entry(key).or_default().push(manifest));
        }
        let first_list = |key: Key| self.lists_with(key).min_by_key(|&list| &self.lists[list]);
        let mut added = Vec::from_iter(by_digest.keys().filter_map(|&key| Some((key, first_list(key)?))));
        while let Some((key, list)) = added.pop() {
            self.fixed.push((key, list));
            let listed = by_digest.remove(&key).into_iter().flatten().flat_map(|manifest| &manifest.listed);
            added.extend(listed.map(|&key| (key, list)));
        }
        self.fixed.sort_unstable();
    }
}
