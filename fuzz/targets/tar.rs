//! Tar files, plain and compressed.
#![no_main]

#[path = "../../crates/engine/tests/api/packages/fuzz_bodies.rs"]
#[allow(dead_code, reason = "the other targets use the rest")]
mod bodies;

use bodies::TAR;

libfuzzer_sys::fuzz_target!(init: kernpress_fuzz::plant((TAR.seeds)()), |data: &[u8]| { TAR.run(data); });
