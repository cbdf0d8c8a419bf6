//! Runs the fuzzer's body on seeded damage to its seeds.

use crate::bodies::{planner, planner_seeds, shrink_and_check};
use crate::harness::*;
use std::panic::catch_unwind;

const ROUNDS: u64 = 3000;

/// Marsaglia's xorshift, so that a round's number is all that is needed to repeat it.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % limit as u64) as usize
    }
}

/// Changes a few fields. The containers are spared, as nothing reads them.
fn damage(seed: &[u8], random: &mut Random) -> Vec<u8> {
    let mut file = seed.to_vec();
    let gpu = section(seed, ".gpu");
    let field_offset = |random: &mut Random| {
        let offset = random.below(seed.len() - gpu.size as usize - 8) / 4 * 4;
        if offset < gpu.offset as usize { offset } else { offset + gpu.size as usize }
    };
    let read = |offset: usize| u64::from_le_bytes(*seed[offset..].first_chunk().unwrap());
    for _ in 0..=random.below(4) {
        let offset = field_offset(random);
        let value = match random.below(6) {
            0 => read(offset) ^ (1 << random.below(64)),
            1 => read(offset).wrapping_add(random.below(128) as u64).wrapping_sub(64),
            2 => read(field_offset(random)),
            3 => random.below(20) as u64,
            4 => u64::MAX >> random.below(64),
            _ => 0,
        };
        let len = [1, 4, 8][random.below(3)];
        file[offset..][..len].copy_from_slice(&value.to_le_bytes()[..len]);
    }
    file
}

#[test]
fn every_seed_shrinks() {
    for (index, seed) in planner_seeds().iter().enumerate() {
        let new = shrink_and_check(seed).unwrap_or_else(|| panic!("seed {index} was refused"));
        assert!(new.len() < seed.len(), "seed {index}");
    }
}

#[test]
fn a_damaged_file_is_refused_or_stays_whole() {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let seeds = planner_seeds();
    for round in 1..=ROUNDS {
        let mut random = Random(round.wrapping_mul(GOLDEN_RATIO));
        let file = damage(&seeds[random.below(seeds.len())], &mut random);
        assert!(catch_unwind(|| planner(&file)).is_ok(), "round {round}");
    }
}
