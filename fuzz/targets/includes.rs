//! The include scanner and the comment stripper.
#![no_main]

use kernpress_pack::internal::{include_seeds, includes};

libfuzzer_sys::fuzz_target!(init: kernpress_fuzz::plant(include_seeds()), |data: &[u8]| includes(data));
