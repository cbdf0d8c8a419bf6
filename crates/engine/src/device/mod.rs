//! Each vendor's containers of GPU code, the names of GPUs, and what each runtime accepts.

pub use crate::base::kernel::{amd_target, kind, ptx_tokens};

pub mod container;
pub mod cuda;
pub mod embedded;
pub mod file_name;
pub mod floor;
pub mod gpu;
pub mod hip;
pub mod kernel;
pub mod offload_binary;
pub mod pick;
pub mod policy;
pub mod products;
pub mod release;
pub mod selection;
pub mod sycl;
pub mod vendor;
pub mod verdict;
