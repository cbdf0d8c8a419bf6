//! The ways through a block that may still turn out cheapest.
//!
//! A path stops only where a match ends or after a literal, so the inside of a match costs no time.
//! Several may reach one position: the dearer ones can hold repeat offsets that pay later.

use super::effort::Effort;
use super::prices::BIT;

/// A coded offset from 1 to this is a repeat offset. Any other is this much more than the offset
/// itself (RFC 8878, 3.1.1.5).
pub const REPEAT_CODES: u32 = 3;

/// The most that a lead is worth: one more match could make up any of it.
const MAX_LEAD: u32 = 8 * BIT;

#[derive(Clone, Copy, Default)]
pub struct Path {
    /// The position that it has reached.
    pub at: u32,
    /// It includes the price of the literal length that a next match would pay.
    pub cost: u32,
    /// The literals since the last match.
    pub literals: u32,
    /// The repeat offsets, the latest first. At the start of a chain of blocks each is 0, for unknown.
    pub repeats: [u32; 3],
    /// The last match, as an index into the `History`.
    pub last_step: u32,
}

impl Path {
    /// The offsets that the repeat codes stand for here.
    #[inline]
    pub fn repeat_choices(&self) -> [u32; 3] {
        let [first, second, third] = self.repeats;
        // Straight after a match its own offset is of no use, so the format shifts the codes by one.
        if self.literals > 0 { [first, second, third] } else { [second, third, first.saturating_sub(1)] }
    }

    /// The repeat offsets after one more match.
    #[inline]
    pub fn repeats_after(&self, coded_offset: u32) -> [u32; 3] {
        let [first, second, third] = self.repeats;
        if coded_offset > REPEAT_CODES {
            return [coded_offset - REPEAT_CODES, first, second];
        }
        let shift = u32::from(self.literals == 0);
        match coded_offset + shift {
            1 => [first, second, third],
            2 => [second, first, third],
            3 => [third, first, second],
            _ => [first - 1, first, second],
        }
    }

    /// Whether it comes before `other` in a `Front`.
    #[inline]
    fn is_ahead_of(&self, other: &Self) -> bool {
        self.at > other.at || (self.at == other.at && self.cost < other.cost)
    }
}

/// The open paths: the furthest first, and the cheapest first among those at one position.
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

    /// The position of the path that is least far on.
    #[inline]
    pub fn next_stop(&self) -> u32 {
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
            let cost_to_catch_up = self.cost_to_catch_up(path, other);
            if other.cost <= cost_to_catch_up {
                better += 1;
                // A dearer path is kept only for its repeat offsets, and the third seldom matters.
                if better >= self.effort.paths
                    || other.cost + self.effort.margin <= cost_to_catch_up
                    || other.repeats[..2] == path.repeats[..2]
                {
                    return true;
                }
            }
        }
        false
    }

    /// Whether another path is clearly cheaper than `path`, which has been taken out.
    #[inline]
    pub fn outruns(&self, path: &Path) -> bool {
        self.paths.iter().any(|other| other.cost + BIT <= self.cost_to_catch_up(path, other))
    }

    /// About what `path` will have cost when it is as far on as `other`.
    #[inline]
    fn cost_to_catch_up(&self, path: &Path, other: &Path) -> u32 {
        path.cost + ((other.at - path.at) * self.effort.lead_per_byte).min(MAX_LEAD)
    }

    /// One step of an insertion sort: the paths are few, and a new one mostly belongs near the end.
    #[inline]
    pub fn insert(&mut self, path: Path) {
        let mut index = self.paths.len();
        self.paths.push(path);
        while index > 0 && path.is_ahead_of(&self.paths[index - 1]) {
            self.paths[index] = self.paths[index - 1];
            index -= 1;
        }
        self.paths[index] = path;
    }
}
