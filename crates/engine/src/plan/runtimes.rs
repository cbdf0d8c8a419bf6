//! Which runtimes the result must suit, by the flags and by the versions that the file shows.

use super::options::ShrinkOptions;
use crate::device::release::Release;
use crate::device::runtime::Runtime;
use crate::device::{cuda, hip, sycl};
use crate::host::detected::DetectedVersions;

/// Each vendor is given only its own part.
#[derive(Debug, Clone, Copy)]
pub struct Runtimes {
    pub rocm: hip::Readers,
    pub cuda: cuda::Driver,
    pub sycl: sycl::Readers,
}

impl Runtimes {
    /// The containers of the runtimes in `keeping_form` change only if they are pruned or stripped.
    pub fn new(detected: &DetectedVersions, options: &ShrinkOptions, keeping_form: &[Runtime]) -> Self {
        Self {
            rocm: hip::Readers {
                requested: options.rocm.map(|rocm| rocm.0),
                keeps_form: keeping_form.contains(&Runtime::Rocm),
                linked: detected.hip_library,
                compiled: detected.rocm_compiler,
                present: detected.rocm_headers,
            },
            cuda: cuda::Driver {
                requested: options.cuda.map(|cuda| cuda.0),
                keeps_form: keeping_form.contains(&Runtime::Cuda),
                toolkit: detected.cuda_toolkit.map(Release::first_of_major),
            },
            sycl: sycl::Readers {
                requested: options.sycl.map(|sycl| sycl.0),
                keeps_form: keeping_form.contains(&Runtime::Sycl),
                threshold: options.threshold,
                library: detected.sycl_library,
                compiled: detected.sycl_compiler,
            },
        }
    }

    /// The oldest release that a flag says must load the result.
    pub fn requested(&self, runtime: Runtime) -> Option<Release> {
        match runtime {
            Runtime::Rocm => self.rocm.requested,
            Runtime::Cuda => self.cuda.requested,
            Runtime::Sycl => self.sycl.requested,
        }
    }

    /// The oldest release that loads the file's host code, as far as the file shows it.
    pub fn built_for(&self, runtime: Runtime) -> Option<Release> {
        match runtime {
            Runtime::Rocm => self.rocm.built_for(),
            Runtime::Cuda => self.cuda.toolkit,
            Runtime::Sycl => self.sycl.built_for(),
        }
    }
}
