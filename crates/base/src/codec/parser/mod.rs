//! A match finder and price-based parser for GPU code, whose sequences zstd's entropy coder writes.
//!
//! A `survey` sorts the window into instructions, long repeats and the rest. The window is then taken
//! in rounds. First each `table` learns a round's positions, a table to a thread; then its blocks are
//! parsed, a `block` or a chain of them to a thread.
//! No step depends on which thread ran it, or when.
//!
//! The `content` of the window and the level decide the `effort`: which tables, and how many paths.
//!
//! Within a block, the `finder` gives the matches at a position, `prices` says what each would cost,
//! and `paths` keeps the cheapest ways through. Last, `split` cuts the block where that pays.
//!
//! A *position* is an index into the window, and an *offset* is the distance back to a match.
//! Sequences and their codes are specified in [RFC 8878](https://www.rfc-editor.org/rfc/rfc8878).

mod block;
mod content;
mod effort;
mod finder;
mod history;
mod paths;
mod prices;
mod rolling;
mod round;
mod split;
mod survey;
mod table;

pub use content::Content;

use crate::codec::Level;
use crate::error::Result;
use crate::sys::zstd::{MAX_WINDOW, Sequence, encode_sequences};
use crate::work::Work;
use block::{Inheritance, Parser};
use effort::Effort;
use finder::Finder;
use kernpress_format::zstd::MAX_BLOCK;
use round::{ROUND, Round};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use survey::Stretch;
use table::{MatchTable, TableMemory};

/// What the parser compresses.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// A bundle, with instructions in the sorted ranges of `code`. Its frame has a checksum.
    Bundle { plain: &'a [u8], code: &'a [Range<usize>] },
    /// NVIDIA's images, with instructions in the sorted ranges of `code`. The reader already has the prefix.
    /// Their frame has no checksum.
    Images { window: &'a [u8], prefix_len: usize, code: &'a [Range<usize>], content: Content },
    /// What follows a prefix that the reader already has. Its frame has no checksum.
    Prefixed { window: &'a [u8], prefix_len: usize },
}

/// About the memory that the tables take for a bundle of `len` bytes at `level`. It is 0 if the level has none.
pub fn table_memory(len: usize, level: Level) -> usize {
    // A table has a slot and an answer of four bytes for each byte, until both reach their limits.
    const PER_BYTE: usize = 8;
    const TYPICAL_LIMIT: usize = 20 << 20;
    match Effort::of(level, Content::Amd) {
        Some(effort) => effort.keys.len() * (PER_BYTE * len).min(TYPICAL_LIMIT),
        None => 0,
    }
}

/// Writes one frame. The result is `None` below level 13, and for a window of 2 GiB or more.
pub fn compress(input: Input, level: Level, work: &Work) -> Result<Option<Vec<u8>>> {
    let (window, prefix_len, code, content) = match input {
        Input::Bundle { plain, code } => (plain, 0, code, Content::Amd),
        Input::Images { window, prefix_len, code, content } => (window, prefix_len, code, content),
        Input::Prefixed { window, prefix_len } => (window, prefix_len, &[][..], Content::Amd),
    };
    let Some(effort) = Effort::of(level, content) else { return Ok(None) };
    if window.len() >= MAX_WINDOW {
        return Ok(None);
    }
    let stretches = survey::stretches(window, code, content.word_len());
    let sequences = parse(window, prefix_len, &stretches, content, effort, work)?;
    let (prefix, source) = window.split_at(prefix_len);
    let checksum = matches!(input, Input::Bundle { .. });
    encode_sequences(prefix, source, &sequences, checksum).map(Some)
}

/// The sequences of all that follows the prefix.
fn parse(
    window: &[u8],
    prefix_len: usize,
    stretches: &[Stretch],
    content: Content,
    effort: Effort,
    work: &Work,
) -> Result<Vec<Sequence>> {
    let mut memory = TableMemory::new(effort.keys, stretches, content)?;
    let mut tables = memory.tables();
    for range in chunks(0..prefix_len, ROUND) {
        fill(&mut tables, window, &Round::new(stretches, range, content.word_len()), work)?;
    }

    let mut sequences = Vec::new();
    for range in chunks(prefix_len..window.len(), ROUND) {
        let round = Round::new(stretches, range.clone(), content.word_len());
        fill(&mut tables, window, &round, work)?;
        let chains = Vec::from_iter(chunks(range.clone(), effort.chained_blocks * MAX_BLOCK));
        let parse = |index: usize| Ok(parse_chain(window, chains[index].clone(), &tables, &round, effort));
        work.in_order(&vec![0; chains.len()], parse, |_, chain| {
            sequences.extend(chain);
            Ok(())
        })?;
        work.progress.advance(range.len());
    }
    Ok(sequences)
}

/// The sequences of the blocks in `chain`, each of which goes on from the one before.
fn parse_chain(
    window: &[u8],
    chain: Range<usize>,
    tables: &[MatchTable],
    round: &Round,
    effort: Effort,
) -> Vec<Sequence> {
    let mut sequences = Vec::new();
    let mut inheritance: Option<Inheritance> = None;
    for block in chunks(chain, MAX_BLOCK) {
        let finder = Finder::new(&window[..block.end], tables, round);
        let whole = Parser::new(finder, effort).parse(block.start, &mut inheritance);
        split::split(&whole, &window[block], &mut sequences);
    }
    sequences
}

/// Enters a round into every table.
fn fill(tables: &mut [MatchTable], window: &[u8], round: &Round, work: &Work) -> Result<()> {
    // No lock is contended. Each only lends its table to the one task that fills it.
    let unfilled = Vec::from_iter(tables.iter_mut().map(Mutex::new));
    let fill = |index: usize| {
        unfilled[index].lock().unwrap_or_else(PoisonError::into_inner).fill(window, round);
        Ok(())
    };
    work.in_order(&vec![0; unfilled.len()], fill, |_, ()| Ok(()))
}

/// Cuts `range` into ranges of `len`. The last may be shorter.
fn chunks(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(len).map(move |start| start..end.min(start + len))
}
