//! The matches that paths have taken, as a tree, so that paths share their common start.

use crate::sys::zstd::Sequence;

/// The index of the tree's root, an empty match at the start of the block.
pub const ROOT: u32 = 0;

/// A match that some path took.
#[derive(Clone, Copy, Default)]
pub struct Step {
    /// The index of the match before it.
    pub previous: u32,
    /// The position after it.
    pub end: u32,
    /// It includes the bytes that were `taken`.
    pub len: u32,
    /// How many of its first bytes it took over from the match before it. That one is not changed,
    /// as other paths may go through it.
    pub taken: u32,
    pub offset: u32,
    pub coded_offset: u32,
}

/// The end of one path.
pub struct Trace {
    /// The position of the first sequence.
    pub start: usize,
    pub sequences: Vec<Sequence>,
}

#[derive(Default)]
pub struct History {
    steps: Vec<Step>,
}

impl History {
    /// Leaves only a root, at the position `start`.
    pub fn restart(&mut self, start: u32) {
        self.steps.clear();
        self.steps.push(Step { end: start, ..Step::default() });
    }

    #[inline]
    pub fn step(&self, index: u32) -> &Step {
        &self.steps[index as usize]
    }

    /// The index that the next `push` gives its step.
    #[inline]
    pub fn next_index(&self) -> u32 {
        self.steps.len() as u32
    }

    #[inline]
    pub fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// The sequences up to the step `last` that end after the position `since`.
    pub fn trace(&self, last: u32, since: u32) -> Trace {
        let mut sequences = Vec::new();
        let mut index = last;
        let mut taken_by_next = 0;
        while index != ROOT && self.step(index).end > since {
            let step = self.step(index);
            let found_at = step.end - step.len + step.taken;
            sequences.push(Sequence {
                offset: step.offset,
                literal_len: found_at - self.step(step.previous).end,
                match_len: step.len - taken_by_next,
                coded_offset: step.coded_offset,
            });
            index = step.previous;
            taken_by_next = step.taken;
        }
        sequences.reverse();
        Trace { start: (self.step(index).end - taken_by_next) as usize, sequences }
    }
}
