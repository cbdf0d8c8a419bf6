//! Gathers contents that are alike into clusters of a bounded size.
//!
//! A cluster grows by the content with the largest share of its features already in the cluster.

use super::sketch::Sketches;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// An entry's record has 16 bits for the index of its content in the group.
pub const MAX_CONTENTS: usize = 1 << 16;
/// How many holders of one feature are told that it has joined a cluster. This keeps the work linear.
const MAX_HOLDERS: usize = 256;
/// The number of the cluster that has the root's features, which is above that of any other.
const IN_ROOT: usize = usize::MAX;

/// Forms clusters one after another, from the contents that are left.
pub struct Clustering<'a> {
    sketches: &'a Sketches,
    is_left: Vec<bool>,
    /// No content before this one is left.
    first_left: usize,
    /// For each feature, how many of its first holders are known to be taken.
    taken_holders: Vec<usize>,
    /// The number of the cluster that is being formed, from 1.
    current: usize,
    /// The number of the last cluster that had each feature, or 0.
    last_cluster: Vec<usize>,
    /// One for each content.
    overlaps: Vec<Overlap>,
}

/// How many of a content's features are in a cluster.
#[derive(Clone, Copy, Default)]
struct Overlap {
    cluster: usize,
    features: usize,
    /// Whether the content has to be queued again.
    has_grown: bool,
}

/// A content that may join the cluster. The greatest is the most alike, and the first among equals.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Applicant {
    /// How many of its features are in the cluster, in 65,536ths.
    share: u32,
    index: Reverse<u32>,
}

impl<'a> Clustering<'a> {
    pub fn new(sketches: &'a Sketches) -> Self {
        Self {
            sketches,
            is_left: vec![true; sketches.lens.len()],
            first_left: 0,
            taken_holders: vec![0; sketches.holders.len()],
            current: 0,
            last_cluster: vec![0; sketches.holders.len()],
            overlaps: vec![Overlap::default(); sketches.lens.len()],
        }
    }

    /// Leaves out the contents of `root`. Their features are at hand in every cluster, so they draw nothing.
    pub fn set_root(&mut self, root: &[usize]) {
        for &index in root {
            self.is_left[index] = false;
            for feature in self.sketches.features_of(index) {
                self.last_cluster[feature] = IN_ROOT;
            }
        }
    }

    /// Clusters of at most `budget` bytes. A larger content is a cluster of its own.
    pub fn clusters(mut self, budget: usize) -> Vec<Vec<usize>> {
        let mut clusters = Vec::new();
        while self.next_by_name().is_some() {
            clusters.push(self.next_cluster(budget));
        }
        clusters
    }

    fn next_by_name(&mut self) -> Option<usize> {
        while !*self.is_left.get(self.first_left)? {
            self.first_left += 1;
        }
        Some(self.first_left)
    }

    fn next_cluster(&mut self, budget: usize) -> Vec<usize> {
        self.current += 1;
        let lens = &self.sketches.lens;
        let mut cluster = Vec::new();
        let mut load = 0;
        // A content is queued again whenever its share grows. Its older places are passed over.
        let mut queue = BinaryHeap::<Applicant>::new();
        while cluster.len() < MAX_CONTENTS {
            let next_by_name = self.next_by_name();
            let fits =
                |&index: &usize| self.is_left[index] && (cluster.is_empty() || load + lens[index] <= budget);
            let mut applicants =
                std::iter::from_fn(|| queue.pop()).map(|applicant| applicant.index.0 as usize);
            let Some(index) = applicants.find(fits).or(next_by_name.filter(fits)) else { break };
            cluster.push(index);
            load += lens[index];
            for holder in self.take(index) {
                let overlap = &mut self.overlaps[holder];
                overlap.has_grown = false;
                let share = (overlap.features << 16) / self.sketches.feature_counts[holder];
                queue.push(Applicant { share: share as u32, index: Reverse(holder as u32) });
            }
        }
        cluster
    }

    /// Takes a content into the current cluster, and returns the others whose overlap has grown by that.
    fn take(&mut self, index: usize) -> Vec<usize> {
        self.is_left[index] = false;
        let mut grown = Vec::new();
        for feature in self.sketches.features_of(index) {
            if self.last_cluster[feature] >= self.current {
                continue;
            }
            self.last_cluster[feature] = self.current;
            let holders = &self.sketches.holders[feature];
            let taken = &mut self.taken_holders[feature];
            while holders.get(*taken).is_some_and(|&holder| !self.is_left[holder as usize]) {
                *taken += 1;
            }
            let told = holders[*taken..].iter().take(MAX_HOLDERS).map(|&holder| holder as usize);
            for holder in told.filter(|&holder| self.is_left[holder]) {
                let overlap = &mut self.overlaps[holder];
                if overlap.cluster != self.current {
                    *overlap = Overlap { cluster: self.current, ..Overlap::default() };
                }
                overlap.features += 1;
                if !overlap.has_grown {
                    overlap.has_grown = true;
                    grown.push(holder);
                }
            }
        }
        grown
    }
}
