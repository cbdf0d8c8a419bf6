//! Ends a block early where its content changes, so that each part gets tables of its own.

use super::prices::Counts;
use zstd_sys::ZSTD_Sequence as Sequence;

/// A block may be cut at this many places.
const PLACES: usize = 128;
/// Cuts are chosen among every so many of them, and then each is moved to the best one nearby.
const COARSE: usize = 8;
const END: Sequence = Sequence { offset: 0, litLength: 0, matchLength: 0, rep: 0 };

/// Adds block ends to the sequences of `block`, wherever they pay.
pub fn split(sequences: Vec<Sequence>, mut block: &[u8]) -> Vec<Sequence> {
    let parts: Vec<_> = sequences.chunks(sequences.len().div_ceil(PLACES).max(8)).collect();
    let mut totals = vec![Counts::new()];
    for part in &parts {
        let mut counts = totals[totals.len() - 1].clone();
        for sequence in *part {
            counts.add(sequence, &block[..sequence.litLength as usize]);
            block = &block[(sequence.litLength + sequence.matchLength) as usize..];
        }
        totals.push(counts);
    }
    let bounds = bounds(parts.len(), |start, end| totals[end].minus(&totals[start]).block_price());
    let mut result = Vec::with_capacity(sequences.len() + bounds.len());
    for (index, part) in parts.iter().enumerate() {
        result.extend(bounds[1..].contains(&index).then_some(END));
        result.extend_from_slice(part);
    }
    result
}

/// The cheapest places from 0 to `count` to begin and end blocks at, given the `price` of each block.
fn bounds(count: usize, price: impl Fn(usize, usize) -> u64) -> Vec<usize> {
    let places = Vec::from_iter((0..count).step_by(COARSE).chain([count]));
    // The cheapest price of all before each place, and the place where its last block starts.
    let mut best = vec![(0, 0)];
    for &end in &places[1..] {
        let ways = best.iter().zip(&places).zip(0..);
        best.extend(ways.map(|(((before, _), &start), index)| (before + price(start, end), index)).min());
    }
    let chosen = std::iter::successors(Some(places.len() - 1), |&end| (end > 0).then(|| best[end].1));
    let mut bounds = Vec::from_iter(chosen.map(|index| places[index]));
    bounds.reverse();
    for index in 1..bounds.len() - 1 {
        let (low, high) = (bounds[index - 1], bounds[index + 1]);
        for by in (0..COARSE.ilog2()).rev().map(|power| 1 << power) {
            let nearby = [bounds[index], bounds[index].saturating_sub(by), bounds[index] + by];
            let inside = nearby.into_iter().filter(|&cut| low < cut && cut < high);
            bounds[index] = inside.min_by_key(|&cut| price(low, cut) + price(cut, high)).unwrap_or(nearby[0]);
        }
    }
    bounds
}
