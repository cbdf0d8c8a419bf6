//! Zip files, wheels and conda's packages.
#![no_main]

#[path = "../../crates/engine/tests/api/packages/fuzz_bodies.rs"]
#[allow(dead_code, reason = "the other targets use the rest")]
mod bodies;

use bodies::ZIP;

libfuzzer_sys::fuzz_target!(init: kernpress_fuzz::plant((ZIP.seeds)()), |data: &[u8]| { ZIP.run(data); });
