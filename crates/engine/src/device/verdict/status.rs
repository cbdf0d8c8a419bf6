//! The verdict on one GPU, as reports give it.

use crate::device::release::Release;
use crate::device::runtime::Runtime;

/// What has become of one GPU. Later variants are worse.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Wherever it had code, it gets the same code.
    #[default]
    Unchanged,
    /// Somewhere it now gets an older GPU's code, PTX, SPIR-V, or a family's generic code. Kernels that were written for it may be missing there.
    Fallback,
    /// Somewhere it had code and now has none, or it has lost code with an `a` or `f` suffix.
    Lost,
}

/// Whether the whole input still runs on one GPU.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The GPU, such as `sm_89` or `gfx1100`. `future` stands for the NVIDIA GPUs that only PTX will run on,
    /// `amdgcnspirv` for the AMD GPUs that only SPIR-V runs on, `generic_ir` for Intel's, and `sycl` for the SYCL
    /// devices that run an image which names no GPU.
    pub gpu: String,
    /// Its best-known products, such as `A100`.
    pub products: Option<&'static str>,
    /// Whether it gets the same code.
    pub status: Status,
    /// Whose versions the minimums are.
    pub runtime: Runtime,
    /// The oldest driver or runtime that ran all of the input's code on it. It is `None` if nothing sets a bound.
    pub minimum_before: Option<Release>,
    /// The same for the output. It is `None` too if the GPU is lost.
    pub minimum_after: Option<Release>,
    /// The newest version that some code needs now and did not need before. That can be set while the minimum is the
    /// same, since a driver that was too old for one fatbin still ran the others.
    pub raised_to: Option<Release>,
    /// The files in which it falls back, is lost, or needs a newer version.
    pub files: Vec<String>,
}

impl Verdict {
    /// The name of the NVIDIA GPUs that are yet to be made.
    pub(crate) const FUTURE: &str = "future";
}
