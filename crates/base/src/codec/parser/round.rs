//! The part of the window that the tables answer for at one time, and where each answer lies.
//!
//! A table keeps its answers in one array, with no room for the positions that it leaves out. An
//! index into that array is a *place*.

use super::survey::{Kind, Stretch};
use kernpress_format::zstd::MAX_BLOCK;
use std::ops::Range;

/// The most bytes in a round.
pub const ROUND: usize = 16 * MAX_BLOCK;

/// A number of places, in each of the two layouts that tables have.
#[derive(Clone, Copy, Default)]
pub struct Places {
    /// In a table of every byte.
    pub by_byte: usize,
    /// In a table that has only the first byte of each word of code, and every byte elsewhere.
    pub by_word: usize,
}

impl Places {
    /// How many a stretch takes.
    pub fn of(stretch: &Stretch, word_len: usize) -> Self {
        let len = stretch.range.len();
        match stretch.kind {
            Kind::Bytes => Self { by_byte: len, by_word: len },
            Kind::Code => Self { by_byte: len, by_word: len.div_ceil(word_len) },
            Kind::Repeat { .. } => Self::default(),
        }
    }
}

/// A stretch within one round.
pub struct Placed {
    pub stretch: Stretch,
    /// Where its answers begin.
    pub first: Places,
}

pub struct Round {
    /// They cover the round, in order.
    pub stretches: Vec<Placed>,
    pub word_len: usize,
    used: Places,
}

impl Round {
    /// Takes what lies in `range` from the stretches of the whole window.
    pub fn new(all: &[Stretch], range: Range<usize>, word_len: usize) -> Self {
        let mut round = Self { stretches: Vec::new(), word_len, used: Places::default() };
        let first = all.partition_point(|stretch| stretch.range.end <= range.start);
        for whole in all[first..].iter().take_while(|stretch| stretch.range.start < range.end) {
            let start = whole.range.start.max(range.start);
            let end = whole.range.end.min(range.end);
            // Code must stay in step with its instructions, though the round may begin inside a word.
            let unit = if whole.kind == Kind::Code { word_len } else { 1 };
            let aligned = end.min(whole.range.start + (start - whole.range.start).next_multiple_of(unit));
            round.add(Stretch { range: start..aligned, kind: Kind::Bytes });
            round.add(Stretch { range: aligned..end, kind: whole.kind });
        }
        round
    }

    fn add(&mut self, stretch: Stretch) {
        if stretch.range.is_empty() {
            return;
        }
        let places = Places::of(&stretch, self.word_len);
        self.stretches.push(Placed { stretch, first: self.used });
        self.used.by_byte += places.by_byte;
        self.used.by_word += places.by_word;
    }
}
