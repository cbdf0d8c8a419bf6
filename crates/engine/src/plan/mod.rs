//! What becomes of one file: decide, write, check.

mod advice;
mod estimate;
pub mod file;
mod kernel;
pub mod options;
pub mod pruning;
mod region;
pub mod requests;
pub mod runtimes;
pub mod settings;
mod static_library;
