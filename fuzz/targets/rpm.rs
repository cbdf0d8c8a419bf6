//! RPM packages: their headers and their cpio archives.
#![no_main]

#[path = "../../crates/engine/tests/api/packages/fuzz_bodies.rs"]
#[allow(dead_code, reason = "the other targets use the rest")]
mod bodies;

use bodies::RPM;

libfuzzer_sys::fuzz_target!(init: kernpress_fuzz::plant((RPM.seeds)()), |data: &[u8]| { RPM.run(data); });
