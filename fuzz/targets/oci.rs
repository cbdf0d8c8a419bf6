//! The JSON documents of a container image.
#![no_main]

#[path = "../../crates/engine/tests/api/packages/fuzz_bodies.rs"]
#[allow(dead_code, reason = "the other targets use the rest")]
mod bodies;

use bodies::IMAGE;

libfuzzer_sys::fuzz_target!(init: kernpress_fuzz::plant((IMAGE.seeds)()), |data: &[u8]| { IMAGE.run(data); });
