//! Why some or all of a file's device code is left as it is.

use crate::base::text::Size;
use crate::device::place::Place;
use crate::device::release::Release;
use crate::device::runtime::Runtime;
use crate::device::{hip, sycl};
use crate::host::pins::Pin;
use std::fmt;
use std::path::PathBuf;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Hip(hip::Obstacle),
    Sycl(sycl::Obstacle),
    /// The file needs more than the flag names, and cannot be made to need less.
    AlreadyNeeds {
        runtime: Runtime,
        needed: Release,
        requested: Release,
    },
    NoRoom(NoRoom),
    Pinned(Pinned),
    /// So many bytes of fatbins and kernels lie among the host's data. `--trim` may be able to clear the other GPUs'.
    InDataSections {
        bytes: u64,
        can_be_trimmed: bool,
    },
    OffloadBinary,
    OpenedByName,
    /// A bare fatbin in a package or directory.
    LooseFatbin,
    NotWrappable,
    NoContainers,
    NotOpened,
    NothingToGain {
        is_compressed: bool,
        is_linked: bool,
    },
    /// `is_deflated` is whether the sample was measured as a wheel would hold it.
    SampleGainsNothing {
        is_deflated: bool,
    },
    /// The package's own compression does better on the file as it is.
    DownloadWouldGrow {
        installed_saving: u64,
    },
    /// What a flag names is not worth another hash.
    GainsTooLittle,
    /// The host keeps its symbols, for this cause.
    NotStripped(String),
    AlreadyPlain,
    Signed,
    AppendedBytes,
    /// The result would lack these attributes of the file.
    CannotKeep(&'static str),
    /// The conda installer would write its prefix into other bytes.
    PrefixInCode,
    /// Its removal has failed, and an error says why.
    NotDeleted,
    /// The text file at this path in the input has its digest.
    Listed(PathBuf),
    // The rest are of a whole package.
    NoFileIsCompressed,
    NoDeviceCode,
    NoFileCouldShrink,
    NoOpenedFileGains,
    NoFileChanged,
}

impl Reason {
    /// Whether a report on many files mentions it. Most files have nothing to gain, and that needs no line.
    pub fn is_notable(&self) -> bool {
        match self {
            // The note on what `--rocm` would save stands for these.
            Self::Hip(hip::Obstacle::WouldNeed(_) | hip::Obstacle::KeepsForm) => false,
            Self::Hip(_)
            | Self::Sycl(_)
            | Self::AlreadyNeeds { .. }
            | Self::NoRoom(_)
            | Self::Pinned(_)
            | Self::InDataSections { .. }
            | Self::OffloadBinary
            | Self::LooseFatbin
            | Self::NotWrappable
            | Self::DownloadWouldGrow { .. }
            | Self::NotStripped(_)
            | Self::Signed
            | Self::AppendedBytes
            | Self::CannotKeep(_)
            | Self::PrefixInCode
            | Self::Listed(_) => true,
            Self::OpenedByName
            | Self::NoContainers
            | Self::NotOpened
            | Self::NothingToGain { .. }
            | Self::SampleGainsNothing { .. }
            | Self::GainsTooLittle
            | Self::AlreadyPlain
            | Self::NotDeleted
            | Self::NoFileIsCompressed
            | Self::NoDeviceCode
            | Self::NoFileCouldShrink
            | Self::NoOpenedFileGains
            | Self::NoFileChanged => false,
        }
    }
}

/// Something other than a wrapper reaches `count` containers.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pinned {
    pub count: usize,
    pub first: Place,
    /// The reason for the first.
    pub pin: Pin,
}

/// A section's new content would be longer than the old.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct NoRoom {
    pub runtime: Runtime,
    pub requested: Option<Release>,
    pub section: String,
    /// What keeps the section from moving to where there is room.
    pub pinned: Option<Pinned>,
}

impl fmt::Display for NoRoom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { runtime, requested, section, pinned } = self;
        match requested {
            Some(release) => {
                let reader = runtime.describe(*release);
                write!(
                    f,
                    "{reader} cannot read the present form, and {section} has no room for one that it can"
                )?;
            }
            None => write!(f, "{section} has no room for its code in a form that more runtimes read")?,
        }
        match pinned {
            Some(Pinned { first, pin, .. }) => write!(f, "; it cannot move because of {first}: {pin}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hip(obstacle) => obstacle.fmt(f),
            Self::Sycl(obstacle) => obstacle.fmt(f),
            Self::AlreadyNeeds { runtime, needed, requested } => {
                let needed = runtime.describe(*needed);
                let flag = runtime.flag();
                write!(f, "it already needs {needed}, which is more than {flag} {requested} names")
            }
            Self::NoRoom(no_room) => no_room.fmt(f),
            Self::Pinned(Pinned { count: 1, first, pin }) => write!(f, "{first} stays as it is: {pin}"),
            Self::Pinned(Pinned { count, first, pin }) => {
                write!(f, "{count} {}s stay as they are, first {first}: {pin}", first.family.noun())
            }
            Self::InDataSections { bytes, can_be_trimmed } => {
                let rest = if *can_be_trimmed {
                    "only --trim removes other GPUs' code"
                } else {
                    "it cannot be compressed"
                };
                write!(f, "{} of GPU code is embedded in data sections, where {rest}", Size(*bytes))
            }
            Self::OffloadBinary => {
                write!(
                    f,
                    "OffloadBinary images are left as they are, as LLVM's runtime refuses compressed ones; \
                     they can be pruned only before the link"
                )
            }
            Self::OpenedByName => write!(f, "it is a loose kernel, which other code opens by name"),
            Self::LooseFatbin => {
                write!(
                    f,
                    "it is a loose fatbin, which other code opens by name; --cuda allows compressing it"
                )
            }
            Self::NotWrappable => {
                write!(f, "only a linked code object of version 4 or later, for a known GPU, can be wrapped")
            }
            Self::NoContainers => write!(
                f,
                "it has no offload bundles, fatbins or SYCL images; relocatable device code is shrunk after its link"
            ),
            Self::DownloadWouldGrow { installed_saving } => write!(
                f,
                "the download would not get smaller; --minimize installed would save {} once installed",
                Size(*installed_saving)
            ),
            Self::SampleGainsNothing { is_deflated: false } => {
                write!(f, "a sample of its code did not get smaller")
            }
            Self::SampleGainsNothing { is_deflated: true } => {
                write!(f, "a sample of its code did not make the download smaller")
            }
            Self::GainsTooLittle => write!(f, "it would save less than one page"),
            Self::NotStripped(cause) => write!(f, "it keeps its symbols: {cause}"),
            Self::AlreadyPlain => write!(f, "none of its code is compressed"),
            Self::NoFileIsCompressed => write!(f, "none of its files has code that can be expanded"),
            Self::Signed => write!(f, "it is signed; pass --drop-signature, and sign the result"),
            Self::AppendedBytes => write!(f, "it has unknown bytes appended, which a change would move"),
            Self::CannotKeep(what) => write!(f, "its {what} cannot be kept; run as a user who may set that"),
            Self::PrefixInCode => {
                write!(f, "conda's placeholder for the prefix would no longer be replaced as it was")
            }
            Self::NotDeleted => write!(f, "it could not be deleted"),
            Self::Listed(list) => {
                write!(
                    f,
                    "its hash is in {}, which would no longer match; shrink before that is made",
                    list.display()
                )
            }
            Self::NoDeviceCode => write!(f, "it has no device code"),
            Self::NoFileCouldShrink => write!(f, "none of its files could be shrunk"),
            Self::NoOpenedFileGains => write!(f, "none of the files that were opened can be made smaller"),
            Self::NoFileChanged => write!(f, "none of its files can be made smaller with these flags"),
            Self::NotOpened => write!(f, "any device code that it has is in what was not opened"),
            Self::NothingToGain { is_compressed, is_linked } => {
                if *is_compressed {
                    write!(f, "it is already compressed, and ")?;
                }
                if *is_linked {
                    write!(f, "it would save less than one page")
                } else {
                    write!(f, "it would not get smaller")
                }
            }
        }
    }
}
