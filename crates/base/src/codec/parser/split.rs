//! Ends a block early where its content changes, so that each part gets entropy tables of its own.
//!
//! The sequences are taken in runs of equal number. A *bound* is the index of the run that begins a
//! block, or the number of runs for the end of the last.

use super::prices::Counts;
use crate::sys::zstd::Sequence;

const MAX_RUNS: usize = 128;
const MIN_RUN_LEN: usize = 8;
/// Bounds are chosen among every so many runs, and then each is moved to the best one nearby.
const COARSE: usize = 8;

/// Appends the sequences of `block` to `result`, with block ends added wherever they pay.
pub fn split(sequences: &[Sequence], mut block: &[u8], result: &mut Vec<Sequence>) {
    let runs: Vec<_> = sequences.chunks(sequences.len().div_ceil(MAX_RUNS).max(MIN_RUN_LEN)).collect();
    // The symbols before each bound, so that those between any two are one subtraction away.
    let mut counts = Counts::new();
    let mut before = vec![counts.clone()];
    for run in &runs {
        for sequence in *run {
            counts.add(sequence, block);
            block = &block[sequence.source_len()..];
        }
        before.push(counts.clone());
    }
    let price = |start: usize, end: usize| before[end].minus(&before[start]).block_price();
    let mut bounds = coarse_bounds(runs.len(), price);
    refine(&mut bounds, price);

    result.reserve(sequences.len() + bounds.len());
    for (index, run) in runs.iter().enumerate() {
        if index > 0 && bounds.contains(&index) {
            result.push(Sequence::end_of_block(0));
        }
        result.extend_from_slice(run);
    }
}

/// The cheapest way to cut all that lies before some bound.
#[derive(Clone, Copy)]
struct Way {
    price: u64,
    /// Which of the candidates begins its last block.
    last_start: usize,
}

/// The cheapest bounds from 0 to `runs` among every `COARSE`th, given the `price` of each block.
fn coarse_bounds(runs: usize, price: impl Fn(usize, usize) -> u64) -> Vec<usize> {
    let candidates = Vec::from_iter((0..runs).step_by(COARSE).chain([runs]));
    // One for each candidate so far.
    let mut ways = vec![Way { price: 0, last_start: 0 }];
    for &end in &candidates[1..] {
        let mut best = Way { price: u64::MAX, last_start: 0 };
        for (last_start, before) in ways.iter().enumerate() {
            let total = before.price + price(candidates[last_start], end);
            if total < best.price {
                best = Way { price: total, last_start };
            }
        }
        ways.push(best);
    }

    let mut bounds = vec![runs];
    let mut index = candidates.len() - 1;
    while index > 0 {
        index = ways[index].last_start;
        bounds.push(candidates[index]);
    }
    bounds.reverse();
    bounds
}

/// Moves each inner bound to a cheaper one nearby, in steps that halve.
fn refine(bounds: &mut [usize], price: impl Fn(usize, usize) -> u64) {
    for index in 1..bounds.len() - 1 {
        let low = bounds[index - 1];
        let high = bounds[index + 1];
        let mut step = COARSE / 2;
        while step > 0 {
            let current = bounds[index];
            let nearby = [current, current.saturating_sub(step), current + step];
            let inside = nearby.into_iter().filter(|&bound| low < bound && bound < high);
            bounds[index] =
                inside.min_by_key(|&bound| price(low, bound) + price(bound, high)).unwrap_or(current);
            step /= 2;
        }
    }
}
