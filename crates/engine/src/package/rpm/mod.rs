//! RPM packages: a fixed lead, a header of signatures, the main header, and a compressed cpio archive, the payload.
//!
//! See <https://rpm-software-management.github.io/rpm/manual/format_v4.html> and `format_v6.html` beside it. The `rpm`
//! crate is not used, as it holds the payload in memory.

mod files;
mod header;
mod integrity;
pub mod package;
mod payload;
mod sections;
mod signatures;
mod tags;
mod writer;
