//! A hash table that tells, for each place in a round, how far back its key last occurred.
//!
//! With one table for each of several key lengths, the nearest short match and a distant long one
//! are both at hand, as in a binary tree but without its cost in repetitive code. The tables are
//! independent, so each can be filled by another thread, and they span the whole window.

use super::content::Content;
use super::rolling::{MAX_SHORT_KEY, Rolling, short_hashes};
use super::round::{Placed, Places, ROUND, Round};
use super::survey::{Kind, Stretch};
use crate::error::Result;
use crate::sys::compare::prefetch;
use crate::sys::map::Buffer;
use std::ops::Range;
use zerocopy::FromBytes;

/// How many places ahead a slot is fetched, so that several cache misses are in flight.
const PREFETCH: usize = 24;
/// A map of whole huge pages is aligned to them, and one fault then serves for 512 small ones.
const HUGE_PAGE: usize = 2 << 20;

/// What a table hashes.
#[derive(Clone, Copy)]
pub enum Key {
    /// This many bytes, at every byte.
    Bytes(usize),
    /// This many bytes of text with all digits taken for the same, at every byte. This finds the same
    /// statements with other registers, which cheap repeat offsets can then follow.
    Outline(usize),
    /// This many words: at every word of code, and at every byte elsewhere.
    Words(usize),
    /// The opcodes of this many words of code. It does for code what `Outline` does for text.
    Opcodes(usize),
}

impl Key {
    /// How many places `stretch` takes.
    fn places_in(self, stretch: &Stretch, word_len: usize) -> usize {
        let places = Places::of(stretch, word_len);
        match self {
            Self::Bytes(_) | Self::Outline(_) => places.by_byte,
            Self::Words(_) | Self::Opcodes(_) => places.by_word,
        }
    }

    /// Whether the positions of `stretch` are hashed.
    fn covers(self, stretch: &Stretch) -> bool {
        match stretch.kind {
            Kind::Code => true,
            Kind::Bytes => !matches!(self, Self::Opcodes(_)),
            Kind::Repeat { .. } => false,
        }
    }

    /// log2 of the most slots. A short match pays only if it is near, so its table need not remember much.
    fn max_slots_log(self, word_len: usize) -> u32 {
        let len = match self {
            Self::Bytes(len) | Self::Outline(len) => len,
            Self::Words(words) | Self::Opcodes(words) => words * word_len,
        };
        match len {
            ..=3 => 16,
            4..=5 => 18,
            6..=8 => 20,
            _ => 22,
        }
    }
}

/// How many `u32`s the two parts of a table have.
struct Shape {
    key: Key,
    slots: usize,
    places: usize,
}

impl Shape {
    fn new(key: Key, stretches: &[Stretch], word_len: usize) -> Self {
        let places_in = |stretch: &Stretch| key.places_in(stretch, word_len);
        let hashed: usize = stretches.iter().filter(|stretch| key.covers(stretch)).map(places_in).sum();
        let slots_log = (hashed.max(1 << 10).ilog2() + 1).min(key.max_slots_log(word_len));
        // A round that begins inside a word takes the rest of that as bytes.
        let places = stretches.iter().map(places_in).sum::<usize>() + word_len;
        // A query at the end of a round may read one answer past it.
        Self { key, slots: 1 << slots_log, places: places.min(ROUND) + 1 }
    }
}

/// The memory of all tables. It is one map, so that even a small image's tables get huge pages.
pub struct TableMemory {
    content: Content,
    shapes: Vec<Shape>,
    buffer: Buffer,
}

impl TableMemory {
    /// For a table of each of the `keys`, over all of `stretches`.
    pub fn new(keys: &[Key], stretches: &[Stretch], content: Content) -> Result<Self> {
        let shapes = Vec::from_iter(keys.iter().map(|&key| Shape::new(key, stretches, content.word_len())));
        let mut len: usize = shapes.iter().map(|shape| size_of::<u32>() * (shape.slots + shape.places)).sum();
        if len >= HUGE_PAGE / 2 {
            len = len.next_multiple_of(HUGE_PAGE);
        }
        Ok(Self { content, shapes, buffer: Buffer::new(len)? })
    }

    pub fn tables(&mut self) -> Vec<MatchTable<'_>> {
        let mut rest = <[u32]>::mut_from_bytes(&mut self.buffer).expect("a map is aligned to a page");
        let mut take = |len| rest.split_off_mut(..len).expect("the map has room for every shape");
        let table = |shape: &Shape| MatchTable {
            key: shape.key,
            content: self.content,
            heads: take(shape.slots),
            answers: take(shape.places),
        };
        self.shapes.iter().map(table).collect()
    }
}

pub struct MatchTable<'a> {
    pub key: Key,
    content: Content,
    /// The last position with each hash.
    heads: &'a mut [u32],
    /// The offset for each place of the round.
    answers: &'a mut [u32],
}

impl MatchTable<'_> {
    /// Enters one round.
    pub fn fill(&mut self, window: &[u8], round: &Round) {
        let key = self.key;
        for Placed { stretch, first } in round.stretches.iter().filter(|placed| key.covers(&placed.stretch)) {
            let count = Places::of(stretch, round.word_len);
            let by_byte = first.by_byte..first.by_byte + count.by_byte;
            let by_word = first.by_word..first.by_word + count.by_word;
            let start = stretch.range.start;
            // The last keys reach past the end of the stretch.
            let bytes = &window[start..];
            match key {
                Key::Bytes(len) => self.enter_bytes(bytes, len, by_byte, start),
                Key::Outline(len) => {
                    let outline = |byte: u8| u64::from(if byte.is_ascii_digit() { b'0' } else { byte });
                    self.enter(Rolling::new(bytes, len, outline), by_byte, start, 1);
                }
                Key::Words(len) if stretch.kind == Kind::Bytes => {
                    self.enter_bytes(bytes, round.word_len * len, by_word, start);
                }
                Key::Words(len) => self.enter_words(bytes, len, by_word, start),
                Key::Opcodes(len) => self.enter_opcodes(bytes, len, by_word, start),
            }
        }
    }

    fn enter_bytes(&mut self, bytes: &[u8], len: usize, places: Range<usize>, start: usize) {
        // The faster hash makes some of AMD's bundles a little larger.
        if len <= MAX_SHORT_KEY && self.content != Content::Amd {
            self.enter(short_hashes(bytes, len), places, start, 1);
        } else {
            self.enter(Rolling::new(bytes, len, u64::from), places, start, 1);
        }
    }

    fn enter_words(&mut self, code: &[u8], len: usize, places: Range<usize>, start: usize) {
        let step = self.content.word_len();
        match self.content {
            Content::Text => self.enter_bytes(code, len, places, start),
            Content::Amd => {
                let whole = |word| u64::from(u32::from_le_bytes(word));
                self.enter(Rolling::new(code.as_chunks().0, len, whole), places, start, step);
            }
            Content::NarrowSass => {
                let whole = |word| fold(u64::from_le_bytes(word).into());
                self.enter(Rolling::new(code.as_chunks().0, len, whole), places, start, step);
            }
            Content::WideSass => {
                let whole = |word| fold(u128::from_le_bytes(word));
                self.enter(Rolling::new(code.as_chunks().0, len, whole), places, start, step);
            }
        }
    }

    fn enter_opcodes(&mut self, code: &[u8], len: usize, places: Range<usize>, start: usize) {
        let step = self.content.word_len();
        match self.content {
            Content::Text => {}
            Content::Amd => {
                let upper_half = |word| u64::from(u32::from_le_bytes(word) >> 16);
                self.enter(Rolling::new(code.as_chunks().0, len, upper_half), places, start, step);
            }
            Content::NarrowSass => {
                let upper_half = |word| u64::from_le_bytes(word) >> 32;
                self.enter(Rolling::new(code.as_chunks().0, len, upper_half), places, start, step);
            }
            Content::WideSass => {
                // Twelve bits of opcode, and four of the predicate.
                let first_two = |word: [u8; 16]| u64::from(u16::from_le_bytes([word[0], word[1]]));
                self.enter(Rolling::new(code.as_chunks().0, len, first_two), places, start, step);
            }
        }
    }

    /// Enters positions `step` apart from `start`, and leaves their answers at `places`.
    fn enter(&mut self, hashes: impl Iterator<Item = u64>, places: Range<usize>, start: usize, step: usize) {
        let heads = &mut *self.heads;
        let answers = &mut self.answers[places];

        // Each place first holds its slot, so that slots can be fetched ahead of their use.
        // Near the end of the window, the hashes run out before the places do.
        let shift = u64::BITS - heads.len().ilog2();
        let mut count = 0;
        for (place, hash) in answers.iter_mut().zip(hashes) {
            *place = (hash >> shift) as u32;
            count += 1;
        }
        let answers = &mut answers[..count];

        for &slot in answers.iter().take(PREFETCH) {
            prefetch(heads, slot as usize);
        }
        for index in 0..count {
            prefetch(heads, answers.get(index + PREFETCH).map_or(0, |&slot| slot as usize));
            let at = (start + index * step) as u32;
            let earlier = std::mem::replace(&mut heads[answers[index] as usize], at);
            answers[index] = at - earlier;
        }
    }

    /// The offset for each place of the round. It may be stale, or a collision.
    pub fn answers(&self) -> &[u32] {
        self.answers
    }
}

/// Mixes a wide word into 64 bits. A rolling hash carries changes only upwards, so the low bits must
/// depend on all of the word.
fn fold(word: u128) -> u64 {
    /// Any odd number with well mixed bits would do.
    const MIXER: u64 = 0xd6e8_feb8_6659_fd93;
    let high = (word >> 64) as u64;
    let mixed = word as u64 ^ high.wrapping_mul(MIXER);
    mixed ^ mixed >> 32
}
