//! What the program does and prints for directories and packages. Each format is tested in the engine's crate.

mod deletion;
mod directories;
mod printed_reports;
mod signatures;
mod skipped;
mod stubs_and_links;
