//! What becomes of one file.
//!
//! `description` reads the file's headers, and `decide` makes a plan of those and the `settings`. A shrink then has
//! `write` execute the plan and `check` compare the two files, while `inspect --savings` has `estimate` price it.
//! `file` puts the steps of a shrink together.

pub mod accept;
mod check;
mod container;
pub mod decide;
pub mod description;
pub mod estimate;
pub mod file;
mod findings;
pub mod options;
pub mod pruning;
mod region;
mod runtimes;
mod sample;
pub mod settings;
mod static_library;
mod strip;
pub mod trials;
mod trimmed;
pub mod verdicts;
mod write;
