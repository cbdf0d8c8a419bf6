//! How large each frame of a batch is: as its header declares, or as the device has measured.

use crate::headers::{Bounds, Frame, too_large};
use crate::records::Outcome;
use crate::wave::{Span, Wave};
use crate::{Error, Result};
use std::ops::Range;

/// Room is set aside for declared sizes before they are checked, and a damaged header could ask for gigabytes.
/// So a batch is believed for this many bytes, and this many more for each byte of its own.
const BYTES_ON_TRUST: u64 = 256 << 20;
const RATIO_ON_TRUST: u64 = 256;
/// Dispatches are recorded for wherever a wave's output may lie. They may cover this many times the output.
const MAX_COVERAGE: u64 = 8;

#[derive(Debug)]
pub struct Sizes {
    /// The size of each frame of each input, or why the input gets no room.
    pub inputs: Vec<Result<Vec<u64>>>,
    /// For each span of each wave, the bytes of its frame that it may produce.
    pub extents: Vec<Vec<Range<u64>>>,
    /// Whether measuring is needed, or worth its wait.
    pub are_in_doubt: bool,
}

impl Sizes {
    pub fn declared(inputs: &[Result<Vec<Frame>>], waves: &[Wave], max_output: u64) -> Self {
        let declared_sizes = |frames: &Result<Vec<Frame>>| {
            let frames = frames.as_ref().map_err(Error::clone)?;
            let sizes: Option<Vec<u64>> = frames.iter().map(known_size).collect();
            within_limit(sizes.ok_or(Error::Unmeasured)?, max_output)
        };
        let sizes: Vec<_> = inputs.iter().map(declared_sizes).collect();
        let extent = |span: &Span| match (&inputs[span.owner], &sizes[span.owner]) {
            (Ok(frames), Ok(sizes)) => {
                let whole = frames[span.frame].bounds;
                let size = sizes[span.frame];
                let start = narrow(span.start, whole, size).least.min(size);
                start..narrow(span.end, whole, size).most.max(start)
            }
            _ => 0..0,
        };
        let extents: Vec<Vec<_>> =
            waves.iter().map(|wave| wave.plan.spans.iter().map(extent).collect()).collect();

        let declared: u64 = sizes.iter().flatten().flatten().sum();
        let certain: u64 = inputs.iter().flatten().flatten().map(|frame| frame.bounds.least).sum();
        let stored: u64 = waves.iter().map(|wave| wave.input.size()).sum();
        let covered: u64 = extents.iter().flatten().map(|extent| extent.end - extent.start).sum();
        let are_in_doubt = sizes.contains(&Err(Error::Unmeasured))
            || declared > certain + BYTES_ON_TRUST + RATIO_ON_TRUST * stored
            || covered > MAX_COVERAGE * declared;
        Self { inputs: sizes, extents, are_in_doubt }
    }

    /// `verdicts` are the device's on each input, and `outcomes` those of each wave's blocks.
    pub fn measured(
        verdicts: Vec<Result<()>>,
        waves: &[Wave],
        outcomes: &[Vec<Outcome>],
        max_output: u64,
    ) -> Self {
        let mut sizes = vec![Vec::new(); verdicts.len()];
        let mut extents = Vec::new();
        let mut start = 0;
        for (wave, outcomes) in waves.iter().zip(outcomes) {
            let mut of_wave = Vec::new();
            for span in &wave.plan.spans {
                let end = outcomes[span.blocks.end - 1].carry.position_in_frame();
                of_wave.push(start..end);
                start = end;
                if span.ends_frame {
                    sizes[span.owner].push(end);
                    start = 0;
                }
            }
            extents.push(of_wave);
        }
        let judged = verdicts.into_iter().zip(sizes);
        let inputs =
            judged.map(|(verdict, sizes)| verdict.and_then(|()| within_limit(sizes, max_output))).collect();
        Self { inputs, extents, are_in_doubt: false }
    }
}

/// A frame with no matches need not declare its size.
fn known_size(frame: &Frame) -> Option<u64> {
    let Bounds { least, most } = frame.bounds;
    frame.content_size.or((least == most).then_some(most))
}

fn within_limit(sizes: Vec<u64>, max_output: u64) -> Result<Vec<u64>> {
    let total = sizes.iter().sum();
    if total > max_output {
        return Err(too_large("the output", total, max_output));
    }
    Ok(sizes)
}

/// Where a boundary between blocks can be, given that the blocks after it must fill the frame to `size`.
fn narrow(before: Bounds, whole: Bounds, size: u64) -> Bounds {
    Bounds {
        least: before.least.max(size.saturating_sub(whole.most - before.most)),
        most: before.most.min(size.saturating_sub(whole.least - before.least)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declared_size_narrows_a_boundary_from_both_sides() {
        // Four of ten blocks, each of which holds 10 to 100 bytes.
        let boundary = |size| {
            let found = narrow(Bounds { least: 40, most: 400 }, Bounds { least: 100, most: 1000 }, size);
            (found.least, found.most)
        };
        assert_eq!(boundary(950), (350, 400));
        assert_eq!(boundary(110), (40, 50));
    }
}
