//! Wheels that are parts of another, each for some GPUs: their names, their metadata, and how an installer picks one.

pub mod architectures;
pub mod dist_info;
pub mod name;
pub mod variants;
