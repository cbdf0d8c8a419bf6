//! CUDA releases, and what the driver of each can read.

use crate::container::Need;
use crate::release;

/// A CUDA release, such as 12.4. A patch number is accepted and ignored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cuda(u16, u16);

impl Cuda {
    /// The oldest release that reads a stored form, if not every one does.
    pub(crate) fn reading(need: Need) -> Option<Self> {
        match need {
            Need::CudaZstd => Some(Self(12, 4)),
            Need::CudaConcatenated => Some(Self(13, 4)),
            _ => None,
        }
    }
}

release::as_text!(Cuda, "a CUDA version such as 12.4");

/// The driver that must load the result.
#[derive(Debug, Clone, Copy)]
pub struct Driver {
    pub requested: Option<Cuda>,
    /// The newest form that the file already has.
    pub present: Option<Need>,
}

impl Driver {
    pub fn reads(&self, need: Need) -> bool {
        match self.requested {
            Some(_) => self.requested >= Cuda::reading(need),
            None => self.present >= Some(need),
        }
    }
}
