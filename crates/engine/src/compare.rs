//! Whether two files hold the same device code.

use crate::container::Family;
use crate::error::{Context, fail};
use crate::hip::strip_debug;
use crate::host::Host;
use crate::links::Links;
use crate::sys::map::CHUNK;
use crate::{Gpu, Result, Work};
use std::collections::BTreeSet;
use std::path::Path;

/// Checks that `new` holds exactly the code of `old` that `keep` selects. Returns how many code
/// objects have lost their debug sections.
///
/// Without `old_path` this is the check at the end of a shrink. Both sides' hashes have then just
/// been computed, and are not computed again.
pub fn compare(new: &Host, old: &Host, old_path: Option<&Path>, keep: &[Gpu], work: &Work) -> Result<usize> {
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
        if !ours.place().family.can_shrink() && ours.stored() == theirs.stored() {
            return ours.read(true, work).map(|_| 0);
        }
        let (mut images, place) = (Vec::from_iter(ours.images().into_iter().enumerate()), ours.place());
        let mut expected = Vec::from_iter(theirs.images().into_iter().enumerate());
        expected.retain(|(_, image)| Gpu::keeps(keep, image.target.as_ref()));
        // Concatenating a fat binary's images reorders them, and pads its PTX with NULs.
        let is_fatbin = matches!(place.family, Family::Cuda | Family::LooseCuda);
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
