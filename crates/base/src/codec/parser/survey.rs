//! Sorts a window's bytes by how they are best searched.

use super::rolling::Rolling;
use crate::sys::compare::{common_len, common_tail};
use std::ops::Range;

/// The bytes that are hashed to find a long repeat.
const KEY_LEN: usize = 128;
/// Only a hash that begins with this many zero bits is looked up. As the bytes decide that, both
/// copies of a repeat are sampled at the same points.
const SAMPLING_BITS: u32 = 6;
/// The shortest repeat that is left out of the tables.
const MIN_REPEAT: usize = 320;
/// How much of its start stays in them. So do `KEY_LEN` bytes of its end, where keys reach past it.
pub const LEAD_IN: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bytes,
    /// Instructions, which begin at whole words from the start of the stretch.
    Code,
    /// The same as `offset` bytes earlier. It has nothing new for the tables.
    Repeat {
        offset: u32,
    },
}

/// Bytes that are all searched in one way.
#[derive(Clone)]
pub struct Stretch {
    pub range: Range<usize>,
    pub kind: Kind,
}

/// Stretches that cover `window`, whose instructions are in the sorted `code`.
pub fn stretches(window: &[u8], mut code: &[Range<usize>], word_len: usize) -> Vec<Stretch> {
    let mut stretches = Vec::new();
    let mut at = 0;
    for repeat in Repeats::new(window) {
        cover(at..repeat.range.start, &mut code, word_len, &mut stretches);
        at = repeat.range.end;
        stretches.push(repeat);
    }
    cover(at..window.len(), &mut code, word_len, &mut stretches);
    stretches
}

/// Adds the stretches of a `gap` between repeats, and drops the ranges of `code` that it has passed.
fn cover(gap: Range<usize>, code: &mut &[Range<usize>], word_len: usize, stretches: &mut Vec<Stretch>) {
    let mut at = gap.start;
    while at < gap.end {
        let passed = code.iter().take_while(|section| section.end <= at).count();
        *code = &code[passed..];
        let (end, kind) = match code.first() {
            None => (gap.end, Kind::Bytes),
            Some(section) => {
                // A repeat may have ended in the middle of a word.
                let next_word = section.start + at.saturating_sub(section.start).next_multiple_of(word_len);
                if at < next_word { (next_word, Kind::Bytes) } else { (section.end, Kind::Code) }
            }
        };
        let end = end.min(gap.end);
        stretches.push(Stretch { range: at..end, kind });
        at = end;
    }
}

/// Finds the insides of the long repeats, in order. Only what lies between them is hashed.
struct Repeats<'a> {
    window: &'a [u8],
    /// The last position with each sampled hash.
    heads: Vec<u32>,
    /// Where the last repeat ended.
    start: usize,
}

impl<'a> Repeats<'a> {
    fn new(window: &'a [u8]) -> Self {
        // About one slot for each sample.
        let slots_log = window.len().max(1 << 10).ilog2() - SAMPLING_BITS;
        Self { window, heads: vec![0; 1 << slots_log], start: 0 }
    }
}

impl Iterator for Repeats<'_> {
    type Item = Stretch;

    fn next(&mut self) -> Option<Stretch> {
        let Self { window, start, .. } = *self;
        // The slot is given by the bits after the zeros.
        let shift = u64::BITS - SAMPLING_BITS - self.heads.len().ilog2();
        // Before this, keys lie inside a repeat that has been measured already.
        let mut resume = start;
        for (hash, at) in Rolling::new(&window[start..], KEY_LEN, u64::from).zip(start..) {
            if hash.leading_zeros() < SAMPLING_BITS || at < resume {
                continue;
            }
            let earlier = std::mem::replace(&mut self.heads[(hash >> shift) as usize], at as u32) as usize;
            let ahead = if earlier < at { common_len(&window[earlier..], &window[at..]) } else { 0 };
            if ahead < KEY_LEN {
                continue;
            }
            let behind = common_tail(&window[..earlier], &window[start..at]);
            resume = at + ahead - KEY_LEN;
            if behind + ahead >= MIN_REPEAT {
                self.start = at + ahead;
                let kind = Kind::Repeat { offset: (at - earlier) as u32 };
                return Some(Stretch { range: at - behind + LEAD_IN..resume, kind });
            }
        }
        None
    }
}
