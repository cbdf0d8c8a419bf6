//! CUDA releases, and what the driver of each can read.

use crate::container::Need;
use crate::{Error, ErrorKind, Result, Rocm};
use std::fmt;
use std::str::FromStr;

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

impl FromStr for Cuda {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let refuse =
            || Error::new(ErrorKind::Request, format_args!("{text:?} is not a CUDA version such as 12.4"));
        text.parse().ok().map(|Rocm(major, minor)| Self(major, minor)).ok_or_else(refuse)
    }
}

impl fmt::Display for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl serde::Serialize for Cuda {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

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
