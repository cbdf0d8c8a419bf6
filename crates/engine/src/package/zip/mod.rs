//! Zip files, wheels among them.
//!
//! The format is in PKWARE's APPNOTE: <https://pkware.cachefly.net/webdocs/casestudies/APPNOTE.TXT>.

pub mod archive;
mod headers;
pub mod package;
pub mod packed;
mod reader;
mod record;
pub mod rewrite;
