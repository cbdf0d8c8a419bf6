//! Parses one block into the cheapest sequences, by the prices that its own sequences set.

use super::effort::Effort;
use super::finder::{Finder, LOOKAHEAD, Match};
use super::history::{History, ROOT, Step};
use super::paths::{Front, Path, REPEAT_CODES};
use super::prices::{Counts, Prices};
use crate::sys::compare::common_tail;
use crate::sys::zstd::{MIN_MATCH, Sequence};

/// The sequences of a first pass, which sets the prices to start from.
const REHEARSED_SEQUENCES: u32 = 300;
/// The counts are halved at this many sequences, so that prices follow the content.
const MAX_COUNTED_SEQUENCES: u32 = 1500;
/// Prices are renewed after this many stops at first. As they settle, the interval grows by one for
/// every `RENEWAL_SLOWING` stops, up to the longest.
const FIRST_RENEWAL_INTERVAL: usize = 32;
const RENEWAL_SLOWING: usize = 8;
const LONGEST_RENEWAL_INTERVAL: usize = 288;
/// After this many literals in a row, matches are unlikely. Only one position in `BARREN_STRIDE` is
/// then searched.
const BARREN_LITERALS: u32 = 1024;
const BARREN_STRIDE: u32 = 7;

pub struct Parser<'a> {
    finder: Finder<'a>,
    effort: Effort,
    counts: Counts,
    prices: Prices,
    front: Front,
    history: History,
}

/// What a block has learnt by its end, for the next to start from.
pub struct Inheritance {
    counts: Counts,
    repeats: [u32; 3],
}

/// Where a match begins, if it directly follows another.
struct Seam {
    /// How many bytes it takes over from that one.
    taken: u32,
    /// The price of its length, with the change to the price of the other's.
    price: u32,
}

impl<'a> Parser<'a> {
    pub fn new(finder: Finder<'a>, effort: Effort) -> Self {
        let counts = Counts::new();
        let prices = Prices::new(&counts);
        let front = Front::new(Path::default(), effort);
        Self { finder, effort, counts, prices, front, history: History::default() }
    }

    /// The sequences from `start` to the end of the finder's window. The last ends the block.
    /// It takes the `inheritance` of the block before, if there is one, and leaves its own.
    pub fn parse(mut self, start: usize, inheritance: &mut Option<Inheritance>) -> Vec<Sequence> {
        let mut origin = Path { at: start as u32, last_step: ROOT, ..Path::default() };
        if let Some(Inheritance { counts, repeats }) = inheritance.take() {
            self.counts = counts;
            origin.repeats = repeats;
        } else {
            self.pass(origin, REHEARSED_SEQUENCES);
            self.counts.halve();
        }
        self.pass(origin, u32::MAX);
        let best = self.front.leader();
        *inheritance = Some(Inheritance { counts: self.counts, repeats: best.repeats });
        let mut sequences = self.history.trace(best.last_step, 0).sequences;
        sequences.push(Sequence::end_of_block(best.literals));
        sequences
    }

    /// Follows all paths from `origin`, to the end or until `limit` sequences are counted.
    fn pass(&mut self, origin: Path, limit: u32) {
        self.finder.rewind();
        self.prices = Prices::new(&self.counts);
        self.history.restart(origin.at);
        self.front = Front::new(Path { cost: self.prices.literal_length(0), ..origin }, self.effort);

        // Both are refilled at each stop, and only live out here to keep their allocations.
        let mut here = Vec::new();
        let mut found = Vec::new();
        let mut counted_to = origin.at;
        let mut stops = 0;
        let mut next_renewal = FIRST_RENEWAL_INTERVAL;
        while (self.front.next_stop() as usize) < self.finder.window.len() {
            self.front.take(self.front.next_stop(), &mut here);
            let Some(best) = here.last() else { continue };
            if self.is_worth_searching(best) {
                self.extend_by_matches(&here, best, &mut found);
            }
            self.extend_by_literal(&here, self.finder.window[best.at as usize]);
            stops += 1;
            if stops == next_renewal {
                next_renewal +=
                    (FIRST_RENEWAL_INTERVAL + stops / RENEWAL_SLOWING).min(LONGEST_RENEWAL_INTERVAL);
                counted_to = self.learn(best, counted_to);
                if self.counts.sequences() > limit {
                    return;
                }
            }
        }
    }

    /// Counts what `path` has done since `counted_to`, renews the prices, and returns how far that got.
    fn learn(&mut self, path: &Path, counted_to: u32) -> u32 {
        let trace = self.history.trace(path.last_step, counted_to);
        let mut at = trace.start;
        for sequence in &trace.sequences {
            self.counts.add(sequence, &self.finder.window[at..]);
            at += sequence.source_len();
        }
        if self.counts.sequences() > MAX_COUNTED_SEQUENCES {
            self.counts.halve();
        }
        if !trace.sequences.is_empty() {
            self.prices = Prices::new(&self.counts);
        }
        counted_to.max(at as u32)
    }

    #[inline]
    fn is_worth_searching(&self, best: &Path) -> bool {
        best.at as usize + LOOKAHEAD <= self.finder.window.len()
            && (best.literals < BARREN_LITERALS || best.literals.is_multiple_of(BARREN_STRIDE))
    }

    /// Extends the paths at one position: each by its repeat offsets, and the `best` by new offsets too.
    #[inline]
    fn extend_by_matches(&mut self, here: &[Path], best: &Path, found: &mut Vec<Match>) {
        let at = best.at as usize;
        let wants_new_offsets = self.effort.searches_behind || !self.front.outruns(best);
        if wants_new_offsets {
            // The repeat offsets are tried while the bytes that the tables point to are on their way.
            self.finder.ask(at);
        }
        for path in here.iter().rev() {
            for (coded_offset, offset) in (1..).zip(path.repeat_choices()) {
                if self.finder.begins(at, offset) {
                    let len = self.finder.len(at, offset);
                    self.offer(path, coded_offset, len);
                }
            }
        }
        if !wants_new_offsets {
            return;
        }

        self.finder.matches(at, best.literals > 0, found);
        let mut nearest = u32::MAX;
        let mut spares = self.effort.spares;
        for candidate in found {
            let offset = candidate.offset();
            // The longest come first, so this one is no better now. It may pay later, as a repeat offset.
            if offset >= nearest {
                if spares == 0 {
                    continue;
                }
                spares -= 1;
            }
            nearest = nearest.min(offset);
            if !best.repeat_choices().contains(&offset) {
                self.offer(best, offset + REPEAT_CODES, candidate.len());
            }
        }
    }

    /// Extends the paths at one position by the `byte` that is there.
    #[inline]
    fn extend_by_literal(&mut self, here: &[Path], byte: u8) {
        let literal = self.prices.literal(byte);
        for path in here.iter().rev() {
            // The price of the longer run replaces that of the shorter. It saturates because the
            // prices may have been renewed since the path paid.
            let cost = (path.cost + literal + self.prices.literal_length(path.literals + 1))
                .saturating_sub(self.prices.literal_length(path.literals));
            let next = Path { at: path.at + 1, cost, literals: path.literals + 1, ..*path };
            if !self.front.beats(&next) {
                self.front.insert(next);
            }
        }
    }

    /// Adds the path that takes a match after `from`, unless it is beaten.
    fn offer(&mut self, from: &Path, coded_offset: u32, len: u32) {
        let repeats = from.repeats_after(coded_offset);
        let cost_without_length =
            from.cost + self.prices.literal_length(0) + self.prices.offset(coded_offset);
        let mut seam = Seam { taken: 0, price: self.prices.match_length(len) };
        let path = Path {
            at: from.at + len,
            cost: cost_without_length + seam.price,
            literals: 0,
            repeats,
            last_step: self.history.next_index(),
        };
        if self.front.beats(&path) {
            return;
        }
        let offset = repeats[0];
        if from.literals == 0 && from.last_step != ROOT {
            seam = self.cheapest_seam(from, offset, len, seam);
        }
        self.history.push(Step {
            previous: from.last_step,
            end: path.at,
            len: len + seam.taken,
            taken: seam.taken,
            offset,
            coded_offset,
        });
        self.front.insert(Path { cost: cost_without_length + seam.price, ..path });
    }

    /// Where two matches meet and overlap, the seam can go wherever their lengths are cheapest.
    /// The first ends the path `from`, and the second has `offset` and `len`.
    #[inline]
    fn cheapest_seam(&self, from: &Path, offset: u32, len: u32, mut best: Seam) -> Seam {
        let window = self.finder.window;
        let at = from.at as usize;
        let first_len = self.history.step(from.last_step).len;
        let spare = (first_len - MIN_MATCH).min(self.effort.max_taken) as usize;
        let overlap = common_tail(&window[..at - offset as usize], &window[at - spare..at]);
        let paid = self.prices.match_length(first_len);
        for taken in 1..=overlap as u32 {
            let both = self.prices.match_length(first_len - taken) + self.prices.match_length(len + taken);
            let price = both.saturating_sub(paid);
            if price < best.price {
                best = Seam { taken, price };
            }
        }
        best
    }
}
