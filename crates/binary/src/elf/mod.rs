//! Replaces one section of a linked ELF file by other content, and gives back the space that this frees.
//!
//! No address of code or data changes. The segment that holds a shorter section is split around the
//! freed range, which then needs no bytes in the file. A longer one moves to a segment of its own. A layout that cannot be accounted for is
//! refused. Only 64-bit little-endian files are read.
//!
//! A file has two descriptions of itself. *Segments*, listed in the program headers, say which bytes
//! the loader maps at which address; a *load* is a segment of type `PT_LOAD`. *Sections* name the
//! same bytes in finer detail, for linkers and other tools.
//!
//! The format is defined by the [System V gABI], and what depends on the processor by the psABIs for
//! [x86-64] and [AArch64].
//!
//! [System V gABI]: https://gabi.xinuos.com/elf/
//! [x86-64]: https://gitlab.com/x86-psABIs/x86-64-ABI
//! [AArch64]: https://github.com/ARM-software/abi-aa/blob/main/aaelf64/aaelf64.rst

#[cfg(feature = "rewrite")]
mod agreement;
#[cfg(feature = "rewrite")]
mod binary;
#[cfg(feature = "rewrite")]
mod compare;
#[cfg(feature = "rewrite")]
mod dynamic;
mod file;
#[cfg(feature = "rewrite")]
mod headroom;
#[cfg(feature = "rewrite")]
mod layout;
#[cfg(feature = "rewrite")]
mod object;
#[cfg(feature = "rewrite")]
mod pointers;
#[cfg(feature = "rewrite")]
mod ranges;
pub mod raw;
#[cfg(feature = "rewrite")]
mod references;
#[cfg(feature = "rewrite")]
mod rewrite;
#[cfg(feature = "rewrite")]
mod sections;
#[cfg(feature = "rewrite")]
mod strip;

pub use file::{Elf, string};
#[cfg(feature = "rewrite")]
pub use {object::Incoming, pointers::Pointer, sections::Sections};
