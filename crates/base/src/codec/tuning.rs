//! What each level asks of libzstd for a bundle.
//!
//! A bundle repeats its kernels once per GPU, megabytes apart. What pays is a hash table large enough
//! to remember the previous code object.

use super::Level;
use crate::sys::zstd::{LongDistance, Search, Settings};
use std::ops::Range;

const fn search(level: i32, hash_log: i32, chain_log: i32, search_log: i32, min_match: i32) -> Search {
    Search { level, hash_log, chain_log, search_log, min_match }
}

/// For our levels from 1 up. A 0 keeps the value of libzstd's level.
const SEARCHES: [Search; 22] = [
    search(3, 18, 16, 0, 6),
    search(3, 19, 16, 0, 5),
    search(3, 21, 17, 0, 5),
    search(5, 21, 0, 3, 5),
    search(6, 21, 0, 2, 5),
    search(6, 22, 0, 3, 5),
    search(7, 22, 0, 4, 5),
    search(8, 22, 0, 4, 5),
    search(9, 23, 0, 0, 0),
    search(10, 23, 0, 0, 0),
    search(11, 23, 0, 0, 0),
    search(12, 24, 0, 0, 0),
    search(13, 23, 24, 0, 0),
    search(14, 23, 24, 0, 0),
    search(15, 23, 24, 0, 0),
    search(17, 23, 24, 4, 0),
    search(17, 23, 24, 0, 0),
    search(18, 23, 24, 0, 0),
    search(19, 23, 25, 0, 0),
    search(20, 0, 0, 0, 0),
    search(21, 0, 0, 0, 0),
    search(22, 0, 0, 0, 0),
];

/// Lazy matching costs the same for each new byte, and a bundle of this size has few repeats to
/// spread that over. So the default there is `QUICK_LEVEL`, the first with lazy matching. Greedy
/// matching would be faster still, but only about 4% smaller than LLVM's output.
const QUICK_SIZES: Range<usize> = 256 << 10..16 << 20;
const QUICK_LEVEL: u8 = 5;
/// Up to this level, the hash table is no larger than one code object needs: more only costs cache misses.
const LAST_FITTED_LEVEL: u8 = 6;
const MIN_FITTED_HASH_LOG: i32 = 19;
/// Up to this size, libzstd's own tables span the source.
const SPANNED: usize = 256 << 10;
/// From this level of libzstd's, long-distance matching is always on.
const FIRST_LONG_DISTANCE_LEVEL: i32 = 13;

/// How matches are found in the previous code object.
#[derive(Debug, Clone, Copy)]
pub enum Reach {
    /// By the hash table alone. It has forgotten the start of a code object once that has come to
    /// `memory` compressed bytes.
    HashTable { memory: usize },
    /// By long-distance matching too, which is slower and usually a little worse.
    LongDistance,
}

/// A level, fitted to one bundle.
#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    search: Search,
    len: usize,
}

impl Tuning {
    /// For `len` bytes whose largest code object has `largest`.
    pub fn new(level: Level, len: usize, largest: usize) -> Self {
        let is_quick = level.is_automatic() && QUICK_SIZES.contains(&len);
        let number = if is_quick { QUICK_LEVEL } else { level.number() };
        let mut search = SEARCHES[usize::from(number) - 1];
        if number <= LAST_FITTED_LEVEL {
            // One slot for every two bytes.
            let needed = largest.next_power_of_two().ilog2() as i32 - 1;
            search.hash_log = search.hash_log.min(needed.max(MIN_FITTED_HASH_LOG));
        }
        Self { search, len }
    }

    /// The reach to try first.
    pub fn reach(self) -> Reach {
        if self.search.level < FIRST_LONG_DISTANCE_LEVEL {
            Reach::HashTable { memory: 1 << self.search.hash_log }
        } else {
            Reach::LongDistance
        }
    }

    pub fn settings(self, reach: Reach) -> Settings {
        let search = if self.len > SPANNED { self.search } else { Search::of_level(self.search.level) };
        let long_distance = match reach {
            Reach::HashTable { .. } => LongDistance::Off,
            Reach::LongDistance => LongDistance::On,
        };
        Settings { search, long_distance, checksum: true }
    }
}
