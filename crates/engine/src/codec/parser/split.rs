//! Ends a block early where its content changes, so that each part gets tables of its own.

use super::prices::Counts;
use zstd_sys::ZSTD_Sequence as Sequence;

/// The places in a block that are tried as cuts.
const PLACES: usize = 16;
const END: Sequence = Sequence { offset: 0, litLength: 0, matchLength: 0, rep: 0 };

/// Adds block ends to the sequences of `block`, wherever they pay.
pub fn split(sequences: Vec<Sequence>, mut block: &[u8]) -> Vec<Sequence> {
    let parts: Vec<_> = sequences.chunks(sequences.len().div_ceil(PLACES).max(64)).collect();
    let mut totals = vec![Counts::new()];
    for part in &parts {
        let mut counts = totals[totals.len() - 1].clone();
        for sequence in *part {
            counts.add(sequence, &block[..sequence.litLength as usize]);
            block = &block[(sequence.litLength + sequence.matchLength) as usize..];
        }
        totals.push(counts);
    }
    // The cheapest price of the parts before each place, and where its last block starts.
    let mut best = vec![(0, 0)];
    for end in 1..totals.len() {
        best.extend(
            (0..end)
                .map(|start| (best[start].0 + totals[end].minus(&totals[start]).block_price(), start))
                .min(),
        );
    }
    let cuts: Vec<_> =
        std::iter::successors(Some(parts.len()), |&end| Some(best[end].1).filter(|&start| start > 0))
            .collect();
    let mut result = Vec::with_capacity(sequences.len() + cuts.len());
    for (index, part) in parts.iter().enumerate() {
        result.extend(cuts.contains(&index).then_some(END));
        result.extend_from_slice(part);
    }
    result
}
