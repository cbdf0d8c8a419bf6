//! What a path may hold: one file, a directory, or a package. The last two hold any of these again.
//!
//! Each kind of package implements `format::Format`, and `open` tells them apart. Commands see none of that. They
//! use the one `walk`, or the `scan` on top of it.

mod batches;
pub mod bitcode;
mod conda;
mod debian;
pub mod deletion;
mod directory;
pub mod format;
pub mod hash;
pub mod hidden;
mod image;
mod json;
mod kind;
pub mod limits;
mod links_out;
pub mod listing;
pub mod lists;
pub mod lookup;
pub mod member;
pub mod merged;
pub mod open;
pub mod placement;
pub mod removal;
mod rpm;
mod rules;
pub mod scan;
mod splice;
mod spool;
pub mod survey;
mod tar;
pub mod unlink;
pub mod walk;
pub mod wheel;
mod zip;
