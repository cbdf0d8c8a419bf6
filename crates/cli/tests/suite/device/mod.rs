//! Each vendor's containers: their forms, which images stay, and which GPUs still run.

mod bundles;
mod compressed_files;
pub mod cuda_debug;
mod hip_debug;
mod hip_runtime;
mod intel;
pub mod kernel_files;
mod lto;
mod minimum_versions;
mod offload_binary;
mod other_formats;
pub mod properties;
mod relocatable;
mod sampling;
mod selection;
mod spirv;
mod trim;
pub mod vendors;
pub mod verdicts;
