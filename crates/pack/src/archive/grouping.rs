//! Decides which contents of a batch are compressed together.

use super::clustering::{Clustering, MAX_CONTENTS};
use super::set::LARGE;
use super::sketch::{Sketches, sketch};
use super::streams::SplitContent;
use kernpress_base::error::Result;
use kernpress_base::work::Work;
use std::collections::BinaryHeap;

/// What a cold read may decode besides the entry itself.
const READ_BUDGET: usize = 2 * LARGE;
/// The part of that for a root group, whose contents serve every other as a dictionary.
const ROOT_BUDGET: usize = READ_BUDGET / 3;
/// A sketch has about one feature for this many bytes, or more bytes if that would pass `MAX_FEATURES`.
const SKETCH_RATE: usize = 32;
const MAX_FEATURES: usize = 2 << 20;

/// Contents that are compressed together, after those of the parent.
#[derive(Debug, Clone)]
pub struct Group {
    /// Indices into the contents that were grouped.
    pub contents: Vec<usize>,
    /// An index into the same list of groups.
    pub parent: Option<usize>,
}

impl Group {
    pub fn payload_len(&self, contents: &[SplitContent]) -> usize {
        self.contents.iter().map(|&index| contents[index].len()).sum()
    }
}

/// A group for each of `count` contents.
pub fn each_alone(count: usize) -> Vec<Group> {
    Vec::from_iter((0..count).map(|index| Group { contents: vec![index], parent: None }))
}

/// Cuts the contents into groups of at most `budget` bytes. A larger content is a group of its own.
pub fn in_order(contents: &[SplitContent], budget: usize) -> Vec<Group> {
    let mut groups = Vec::<Group>::new();
    let mut load = 0;
    for (index, content) in contents.iter().enumerate() {
        load += content.len();
        match groups.last_mut() {
            Some(group) if load <= budget && group.contents.len() < MAX_CONTENTS => {
                group.contents.push(index)
            }
            _ => {
                groups.push(Group { contents: vec![index], parent: None });
                load = content.len();
            }
        }
    }
    groups
}

/// The groupings that are worth measuring: by name, by likeness, and by likeness under a root.
pub fn candidates(contents: &[SplitContent], work: &Work) -> Result<Vec<Vec<Group>>> {
    let by_name = in_order(contents, READ_BUDGET);
    if by_name.len() == contents.len() {
        return Ok(vec![by_name]);
    }
    let lens = Vec::from_iter(contents.iter().map(SplitContent::len));
    // One that fills a group alone is never compared.
    let compared: usize = lens.iter().filter(|&&len| len <= READ_BUDGET).sum();
    let rate = SKETCH_RATE.max(compared / MAX_FEATURES);
    let sketch_of = |index: usize| {
        let content = &contents[index];
        Ok(if content.len() > READ_BUDGET { Vec::new() } else { sketch(&content.streams, rate) })
    };
    let sketches = Sketches::new(lens, sketch_of, work)?;

    let under = |parent: Option<usize>| move |contents: Vec<usize>| Group { contents, parent };
    let alike = Vec::from_iter(Clustering::new(&sketches).clusters(READ_BUDGET).into_iter().map(under(None)));
    let root = Group { contents: central(&sketches, &alike), parent: None };
    if root.contents.is_empty() {
        return Ok(vec![by_name, alike]);
    }
    let mut clustering = Clustering::new(&sketches);
    clustering.set_root(&root.contents);
    let children = clustering.clusters(READ_BUDGET - root.payload_len(contents));
    let mut rooted = vec![root];
    rooted.extend(children.into_iter().map(under(Some(0))));
    Ok(vec![by_name, alike, rooted])
}

/// The contents that best cover what several of `groups` would each have to store.
fn central(sketches: &Sketches, groups: &[Group]) -> Vec<usize> {
    // How many groups store each feature.
    let mut copies = vec![0usize; sketches.holders.len()];
    let mut last_group = vec![None; sketches.holders.len()];
    for (number, group) in groups.iter().enumerate() {
        for feature in group.contents.iter().flat_map(|&index| sketches.features_of(index)) {
            if last_group[feature].replace(number) != Some(number) {
                copies[feature] += 1;
            }
        }
    }
    // The copies that a content would save in the root, for each MiB that it takes there.
    let worth = |index: usize, copies: &[usize]| {
        let saved: usize = sketches.features_of(index).map(|feature| copies[feature].saturating_sub(1)).sum();
        (saved << 20) / sketches.lens[index]
    };

    // A worth only falls as the root grows, so it is enough to correct the one at the top.
    let mut queue: BinaryHeap<_> =
        (0..sketches.lens.len()).map(|index| (worth(index, &copies), index)).collect();
    let mut root = Vec::new();
    let mut load = 0;
    while let Some((believed, index)) = queue.pop()
        && believed > 0
    {
        let actual = worth(index, &copies);
        let len = sketches.lens[index];
        if actual < believed {
            queue.push((actual, index));
        } else if load + len <= ROOT_BUDGET && root.len() < MAX_CONTENTS {
            for feature in sketches.features_of(index) {
                copies[feature] = 0;
            }
            load += len;
            root.push(index);
        }
    }
    root
}
