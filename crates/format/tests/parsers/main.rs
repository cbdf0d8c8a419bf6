//! Tests of the parsers and transforms: known values, round trips, damage and limits.

mod bodies;
mod bundles;
mod fatbins;
mod frames;
mod names;
mod transforms;

use bodies::fixtures;
use kernpress_fixtures::mutation;
use kernpress_format::Error;

#[track_caller]
fn assert_damaged<T: std::fmt::Debug>(result: Result<T, Error>, expected: &str) {
    assert!(matches!(&result, Err(Error::Damaged(text)) if text.contains(expected)), "{result:?}");
}

#[test]
fn mutated_bundles_keep_their_invariants() {
    mutation::run(&bodies::bundle_seeds(), 40_000, bodies::bundles);
}

#[test]
fn mutated_fatbins_keep_their_invariants() {
    mutation::run(&bodies::fatbin_seeds(), 40_000, bodies::fatbins);
}

#[test]
fn mutated_contents_and_streams_keep_their_invariants() {
    mutation::run(&bodies::transform_seeds(), 10_000, bodies::transforms);
}
