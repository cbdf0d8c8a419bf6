//! Each vendor's containers of GPU code, the names of GPUs, and what each runtime accepts.

pub mod amd_target;
pub mod container;
pub mod cuda;
pub mod file_name;
pub mod floor;
pub mod gpu;
pub mod hip;
pub mod kernel;
pub mod kind;
pub mod offload_binary;
pub mod policy;
pub mod release;
pub mod selection;
pub mod sycl;
pub mod vendor;
