//! Each vendor's containers: their forms, which images stay, and which GPUs still run.

mod bundles;
pub mod cuda_debug;
mod hip_debug;
mod hip_runtime;
pub mod kernel_files;
mod minimum_versions;
pub mod properties;
mod relocatable;
mod sampling;
mod selection;
mod trim;
pub mod vendors;
pub mod verdicts;
