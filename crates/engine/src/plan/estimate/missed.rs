//! What a flag that a shrink was not given would have saved.

use crate::base::error::Result;
use crate::base::work::Work;
use crate::codec::{self, Level};
use crate::device::container::Container;
use crate::device::hip::{Obstacle, Readers};
use crate::device::image::{Packing, share};
use crate::device::kernel::Kernel;
use crate::device::release::Release;
use crate::device::runtime::Runtime;
use crate::host::{Host, pins};
use crate::plan::sample::{Sample, Unit, draw};
use crate::report::notes::Note;
use std::collections::BTreeMap;

/// A note is not worth much time, so its samples are compressed at a quick level.
const QUICK_LEVEL: u8 = 3;
/// A bundle gains most from what its GPUs have in common, so whole bundles are sampled.
const SAMPLED_BUNDLES: usize = 4;
const KERNEL_WINDOW: usize = 512 << 10;

/// One note for each release that would allow some of the file's plain bundles to be compressed.
pub fn rocm_savings(host: &Host, readers: &Readers, work: &Work) -> Result<Vec<Note>> {
    let mut by_release = BTreeMap::<Release, Vec<usize>>::new();
    for (index, container) in host.containers.iter().enumerate() {
        if let Container::Bundle(bundle) = container
            && !bundle.is_compressed()
            && let Err(Obstacle::WouldNeed(_) | Obstacle::KeepsForm) =
                readers.version_for(None, bundle.shape())
            && let Some(release) = bundle.shape().needs_compressed()
        {
            by_release.entry(release).or_default().push(index);
        }
    }
    if by_release.is_empty() || host.appended_len > 0 {
        return Ok(Vec::new());
    }
    // The flag saves nothing on a file that would then be refused.
    let Ok(pins) = pins::of_all(host) else { return Ok(Vec::new()) };

    let level = Level::new(QUICK_LEVEL)?;
    let saving = |unit: &Unit, work: &Work| {
        let stored = unit.container.stored();
        let holders = unit.container.holders();
        let mut starts =
            Vec::from_iter(holders.iter().map(|code| code.as_ptr().addr() - stored.as_ptr().addr()));
        starts.sort_unstable();
        let sample = Sample { plain: stored.into(), starts };
        Ok(stored.len().saturating_sub(sample.packed(Packing::Bundle, level, work)?.len()))
    };
    let mut notes = Vec::new();
    for (release, indices) in by_release {
        let free = indices.into_iter().filter(|&index| pins[index].is_none());
        let units = Vec::from_iter(free.map(|index| Unit::whole(&host.containers[index])));
        let samples = draw(host, &units, SAMPLED_BUNDLES, work, saving)?;
        let sampled = samples.iter().map(|(unit, _)| unit.stored_len).sum();
        let saved = samples.iter().map(|(_, saved)| saved).sum();
        let bytes = share(saved, sampled, units.iter().map(|unit| unit.stored_len).sum()) as u64;
        if bytes > 0 {
            notes.push(Note::MissedSaving { runtime: Runtime::Rocm, release, bytes });
        }
    }
    Ok(notes)
}

/// The advice to pack a file in a format that no flag changes, if that would halve its download.
pub fn worth_packing(host: &Host, work: &Work) -> Result<Option<Note>> {
    /// The near copies that an archive finds lie far apart, so a sample must be long.
    const MOST_TRIED: usize = 256 << 20;
    const LEAST_SAVING: usize = 100_000;
    /// What deflates to more than this share of its size is compressed already.
    const DENSE: f64 = 0.9;
    let Some((Container::Kernel(kernel), _)) = host.loose_kernel() else { return Ok(None) };
    let file = kernel.stored;
    if !kernel.is_other_format() || file.len() < LEAST_SAVING {
        return Ok(None);
    }
    let deflated = codec::deflated_share(&[file]);
    if deflated > DENSE {
        return Ok(None);
    }
    let tried = &file[..file.len().min(MOST_TRIED)];
    let frame = codec::compress_after(&[], tried, Level::new(QUICK_LEVEL)?, &work.uncounted())?;
    let (packed, zipped) =
        (share(frame.len(), tried.len(), file.len()), (deflated * file.len() as f64) as usize);
    let is_worth_it = 2 * packed < zipped && packed + LEAST_SAVING < zipped;
    Ok(is_worth_it.then_some(Note::WorthPacking { packed: packed as u64, zipped: zipped as u64 }))
}

/// About the size that `--wrap-code-objects` would give a bare kernel.
pub fn wrapped_len(kernel: &Kernel, work: &Work) -> Result<usize> {
    if kernel.wrapping().is_none() {
        return Ok(kernel.stored.len());
    }
    let sample = Sample::windows(&[kernel.stored], KERNEL_WINDOW);
    let packed = sample.packed(Packing::Zstd, Level::new(QUICK_LEVEL)?, &work.uncounted())?;
    Ok(share(packed.len(), sample.plain.len(), kernel.stored.len()))
}
