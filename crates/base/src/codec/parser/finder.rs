//! Turns the tables' answers into the matches at one position.
//!
//! Whether an answer is a match is as good as random, so a branch on it would often be mispredicted.
//! That is why conditions are joined with `&` here, and counted instead of tested.

use super::round::{Placed, Round};
use super::survey::{Kind, LEAD_IN};
use super::table::{Key, MatchTable};
use crate::sys::compare::{common_len, prefetch};
use crate::sys::zstd::MAX_WINDOW;

/// How many bytes must be left at a position that is searched.
pub const LOOKAHEAD: usize = size_of::<u32>();

/// More than all tables can answer at one position. Indices are taken modulo this only to spare
/// the bounds checks.
const MAX_ANSWERS: usize = 32;

/// The inverted length above the offset, so that one comparison sorts longest first, then nearest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Match(u64);

impl Match {
    #[inline]
    fn new(offset: u32, len: u32) -> Self {
        Self(u64::from(!len) << 32 | u64::from(offset))
    }

    pub fn offset(self) -> u32 {
        self.0 as u32
    }

    pub fn len(self) -> u32 {
        !(self.0 >> 32) as u32
    }
}

/// A position that is remembered for an offset. The offset is above it, so that one subtraction
/// compares both.
#[derive(Clone, Copy)]
struct Note(u64);

impl Note {
    /// No match has the offset 0.
    const NONE: Self = Self(0);

    #[inline]
    fn new(offset: u32, position: usize) -> Self {
        Self(u64::from(offset) << 32 | position as u64)
    }

    /// How far its position is past that of `other`. If it is before it, or the offsets differ, this is
    /// more than any window holds.
    #[inline]
    fn past(self, other: Self) -> u64 {
        self.0.wrapping_sub(other.0)
    }
}

/// A cache of notes, in which an offset may push out another.
struct Recent([Note; 256]);

impl Recent {
    const EMPTY: Self = Self([Note::NONE; 256]);

    #[inline]
    fn slot(&mut self, offset: u32) -> &mut Note {
        // Fibonacci hashing, to the top eight bits.
        &mut self.0[(offset.wrapping_mul(0x9e37_79b1) >> 24) as usize]
    }
}

/// Finds matches in one block, at positions that never decrease until `rewind`.
pub struct Finder<'a> {
    /// The window up to the end of the block.
    pub window: &'a [u8],
    /// The answers of the tables of bytes.
    by_byte: Vec<&'a [u32]>,
    /// Those of the tables of words, and then of opcodes.
    by_word: Vec<&'a [u32]>,
    /// How many of `by_word` are tables of words. Only they have answers outside code.
    word_tables: usize,
    /// log2 of the bytes in a word.
    word_log: u32,
    stretches: &'a [Placed],
    /// The index of the stretch that was last asked about.
    current: usize,
    /// Where each offset's match ends, so that a long one is compared once.
    ends: Recent,
    /// Where each offset was last an answer.
    seen: Recent,
    /// The offsets that the last `ask` found, and their number.
    answers: [u32; MAX_ANSWERS],
    count: usize,
}

impl<'a> Finder<'a> {
    pub fn new(window: &'a [u8], tables: &'a [MatchTable<'a>], round: &'a Round) -> Self {
        let answers_of = |wanted: fn(Key) -> bool| {
            tables.iter().filter(move |table| wanted(table.key)).map(MatchTable::answers)
        };
        let by_byte = Vec::from_iter(answers_of(|key| matches!(key, Key::Bytes(_) | Key::Outline(_))));
        let mut by_word = Vec::from_iter(answers_of(|key| matches!(key, Key::Words(_))));
        let word_tables = by_word.len();
        by_word.extend(answers_of(|key| matches!(key, Key::Opcodes(_))));
        Self {
            window,
            by_byte,
            by_word,
            word_tables,
            word_log: round.word_len.ilog2(),
            stretches: &round.stretches,
            current: 0,
            ends: Recent::EMPTY,
            seen: Recent::EMPTY,
            answers: [0; MAX_ANSWERS],
            count: 0,
        }
    }

    pub fn rewind(&mut self) {
        self.ends = Recent::EMPTY;
        self.seen = Recent::EMPTY;
    }

    /// Reads the tables for `at`, and starts to fetch what they point to. `matches` follows.
    #[inline]
    pub fn ask(&mut self, at: usize) {
        if !self.stretches[self.current].stretch.range.contains(&at) {
            self.current = self.stretches.partition_point(|placed| placed.stretch.range.end <= at);
        }
        let Placed { stretch, first } = &self.stretches[self.current];
        let within = at - stretch.range.start;
        let mut count = 0;
        let mut add = |offset: u32| {
            prefetch(self.window, at.wrapping_sub(offset as usize));
            self.answers[count % MAX_ANSWERS] = offset;
            count += 1;
        };
        let mut read = |tables: &[&[u32]], place: usize| tables.iter().for_each(|table| add(table[place]));
        match stretch.kind {
            Kind::Repeat { offset } => add(offset),
            Kind::Bytes => {
                read(&self.by_byte, first.by_byte + within);
                read(&self.by_word[..self.word_tables], first.by_word + within);
            }
            // Inside a word, a match may take in all of it, or begin here and run into the next.
            Kind::Code => {
                read(&self.by_byte, first.by_byte + within);
                let word = within >> self.word_log;
                read(&self.by_word, first.by_word + word);
                if word << self.word_log != within {
                    read(&self.by_word, first.by_word + word + 1);
                }
            }
        }
        // A long repeat begins a little before its stretch does.
        if at + LEAD_IN >= stretch.range.end
            && let Some(next) = self.stretches.get(self.current + 1)
            && let Kind::Repeat { offset } = next.stretch.kind
        {
            add(offset);
        }
        self.count = count;
    }

    /// Whether `offset` gives a match of three bytes or more. `at` is `LOOKAHEAD` or more from the end.
    #[inline]
    pub fn begins(&self, at: usize, offset: u32) -> bool {
        // With the window cut like this, an offset of 0 leaves too few bytes to load. One beyond `at`
        // wraps round. So the bounds check, which is seldom failed, also checks the offset.
        let before = &self.window[..at + LOOKAHEAD - 1];
        let Some(earlier) = before.get(at.wrapping_sub(offset as usize)..).and_then(first_word) else {
            return false;
        };
        let here = first_word(&self.window[at..at + LOOKAHEAD]).unwrap_or(0);
        // The shift drops the fourth byte.
        (earlier ^ here) << 8 == 0
    }

    /// The length of a match that `begins`.
    #[inline]
    pub fn len(&mut self, at: usize, offset: u32) -> u32 {
        let end = self.ends.slot(offset);
        let known = end.past(Note::new(offset, at));
        if known < MAX_WINDOW as u64 {
            return known as u32;
        }
        let len = common_len(&self.window[at - offset as usize..], &self.window[at..]);
        *end = Note::new(offset, at + len);
        len as u32
    }

    /// Sets `found` to the matches at `at`, in order. After a literal, those that were already found
    /// a byte earlier are left out.
    #[inline]
    pub fn matches(&mut self, at: usize, after_literal: bool, found: &mut Vec<Match>) {
        // The answers that are kept move to the front.
        let mut kept = 0;
        for index in 0..self.count {
            let offset = self.answers[index % MAX_ANSWERS];
            let begins = self.begins(at, offset);
            let note = if begins { Note::new(offset, at) } else { Note::NONE };
            let last = std::mem::replace(self.seen.slot(offset), note);
            let is_known = Note::new(offset, at).past(last) <= u64::from(after_literal);
            self.answers[kept % MAX_ANSWERS] = offset;
            kept += usize::from(begins & !is_known);
        }
        found.clear();
        for index in 0..kept {
            let offset = self.answers[index % MAX_ANSWERS];
            found.push(Match::new(offset, self.len(at, offset)));
        }
        found.sort_unstable();
    }
}

#[inline]
fn first_word(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_le_bytes)
}
