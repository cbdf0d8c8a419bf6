//! Seeded damage, for running a fuzzer's body as a quick test.

use kernpress_fixtures::mutation::Random;
use std::ops::Range;
use std::panic::catch_unwind;

const ROUNDS: u64 = 3000;

/// Runs `body` on damaged copies of the `seeds`. `spared` gives the bytes of a seed that nothing reads.
pub fn run_damaged(seeds: &[Vec<u8>], spared: fn(&[u8]) -> Range<usize>, body: fn(&[u8])) {
    for round in 1..=ROUNDS {
        let mut random = Random::new(round);
        let seed = &seeds[random.below(seeds.len())];
        let file = damage(seed, spared(seed), &mut random);
        assert!(catch_unwind(|| body(&file)).is_ok(), "round {round}");
    }
}

/// Changes a few fields.
fn damage(seed: &[u8], spared: Range<usize>, random: &mut Random) -> Vec<u8> {
    let mut file = seed.to_vec();
    let field_offset = |random: &mut Random| {
        let offset = random.below(seed.len() - spared.len() - 8) / 4 * 4;
        if offset < spared.start { offset } else { offset + spared.len() }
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
