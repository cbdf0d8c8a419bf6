//! Parses one block into the cheapest sequences, by the prices that its own sequences set.

use super::finder::Finder;
use super::prices::{BIT, Counts, Prices, TABULATED};
use crate::sys::compare::common_len;
use std::ops::Range;
use zstd_sys::ZSTD_Sequence as Sequence;

/// How far ahead paths are compared before the cheapest is taken.
const HORIZON: usize = 4096;
/// The sequences in the first pass.
const REHEARSED: usize = 1000;
/// The counts are halved after this many sequences, so that prices follow the content.
const AGE: usize = 1000;
/// How many more positions are searched once a long match is found.
const LOOKAHEAD: usize = 3;
/// What each further byte that a long match reaches is worth.
const REACH_CREDIT: u32 = BIT / 12;

/// The cheapest known way to reach a position.
#[derive(Clone, Copy, Default)]
struct Node {
    /// The literals since the last match, or 0 if a match ends here.
    literals: u32,
    /// That match's length, and its offset as zstd codes it: 1 to 3 for a repeat, or 3 more.
    len: u32,
    coded: u32,
    repeats: [u32; 3],
}

impl Node {
    /// The offsets that codes 1 to 3 stand for here. An unknown one is 0.
    fn repeat_choices(&self) -> [u32; 3] {
        let [a, b, c] = self.repeats;
        if self.literals > 0 { [a, b, c] } else { [b, c, a.saturating_sub(1)] }
    }

    fn repeats_after(&self, coded: u32) -> [u32; 3] {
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

pub struct Parser<'a> {
    finder: Finder<'a>,
    /// A match this long is taken at once.
    enough: usize,
    counts: Counts,
    nodes: Vec<Node>,
    costs: Vec<u32>,
}

impl<'a> Parser<'a> {
    pub fn new(finder: Finder<'a>, enough: usize) -> Self {
        let len = HORIZON + TABULATED + 2;
        Self {
            finder,
            enough: enough.min(TABULATED),
            counts: Counts::new(),
            nodes: vec![Node::default(); len],
            costs: vec![0; len],
        }
    }

    /// The sequences of `block`. The last has only literals, and ends the block.
    /// A short first pass sets the prices to start from.
    pub fn parse(&mut self, block: Range<usize>) -> Vec<Sequence> {
        self.pass(block.clone(), REHEARSED);
        self.counts.halve();
        self.pass(block, usize::MAX)
    }

    fn pass(&mut self, block: Range<usize>, limit: usize) -> Vec<Sequence> {
        let (data, mut prices) = (self.finder.data, Prices::new(&self.counts));
        let (mut sequences, mut priced, mut aged) = (Vec::new(), 0, 0);
        let (mut at, mut origin, mut path) = (block.start, Node::default(), Vec::new());
        while at < block.end && sequences.len() < limit {
            let reached = self.search(at..block.end, origin, &prices, &mut path);
            for (start, from, len, coded) in path.drain(..).rev() {
                origin = Node { repeats: from.repeats_after(coded), ..Node::default() };
                let sequence = Sequence {
                    offset: origin.repeats[0],
                    litLength: from.literals,
                    matchLength: len,
                    rep: coded,
                };
                self.counts.add(&sequence, &data[start - from.literals as usize..start]);
                sequences.push(sequence);
                at = start + len as usize;
            }
            origin.literals += (reached - at) as u32;
            at = reached;
            if sequences.len() >= priced + 8 + priced.min(1024) / 16 {
                if sequences.len() >= aged + AGE {
                    self.counts.halve();
                    aged = sequences.len();
                }
                (prices, priced) = (Prices::new(&self.counts), sequences.len());
            }
        }
        sequences.push(Sequence { offset: 0, litLength: origin.literals, matchLength: 0, rep: 0 });
        sequences
    }

    /// Finds the cheapest path from the start of `span` to where all paths meet again, and returns
    /// that place. `path` gets each match's start, the node there, its length and its coded offset,
    /// the last match first.
    fn search(
        &mut self,
        span: Range<usize>,
        origin: Node,
        prices: &Prices,
        path: &mut Vec<(usize, Node, u32, u32)>,
    ) -> usize {
        let (data, nodes, costs) = (self.finder.data, &mut self.nodes[..], &mut self.costs[..]);
        // A cost includes the price of the literal length that a next match would pay.
        (nodes[0], costs[0]) = (origin, prices.literal_length(origin.literals));
        let (mut step, mut last, mut found) = (0, 0, Vec::with_capacity(16));
        let (mut end, mut long) = (None, None::<(u32, usize, u32, usize)>);
        loop {
            let at = span.start + step;
            if step > 0 {
                let before = nodes[step - 1];
                let cost = costs[step - 1] - prices.literal_length(before.literals)
                    + prices.literal(data[at - 1])
                    + prices.literal_length(before.literals + 1);
                if step > last || cost < costs[step] {
                    (nodes[step], costs[step]) = (Node { literals: before.literals + 1, ..before }, cost);
                } else {
                    nodes[step].repeats =
                        nodes[step - nodes[step].len as usize].repeats_after(nodes[step].coded);
                }
            }
            if end == Some(step)
                || at == span.end
                || step == HORIZON
                || (long.is_none() && step > last && last > 0)
            {
                break;
            }
            last = last.max(step);
            let node = nodes[step];
            // Inside a match that goes on at no cost, little is gained by leaving it here.
            if step < last && node.literals == 0 && costs[step + 1] <= costs[step] + BIT / 2 && long.is_none()
            {
                step += 1;
                continue;
            }
            found.clear();
            let mut best = 2;
            for (coded, offset) in (1..).zip(node.repeat_choices()).filter(|&(_, offset)| offset > 0) {
                let len = common_len(&data[at - offset as usize..], &data[at..span.end]);
                if len > best {
                    found.push((coded, len));
                    best = len;
                }
            }
            self.finder.matches(at, span.end, best, |offset, len| found.push((offset as u32 + 3, len)));
            let (start_cost, mut shortest) = (costs[step] + prices.literal_length(0), 3);
            for &(coded, len) in &found {
                let cost = start_cost + prices.offset(coded);
                if len >= self.enough {
                    // Long matches that start within a few bytes compete, each credited for its reach.
                    let score = (cost + prices.match_length(len) + (1 << 26))
                        .saturating_sub((step + len) as u32 * REACH_CREDIT);
                    if long.is_none_or(|(other, ..)| score < other) {
                        long = Some((score, step, coded, len));
                    }
                    end.get_or_insert(step + LOOKAHEAD);
                }
                let len = if len >= self.enough { 8 } else { len };
                if step + len > last {
                    costs[last + 1..=step + len].fill(u32::MAX);
                    last = step + len;
                }
                for len in shortest..=len {
                    let cost = cost + prices.match_lengths[len];
                    if cost < costs[step + len] {
                        costs[step + len] = cost;
                        (nodes[step + len].literals, nodes[step + len].len, nodes[step + len].coded) =
                            (0, len as u32, coded);
                    }
                }
                shortest = shortest.max(len + 1);
            }
            step += 1;
        }
        let mut reached = span.start + step;
        if let Some((_, from, coded, len)) = long {
            path.push((span.start + from, nodes[from], len as u32, coded));
            (step, reached) = (from, span.start + from + len);
        }
        while let Some(at) = step.checked_sub(nodes[step].literals as usize).filter(|&at| at > 0) {
            step = at - nodes[at].len as usize;
            path.push((span.start + step, nodes[step], nodes[at].len, nodes[at].coded));
        }
        reached
    }
}
