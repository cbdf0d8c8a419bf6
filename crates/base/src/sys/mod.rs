//! Unsafe code behind safe interfaces: memory maps, the operating system, vector instructions, functions lent to
//! threads, and libzstd's calls that work in place.
#![allow(unsafe_code)]

pub mod compare;
pub mod loan;
pub mod map;
pub mod os;
pub mod zstd;
