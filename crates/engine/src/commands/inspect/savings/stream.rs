//! What the bytes of a compressed tar file cost now, and what they would cost from our encoder.
//!
//! A shrink compresses the whole stream again. So the files that it leaves change their size too, unless the input
//! was written with our level.

use crate::base::error::Result;
use crate::base::work::lock;
use crate::codec::{Compression, Level};
use crate::package::format::Bytes;
use crate::package::listing::{Checkpoint, Listing};
use crate::package::open::Package;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;

/// As much of a sample as is compressed at the best level too.
const BEST_WINDOW: usize = 1 << 20;

/// The size from our encoder, as a share of the present one.
#[derive(Debug, Clone, Copy)]
pub struct Ratios {
    pub usual: f64,
    pub best: f64,
}

#[derive(Default)]
struct Samples {
    /// The sample that is being collected, and where it begins in the stream.
    plain: Vec<u8>,
    start: u64,
    /// The finished samples, and their size from our encoder.
    ranges: Vec<Range<u64>>,
    len: usize,
    /// The size of some windows of them at the usual level, and at the best.
    windows_len: usize,
    windows_len_at_best: usize,
}

impl Samples {
    fn compress(&mut self, compression: &Compression, level: Level) -> Result<()> {
        let plain = std::mem::take(&mut self.plain);
        if plain.is_empty() {
            return Ok(());
        }
        self.len += compression.compressed_len(&plain, level)?;
        self.ranges.push(self.start..self.start + plain.len() as u64);
        // The best level is slow, so it gets ever fewer of the samples.
        if self.ranges.len().is_power_of_two() {
            let window = &plain[plain.len().saturating_sub(BEST_WINDOW)..];
            self.windows_len += compression.compressed_len(window, level)?;
            self.windows_len_at_best += compression.compressed_len(window, level.max(Level::BEST))?;
        }
        Ok(())
    }
}

/// The samples of the streams that are being read, by their packages' paths.
pub struct Streams {
    level: Level,
    samples: Mutex<BTreeMap<PathBuf, Result<Samples>>>,
}

impl Streams {
    pub fn new(level: Level) -> Self {
        Self { level, samples: Mutex::default() }
    }

    /// Takes in the next bytes of a stream.
    pub fn see(&self, package: &Package, bytes: &Bytes) {
        let mut all = lock(&self.samples);
        let own = all.entry(package.path.clone()).or_insert_with(|| Ok(Samples::default()));
        if let (Ok(samples), Some(compression)) = (&mut *own, &package.properties().compression)
            && let Err(error) = self.add(samples, compression, bytes)
        {
            *own = Err(error);
        }
    }

    fn add(&self, samples: &mut Samples, compression: &Compression, bytes: &Bytes) -> Result<()> {
        let Some(parts) = compression.comparable_parts() else { return Ok(()) };
        let end = bytes.offset + bytes.plain.len() as u64;
        while samples.start < end {
            let sample_end = samples.start + parts.len;
            let within = |offset: u64| (offset.clamp(bytes.offset, end) - bytes.offset) as usize;
            let part = &bytes.plain[within(samples.start)..within(sample_end)];
            samples.plain.extend_from_slice(part);
            bytes.plain.release(part);
            if sample_end > end {
                break;
            }
            samples.compress(compression, self.level)?;
            samples.start = samples.start.saturating_add(parts.step);
        }
        Ok(())
    }

    /// The ratios for a package that has been read to its end.
    pub fn finish(&self, package: &Package, listing: &Listing) -> Result<Ratios> {
        let mut ratios = Ratios { usual: 1.0, best: 1.0 };
        if let Some(plain) = package.unpacked_stream() {
            lock(&self.samples).remove(&package.path);
            self.see(package, &Bytes { entry: None, offset: 0, plain, stored: 0 });
        }
        let samples = lock(&self.samples).remove(&package.path).transpose()?;
        if let (Some(mut samples), Some(compression)) = (samples, &package.properties().compression) {
            samples.compress(compression, self.level)?;
            let stored: f64 =
                samples.ranges.iter().map(|range| stored_len(listing, compression, range)).sum();
            if stored > 0.0 {
                ratios.usual = samples.len as f64 / stored;
                ratios.best = ratios.usual * samples.windows_len_at_best as f64 / samples.windows_len as f64;
            }
        }
        Ok(ratios)
    }
}

/// The compressed bytes that a `range` of a stream's plain bytes takes now.
pub fn stored_len(listing: &Listing, compression: &Compression, range: &Range<u64>) -> f64 {
    let checkpoints = &listing.checkpoints;
    let end = checkpoints.last().map_or(0, |last| last.plain);
    let read = |own: &Checkpoint| Checkpoint { plain: compression.read_ahead(own.plain).min(end), ..*own };
    let stored_at = |offset: u64| {
        let next = checkpoints.partition_point(|checkpoint| read(checkpoint).plain <= offset);
        let before = checkpoints[..next].last().map_or(Checkpoint::default(), read);
        let Some(after) = checkpoints.get(next).map(read) else { return before.stored as f64 };
        let share = (offset - before.plain) as f64 / (after.plain - before.plain) as f64;
        before.stored as f64 + share * (after.stored - before.stored) as f64
    };
    stored_at(range.end) - stored_at(range.start)
}
