//! ROCm releases: what each one can read, and which one a file needs.

use super::encode::widest_read;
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
/// The first that loads generic code or SPIR-V on a GPU that has no code of its own.
pub const FALLBACKS: Release = Release::new(6, 4);
/// The first whose unbundler tells generic targets apart. LLVM 19's gives the same code for each.
const COMPRESSED_GENERICS: Release = Release::new(7, 0);
/// The first that reads header version 3.
const VERSION_3: Release = Release::new(7, 1);
/// The first that looks for SPIR-V in a compressed bundle.
const COMPRESSED_SPIRV: Release = Release::new(7, 2);

/// What about a bundle decides which releases read it once it is compressed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    /// Whether it is too long for a header of version 2.
    is_huge: bool,
    has_generic: bool,
    has_spirv: bool,
    /// Whether the ID of a GPU's entry lacks the triple's environment field.
    has_short_id: bool,
}

impl Shape {
    pub fn new<'a>(entries: impl IntoIterator<Item = &'a Entry>, plain_len: usize) -> Self {
        let empty = Self { is_huge: widest_read(plain_len) == Version::V3, ..Self::default() };
        entries.into_iter().map(Self::of_entry).fold(empty, Self::join)
    }

    /// What one entry adds to the shape of its bundle.
    pub fn of_entry(entry: &Entry) -> Self {
        let Some(target) = Target::of_entry(&entry.id) else { return Self::default() };
        Self {
            is_huge: false,
            has_generic: target.is_generic(),
            has_spirv: target.is_spirv(),
            has_short_id: entry_id::lacks_environment(&entry.id),
        }
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            is_huge: self.is_huge || other.is_huge,
            has_generic: self.has_generic || other.has_generic,
            has_spirv: self.has_spirv || other.has_spirv,
            has_short_id: self.has_short_id || other.has_short_id,
        }
    }

    /// The same entries in a bundle that is too long for a header of version 2, or in one that is not.
    pub fn with_size(self, is_huge: bool) -> Self {
        Self { is_huge, ..self }
    }

    /// The header version that the most runtimes read, of those that can hold it.
    fn widest_read(self) -> Version {
        if self.is_huge { Version::V3 } else { Version::V2 }
    }

    /// The oldest release known to read it under a header of `version`. None is known for version 1.
    pub fn needs(self, version: Version) -> Option<Release> {
        let header = first_reader(version)?;
        let content = if self.has_spirv {
            COMPRESSED_SPIRV
        } else if self.has_generic {
            COMPRESSED_GENERICS
        } else {
            COMPRESSION
        };
        Some(header.max(content))
    }

    /// The oldest release that reads it once it has been compressed here.
    pub fn needs_compressed(self) -> Option<Release> {
        self.needs(self.widest_read())
    }
}

/// The oldest release that reads a header of `version`, on any GPU.
pub fn first_reader(version: Version) -> Option<Release> {
    match version {
        Version::V1 => None,
        Version::V2 => Some(COMPRESSION),
        Version::V3 => Some(VERSION_3),
    }
}

/// Why a bundle must be stored plain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// `--rocm` names this release, which reads no compressed bundle.
    Requested(Release),
    /// Compressed, the bundle would need this release, and the file may have to run on an older one.
    WouldNeed(Release),
    ShortId,
    /// Nothing but pruning and stripping may change the bundle.
    KeepsForm,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Requested(release) => write!(f, "ROCm {release} cannot read compressed bundles"),
            Self::WouldNeed(release) => {
                let what = match release {
                    COMPRESSED_SPIRV => "finds no SPIR-V in a compressed bundle",
                    VERSION_3 => "cannot read a compressed bundle of 4 GiB or more",
                    COMPRESSED_GENERICS => "confuses the generic targets of a compressed bundle",
                    _ => "cannot read compressed bundles",
                };
                write!(f, "it may have to run on ROCm before {release}, which {what}")
            }
            Self::ShortId => {
                write!(f, "an entry ID lacks a field, so newer runtimes would not find it once compressed")
            }
            Self::KeepsForm => write!(f, "its bundles keep their present form"),
        }
    }
}

/// The HIP runtimes that must load the result.
#[derive(Debug, Clone, Copy)]
pub struct Readers {
    pub requested: Option<Release>,
    /// Whether a bundle is to change only if it is pruned or stripped.
    pub keeps_form: bool,
    /// The runtime that the file links. Only a name that auditwheel made gives more than the major version.
    pub linked: Option<Release>,
    /// The newest release that the file's compilers name.
    pub compiled: Option<Release>,
    /// The newest release that the headers of its bundles need now. An older runtime fails on the whole file.
    pub present: Option<Release>,
}

impl Readers {
    /// The oldest release that loads the file's host code. Releases of one major version share a library name.
    pub fn built_for(&self) -> Option<Release> {
        self.linked.or(self.compiled.map(Release::first_of_major))
    }

    /// The oldest release that must load the result.
    pub fn oldest(&self) -> Option<Release> {
        self.requested.or(self.present).max(self.built_for())
    }

    /// The same readers for `--wrap-code-objects`, which allows compression unless an older ROCm built the code.
    pub fn for_wrapping(self) -> Self {
        let is_old = self.compiled.is_some_and(|compiled| compiled < COMPRESSION);
        Self { requested: self.requested.or((!is_old).then_some(COMPRESSION)), keeps_form: false, ..self }
    }

    /// The header version for a bundle that now has version `current`, or why it must be plain.
    pub fn version_for(&self, current: Option<Version>, shape: Shape) -> Result<Version, Obstacle> {
        if let Some(version) = current
            && (self.requested.is_none() || self.keeps_form)
        {
            return Ok(version);
        }
        if let Some(requested) = self.requested.filter(|&requested| requested < COMPRESSION) {
            Err(Obstacle::Requested(requested))
        } else if shape.has_short_id && current.is_none() {
            Err(Obstacle::ShortId)
        } else if self.keeps_form {
            Err(Obstacle::KeepsForm)
        } else if let Some(needed) = shape.needs_compressed().filter(|&needed| Some(needed) > self.oldest()) {
            Err(Obstacle::WouldNeed(needed))
        } else {
            Ok(shape.widest_read())
        }
    }
}
