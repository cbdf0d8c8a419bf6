//! What `--rocm` would save on the bundles that stay plain without it.

use crate::base::error::Result;
use crate::base::sample::spread;
use crate::codec::Level;
use crate::device::container::{Container, share};
use crate::device::floor::Runtime;
use crate::device::hip::{self, Bundle, Obstacle};
use crate::device::policy::Policy;
use crate::device::release::Release;
use crate::host::{Host, pins};
use crate::report::notes::Note;
use kernpress_format::ccob::Version;
use std::collections::BTreeMap;

/// A bundle gains most from what its GPUs have in common, so whole bundles are sampled, at a quick level.
const SAMPLES: usize = 4;
const SAMPLE_LEVEL: u8 = 3;

/// One note for each release that would allow some of the file's bundles to be compressed.
pub fn rocm_savings(host: &Host, policy: &Policy) -> Result<Vec<Note>> {
    let mut by_release = BTreeMap::<Release, Vec<(usize, &Bundle)>>::new();
    for (index, container) in host.containers.iter().enumerate() {
        let Some(bundle) = container.as_bundle().filter(|bundle| !bundle.is_compressed()) else { continue };
        if let Err(Obstacle::WouldNeed(_) | Obstacle::Frozen) = policy.rocm.version_for(None, bundle.shape())
            && let Some(release) = bundle.shape().needs_compressed()
        {
            by_release.entry(release).or_default().push((index, bundle));
        }
    }
    if by_release.is_empty() || policy.expands || host.appended_len > 0 {
        return Ok(Vec::new());
    }
    // The flag saves nothing on a file that would then be refused.
    let Ok(pins) = pins::of_all(host) else { return Ok(Vec::new()) };

    let level = Level::new(SAMPLE_LEVEL)?;
    let work = policy.work.uncounted();
    let mut notes = Vec::new();
    for (release, mut bundles) in by_release {
        bundles.retain(|&(index, _)| pins[index].is_none());
        let sizes = Vec::from_iter(bundles.iter().map(|(_, bundle)| bundle.stored.len() as u64));
        let (mut sampled, mut saved) = (0, 0);
        for pick in spread(&sizes, SAMPLES) {
            let (_, Bundle { stored, table, .. }) = bundles[pick];
            let compressed = hip::compress(stored, table, Version::V3, level, &work)?;
            host.release(stored);
            sampled += stored.len();
            saved += compressed.map_or(0, |compressed| stored.len().saturating_sub(compressed.len()));
        }
        let bytes = share(saved, sampled, sizes.iter().sum::<u64>() as usize) as u64;
        if bytes > 0 {
            notes.push(Note::MissedSaving { runtime: Runtime::Rocm, release, bytes });
        }
    }
    Ok(notes)
}
