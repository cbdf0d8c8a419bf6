//! Directories, packages and container images, mostly judged by the tools that install them.

pub mod deb_and_conda;
mod deletion;
mod download_size;
pub mod images;
mod signatures;
mod skipped;
pub mod tar_and_zip;
mod wheels;
mod wheels_and_directories;
