//! Zip files, wheels among them.
//!
//! The format is in PKWARE's APPNOTE: <https://pkware.cachefly.net/webdocs/casestudies/APPNOTE.TXT>. The zip crate is not
//! used, as it builds headers anew, merges members whose names decode alike, and does not say where each byte lies.

mod alignment;
pub mod archive;
mod check;
pub mod detect;
pub mod edits;
mod ending;
mod headers;
mod inflated;
pub mod members;
mod names;
mod outside;
pub mod package;
pub mod packed;
mod reader;
mod record;
pub mod rewrite;
