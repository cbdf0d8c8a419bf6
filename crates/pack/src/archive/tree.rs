//! Codes each large image against its most similar one, so that a read decodes at most three.

use super::grouping::Group;
use super::sketch::sketch;
use super::streams::SplitContent;
use kernpress_format::archive::MAX_CHAIN;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

/// Smaller images are better off sharing a group.
pub const MIN_LEN: usize = 32 << 10;
/// How many earlier holders of a feature an image is compared with. This keeps the work linear.
const MAX_HOLDERS: usize = 16;
/// A sketch has about one feature for this many bytes.
const SKETCH_RATE: usize = 64;

/// Two images, by index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    earlier: usize,
    later: usize,
}

/// One group for each image, with parents chosen greedily by how much they share.
pub fn plant(images: &[SplitContent]) -> Vec<Group> {
    let mut forest = Forest { parents: vec![None; images.len()], heights: vec![0; images.len()] };
    for Pair { earlier, later } in most_alike_first(images) {
        // Either may be the parent. The shorter chain leaves more room for further links.
        match (forest.depth_if_linked(later, earlier), forest.depth_if_linked(earlier, later)) {
            (Some(forward), Some(backward)) if backward < forward => forest.link(earlier, later),
            (Some(_), _) => forest.link(later, earlier),
            (None, Some(_)) => forest.link(earlier, later),
            (None, None) => {}
        }
    }
    forest
        .parents
        .into_iter()
        .enumerate()
        .map(|(index, parent)| Group { contents: vec![index], parent })
        .collect()
}

/// The pairs that have features in common.
fn most_alike_first(images: &[SplitContent]) -> impl Iterator<Item = Pair> {
    let mut holders = HashMap::<u64, Vec<usize>>::new();
    let mut shared = BTreeMap::<Pair, usize>::new();
    for (later, image) in images.iter().enumerate() {
        for feature in sketch(&image.streams, SKETCH_RATE) {
            let holders = holders.entry(feature).or_default();
            for &earlier in holders.iter().rev().take(MAX_HOLDERS) {
                *shared.entry(Pair { earlier, later }).or_default() += 1;
            }
            holders.push(later);
        }
    }
    let mut pairs = Vec::from_iter(shared);
    pairs.sort_by_key(|&(_, count)| Reverse(count));
    pairs.into_iter().map(|(pair, _)| pair)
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
