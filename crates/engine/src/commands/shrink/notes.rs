//! What a shrink has to tell the user: why some code was left as it is, and what to watch out for.

use crate::base::output::Loss;
use crate::device::container::Place;
use crate::device::floor::Runtime;
use crate::device::release::Release;
use crate::device::{hip, sycl};
use crate::host::pins::Pin;
use kernpress_format::target::Target;
use std::fmt;
use std::path::PathBuf;

/// Why some or all of a file's device code is as it was.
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
    LooseFatbins {
        count: usize,
        bytes: usize,
        section: String,
    },
    KernelsAmongData {
        count: usize,
        bytes: usize,
    },
    OffloadBinary,
    OpenedByName,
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
    /// The package's own compression does better on the member as it is.
    DownloadWouldGrow {
        installed_saving: u64,
    },
    AlreadyPlain,
    Signed,
    /// The conda installer would write its prefix into other bytes.
    PrefixInCode,
    // The rest are of a whole package.
    /// It was written, and took `download` bytes.
    PackageWouldGrow {
        download: u64,
        installed_saving: u64,
    },
    NoFileIsCompressed,
    NoDeviceCode,
    NoFileCouldShrink,
    NoOpenedFileGains,
    NoFileGains,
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
                write!(f, "{count} {}s stay as they are, first {first}: {pin}", first.family.vendor().noun())
            }
            Self::LooseFatbins { count: 1, bytes, section } => {
                write!(f, "1 fatbin ({bytes} bytes) lies in {section}, where it cannot be moved")
            }
            Self::LooseFatbins { count, bytes, section } => {
                write!(f, "{count} fatbins ({bytes} bytes) lie in {section}, where they cannot be moved")
            }
            Self::OffloadBinary => {
                write!(
                    f,
                    "OffloadBinary images are left as they are, as LLVM's runtime refuses compressed ones"
                )
            }
            Self::KernelsAmongData { count, bytes } => write!(
                f,
                "{count} bare kernel(s) of {bytes} bytes lie among its data, where its own code expects them as they are"
            ),
            Self::OpenedByName => write!(f, "it is a loose kernel, which other code opens by name"),
            Self::NotWrappable => {
                write!(f, "only a linked code object of version 4 or later, for a known GPU, can be wrapped")
            }
            Self::NoContainers => write!(
                f,
                "it has no offload bundles, fatbins or SYCL images; relocatable device code is shrunk after its link"
            ),
            Self::DownloadWouldGrow { installed_saving } => write!(
                f,
                "the download would not get smaller; --minimize installed would save {installed_saving} bytes \
                 once installed"
            ),
            Self::SampleGainsNothing { is_deflated: false } => {
                write!(f, "a sample of its code did not get smaller")
            }
            Self::SampleGainsNothing { is_deflated: true } => {
                write!(f, "a sample of its code did not make the download smaller")
            }
            Self::PackageWouldGrow { download, installed_saving } => write!(
                f,
                "the download would take {download} bytes; --minimize installed would save {installed_saving} bytes \
                 once installed"
            ),
            Self::AlreadyPlain => write!(f, "none of its code is compressed"),
            Self::NoFileIsCompressed => write!(f, "none of its files has code that can be expanded"),
            Self::Signed => write!(f, "it is signed; pass --drop-signature, and sign the result"),
            Self::PrefixInCode => {
                write!(f, "conda's placeholder for the prefix would no longer be replaced as it was")
            }
            Self::NoDeviceCode => write!(f, "it has no device code"),
            Self::NoFileCouldShrink => write!(f, "none of its files could be shrunk"),
            Self::NoOpenedFileGains => write!(f, "none of the files that were opened has anything to gain"),
            Self::NoFileGains => write!(f, "none of its files has anything to gain"),
            Self::NotOpened => write!(f, "any device code that it has is in what was not opened"),
            Self::NothingToGain { is_compressed, is_linked } => {
                if *is_compressed {
                    write!(f, "it is already compressed, and ")?;
                }
                if *is_linked {
                    write!(f, "the saving would be less than the file can give back, which is whole pages")
                } else {
                    write!(f, "it would not get smaller")
                }
            }
        }
    }
}

/// Something about the result that the user may not expect.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warning {
    /// The file has changed, but some of its code has not.
    PartLeft(Reason),
    /// In a wheel or folder, `first` and `others` more files have one warning.
    InFiles {
        first: PathBuf,
        others: usize,
        warning: Box<Warning>,
    },
    /// A floor rose further than any flag asked.
    FloorRose {
        runtime: Runtime,
        to: Release,
    },
    /// A flag raised the floor of a file from an earlier major release of CUDA.
    OldToolkit {
        built: Release,
        to: Release,
    },
    /// The host code needs more than the flag names.
    BuiltForNewer {
        runtime: Runtime,
        built: Release,
        requested: Release,
    },
    /// The bundles need a later major release than the one whose library the file links.
    LinksOlderRocm {
        linked: Release,
        needed: Release,
    },
    /// The relocatable code of an object is read by nvlink, before any driver sees it.
    NewerDeviceLinker(Release),
    BundleVersion1,
    Concatenated,
    MissedSaving(usize),
    OnlyGenericCode(Target),
    OnlyPtx(Target),
    Unserved {
        gpu: Target,
        count: usize,
        all: usize,
        first: Place,
    },
    /// These GPUs, and perhaps all `later` ones, have nothing left in some container.
    LostOnlyCode {
        gpus: Vec<Target>,
        later: bool,
    },
    /// `--drop` names this code, but another GPU relies on it.
    StillNeeded(Target),
    NothingDropped(String),
    NothingExcluded(String),
    /// What the flags for loose files would save.
    LooseFilesLeft(String),
    Wrapped,
    LooseFileStripped,
    NamedForKeptGpu,
    NoKnownTable,
    HardLinks(u64),
    Lost(Loss),
    NotRegular,
    StaleSignature(String),
    SignatureDropped,
    /// A Windows image has this many bytes after all that its headers describe.
    OverlayMoved(usize),
    /// An image has signatures or attestations, which name the old digests.
    StaleAttestations,
    WheelGrew(u64),
    PackageGrew(u64),
}

impl Warning {
    /// Whether it tells of a saving that a flag would bring, and so holds whatever becomes of the file.
    pub fn is_advice(&self) -> bool {
        matches!(self, Self::MissedSaving(_))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::PartLeft(reason) => reason.fmt(f),
            Self::InFiles { first, others: 0, warning } => write!(f, "{}: {warning}", first.display()),
            Self::InFiles { first, others, warning } => {
                write!(f, "{} and {others} more: {warning}", first.display())
            }
            Self::FloorRose { runtime, to } => {
                let needed = runtime.describe(*to);
                let flag = runtime.flag();
                write!(f, "the result needs {needed} or later, and the input did not; ")?;
                write!(f, "{flag} names the oldest release that must load it")
            }
            Self::OldToolkit { built, to } => write!(
                f,
                "it was built with CUDA {}, but the result needs a driver for CUDA {to}; users with older \
                 drivers lose it",
                built.major
            ),
            Self::BuiltForNewer { runtime, built, requested } => {
                let built = runtime.describe(*built);
                let flag = runtime.flag();
                write!(
                    f,
                    "compressed or not, the file needs {built}, which is more than {flag} {requested} names"
                )
            }
            Self::LinksOlderRocm { linked, needed } => write!(
                f,
                "the file links the HIP runtime of ROCm {linked}, but needs that of {needed} or later under \
                 the same name"
            ),
            Self::NewerDeviceLinker(release) => {
                write!(f, "device-linking it needs the toolkit of CUDA {release} or later")
            }
            Self::BundleVersion1 => {
                write!(f, "no ROCm is known to load compressed header version 1; --rocm 6.2 converts it")
            }
            Self::Concatenated => write!(f, "concatenated entries are untried on an NVIDIA driver"),
            Self::MissedSaving(bytes) => {
                write!(
                    f,
                    "--cuda 12.4 would allow zstd, which would save about {bytes} bytes more once installed"
                )
            }
            Self::OnlyGenericCode(gpu) => write!(
                f,
                "only generic code or SPIR-V serves {gpu}, and ROCm 6.3 falls back to neither; check the name"
            ),
            Self::OnlyPtx(gpu) => {
                write!(f, "only PTX serves {gpu}, which the driver compiles on first use; check the name")
            }
            Self::Unserved { gpu, count, all, first } => write!(
                f,
                "nothing serves {gpu} in {count} of {all} {}s, first in {first}; their kernels cannot run on it",
                first.family.vendor().noun()
            ),
            Self::LostOnlyCode { gpus, later } => {
                let mut names = Vec::from_iter(gpus.iter().map(Target::to_string));
                if *later {
                    names.push("future GPUs".into());
                }
                write!(
                    f,
                    "the only code for {} has been dropped, so kernels cannot run there",
                    names.join(", ")
                )
            }
            Self::StillNeeded(target) => {
                write!(f, "some code for {target} stays, as a GPU that is not dropped has nothing else there")
            }
            Self::NothingDropped(name) => write!(f, "--drop names {name}, for which nothing here is built"),
            Self::NothingExcluded(glob) => {
                write!(f, "--exclude {glob} matches no member that may hold device code")
            }
            Self::LooseFilesLeft(advice) => f.write_str(advice),
            Self::Wrapped => write!(
                f,
                "it is now a bundle, which hipModuleLoad reads; a loader that calls HSA or checks its hash will refuse it, \
                 and ROCm 6.3 aborts if it is tried on another processor"
            ),
            Self::LooseFileStripped => {
                write!(f, "it has changed, so a loader that checks its hash will refuse it")
            }
            Self::NamedForKeptGpu => {
                write!(
                    f,
                    "not deleted, as it or a link to it is named for a GPU that stays, or the link is excluded"
                )
            }
            Self::NoKnownTable => {
                write!(f, "not deleted, as it is named for another GPU but is no kernel or known table")
            }
            Self::HardLinks(count) => {
                write!(f, "{count} other hard link(s) to the replaced file keep its old content")
            }
            Self::Lost(loss) => loss.fmt(f),
            Self::NotRegular => write!(f, "not copied, as it is no regular file"),
            Self::StaleSignature(name) => {
                write!(f, "the signature {name} is no longer valid; sign the package again")
            }
            Self::SignatureDropped => write!(f, "its signature has been dropped; sign the result"),
            Self::OverlayMoved(bytes) => write!(
                f,
                "the {bytes} bytes after its last section have moved; a program that reads them at a fixed offset will fail"
            ),
            Self::StaleAttestations => {
                write!(f, "its signatures and attestations are for the old digests; make them again")
            }
            Self::PackageGrew(bytes) => {
                write!(
                    f,
                    "the package grew by {bytes} bytes, as its own compression did better on its old files"
                )
            }
            Self::WheelGrew(bytes) => {
                write!(f, "the wheel grew by {bytes} bytes, as zip did better on its old files")
            }
        }
    }
}
