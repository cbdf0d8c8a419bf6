//! Tar files, plain or compressed.

mod backlog;
pub mod file;
mod headers;
pub mod package;
pub mod reader;
pub mod source;
pub mod writer;
