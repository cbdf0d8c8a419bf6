//! The ways through a block that may still turn out cheapest.
//!
//! A path stops only where a match ends or after a literal, so the inside of a match costs no time.
//! Several may reach one place: the dearer ones can hold repeat offsets that pay later.

use super::effort::Effort;
use super::prices::BIT;
use zstd_sys::ZSTD_Sequence as Sequence;

/// What each byte of a lead is worth when two paths are compared, and the most that a lead is worth.
const LEAD: (u32, u32) = (BIT / 2, 8 * BIT);

#[derive(Clone, Copy, Default)]
pub struct Path {
    pub at: u32,
    /// It includes the price of the literal length that a next match would pay.
    pub cost: u32,
    /// The literals since the last match.
    pub literals: u32,
    /// An unknown one is 0.
    pub repeats: [u32; 3],
    /// The last match, as an index into the `History`.
    pub last: u32,
}

impl Path {
    /// The offsets that codes 1 to 3 stand for here.
    #[inline]
    pub fn repeat_choices(&self) -> [u32; 3] {
        let [a, b, c] = self.repeats;
        if self.literals > 0 { [a, b, c] } else { [b, c, a.saturating_sub(1)] }
    }

    /// The repeat offsets after a match whose offset is `coded` as 1 to 3, or as 3 more than it is.
    #[inline]
    pub fn repeats_after(&self, coded: u32) -> [u32; 3] {
        let [a, b, c] = self.repeats;
        match coded + u32::from(self.literals == 0) {
            _ if coded > 3 => [coded - 3, a, b],
            1 => [a, b, c],
            2 => [b, a, c],
            3 => [c, a, b],
            _ => [a - 1, a, b],
        }
    }
}

/// The open paths: the furthest first, and the cheapest first among those at one place.
pub struct Front {
    paths: Vec<Path>,
    effort: Effort,
}

impl Front {
    pub fn new(origin: Path, effort: Effort) -> Self {
        Self { paths: vec![origin], effort }
    }

    /// The cheapest of the furthest. There is always one, as only another path can beat a path.
    pub fn leader(&self) -> Path {
        self.paths[0]
    }

    /// The place of the path that is least far on.
    #[inline]
    pub fn next_place(&self) -> u32 {
        self.paths[self.paths.len() - 1].at
    }

    /// Takes the paths at `at` out, and leaves the unbeaten ones in `here`, the cheapest last.
    #[inline]
    pub fn take(&mut self, at: u32, here: &mut Vec<Path>) {
        here.clear();
        while let Some(path) = self.paths.pop_if(|path| path.at == at) {
            if !self.beats(&path) {
                here.push(path);
            }
        }
    }

    /// Whether `path` is not worth following, given those that are as far on.
    #[inline]
    pub fn beats(&self, path: &Path) -> bool {
        let mut better = 0;
        for other in self.paths.iter().take_while(|other| other.at >= path.at) {
            let cost = path.cost + ((other.at - path.at) * LEAD.0).min(LEAD.1);
            if other.cost <= cost {
                better += 1;
                if better >= self.effort.paths
                    || other.cost + self.effort.margin <= cost
                    || other.repeats[..2] == path.repeats[..2]
                {
                    return true;
                }
            }
        }
        false
    }

    #[inline]
    pub fn insert(&mut self, path: Path) {
        let mut index = self.paths.len();
        self.paths.push(path);
        while index > 0 && (self.paths[index - 1].at, path.cost) < (path.at, self.paths[index - 1].cost) {
            self.paths[index] = self.paths[index - 1];
            index -= 1;
        }
        self.paths[index] = path;
    }
}

/// A match that some path took.
#[derive(Clone, Copy, Default)]
pub struct Step {
    /// The match before it.
    pub before: u32,
    pub end: u32,
    pub len: u32,
    /// How many of its first bytes it took over from the match before it.
    pub taken: u32,
    pub offset: u32,
    pub coded: u32,
}

/// The matches of all paths, as a tree. The root is an empty one at the start of the block.
pub struct History(pub Vec<Step>);

impl History {
    /// The sequences up to match `last` that end after `since`, and the position that they start at.
    pub fn sequences(&self, mut last: u32, since: u32) -> (Vec<Sequence>, usize) {
        let (mut sequences, mut taken) = (Vec::new(), 0);
        while last != 0 && self.0[last as usize].end > since {
            let step = self.0[last as usize];
            sequences.push(Sequence {
                offset: step.offset,
                litLength: step.end - step.len + step.taken - self.0[step.before as usize].end,
                matchLength: step.len - taken,
                rep: step.coded,
            });
            (last, taken) = (step.before, step.taken);
        }
        sequences.reverse();
        (sequences, (self.0[last as usize].end - taken) as usize)
    }
}
