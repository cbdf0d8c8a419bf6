//! Ranges of addresses or of file offsets.

use std::ops::Range;

/// Whether two ranges share a byte.
pub(crate) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// The whole pages that `addresses` touches.
pub(crate) fn pages(addresses: Range<u64>, page: u64) -> Range<u64> {
    addresses.start / page * page..addresses.end.next_multiple_of(page)
}

/// The parts of `whole` that none of the sorted `holes` covers.
pub(crate) fn without(whole: Range<u64>, holes: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut parts = Vec::new();
    let mut start = whole.start;
    for hole in holes.iter().filter(|hole| overlap(hole, &whole)) {
        if start < hole.start {
            parts.push(start..hole.start);
        }
        start = start.max(hole.end);
    }
    if start < whole.end {
        parts.push(start..whole.end);
    }
    parts
}

/// Things that lie apart from each other, to be looked up by address in logarithmic time.
#[derive(Debug)]
pub(crate) struct ByAddress<T>(Vec<(Range<u64>, T)>);

impl<T> ByAddress<T> {
    pub fn new(items: impl Iterator<Item = T>, addresses: impl Fn(&T) -> Range<u64>) -> Self {
        let mut sorted = Vec::from_iter(items.map(|item| (addresses(&item), item)));
        sorted.sort_by_key(|(range, _)| range.start);
        Self(sorted)
    }

    /// The first that shares a byte with `wanted`.
    pub fn overlapping(&self, wanted: &Range<u64>) -> Option<&T> {
        let (range, item) = self.0.get(self.0.partition_point(|(range, _)| range.end <= wanted.start))?;
        if overlap(range, wanted) { Some(item) } else { None }
    }

    pub fn at(&self, address: u64) -> Option<&T> {
        self.overlapping(&(address..address.saturating_add(1)))
    }
}
