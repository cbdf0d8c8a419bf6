//! Divides a large set into *batches* of contents that are alike.
//!
//! One batch at a time is in memory, and is grouped and compressed by itself. So memory does not grow
//! with the set, and time grows in proportion to it.

use super::clustering::Clustering;
use super::set::{LARGE, Set};
use super::sketch::{Sketches, sketch};
use kernpress_base::error::Result;
use kernpress_base::work::Work;
use std::collections::BTreeMap;

/// The bytes of content in a batch.
pub const BUDGET: usize = 128 << 20;
/// How many contents a batch has room for however large they are, at the top levels.
const BEST_CONTENTS: usize = 16;
/// A sketch has about one feature for this many bytes, or more bytes if that would pass `MAX_FEATURES`.
const SKETCH_RATE: usize = 512;
const MAX_FEATURES: usize = 4 << 20;

/// Each batch as sorted indices into the contents of `set`.
pub fn divide(set: &Set, budget: usize, is_best: bool, work: &Work) -> Result<Vec<Vec<usize>>> {
    let max_room = if is_best { budget / BEST_CONTENTS } else { budget };
    let room = |number: usize| {
        let len = set.contents[number].len;
        // Large contents share nothing unless several meet in a batch, so they count for half.
        let counted = if len > LARGE { LARGE.max(len / 2) } else { len };
        counted.min(max_room)
    };
    let all = 0..set.contents.len();
    if all.clone().map(room).sum::<usize>() <= budget {
        return Ok(vec![all.collect()]);
    }
    let mut by_kind = BTreeMap::<u8, Vec<usize>>::new();
    for number in all {
        by_kind.entry(set.contents[number].kind as u8).or_default().push(number);
    }

    let mut batches = Vec::new();
    for numbers in by_kind.into_values() {
        let rooms = Vec::from_iter(numbers.iter().map(|&number| room(number)));
        if rooms.iter().sum::<usize>() <= budget {
            batches.push(numbers);
            continue;
        }
        let total: usize = numbers.iter().map(|&number| set.contents[number].len).sum();
        let rate = SKETCH_RATE.max(total / MAX_FEATURES);
        let sketch_of = |index: usize| Ok(sketch(&[set.read(numbers[index])?], rate));
        let sketches = Sketches::new(rooms, sketch_of, work)?;
        for cluster in Clustering::new(&sketches).clusters(budget) {
            let mut batch = Vec::from_iter(cluster.into_iter().map(|index| numbers[index]));
            batch.sort_unstable();
            batches.push(batch);
        }
    }
    Ok(batches)
}
