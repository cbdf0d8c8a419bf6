//! Each vendor's containers of GPU code, the names of GPUs, and what each runtime accepts.

pub use crate::base::kernel::{amd_target, kind, ptx_tokens};

pub mod area;
pub mod compressed_file;
pub mod container;
pub mod cuda;
pub mod decision;
pub mod embedded;
pub mod file_name;
pub mod gpu;
pub mod hip;
pub mod image;
pub mod intel;
pub mod kernel;
mod machine;
pub mod offload_binary;
mod other_formats;
mod packed_cubin;
pub mod pick;
pub mod place;
pub mod products;
pub mod release;
pub mod runtime;
pub mod selection;
pub mod spirv;
pub mod sycl;
pub mod vendor;
pub mod verdict;
