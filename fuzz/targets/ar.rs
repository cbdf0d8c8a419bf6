//! The readers and the writers of static libraries.
#![no_main]

#[path = "../../crates/binary/tests/ar/bodies.rs"]
#[allow(dead_code, reason = "the seeded tests use the rest")]
mod bodies;

libfuzzer_sys::fuzz_target!(init: kernpress_fuzz::plant(bodies::ar_seeds()), |data: &[u8]| bodies::ar(data));
