//! Which files of device bitcode are for other GPUs, such as NVSHMEM's `libnvshmem_device_sm_90.bc`.
//!
//! A compiler opens such a file by its name, so the name decides.

use super::listing::Listing;
use crate::device::file_name;
use crate::device::selection::Selection;
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const EXTENSION: &str = "bc";
const NVIDIA_PREFIX: &str = "sm_";

/// Whether a file's name is that of bitcode for certain GPUs.
pub fn is_named_for_gpus(path: &Path) -> bool {
    path.extension().is_some_and(|own| own == EXTENSION)
        && (nvidia_name(path).is_some() || !file_name::gpus(path).is_empty())
}

/// The name up to its GPU, and the compute capability of that.
fn nvidia_name(path: &Path) -> Option<(&str, u16)> {
    let (stem, model) = path.file_stem()?.to_str()?.rsplit_once(NVIDIA_PREFIX)?;
    let is_own_word = !stem.ends_with(|last: char| last.is_ascii_alphanumeric());
    let gpu = Target::from_name(&[NVIDIA_PREFIX, model].concat()).filter(|_| is_own_word)?;
    Some((stem, gpu.nvidia_gpu()?))
}

/// What stands for an NVIDIA file in the verdicts: code that no other GPU misses.
pub fn nvidia_target(path: &Path) -> Option<Target> {
    Target::split(&format!("{NVIDIA_PREFIX}{}a", nvidia_name(path)?.1))
}

/// The indices of the files that no GPU of an exact `selection` opens. Of files that differ only in their GPU, each GPU
/// keeps its own, or else the nearest before it.
pub fn needless(
    listing: &Listing,
    selection: &Selection,
    is_bitcode: impl Fn(usize) -> bool,
) -> BTreeSet<usize> {
    let mut needless = BTreeSet::new();
    if !selection.is_exact() {
        return needless;
    }
    let mut siblings = BTreeMap::<_, BTreeMap<u16, Vec<usize>>>::new();
    for file in listing.files().filter(|file| is_named_for_gpus(&file.name) && is_bitcode(file.index)) {
        if let Some((stem, gpu)) = nvidia_name(&file.name) {
            let own = siblings.entry((file.name.parent(), stem, listing.is_visible(file))).or_default();
            own.entry(gpu).or_default().push(file.index);
        } else if file_name::gpus(&file.name).iter().all(|named| selection.rules_out(named)) {
            needless.insert(file.index);
        }
    }
    for mut files in siblings.into_values() {
        let gpus = selection.keep.iter().filter_map(|gpu| gpu.0.nvidia_gpu());
        let opened = Vec::from_iter(gpus.filter_map(|gpu| Some(*files.range(..=gpu).next_back()?.0)));
        files.retain(|gpu, _| !opened.contains(gpu));
        needless.extend(files.into_values().flatten());
    }
    needless
}
