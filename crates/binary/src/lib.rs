//! Reads and rewrites host binaries: ELF files, Windows' PE and COFF files, and static libraries.
//!
//! A section of such a file holds *containers* of GPU code, of which this crate knows only the places.
//! An *offset* counts bytes in the file or in a section, and an *address* counts them in memory. A *site*
//! is the address at which a pointer is stored.
//!
//! [`elf`] and [`pe`] each parse a format. From then on, a shrink needs only the [`Binary`] trait.
//!
//! | Step of a shrink | Call |
//! |---|---|
//! | Refuse what is not understood | [`Binary::check_supported`] |
//! | Find what leads to each container | [`Binary::pointers_into`], [`Binary::references`], [`Binary::symbols`], [`Binary::referring_sections`] |
//! | Rewrite the file | [`Binary::plan`], or for an object file [`Binary::replace_in_object`] |
//! | Check the result | [`Binary::compare`] |
//!
//! Without the feature `rewrite`, only the reader of ELF headers is compiled.
//!
//! This crate is internal to kernpress and changes without notice. Use `kernpress-engine`.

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
    binary::{Binary, SectionInfo, SymbolInfo},
    plan::{Edit, Expected, Move, Plan, Replacement, Rewritten},
    references::{Reference, Search},
    symbols::is_object,
};
