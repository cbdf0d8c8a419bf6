//! Writes and reads kernpress's own archive, whose layout is in `docs/archive-format.md`.
//!
//! An *entry* is a name and a GPU for one *content*, which other entries may share. A large set is taken
//! in `batches`. Each content is split into `streams`, and similar ones are compressed together as a *group*.
//! `grouping` and `tree` propose the groups, `choice` picks among them, `payload` compresses them, and `write` lays the file out.

mod batches;
pub mod choice;
mod clustering;
mod grouping;
mod payload;
pub mod read;
pub mod set;
mod sketch;
mod store;
mod streams;
mod tree;
pub mod write;
