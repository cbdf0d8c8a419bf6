//! Releases of Intel's SYCL runtime, and which of them load compressed images.

use crate::device::release::{self, Release};
use std::fmt;

/// The first runtime that is safe with compressed images. They decode from 2025.0.1, but earlier
/// runtimes can crash when threads race to first use one, and miss a library's exported device functions.
pub const COMPRESSION: Release = Release { major: 2025, minor: 3, patch: 2 };

/// A release of Intel's SYCL runtime, such as 2025.3.2. With no patch number, 2025.3 stands for that one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sycl(pub(crate) Release);

release::as_text!(Sycl, "a SYCL runtime version such as 2025.3", |text, release| {
    let means_safe_patch = release == COMPRESSION.without_patch() && text.split('.').count() == 2;
    (release.major >= 2020).then_some(Sycl(if means_safe_patch { COMPRESSION } else { release }))
});

/// The first release whose library is `libsycl.so.N`. It is `.8` in 2025, and `.9` in 2026.
fn first_with_library(number: u16) -> Release {
    Release::new(2017u16.saturating_add(number), 0)
}

/// Why images must stay uncompressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Requested(Release),
    /// The number in the library's name.
    Links(u16),
    /// The release that the file was built with, if it shows.
    BuiltFor(Option<Release>),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Links(number) => {
                return write!(f, "the file links libsycl.so.{number}, which cannot read compressed images");
            }
            Self::Requested(release) => {
                return write!(
                    f,
                    "SYCL runtime {release} is not safe with compressed images, which need {COMPRESSION}"
                );
            }
            Self::BuiltFor(Some(release)) => write!(f, "the file is built for SYCL runtime {release}")?,
            Self::BuiltFor(None) => write!(f, "the file does not show which SYCL runtime it is built for")?,
        }
        write!(
            f,
            ", and compressed images need {COMPRESSION}; pass --sycl 2025.3 if it will only run on that or later"
        )
    }
}

/// The runtimes that must load the result.
#[derive(Debug, Clone, Copy)]
pub struct Readers {
    pub requested: Option<Release>,
    /// Whether every image is to keep its present form.
    pub keeps_form: bool,
    /// Smaller images are not worth decoding at run time.
    pub threshold: usize,
    /// The number in the name of the `libsycl` that the file links.
    pub library: Option<u16>,
    /// The newest release that the file's compilers name.
    pub compiled: Option<Release>,
}

impl Readers {
    /// The oldest release that loads the file's host code. Intel supports no runtime older than the compiler.
    pub fn built_for(&self) -> Option<Release> {
        self.compiled.max(self.library.map(first_with_library))
    }

    /// Whether the named release is too old for compressed images.
    pub fn rules_out_compression(&self) -> bool {
        self.requested.is_some_and(|requested| requested < COMPRESSION)
    }

    /// Why a plain image must stay so. The runtime decodes each image on first use, so a compressed one beside it
    /// does not show that the file needs a newer release.
    pub fn obstacle(&self) -> Option<Obstacle> {
        if let Some(number) = self.library
            && first_with_library(number).major < COMPRESSION.major
        {
            return Some(Obstacle::Links(number));
        }
        match self.requested {
            Some(requested) if requested < COMPRESSION => Some(Obstacle::Requested(requested)),
            Some(_) => None,
            None if self.built_for() >= Some(COMPRESSION) => None,
            None => Some(Obstacle::BuiltFor(self.built_for())),
        }
    }
}
