//! Samples contents, so that the more two of them share, the more *features* they have in common.

use kernpress_base::error::Result;
use kernpress_base::work::Work;

/// Odd constants with well-mixed bits. Any others would do, but would give other archives.
const BYTE_MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
const BYTE_ROTATION: u32 = 29;
const SAMPLE_MIXER: u64 = 0xff51_afd7_ed55_8ccd;

/// The sorted hashes of about one in `rate` of the 32-byte runs in a content, which is given in `pieces`.
/// The bytes of a run decide whether it is taken, so it is taken wherever it occurs.
pub fn sketch(pieces: &[impl AsRef<[u8]>], rate: usize) -> Vec<u64> {
    let limit = u64::MAX / rate as u64;
    let mut hash = 0u64;
    let mut features = Vec::new();
    for piece in pieces {
        for &byte in piece.as_ref() {
            let mixed = (u64::from(byte) + 1).wrapping_mul(BYTE_MIXER).rotate_left(BYTE_ROTATION);
            // Two bits at a time, a byte is shifted out of the hash after 32 more.
            hash = (hash << 2).wrapping_add(mixed);
            // Padding would otherwise add the same feature at every byte.
            if hash.wrapping_mul(SAMPLE_MIXER) < limit && features.last() != Some(&hash) {
                features.push(hash);
            }
        }
    }
    features.sort_unstable();
    features.dedup();
    features
}

/// The sketches of several contents. The features that more than one has are numbered from 0.
pub struct Sketches {
    /// The room that each content takes.
    pub lens: Vec<usize>,
    /// How many features each content has, with those that no other has.
    pub feature_counts: Vec<usize>,
    /// The numbered features of each content.
    features: Vec<Vec<u32>>,
    /// The contents that have each numbered feature, in order.
    pub holders: Vec<Vec<u32>>,
}

impl Sketches {
    /// `sketch_of` gives the [`sketch`] of the content with an index into `lens`.
    pub fn new(
        lens: Vec<usize>,
        sketch_of: impl Fn(usize) -> Result<Vec<u64>> + Sync,
        work: &Work,
    ) -> Result<Self> {
        let mut occurrences = Vec::<(u64, u32)>::new();
        let mut feature_counts = Vec::new();
        work.in_order(&lens, sketch_of, |index, hashes| {
            feature_counts.push(hashes.len());
            occurrences.extend(hashes.into_iter().map(|hash| (hash, index as u32)));
            Ok(())
        })?;
        occurrences.sort_unstable();

        let mut features = vec![Vec::new(); lens.len()];
        let mut holders = Vec::new();
        for run in occurrences.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > 1) {
            for &(_, index) in run {
                features[index as usize].push(holders.len() as u32);
            }
            holders.push(run.iter().map(|&(_, index)| index).collect());
        }
        Ok(Self { lens, feature_counts, features, holders })
    }

    pub fn features_of(&self, index: usize) -> impl Iterator<Item = usize> {
        self.features[index].iter().map(|&feature| feature as usize)
    }
}
