//! The reader, the planner and the comparison of Windows files.
#![no_main]

#[path = "../../crates/binary/tests/pe/bodies.rs"]
#[allow(dead_code, reason = "the seeded tests use the rest")]
mod bodies;

libfuzzer_sys::fuzz_target!(init: kernpress_fuzz::plant(bodies::pe_seeds()), |data: &[u8]| bodies::pe(data));
