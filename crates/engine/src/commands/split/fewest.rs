//! Finds the fewest parts that each fit a size.
//!
//! A part's size is known only once it is built. So groups are proposed by an estimate, and the first proposal whose
//! parts all prove to fit is taken. The estimate is the bytes that all parts share, and those that each member adds.

use crate::base::error::Result;
use std::cmp::Reverse;

/// A set of members, with a bit for each.
pub type Members = u128;
pub const MOST_MEMBERS: usize = Members::BITS as usize;

/// Members may share more than the estimate says. So it may exceed the room by one byte in this many.
const TOLERANCE: u64 = 5;
/// How many proposals are built for each number of parts.
const MOST_PROPOSALS: usize = 4;
/// The search for one proposal is exact for about 14 members. After this many steps, it takes the best so far.
const MOST_STEPS: usize = 1_000_000;

/// `alone` has the size of each member's own part, and each fits the `limit`. `size` builds a part.
pub fn fewest(
    alone: &[u64],
    limit: u64,
    mut size: impl FnMut(Members) -> Result<u64>,
) -> Result<Vec<Members>> {
    let singles = Vec::from_iter((0..alone.len()).map(|member| 1 << member));
    let Some(&smallest) = alone.iter().min().filter(|_| alone.len() > 1) else { return Ok(singles) };
    let all = singles.iter().sum();
    let together = size(all)?;
    if together <= limit {
        return Ok(vec![all]);
    }
    // With this, the estimate is exact for each member alone and for all together.
    let shared =
        (alone.iter().sum::<u64>().saturating_sub(together) / (alone.len() as u64 - 1)).min(smallest);
    let mut members = Vec::from_iter(singles.iter().zip(alone).map(|(&bit, size)| (bit, size - shared)));
    members.sort_by_key(|&(_, added)| Reverse(added));
    let room = limit - shared;
    let mut too_large = Vec::new();
    for count in 2..alone.len() {
        for _ in 0..MOST_PROPOSALS {
            let Some(proposal) = Search::best(&members, count, room + room / TOLERANCE, &too_large) else {
                break;
            };
            let known = too_large.len();
            for &part in &proposal {
                if size(part)? > limit {
                    too_large.push(part);
                    break;
                }
            }
            if too_large.len() == known {
                return Ok(proposal);
            }
        }
    }
    Ok(singles)
}

#[derive(Debug, Clone, Copy, Default)]
struct Load {
    members: Members,
    bytes: u64,
}

/// Looks for the groups whose largest is smallest.
struct Search<'a> {
    too_large: &'a [Members],
    parts: Vec<Load>,
    /// The most that a part of the next proposal may have.
    room: u64,
    best: Option<Vec<Load>>,
    steps: usize,
}

impl<'a> Search<'a> {
    /// The largest part comes first, as that is the likeliest not to fit.
    fn best(
        members: &[(Members, u64)],
        count: usize,
        room: u64,
        too_large: &'a [Members],
    ) -> Option<Vec<Members>> {
        let mut search = Self { too_large, parts: vec![Load::default(); count], room, best: None, steps: 0 };
        search.place(members);
        let mut best = search.best?;
        best.sort_by_key(|part| Reverse(part.bytes));
        Some(best.into_iter().map(|part| part.members).filter(|&members| members != 0).collect())
    }

    fn place(&mut self, members: &[(Members, u64)]) {
        self.steps += 1;
        let largest = self.parts.iter().map(|part| part.bytes).max().unwrap_or(0);
        if largest > self.room || self.steps > MOST_STEPS {
            return;
        }
        let [(bit, added), rest @ ..] = members else {
            self.best = Some(self.parts.clone());
            self.room = largest.saturating_sub(1);
            return;
        };
        // The emptiest part is tried first, so that even the first result is a fair one.
        let mut order = Vec::from_iter(0..self.parts.len());
        order.sort_by_key(|&at| (self.parts[at].bytes, self.parts[at].members));
        order.dedup_by_key(|&mut at| self.parts[at].members);
        for at in order {
            let old = self.parts[at];
            let new = Load { members: old.members | bit, bytes: old.bytes + added };
            if !self.too_large.iter().any(|&known| known & !new.members == 0) {
                self.parts[at] = new;
                self.place(rest);
                self.parts[at] = old;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use kernpress_fixtures::mutation::Random;

    /// The fewest parts of all ways to group the `rest`.
    fn by_trying_all(rest: Members, fits: &dyn Fn(Members) -> bool) -> usize {
        let with_lowest =
            (1..=rest).filter(|part| part & !rest == 0 && part.trailing_zeros() == rest.trailing_zeros());
        with_lowest
            .filter(|&part| fits(part))
            .map(|part| 1 + by_trying_all(rest & !part, fits))
            .min()
            .unwrap_or(0)
    }

    #[test]
    fn no_grouping_has_fewer_parts() {
        let mut random = Random::new(1);
        for _ in 0..300 {
            let own = Vec::from_iter((0..1 + random.below(7)).map(|_| 10 + random.below(90) as u64));
            // The first two have some code in common, which the estimate does not know.
            let size = |part: Members| {
                let added = own.iter().enumerate().filter(|(member, _)| part >> member & 1 == 1);
                50 + added.map(|(_, bytes)| bytes).sum::<u64>() - if part & 3 == 3 { 5 } else { 0 }
            };
            let alone = Vec::from_iter((0..own.len()).map(|member| size(1 << member)));
            let limit = alone.iter().max().unwrap() + random.below(150) as u64;
            let parts = fewest(&alone, limit, |part| Ok(size(part))).unwrap();
            let all = (1 << own.len()) - 1;
            assert_eq!(
                (parts.iter().sum::<Members>(), parts.iter().fold(0, |sum, part| sum | part)),
                (all, all)
            );
            assert!(parts.iter().all(|&part| size(part) <= limit));
            assert_eq!(parts.len(), by_trying_all(all, &|part| size(part) <= limit), "{alone:?} in {limit}");
        }
    }
}
