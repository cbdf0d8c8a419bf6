//! One module for each public operation.

pub mod bundler;
pub mod diff;
pub mod embed;
pub mod expand;
pub mod extract;
pub mod hip_object;
pub mod inspect;
pub mod list;
pub mod lookup;
pub mod pack;
pub mod shrink;
pub mod split;
pub mod verify;
pub mod zlib_strings;
