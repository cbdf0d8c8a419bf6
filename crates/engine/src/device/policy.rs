//! What the consuming runtimes accept. Nothing else decides how a container may be stored.

use crate::base::work::Work;
use crate::codec::Level;
use crate::device::floor::Runtime;
use crate::device::release::Release;
use crate::device::selection::Selection;
use crate::device::{cuda, hip, sycl};

/// How one file's containers are to be stored.
#[derive(Debug)]
pub struct Policy<'a> {
    pub level: Level,
    pub selection: &'a Selection,
    /// Whether all code is to be stored plain.
    pub expands: bool,
    /// Whether the file will be deflated, and its size then is the one that counts.
    pub is_deflated: bool,
    /// SYCL images smaller than this are left alone.
    pub threshold: usize,
    pub strip_debug: bool,
    pub work: &'a Work,
    pub rocm: hip::Readers,
    pub cuda: cuda::Driver,
    /// What a sample has shown of its CUDA images.
    pub trials: cuda::Trials,
    pub sycl: sycl::Readers,
}

impl Policy<'_> {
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

    /// Whether a section may grow, to give one vendor's containers the form that was asked for.
    pub fn may_grow(&self, runtime: Runtime) -> bool {
        self.expands || self.requested(runtime).is_some()
    }

    /// Lets one vendor's containers keep their present form. Returns whether that changes anything.
    pub fn freeze(&mut self, runtime: Runtime) -> bool {
        let frozen = match runtime {
            Runtime::Rocm => &mut self.rocm.frozen,
            Runtime::Cuda => &mut self.cuda.frozen,
            Runtime::Sycl => &mut self.sycl.frozen,
        };
        !std::mem::replace(frozen, true)
    }
}
