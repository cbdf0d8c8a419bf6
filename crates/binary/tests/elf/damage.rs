//! Runs the fuzzer's body on seeded damage to its seeds.

use crate::bodies::{planner, planner_seeds, shrink_and_check};
use crate::harness::*;
use crate::mutation::run_damaged;

#[test]
fn every_seed_shrinks() {
    for (index, seed) in planner_seeds().iter().enumerate() {
        let new = shrink_and_check(seed).unwrap_or_else(|| panic!("seed {index} was refused"));
        assert!(new.len() < seed.len(), "seed {index}");
    }
}

#[test]
fn a_damaged_file_is_refused_or_stays_whole() {
    let containers = |seed: &[u8]| {
        let range = section(seed, ".gpu").file_range();
        range.start as usize..range.end as usize
    };
    run_damaged(&planner_seeds(), containers, planner);
}
