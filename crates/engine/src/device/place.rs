//! Where a container lies in its file, and whether it can move.

use crate::device::runtime::Runtime;
use std::fmt;
use std::sync::Arc;

/// A kind of container, as it is laid into a host file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Hip,
    Cuda,
    /// Fat binaries from `nvcc -rdc`. The device linker reads them from objects. A linked file keeps them too, and
    /// the driver links them again on a GPU that the executable fat binary has no code for.
    RelocatableCuda,
    /// SYCL's images in a linked file, or one of `ocloc`'s archives as a file of its own.
    Sycl,
    /// OffloadBinary in a linked file, or in a Windows one.
    OffloadBinary,
    /// The same in an ELF object, or as a file of its own.
    UnlinkedOffloadBinary,
    /// A kernel, a bundle or a fat binary that is a `.zst` file, which its program decompresses.
    CompressedFile,
    /// A kernel with no container around it: a file of its own, or among other data.
    Kernel,
    /// A section of the host's own data. What is found in it is a `Cuda` fat binary or a `Kernel`.
    AmongData,
}

impl Family {
    /// What messages call one of its containers.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Hip => "bundle",
            Self::Cuda | Self::RelocatableCuda | Self::AmongData => "fatbin",
            Self::Sycl | Self::OffloadBinary | Self::UnlinkedOffloadBinary => "image",
            Self::Kernel | Self::CompressedFile => "kernel",
        }
    }

    /// The runtime that a new form of its containers must suit, if they can be given one. LLVM's runtime refuses a
    /// compressed OffloadBinary, and a kernel is read by whatever program opens it.
    pub fn runtime(self) -> Option<Runtime> {
        match self {
            Self::Hip => Some(Runtime::Rocm),
            Self::Cuda | Self::RelocatableCuda => Some(Runtime::Cuda),
            Self::Sycl => Some(Runtime::Sycl),
            Self::OffloadBinary
            | Self::UnlinkedOffloadBinary
            | Self::CompressedFile
            | Self::Kernel
            | Self::AmongData => None,
        }
    }

    /// Whether `shrink` can rewrite a section, or a bare file, of this family.
    pub fn can_shrink(self) -> bool {
        self.runtime().is_some() || self == Self::UnlinkedOffloadBinary
    }
}

/// What a rewrite of the file may do with a container.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mobility {
    /// It may get other bytes and another address.
    Free,
    /// It may get other bytes within the room that it has, because its reader takes the length from its header.
    /// That does not make the file shorter, so only `--trim` does it.
    InPlace,
    /// It keeps its address and its bytes, because its reader may know its size or accept only this form.
    Frozen,
}

/// Where a container is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub family: Family,
    /// As far as its section tells. Only a search of the host's code shows whether a free one is pinned.
    pub mobility: Mobility,
    /// Its member of a static library, or nothing.
    pub member: Arc<str>,
    /// Its section, or nothing in a bare file.
    pub section: Arc<str>,
    /// Its position among the containers of that section or file.
    pub index: usize,
    /// The offset in the file, or in the member of a static library.
    pub offset: usize,
}

impl Place {
    /// The place of the first container of a section or a bare file.
    pub fn first(family: Family, member: Arc<str>, section: &str, offset: usize) -> Self {
        let mobility = if family.can_shrink() { Mobility::Free } else { Mobility::Frozen };
        Self { family, mobility, member, section: section.into(), index: 0, offset }
    }

    pub fn is_free(&self) -> bool {
        self.mobility == Mobility::Free
    }

    /// Whether it is that of a fatbin or a bare kernel among a host's data.
    pub fn is_embedded(&self) -> bool {
        self.mobility == Mobility::InPlace || self.is_embedded_kernel()
    }

    /// Whether it is that of a bare kernel among a host's data.
    pub fn is_embedded_kernel(&self) -> bool {
        self.family == Family::Kernel && !self.section.is_empty()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for outer in [&self.member, &self.section].into_iter().filter(|outer| !outer.is_empty()) {
            write!(f, "{outer}: ")?;
        }
        write!(f, "{} {} at {:#x}", self.family.noun(), self.index, self.offset)
    }
}
