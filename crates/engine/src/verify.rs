//! `verify`: a file's own integrity, and whether it holds the same code as another.

use crate::error::{Context, fail, lossy};
use crate::hip::{Bundle, Wrappers, check_served};
use crate::host::{CHUNK, Host};
use crate::pack::unpack;
use crate::sys::map::Mapped;
use crate::{Gpu, Result, Work};
use kernpress_loader::Archive;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The choices for [`verify`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// A file whose code objects this one must hold, under the same IDs and wrappers.
    pub against: Option<PathBuf>,
    /// Expect only the code that shrinking `against` for these GPUs leaves.
    pub keep: Vec<Gpu>,
    /// Threads and cancellation.
    pub work: Work,
}

/// What [`verify`] found to be sound.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// How many containers of device code, such as bundles, it has.
    pub containers: usize,
    /// How many code objects it has.
    pub code_objects: usize,
}

/// Checks a file's structure, wrappers, hashes and checksums.
///
/// A plain bundle carries no hash, so only a comparison can vouch for the code in it.
pub fn verify(path: impl AsRef<Path>, options: &VerifyOptions) -> Result<Verified> {
    let (path, work) = (path.as_ref(), &options.work);
    let run = || {
        let map = Mapped::open(path)?;
        if let Some(archive) = unpack::open(&map)? {
            let original = options
                .against
                .as_deref()
                .map(|path| Mapped::open(path).map(|map| (map, path)))
                .transpose()?;
            let opened = original
                .as_ref()
                .map(|(map, path)| Archive::open(map).in_file(path).map(|archive| (archive, *path)))
                .transpose()?;
            unpack::verify(&archive, opened.as_ref().map(|(archive, path)| (archive, *path)), work)?;
            return Ok(Verified { path: path.into(), containers: 1, code_objects: archive.len() });
        }
        let host = Host::from_map(&map)?;
        if let Some(against) = &options.against {
            let original = Mapped::open(against)?;
            let original = Host::from_map(&original).in_file(against)?;
            options.keep.iter().try_for_each(|gpu| check_served(&original.bundles, gpu)).in_file(against)?;
            compare(&host, &original, Some(against), &options.keep, work)?;
        } else {
            Wrappers::find(&host)?;
            let decode = |index: usize| {
                let bundle = &host.bundles[index];
                bundle.plain(work).map(|_| host.release(bundle.stored))
            };
            work.in_order(&host.weights(), decode, |_, ()| Ok(()))?;
        }
        let entries = host.bundles.iter().flat_map(|bundle| &bundle.table.entries);
        let code_objects = entries.filter(|entry| !entry.range.is_empty()).count();
        Ok::<_, crate::Error>(Verified { path: path.into(), containers: host.bundles.len(), code_objects })
    };
    run().in_file(path)
}

/// Checks that `new` holds exactly the code of `old` that `keep` selects.
///
/// Without `old_path` this is the check at the end of a shrink. Both sides' hashes have then just
/// been computed, and are not computed again.
pub(crate) fn compare(
    new: &Host,
    old: &Host,
    old_path: Option<&Path>,
    keep: &[Gpu],
    work: &Work,
) -> Result<()> {
    fn blame<T>(result: Result<T>, path: Option<&Path>) -> Result<T> {
        match path {
            Some(path) => result.in_file(path),
            None => result,
        }
    }
    if new.bundles.len() != old.bundles.len() {
        fail!(Mismatch, "it has {} bundles, but the original has {}", new.bundles.len(), old.bundles.len());
    }
    let (wrappers, old_wrappers) = (Wrappers::find(new)?, blame(Wrappers::find(old), old_path)?);
    if new.elf.is_some() && old.elf.is_some() && wrappers.bundles != old_wrappers.bundles {
        fail!(Mismatch, "its wrappers do not point at the same bundles as the original's");
    }
    let compare_bundle = |index: usize| {
        let (ours, theirs): (&Bundle, &Bundle) = (&new.bundles[index], &old.bundles[index]);
        let (entries, expected) = (&ours.table.entries, theirs.kept(keep));
        if !entries.iter().map(|entry| &entry.id).eq(expected.iter().map(|entry| &entry.id)) {
            match expected.iter().find(|wanted| entries.iter().all(|entry| entry.id != wanted.id)) {
                Some(missing) => fail!(
                    Mismatch,
                    "{}: {} is missing; if it was pruned, pass --keep",
                    ours.place,
                    missing.id
                ),
                None => fail!(
                    Mismatch,
                    "{}: it has {} entries where {} are expected, or another order",
                    ours.place,
                    entries.len(),
                    expected.len()
                ),
            }
        }
        let plain = ours.decode(old_path.is_some(), work)?;
        let old_plain = blame(theirs.decode(old_path.is_some(), work), old_path)?;
        let mut compared = BTreeSet::new();
        for (entry, old_entry) in entries.iter().zip(expected) {
            let (code, old_code) = (&plain[entry.range.clone()], &old_plain[old_entry.range.clone()]);
            let same = |(a, b): (&[u8], &[u8])| (a == b, new.release(a), old.release(b)).0;
            let unseen = compared.insert((entry.range.start, old_entry.range.start, code.len()));
            if code.len() != old_code.len()
                || (unseen && !code.chunks(CHUNK).zip(old_code.chunks(CHUNK)).all(same))
            {
                fail!(Mismatch, "{}: {} differs from the original's", ours.place, entry.id);
            }
        }
        new.release(ours.stored);
        old.release(theirs.stored);
        Ok(())
    };
    let decoded = |bundle: &Bundle| bundle.packed.map_or(0, |_| bundle.plain_len());
    let weights: Vec<usize> =
        new.bundles.iter().zip(&old.bundles).map(|(a, b)| decoded(a) + decoded(b)).collect();
    work.in_order(&weights, compare_bundle, |_, ()| Ok(()))
}
