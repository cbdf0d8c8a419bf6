//! ROCm releases: what each one can read, and which one a file needs.

use super::{Bundle, widest_read};
use crate::device::release::{self, Release};
use kernpress_format::bundle::Entry;
use kernpress_format::ccob::Version;
use kernpress_format::entry_id;
use kernpress_format::target::Target;
use std::fmt;

/// A ROCm release, such as 6.2. A patch number is accepted and ignored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rocm(pub(crate) Release);

release::as_text!(Rocm, "a ROCm version such as 6.2", |_, release| {
    (release.major < 100).then_some(Rocm(release.without_patch()))
});

/// The first release that reads compressed bundles.
const COMPRESSION: Release = Release::new(6, 2);
/// The first whose unbundler tells generic targets apart. LLVM 19's gives the same code for each.
const COMPRESSED_GENERICS: Release = Release::new(7, 0);
/// The first that reads header version 3.
const VERSION_3: Release = Release::new(7, 1);

/// What about a bundle decides which releases read it once it is compressed.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    plain_len: usize,
    has_generic: bool,
    /// Whether the ID of a GPU's entry lacks the triple's environment field.
    has_short_id: bool,
}

impl Shape {
    pub fn new<'a>(entries: impl IntoIterator<Item = &'a Entry>, plain_len: usize) -> Self {
        let mut shape = Self { plain_len, has_generic: false, has_short_id: false };
        for entry in entries {
            if let Some(target) = Target::of_entry(&entry.id) {
                shape.has_generic |= target.is_generic();
                shape.has_short_id |= entry_id::lacks_environment(&entry.id);
            }
        }
        shape
    }

    /// The oldest release known to read it under a header of `version`. None is known for version 1.
    pub fn needs(self, version: Version) -> Option<Release> {
        match version {
            Version::V1 => None,
            Version::V2 if self.has_generic => Some(COMPRESSED_GENERICS),
            Version::V2 => Some(COMPRESSION),
            Version::V3 => Some(VERSION_3),
        }
    }
}

impl Bundle<'_> {
    pub fn shape(&self) -> Shape {
        Shape::new(&self.table.entries, self.packed.map_or(self.table.len, |packed| packed.header.plain_len))
    }

    /// The oldest release that reads it, if not every one does.
    pub fn needs(&self) -> Option<Release> {
        self.shape().needs(self.version()?)
    }
}

/// Why a bundle must be stored plain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Requested(Release),
    Links(Release),
    CompiledBy(Release),
    GenericTargets,
    ShortId,
    TooLarge,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let too_old = format!("ROCm before {COMPRESSION} cannot read compressed bundles");
        let helps = match self {
            Self::Requested(release) => return write!(f, "ROCm {release} cannot read compressed bundles"),
            Self::ShortId => {
                return write!(
                    f,
                    "an entry ID lacks a field, so newer runtimes would not find it once compressed"
                );
            }
            Self::Links(release) => {
                write!(f, "the file links the HIP runtime of ROCm {release}, and {too_old}")?;
                COMPRESSION
            }
            Self::CompiledBy(release) => {
                write!(f, "the file was compiled by ROCm {release}, and {too_old}")?;
                COMPRESSION
            }
            Self::GenericTargets => {
                write!(
                    f,
                    "ROCm before {COMPRESSED_GENERICS} confuses the generic targets of a compressed bundle"
                )?;
                COMPRESSED_GENERICS
            }
            Self::TooLarge => {
                write!(f, "ROCm before {VERSION_3} cannot read a compressed bundle of 4 GiB or more")?;
                VERSION_3
            }
        };
        write!(f, "; pass --rocm {helps} if it will only run on {helps} or later")
    }
}

/// The HIP runtimes that must load the result.
#[derive(Debug, Clone, Copy)]
pub struct Readers {
    pub requested: Option<Release>,
    /// Whether a bundle is to change only if it is pruned or stripped.
    pub frozen: bool,
    /// The runtime that the file links. A name that auditwheel made gives its minor version too.
    pub linked: Option<Linked>,
    /// The newest release that the file's compilers name.
    pub compiled: Option<Release>,
    /// The newest release that its bundles need now.
    pub present: Option<Release>,
}

/// The version in the name of `libamdhip64`.
#[derive(Debug, Clone, Copy)]
pub struct Linked {
    pub release: Release,
    /// Whether the name has a minor version. Otherwise any release of the major one may be loaded.
    pub is_exact: bool,
}

impl Readers {
    /// The oldest release that loads the file's host code. Releases of one major version share a library name.
    pub fn built_for(&self) -> Option<Release> {
        self.linked.map(|linked| linked.release).or(self.compiled.map(Release::first_of_major))
    }

    /// Whether compressing a bundle would raise the file's floor.
    pub fn may_be_before_compression(&self) -> bool {
        self.built_for().max(self.present) < Some(COMPRESSION)
    }

    /// The header version for a bundle that now has version `current`, or why it must be plain.
    pub fn version_for(&self, current: Option<Version>, shape: Shape) -> Result<Version, Obstacle> {
        if let (None, Some(version)) = (self.requested, current) {
            return Ok(version);
        }
        self.check_compression()?;
        let oldest = match self.requested {
            Some(_) => self.requested.max(self.built_for()),
            None => self.built_for().max(self.present),
        };
        let version = widest_read(shape.plain_len);
        if version == Version::V3 && oldest < Some(VERSION_3) {
            Err(Obstacle::TooLarge)
        } else if shape.has_generic && oldest < Some(COMPRESSED_GENERICS) {
            Err(Obstacle::GenericTargets)
        } else if shape.has_short_id && current.is_none() {
            Err(Obstacle::ShortId)
        } else {
            Ok(version)
        }
    }

    /// Fails if a flag or a sign of the file speaks of a runtime that reads no compressed bundle.
    fn check_compression(&self) -> Result<(), Obstacle> {
        if let Some(requested) = self.requested {
            return if requested < COMPRESSION { Err(Obstacle::Requested(requested)) } else { Ok(()) };
        }
        if let Some(linked) = self.linked {
            if linked.release >= COMPRESSION {
                return Ok(());
            }
            // `libamdhip64.so.6` may be any ROCm 6, and so leaves the question to the compiler.
            if linked.is_exact || linked.release.major < COMPRESSION.major {
                return Err(Obstacle::Links(linked.release));
            }
        }
        match self.compiled {
            Some(compiled) if compiled < COMPRESSION => Err(Obstacle::CompiledBy(compiled)),
            Some(_) | None => Ok(()),
        }
    }
}
