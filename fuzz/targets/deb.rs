//! Debian's packages, and the `ar` files that they are.
#![no_main]

#[path = "../../crates/engine/tests/api/packages/fuzz_bodies.rs"]
#[allow(dead_code, reason = "the other targets use the rest")]
mod bodies;

use bodies::DEB;

libfuzzer_sys::fuzz_target!(init: kernpress_fuzz::plant((DEB.seeds)()), |data: &[u8]| { DEB.run(data); });
