//! Code that is built ahead of time for Intel's GPUs, as their driver reads it.

mod archive;
mod binary;
mod names;

pub use archive::{Archive, starts_archive};
pub use binary::{Binary, OLDER_FORMAT_SECTION, starts_binary};
pub use names::{is_generic_ir, members, parse_name};
