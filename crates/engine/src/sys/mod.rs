//! The engine's only unsafe code: memory maps, and libzstd's calls that work in place.
#![allow(unsafe_code)]

pub mod map;
pub mod zstd;
