//! Text files that list other files, and that a change to those would make stale.
//!
//! A *manifest* is a list in a format that is known here, and `update` brings it up to date. Any other text may be a list
//! too, so `index` gathers the digests in it, and a file that has one of them is left alone.

pub mod conda;
pub mod digest;
pub mod dpkg;
pub mod fingerprint;
pub mod index;
mod jar;
pub mod known;
pub mod layers;
mod listed;
pub mod look_ahead;
pub mod record;
pub mod rows;
mod sbom;
pub mod search;
pub mod shelf;
pub mod update;
