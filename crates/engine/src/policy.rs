//! What the consuming runtimes accept. Nothing else decides how a container may be stored.

use crate::container::Need;
use crate::host::Host;
use crate::{Result, ShrinkOptions, cuda, hip, sycl};

#[derive(Debug)]
pub struct Policy<'a> {
    pub options: &'a ShrinkOptions,
    pub rocm: hip::Runtime,
    pub cuda: cuda::Driver,
    /// Why SYCL images must stay uncompressed, if they must.
    pub sycl_barred: Option<String>,
}

impl<'a> Policy<'a> {
    pub fn new(host: &Host, options: &'a ShrinkOptions) -> Result<Self> {
        let present = host
            .containers
            .iter()
            .filter_map(|container| container.need())
            .filter(|&need| need >= Need::CudaZstd)
            .max();
        Ok(Self {
            options,
            rocm: hip::Runtime::new(host, options.rocm)?,
            cuda: cuda::Driver { requested: options.cuda, present },
            sycl_barred: host.elf.as_ref().map(sycl::bars_compression).transpose()?.flatten(),
        })
    }
}
