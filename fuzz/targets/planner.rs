//! The ELF reader, the planner and the comparison of hosts.
#![no_main]

#[path = "../../crates/binary/tests/elf/bodies.rs"]
#[allow(dead_code, reason = "the seeded tests use the rest")]
mod bodies;

libfuzzer_sys::fuzz_target!(init: kernpress_fuzz::plant(bodies::planner_seeds()), |data: &[u8]| bodies::planner(data));
