//! Reads and rewrites host binaries: ELF files, Windows' PE and COFF files, and static libraries.
//!
//! This crate is internal to kernpress and changes without notice. Use `kernpress-engine`.

#![allow(missing_docs)]
#![cfg_attr(not(feature = "rewrite"), allow(dead_code))]

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("kernpress runs on 64-bit little-endian hosts");

pub mod elf;
mod error;

#[cfg(feature = "rewrite")]
mod appended;
#[cfg(feature = "rewrite")]
pub mod ar;
#[cfg(feature = "rewrite")]
mod binary;
#[cfg(feature = "rewrite")]
pub mod data_object;
#[cfg(feature = "rewrite")]
pub mod pe;
#[cfg(feature = "rewrite")]
mod plan;
#[cfg(feature = "rewrite")]
mod references;
#[cfg(feature = "rewrite")]
pub mod symbols;

pub use error::{Error, Result};
use error::{damaged, unsupported};
#[cfg(feature = "rewrite")]
pub use {
    appended::Appended,
    binary::Binary,
    plan::{Edit, Move, Plan, Replacement},
    references::{Reference, Search, references_in_image},
    symbols::is_object,
};

/// How much of a large file is read before its memory is given back.
const CHUNK: usize = 8 << 20;
