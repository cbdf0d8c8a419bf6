//! What a shrink has to tell the user besides sizes and verdicts.

use super::reason::{Pinned, Reason};
use crate::base::output::Loss;
use crate::base::text::Size;
use crate::device::release::Release;
use crate::device::runtime::Runtime;
use kernpress_format::target::Target;
use std::collections::BTreeMap;
use std::fmt;
use std::mem;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// Some code, or a file of a package, has not changed.
    Left(Reason),
    /// In a package or directory, `first` and `others` more files have this note.
    InFiles {
        first: PathBuf,
        others: usize,
        note: Box<Note>,
    },
    /// HIP code has been compressed.
    NeedsTemporaryDirectory,
    /// A bundle has lost the code of an AMD GPU.
    HideDroppedGpus,
    /// A GPU is left with code that needs a newer version than a flag names.
    NewerThanFlag {
        runtime: Runtime,
        to: Release,
    },
    /// A flag raised the minimum driver of a file from an earlier major release of CUDA.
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
    Trimmed,
    /// About what the flag that names this release would save.
    MissedSaving {
        runtime: Runtime,
        release: Release,
        bytes: u64,
    },
    OnlyGenericCode(Target),
    OnlyPtx(Target),
    OnlySpirv(Target),
    OnlyOrinCode(Target),
    /// `--drop` or `--ptx` names some code, but another GPU relies on it.
    StillNeeded,
    NothingDropped(String),
    NothingExcluded(String),
    /// What the flags for loose files would save.
    LooseFilesLeft(String),
    /// About what a file that no flag changes would take in an archive, and what it takes in a zip file.
    WorthPacking {
        packed: u64,
        zipped: u64,
    },
    Wrapped,
    LooseFileChanged,
    NamedForKeptGpu,
    NoKnownTable,
    CoversOtherFile,
    /// The text file at this path in the input has the digest of a file that a flag has changed or deleted.
    StaleList(PathBuf),
    /// One row of this manifest stands for several files, of which only some have changed.
    SharedManifest,
    VariantChanged,
    HardLinks(u64),
    Lost(Loss),
    NotRegular,
    SignatureDropped,
    /// So many unknown bytes at the end of the file have another offset now.
    AppendedBytesMoved(u64),
    PackageGrew(u64),
}

impl Note {
    /// It is a warning if the user may have to act on it, and then has a code. Programs rely on these.
    pub fn warning_code(&self) -> Option<&'static str> {
        Some(match self {
            Self::InFiles { note, .. } => return note.warning_code(),
            Self::Left(Reason::AlreadyNeeds { .. }) => "already-needs-newer-runtime",
            Self::NewerThanFlag { .. } => "needs-newer-runtime-than-flag",
            Self::OldToolkit { .. } => "needs-newer-driver-than-toolkit",
            Self::BuiltForNewer { .. } => "built-for-newer-runtime",
            Self::LinksOlderRocm { .. } => "links-older-rocm",
            Self::NewerDeviceLinker(_) => "needs-newer-device-linker",
            Self::BundleVersion1 => "bundle-version-1",
            Self::Concatenated => "concatenated-entries",
            Self::OnlyGenericCode(_) => "only-generic-code",
            Self::OnlyPtx(_) => "only-ptx",
            Self::OnlySpirv(_) => "only-spirv",
            Self::OnlyOrinCode(_) => "only-orin-code",
            Self::NothingDropped(_) => "nothing-dropped",
            Self::NothingExcluded(_) => "nothing-excluded",
            Self::Wrapped => "code-object-wrapped",
            Self::LooseFileChanged => "loose-file-changed",
            Self::NamedForKeptGpu => "not-deleted-still-needed",
            Self::NoKnownTable => "not-deleted-unknown-file",
            Self::CoversOtherFile => "not-deleted-other-layer",
            Self::StaleList(_) | Self::SharedManifest => "list-not-updated",
            Self::VariantChanged => "variant-changed",
            Self::HardLinks(_) => "hard-links-keep-old-content",
            Self::Lost(_) => "attribute-lost",
            Self::NotRegular => "not-copied",
            Self::SignatureDropped => "signature-dropped",
            Self::AppendedBytesMoved(_) => "appended-data-moved",
            Self::PackageGrew(_) => "package-grew",
            Self::Left(_)
            | Self::NeedsTemporaryDirectory
            | Self::HideDroppedGpus
            | Self::MissedSaving { .. }
            | Self::StillNeeded
            | Self::Trimmed
            | Self::WorthPacking { .. }
            | Self::LooseFilesLeft(_) => return None,
        })
    }

    /// Whether it is still true if the new version of its file is not kept.
    pub fn holds_without_change(&self) -> bool {
        use Note::*;
        match self {
            BuiltForNewer { .. } | BundleVersion1 | Left(Reason::AlreadyNeeds { .. }) => true,
            // These are about the flags.
            OnlyGenericCode(_) | OnlyPtx(_) | OnlySpirv(_) | OnlyOrinCode(_) | NothingDropped(_) => true,
            // These are about the copy that was made in its place.
            HardLinks(_) | Lost(_) => true,
            WorthPacking { .. } => true,
            note => note.is_advice(),
        }
    }

    /// Whether it tells of a saving that a flag would bring, and so holds whatever becomes of the file.
    pub fn is_advice(&self) -> bool {
        matches!(self, Self::MissedSaving { .. } | Self::LooseFilesLeft(_))
    }

    /// Whether it is something that the result needs of the machine that it runs on, or of its user.
    pub fn is_new_need(&self) -> bool {
        matches!(self, Self::NeedsTemporaryDirectory | Self::HideDroppedGpus | Self::Trimmed)
    }

    /// Its number of bytes or links, which is summed over the files that have the note.
    fn amount(&mut self) -> Option<&mut u64> {
        match self {
            Self::Left(
                Reason::InDataSections { bytes: amount, .. }
                | Reason::DownloadWouldGrow { installed_saving: amount },
            )
            | Self::MissedSaving { bytes: amount, .. }
            | Self::HardLinks(amount)
            | Self::AppendedBytesMoved(amount)
            | Self::PackageGrew(amount) => Some(amount),
            _ => None,
        }
    }
}

/// The notes of many files, with one line for each cause.
#[derive(Debug, Default)]
pub struct Merged {
    /// In the order in which they first came up.
    lines: Vec<Line>,
    /// The position of each cause among them.
    positions: BTreeMap<Cause, usize>,
}

#[derive(Debug)]
struct Line {
    first: PathBuf,
    files: usize,
    note: Note,
}

/// What the notes that share a line have in common.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    /// The note, with an amount of zero.
    Note(Note),
    Pinned,
    /// Each file may have a list of its own.
    Listed,
}

impl Merged {
    /// Adds a note of the file or package at `path`.
    pub fn add(&mut self, path: &Path, note: Note) {
        let mut line = match note {
            Note::InFiles { first, others, note } => {
                Line { first: path.join(first), files: others + 1, note: *note }
            }
            note => Line { first: path.into(), files: 1, note },
        };
        let mut bare = line.note.clone();
        let amount = bare.amount().map_or(0, mem::take);
        let cause = match bare {
            Note::Left(Reason::Pinned(_)) => Cause::Pinned,
            Note::Left(Reason::Listed(_)) => Cause::Listed,
            bare => Cause::Note(bare),
        };
        let position = *self.positions.entry(cause).or_insert(self.lines.len());
        let Some(earlier) = self.lines.get_mut(position) else { return self.lines.push(line) };
        earlier.files += line.files;
        if let Some(sum) = earlier.note.amount() {
            *sum += amount;
        }
        if let (Note::Left(Reason::Pinned(sum)), Note::Left(Reason::Pinned(Pinned { count, .. }))) =
            (&mut earlier.note, &mut line.note)
        {
            sum.count += *count;
        }
    }

    /// The new needs and the advice are about the whole input, and name no file.
    pub fn into_notes(self) -> impl Iterator<Item = Note> {
        self.lines.into_iter().map(|Line { first, files, note }| {
            if note.is_new_need() || note.is_advice() {
                note
            } else {
                Note::InFiles { first, others: files - 1, note: Box::new(note) }
            }
        })
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Left(reason) => reason.fmt(f),
            Self::InFiles { first, others: 0, note } => write!(f, "{}: {note}", first.display()),
            Self::InFiles { first, others, note } => {
                write!(f, "{} and {others} more: {note}", first.display())
            }
            Self::NeedsTemporaryDirectory => {
                write!(f, "HIP needs a writable temporary directory ($TMPDIR) to load the compressed code")
            }
            Self::HideDroppedGpus => write!(
                f,
                "on a machine that also has a lost AMD GPU, even an integrated one, hide that GPU with \
                 HIP_VISIBLE_DEVICES, or HIP loads no kernel for the others"
            ),
            Self::NewerThanFlag { runtime, to } => {
                let needed = runtime.describe(*to);
                write!(
                    f,
                    "a GPU is left with code that needs {needed}, which is more than {} names",
                    runtime.flag()
                )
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
            Self::Trimmed => write!(f, "--trim is untried on an NVIDIA driver; test the result on a GPU"),
            Self::MissedSaving { runtime, release, bytes } => {
                let (flag, needed, bytes) = (runtime.flag(), runtime.describe(*release), Size(*bytes));
                write!(
                    f,
                    "{flag} {release} would save about {bytes} once installed, and need {needed} or later"
                )
            }
            Self::OnlyGenericCode(gpu) => write!(
                f,
                "only generic code or SPIR-V runs on {gpu}, and ROCm 6.3 falls back to neither; check the name"
            ),
            Self::OnlyPtx(gpu) => {
                write!(f, "only PTX runs on {gpu}, which the driver compiles on first use; check the name")
            }
            Self::OnlySpirv(gpu) => {
                write!(
                    f,
                    "nothing is built for {gpu}, so its driver compiles SPIR-V on first use; check the name"
                )
            }
            Self::OnlyOrinCode(gpu) => {
                write!(
                    f,
                    "the only code near {gpu} is Jetson Orin's, which may not run on it; check the name"
                )
            }
            Self::StillNeeded => {
                write!(f, "some code that --drop or --ptx names stays, as a GPU that is not dropped needs it")
            }
            Self::NothingDropped(name) => write!(f, "--drop names {name}, for which nothing here is built"),
            Self::NothingExcluded(glob) => {
                write!(f, "--exclude {glob} matches no member that may hold device code")
            }
            Self::LooseFilesLeft(advice) => f.write_str(advice),
            Self::WorthPacking { packed, zipped } => write!(
                f,
                "it takes about {} zipped; `kernpress pack` would make it {} or less, if its program reads the archive",
                Size(*zipped),
                Size(*packed)
            ),
            Self::Wrapped => write!(
                f,
                "it is now a bundle, which hipModuleLoad reads; a loader that calls HSA or checks its hash will refuse it, \
                 and ROCm 6.3 aborts if it is tried on another processor"
            ),
            Self::LooseFileChanged => {
                write!(f, "it has changed, so a loader that checks its hash will refuse it")
            }
            Self::NamedForKeptGpu => {
                write!(f, "not deleted, as a GPU that stays may open it, or a link to it is excluded")
            }
            Self::NoKnownTable => {
                write!(f, "not deleted, as it is named for another GPU but is no kernel or known table")
            }
            Self::CoversOtherFile => write!(
                f,
                "not deleted, as an older file of its name would come back, or another layer or image may need it"
            ),
            Self::StaleList(list) => {
                write!(f, "its old hash is still in {}; make that list again", list.display())
            }
            Self::SharedManifest => {
                write!(
                    f,
                    "it stands for several copies of a file, of which only some have changed; make it again"
                )
            }
            Self::VariantChanged => {
                write!(
                    f,
                    "it now offers the wheel for fewer GPUs or drivers; make the index of variants again"
                )
            }
            Self::HardLinks(count) => {
                write!(f, "{count} other hard link(s) to the replaced file keep its old content")
            }
            Self::Lost(loss) => loss.fmt(f),
            Self::NotRegular => write!(f, "not copied, as it is no regular file"),
            Self::SignatureDropped => write!(f, "its signature has been dropped; sign the result"),
            Self::AppendedBytesMoved(bytes) => write!(
                f,
                "{} of unknown appended data moved, with the same alignment; a program that reads it at a \
                 fixed offset will fail",
                Size(*bytes)
            ),
            Self::PackageGrew(bytes) => {
                write!(
                    f,
                    "the package grew by {}, as its own compression did better on its old files",
                    Size(*bytes)
                )
            }
        }
    }
}
