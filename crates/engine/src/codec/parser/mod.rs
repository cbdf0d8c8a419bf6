//! A match finder and price-based parser for bundles, whose sequences zstd's entropy coder writes.
//!
//! The bundle is taken in rounds. First the tables learn a round's positions, a table to a thread;
//! then its blocks are parsed, a block to a thread. No step depends on which thread ran it, or when.

mod block;
mod finder;
mod prices;
mod split;

use crate::sys::zstd::Compressor;
use crate::{Level, Result, Work};
use block::Parser;
use finder::{Finder, Table};
use kernpress_format::zstd::MAX_BLOCK;
use std::sync::{Mutex, PoisonError};
use zstd_sys::ZSTD_cParameter::*;

const ROUND: usize = 16 * MAX_BLOCK;
const SHORT_KEYS: [usize; 9] = [3, 4, 6, 8, 12, 20, 32, 64, 128];
const LONG_KEY: usize = 256;

/// Whether this parser is the one for `plain`, whose entries begin at `starts`.
///
/// It serves levels 16 to 21 on AMD code objects. Small bundles gain no time, and positions must fit
/// in 31 bits.
pub fn suits(plain: &[u8], starts: &[usize], level: Level) -> bool {
    let is_code =
        |&start: &usize| plain[start..].starts_with(b"\x7fELF") && plain.get(start + 18) == Some(&224);
    (16..22).contains(&level.number())
        && (1 << 20..1 << 31).contains(&plain.len())
        && starts.iter().any(is_code)
}

/// One frame, with a checksum and a window that spans `plain`.
pub fn compress(plain: &[u8], level: Level, work: &Work) -> Result<Vec<u8>> {
    // How many places to try in each table, and the length of a match that is taken at once.
    let (depth, enough) = match level.number() {
        ..=17 => (1, 256),
        18..=20 => (2, 512),
        _ => (8, 512),
    };
    let mut tables = SHORT_KEYS
        .iter()
        .chain(&[LONG_KEY])
        .map(|&key| Table::new(key, plain.len(), ROUND))
        .collect::<Result<Vec<_>>>()?;
    let mut sequences = Vec::new();
    for start in (0..plain.len()).step_by(ROUND) {
        let round = start..plain.len().min(start + ROUND);
        let (short, long) = tables.split_at_mut(SHORT_KEYS.len());
        long[0].fill(plain, start, std::slice::from_ref(&round));
        let spans = long[0].novel(plain, round.clone(), 2 * enough);
        let short = Vec::from_iter(short.iter_mut().map(Mutex::new));
        let fill = |index: usize| {
            short[index].lock().unwrap_or_else(PoisonError::into_inner).fill(plain, start, &spans);
            Ok(())
        };
        work.in_order(&[0; SHORT_KEYS.len()], fill, |_, ()| Ok(()))?;

        let finder = Finder { data: plain, start, tables: &tables, depth };
        let parse = |index: usize| {
            let block = start + index * MAX_BLOCK..round.end.min(start + (index + 1) * MAX_BLOCK);
            Ok(split::split(Parser::new(finder, enough).parse(block.clone()), &plain[block]))
        };
        work.in_order(&vec![0; round.len().div_ceil(MAX_BLOCK)], parse, |_, block| {
            sequences.extend(block);
            Ok(())
        })?;
        work.progress.advance(round.len());
    }
    drop(tables);
    let parameters = [
        (ZSTD_c_compressionLevel, 20),
        (ZSTD_c_windowLog, plain.len().next_power_of_two().ilog2() as i32),
        (ZSTD_c_checksumFlag, 1),
        (ZSTD_c_minMatch, 3),
        // libzstd's own match finders stay idle, so their tables may be as small as can be.
        (ZSTD_c_hashLog, 6),
        (ZSTD_c_chainLog, 6),
        (ZSTD_c_enableLongDistanceMatching, 2),
        // The sequences mark the ends of blocks, and libzstd finds the repeat offsets in them.
        (ZSTD_c_experimentalParam11, 1),
        (ZSTD_c_experimentalParam19, 1),
    ];
    Compressor::new(plain, &parameters)?.encode(&sequences)
}
