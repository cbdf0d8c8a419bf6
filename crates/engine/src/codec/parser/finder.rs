//! Finds, for each position, the nearest earlier place that shares a given number of bytes.
//!
//! There is one hash table for each of several key lengths, so the nearest short match and a distant
//! long one are both at hand, as in a binary tree but without its cost in repetitive code. The
//! tables are independent, so each can be filled by another thread, and they span the whole bundle.

use crate::Result;
use crate::sys::compare::{common_len, prefetch};
use crate::sys::map::Buffer;
use std::ops::Range;
use zerocopy::FromBytes;

/// One key length's table, and its answers for the current round.
pub struct Table {
    key: usize,
    /// The last position with each hash, plus one.
    heads: Buffer,
    /// For each position of the round, what its head was before it.
    earlier: Buffer,
}

/// How much of a long repeat's start and end is still searched.
const MARGINS: (usize, usize) = (8, 128);
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

impl Table {
    pub fn new(key: usize, len: usize, round: usize) -> Result<Self> {
        let log = (len.ilog2() - 2).min(match key {
            ..=3 => 16,
            4..=5 => 19,
            6..=8 => 21,
            9..=31 => 22,
            _ => 23,
        });
        Ok(Self { key, heads: Buffer::new(4 << log)?, earlier: Buffer::new(4 * round)? })
    }

    /// Enters the positions in `spans`, of a round that begins at `start`.
    pub fn fill(&mut self, data: &[u8], start: usize, spans: &[Range<usize>]) {
        let (key, heads, earlier) = (self.key, words(&mut self.heads), words(&mut self.earlier));
        let shift = 64 - heads.len().ilog2();
        let leaving = MULTIPLIER.wrapping_pow(key as u32);
        let mut slots = [0u32; 256];
        for span in spans {
            let end = span.end.min(data.len().saturating_sub(key));
            let first = data.get(span.start..span.start + key).unwrap_or_default();
            let mut hash = first
                .iter()
                .fold(0u64, |hash, &byte| hash.wrapping_mul(MULTIPLIER).wrapping_add(byte.into()));
            // Hashing a batch first lets the processor have many of the table's cache misses in flight.
            for from in (span.start..end).step_by(slots.len()) {
                let to = end.min(from + slots.len());
                for ((slot, &old), &new) in slots.iter_mut().zip(&data[from..to]).zip(&data[from + key..]) {
                    *slot = (hash.wrapping_mul(MULTIPLIER) >> shift) as u32;
                    hash = hash
                        .wrapping_mul(MULTIPLIER)
                        .wrapping_add(u64::from(new).wrapping_sub(leaving.wrapping_mul(old.into())));
                }
                for ((answer, &slot), at) in
                    earlier[from - start..to - start].iter_mut().zip(&slots).zip(from as u32 + 1..)
                {
                    *answer = std::mem::replace(&mut heads[slot as usize], at);
                }
            }
        }
    }

    fn earlier(&self) -> &[u32] {
        <[u32]>::ref_from_bytes(&self.earlier).unwrap_or_default()
    }

    /// The parts of `round` that are not deep inside a match of at least `covered` bytes that this
    /// table finds. The rest repeats what the other tables already hold, and is not searched.
    pub fn novel(&self, data: &[u8], round: Range<usize>, covered: usize) -> Vec<Range<usize>> {
        let (mut spans, mut start, mut at) = (Vec::new(), round.start, round.start);
        while at < round.end {
            let from = (self.earlier()[at - round.start] as usize).wrapping_sub(1);
            let len = if from < at { common_len(&data[from..], &data[at..round.end]) } else { 0 };
            if len >= covered {
                spans.push(start..at + MARGINS.0);
                start = at + len - MARGINS.1;
            }
            at += len.max(8);
        }
        spans.push(start..round.end);
        spans
    }
}

fn words(buffer: &mut Buffer) -> &mut [u32] {
    <[u32]>::mut_from_bytes(buffer).expect("a map is aligned to a page")
}

/// The tables of one round, as the parser sees them.
#[derive(Clone, Copy)]
pub struct Finder<'a> {
    pub data: &'a [u8],
    pub start: usize,
    pub tables: &'a [Table],
    /// How many places to try in each table.
    pub depth: usize,
}

impl Finder<'_> {
    /// Calls `found` with the offset and length of ever longer matches at `at`, each above `best`.
    /// An answer may be stale or a collision, so every one is compared.
    #[inline]
    pub fn matches(&self, at: usize, end: usize, mut best: usize, mut found: impl FnMut(usize, usize)) {
        let (ahead, mut misses, mut tried) = (&self.data[at..end], 0, usize::MAX);
        for (index, table) in self.tables.iter().enumerate() {
            // Whatever beats `best` is in a later table too. The last one is always asked, as it
            // alone knows the insides of long repeats.
            if self.tables.get(index + 1).is_some_and(|next| next.key <= best + 1 || misses == 2) {
                continue;
            }
            let answers = table.earlier();
            if let Some(&soon) = answers.get(at - self.start + 2) {
                prefetch(self.data, soon as usize + best);
            }
            let mut from = at;
            // Few positions get as far as the long keys, so those can afford more tries.
            for _ in 0..self.depth * if table.key < 64 { 1 } else { 4 } {
                let next = (answers[from - self.start] as usize).wrapping_sub(1);
                if next >= from || best >= ahead.len() {
                    break;
                }
                from = next;
                // A longer match has the three bytes up to `best` too.
                if from != tried && self.data[from + best - 2..][..3] == ahead[best - 2..][..3] {
                    let len = common_len(&self.data[from..], ahead);
                    if len > best {
                        (best, tried) = (len, from);
                        found(at - from, len);
                    }
                }
                if from < self.start {
                    break;
                }
            }
            misses = if best < table.key { misses + 1 } else { 0 };
        }
    }
}
