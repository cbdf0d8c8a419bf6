//! `verify`: a file's own integrity, and whether it holds the same code as another.

use crate::container::check_served;
use crate::error::{Context, fail, lossy};
use crate::hip::strip_debug;
use crate::host::{CHUNK, Host};
use crate::links::Links;
use crate::pack::unpack;
use crate::package::Node;
use crate::sys::map::Mapped;
use crate::{Gpu, Result, Work};
use kernpress_loader::Archive;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The choices for [`verify`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// A file, wheel or folder whose code objects this one must hold, under the same IDs and wrappers.
    pub against: Option<PathBuf>,
    /// Expect only the code that shrinking `against` for these GPUs leaves.
    pub keep: Vec<Gpu>,
    /// Threads and cancellation.
    pub work: Work,
}

/// What [`verify`] found to be sound.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// How many containers of device code, such as bundles, it has.
    pub containers: usize,
    /// How many code objects it has.
    pub code_objects: usize,
    /// How many of those are the original's with their debug sections dropped.
    pub stripped: usize,
}

/// Checks the structure, wrappers, hashes and checksums of a file, wheel, folder or archive.
///
/// A plain container carries no hash, so only a comparison can vouch for the code in it.
pub fn verify(path: impl AsRef<Path>, options: &VerifyOptions) -> Result<Verified> {
    let path = path.as_ref();
    run(&Node::open(path)?, options).map(|verified| Verified { path: path.into(), ..verified }).in_file(path)
}

fn run(node: &Node, options: &VerifyOptions) -> Result<Verified> {
    let (work, against) = (&options.work, options.against.as_deref());
    if let Some(archive) = unpack::open_node(node)? {
        let map = against.map(Mapped::open).transpose()?;
        let original =
            map.as_ref().zip(against).map(|(map, path)| Archive::open(map).in_file(path)).transpose()?;
        unpack::verify(&archive, original.as_ref().zip(against), work)?;
        return Ok(Verified { containers: 1, code_objects: archive.len(), ..Verified::default() });
    }
    if let Node::Wheel(wheel) = node {
        wheel.check_record(|_| true, work)?;
    }
    let original = against.map(|path| Node::open(path).map(|node| (node, path))).transpose()?;
    let (mut verified, mut names) = (Verified::default(), BTreeSet::new());
    node.for_each(work, &mut |leaf| {
        let host = leaf.host;
        if let Some((original, path)) =
            original.as_ref().filter(|_| leaf.name == "" || !host.containers.is_empty())
        {
            let child = (leaf.name != "").then(|| original.child(leaf.name, work)).transpose()?;
            verified.stripped += compare(
                host,
                &child.as_ref().unwrap_or(original).host().in_file(path)?,
                Some(path),
                &options.keep,
                work,
            )?;
            names.insert(leaf.name.to_owned());
        } else {
            Links::all(host)?;
            let decode = |index: usize| {
                host.containers[index].read(true, work).map(|_| host.release(host.containers[index].stored()))
            };
            work.in_order(&host.weights(), decode, |_, ()| Ok(()))?;
        }
        verified.containers += host.containers.len();
        verified.code_objects += host
            .containers
            .iter()
            .flat_map(|container| container.images())
            .filter(|image| image.len > 0)
            .count();
        Ok(())
    })?;
    if let Some((original, path)) = &original {
        let (mut targets, mut missing) = (BTreeSet::new(), None);
        let mut note = |leaf: crate::package::Leaf| {
            targets.extend(leaf.host.targets());
            if !leaf.host.containers.is_empty() && !names.contains(leaf.name) {
                missing = Some(leaf.name.to_owned());
            }
            Ok(())
        };
        original.for_each(work, &mut note).in_file(path)?;
        options.keep.iter().try_for_each(|gpu| check_served(&targets, gpu)).in_file(path)?;
        if let Some(name) = missing {
            fail!(Mismatch, "the device code of {} is missing", name.display());
        }
    }
    Ok(verified)
}

/// Checks that `new` holds exactly the code of `old` that `keep` selects. Returns how many code
/// objects have lost their debug sections.
///
/// Without `old_path` this is the check at the end of a shrink. Both sides' hashes have then just
/// been computed, and are not computed again.
pub(crate) fn compare(
    new: &Host,
    old: &Host,
    old_path: Option<&Path>,
    keep: &[Gpu],
    work: &Work,
) -> Result<usize> {
    fn blame<T>(result: Result<T>, path: Option<&Path>) -> Result<T> {
        match path {
            Some(path) => result.in_file(path),
            None => result,
        }
    }
    if new.containers.len() != old.containers.len() {
        fail!(
            Mismatch,
            "it has {} containers, but the original has {}",
            new.containers.len(),
            old.containers.len()
        );
    }
    let (links, old_links) = (Links::all(new)?, blame(Links::all(old), old_path)?);
    if new.elf.is_some() && old.elf.is_some() && links != old_links {
        fail!(Mismatch, "its wrappers do not point at the same containers as the original's");
    }
    let compare_container = |index: usize| {
        let (ours, theirs) = (&new.containers[index], &old.containers[index]);
        // What cannot be moved is not pruned either.
        if !ours.is_movable() && ours.stored() == theirs.stored() {
            return ours.read(true, work).map(|_| 0);
        }
        let (mut images, place) = (Vec::from_iter(ours.images().into_iter().enumerate()), ours.place());
        let mut expected = Vec::from_iter(theirs.images().into_iter().enumerate());
        expected.retain(|(_, image)| Gpu::keeps(keep, image.target.as_ref()));
        // Concatenating a fat binary's images reorders them, and pads its PTX with NULs.
        let is_fatbin = place.noun == "fatbin";
        if is_fatbin {
            [&mut images, &mut expected]
                .into_iter()
                .for_each(|list| list.sort_by(|a, b| a.1.id.cmp(&b.1.id)));
        }
        if !images.iter().map(|(_, image)| &image.id).eq(expected.iter().map(|(_, image)| &image.id)) {
            match expected.iter().find(|(_, wanted)| images.iter().all(|(_, image)| image.id != wanted.id)) {
                Some((_, missing)) => {
                    fail!(Mismatch, "{place}: {} is missing; if it was pruned, pass --keep", missing.id)
                }
                None => fail!(
                    Mismatch,
                    "{place}: it has {} entries where {} are expected, or another order",
                    images.len(),
                    expected.len()
                ),
            }
        }
        let plain = ours.read(old_path.is_some(), work)?;
        let old_plain = blame(theirs.read(old_path.is_some(), work), old_path)?;
        let (mut compared, mut stripped) = (BTreeSet::new(), 0);
        for ((at, _), (old_at, image)) in images.iter().zip(&expected) {
            let (mut code, old_code) = (plain.get(*at), old_plain.get(*old_at));
            if is_fatbin
                && code.len() == old_code.len().next_multiple_of(8)
                && code[old_code.len()..].iter().all(|&byte| byte == 0)
            {
                code = &code[..old_code.len()];
            }
            let same = |(a, b): (&[u8], &[u8])| (a == b, new.release(a), old.release(b)).0;
            let seen = !compared.insert((code.as_ptr(), old_code.as_ptr(), code.len()));
            if code.len() == old_code.len()
                && (seen || code.chunks(CHUNK).zip(old_code.chunks(CHUNK)).all(same))
            {
                continue;
            }
            if strip_debug(old_code).is_none_or(|expected| expected != code) {
                fail!(Mismatch, "{place}: {} differs from the original's", image.id);
            }
            stripped += 1;
        }
        new.release(ours.stored());
        old.release(theirs.stored());
        Ok(stripped)
    };
    let decoded = |host: &Host, index: usize| {
        host.containers[index].plain_len().saturating_sub(host.containers[index].stored().len())
    };
    let weights: Vec<usize> =
        (0..new.containers.len()).map(|index| decoded(new, index) + decoded(old, index)).collect();
    let mut stripped = 0;
    work.in_order(&weights, compare_container, |_, count| {
        stripped += count;
        Ok(())
    })?;
    Ok(stripped)
}
