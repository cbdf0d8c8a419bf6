//! The oldest runtime that loads a file, for one vendor and one GPU.

use crate::device::release::Release;

/// The software that loads one vendor's device code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Runtime {
    /// AMD's HIP runtime.
    Rocm,
    /// NVIDIA's driver, named by the CUDA release that it came with.
    Cuda,
    /// Intel's SYCL runtime.
    Sycl,
}

impl Runtime {
    /// Names a release of it, as in "a driver for CUDA 12.4".
    #[doc(hidden)]
    pub fn describe(self, release: Release) -> String {
        match self {
            Self::Rocm => format!("ROCm {release}"),
            Self::Cuda => format!("a driver for CUDA {release}"),
            Self::Sycl => format!("Intel's SYCL runtime {release}"),
        }
    }

    /// The flag of `shrink` that names its oldest release.
    pub(crate) fn flag(self) -> &'static str {
        match self {
            Self::Rocm => "--rocm",
            Self::Cuda => "--cuda",
            Self::Sycl => "--sycl",
        }
    }
}

/// What one file needs on one GPU, before and after a shrink.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Floor {
    /// Whose release it is.
    pub runtime: Runtime,
    /// The GPU. It is `None` for code that names no GPU, as SYCL's SPIR-V does not.
    pub gpu: Option<String>,
    /// The oldest release that loads the input. It is `None` if nothing in the file sets a bound.
    pub before: Option<Release>,
    /// The same for the output. It is `None` too if the GPU was `dropped`.
    pub after: Option<Release>,
    /// Whether pruning has taken away code that the GPU needs.
    pub dropped: bool,
}

impl Floor {
    /// Whether the output needs a newer release than the input did.
    pub fn rises(&self) -> bool {
        self.after > self.before
    }
}
