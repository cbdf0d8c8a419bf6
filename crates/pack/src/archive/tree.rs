//! Codes each large image against its most similar one, so that a read decodes at most three.

use super::grouping::Group;
use super::sketch::{Sketches, sketch};
use super::streams::SplitContent;
use kernpress_base::error::Result;
use kernpress_base::work::Work;
use kernpress_format::archive::MAX_CHAIN;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Smaller images are better off sharing a group.
pub const MIN_LEN: usize = 32 << 10;
/// How many earlier holders of a feature an image is compared with. This keeps the work linear.
const MAX_HOLDERS: usize = 16;
/// A sketch has about one feature for this many bytes, or more bytes if that would pass `MAX_FEATURES`.
const SKETCH_RATE: usize = 64;
const MAX_FEATURES: usize = 1 << 20;
/// A parent makes each read slower, so two images must share one in this many of the smaller one's features.
const LEAST_SHARE: usize = 100;
/// For the same reason, neither may be more than this many times as large as the other.
const MAX_RATIO: usize = 8;

/// Two images, by index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    earlier: usize,
    later: usize,
}

/// One group for each image, with parents chosen greedily by how much they share.
pub fn plant(images: &[SplitContent], work: &Work) -> Result<Vec<Group>> {
    let mut forest = Forest { parents: vec![None; images.len()], heights: vec![0; images.len()] };
    for Pair { earlier, later } in most_alike_first(images, work)? {
        // Either may be the parent. The shorter chain leaves more room for further links.
        match (forest.depth_if_linked(later, earlier), forest.depth_if_linked(earlier, later)) {
            (Some(forward), Some(backward)) if backward < forward => forest.link(earlier, later),
            (Some(_), _) => forest.link(later, earlier),
            (None, Some(_)) => forest.link(earlier, later),
            (None, None) => {}
        }
    }
    let parents = forest.parents.into_iter().enumerate();
    Ok(parents.map(|(index, parent)| Group { contents: vec![index], parent }).collect())
}

/// The pairs that have enough features in common.
fn most_alike_first(images: &[SplitContent], work: &Work) -> Result<Vec<Pair>> {
    let lens = Vec::from_iter(images.iter().map(SplitContent::len));
    let rate = SKETCH_RATE.max(lens.iter().sum::<usize>() / MAX_FEATURES);
    let sketches = Sketches::new(lens, |index| Ok(sketch(&images[index].streams, rate)), work)?;
    let mut shared = BTreeMap::<Pair, usize>::new();
    for holders in &sketches.holders {
        for (place, &later) in holders.iter().enumerate() {
            for &earlier in holders[..place].iter().rev().take(MAX_HOLDERS) {
                *shared.entry(Pair { earlier: earlier as usize, later: later as usize }).or_default() += 1;
            }
        }
    }
    let counts = &sketches.feature_counts;
    shared.retain(|pair, count| *count * LEAST_SHARE >= counts[pair.earlier].min(counts[pair.later]));
    shared.retain(|pair, _| {
        let (first, second) = (sketches.lens[pair.earlier], sketches.lens[pair.later]);
        first.max(second) / MAX_RATIO <= first.min(second)
    });
    let mut pairs = Vec::from_iter(shared);
    pairs.sort_by_key(|&(_, count)| Reverse(count));
    Ok(pairs.into_iter().map(|(pair, _)| pair).collect())
}

struct Forest {
    parents: Vec<Option<usize>>,
    /// How many generations lie below each image.
    heights: Vec<usize>,
}

impl Forest {
    /// An image, then its parent, and so on up to its root.
    fn lineage(&self, image: usize) -> Vec<usize> {
        std::iter::successors(Some(image), |&image| self.parents[image]).collect()
    }

    /// The most ancestors that `child` or an image below it would have under `parent`.
    /// It is `None` if the link would give a second parent, a loop or too long a chain.
    fn depth_if_linked(&self, child: usize, parent: usize) -> Option<usize> {
        let ancestors = self.lineage(parent);
        let depth = ancestors.len() + self.heights[child];
        if self.parents[child].is_some() || ancestors.contains(&child) || depth >= MAX_CHAIN {
            return None;
        }
        Some(depth)
    }

    fn link(&mut self, child: usize, parent: usize) {
        self.parents[child] = Some(parent);
        for (distance, ancestor) in (1..).zip(self.lineage(parent)) {
            self.heights[ancestor] = self.heights[ancestor].max(self.heights[child] + distance);
        }
    }
}
