//! The sampler: picks some of a file's code, and finds out what compression makes of it.
//!
//! Samples are chosen by position and size alone, so the result is the same on every run.

use crate::base::error::Result;
use crate::base::sample::spread;
use crate::base::work::Work;
use crate::codec::Level;
use crate::device::container::Container;
use crate::device::image::{Packing, share};
use crate::host::Host;
use std::borrow::Cow;

/// A window of an image comes from this many places in it.
const PLACES: usize = 4;
/// A sample is in memory as it is stored, as it is decoded, and as it is compressed again.
const COPIES_IN_MEMORY: usize = 3;

/// What is compressed as one, and so can be drawn as a sample: an image, or the images of a bundle.
#[derive(Debug)]
pub struct Unit<'a> {
    pub container: &'a Container<'a>,
    /// Their positions in the container.
    pub images: Vec<usize>,
    pub stored_len: usize,
    pub plain_len: usize,
}

impl<'a> Unit<'a> {
    pub fn whole(container: &'a Container<'a>) -> Self {
        let images = (0..container.images().len()).collect();
        Self { container, images, stored_len: container.stored().len(), plain_len: container.plain_len() }
    }
}

/// Measures at most `count` of the `units`, side by side. A larger one is likelier to be drawn.
pub fn draw<'u, 'a, T: Send>(
    host: &Host,
    units: &'u [Unit<'a>],
    count: usize,
    work: &Work,
    measure: impl Fn(&Unit<'a>, &Work) -> Result<T> + Sync,
) -> Result<Vec<(&'u Unit<'a>, T)>> {
    let sizes = Vec::from_iter(units.iter().map(|unit| unit.stored_len as u64));
    let picks = Vec::from_iter(spread(&sizes, count).into_iter().map(|index| &units[index]));
    let weights = Vec::from_iter(picks.iter().map(|unit| COPIES_IN_MEMORY * unit.plain_len));
    let uncounted = work.uncounted();
    let run = |index: usize| {
        let result = measure(picks[index], &uncounted);
        host.release(picks[index].container.stored());
        result
    };
    let mut results = Vec::new();
    work.in_order(&weights, run, |index, result| {
        results.push((picks[index], result));
        Ok(())
    })?;
    Ok(results)
}

/// Code that is ready to compress as one.
#[derive(Debug)]
pub struct Sample<'a> {
    pub plain: Cow<'a, [u8]>,
    /// The sorted offsets of its images.
    pub starts: Vec<usize>,
}

impl<'a> Sample<'a> {
    pub fn whole(images: &[&'a [u8]]) -> Self {
        Self::windows(images, usize::MAX)
    }

    /// At most `len` bytes of the `images`, with each in proportion to its size.
    pub fn windows(images: &[&'a [u8]], len: usize) -> Self {
        let total: usize = images.iter().map(|image| image.len()).sum();
        if let [image] = images
            && total <= len
        {
            return Self { plain: Cow::Borrowed(image), starts: vec![0] };
        }
        let (mut plain, mut starts) = (Vec::new(), Vec::new());
        for image in images {
            starts.push(plain.len());
            if total <= len || image.is_empty() {
                plain.extend_from_slice(image);
                continue;
            }
            for part in image.chunks(image.len().div_ceil(PLACES)) {
                let taken = part.len().min(share(image.len(), total, len) / PLACES);
                plain.extend_from_slice(&part[(part.len() - taken) / 2..][..taken]);
            }
        }
        Self { plain: Cow::Owned(plain), starts }
    }

    pub fn images(&self) -> Vec<&[u8]> {
        let ends = self.starts.iter().skip(1).copied().chain([self.plain.len()]);
        self.starts.iter().zip(ends).map(|(&start, end)| &self.plain[start..end]).collect()
    }

    /// The bytes that a shrink would store.
    pub fn packed(&self, packing: Packing, level: Level, work: &Work) -> Result<Cow<'_, [u8]>> {
        let packed = packing.compress(&self.plain, &self.starts, level, work)?;
        Ok(packed.map_or(Cow::Borrowed(&self.plain), Cow::Owned))
    }
}
