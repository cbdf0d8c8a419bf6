//! ROCm releases: which one a file was built for, and what each one can read.

use super::{Bundle, widest_read};
use crate::host::Host;
use crate::{Result, release};
use kernpress_elf::Elf;
use kernpress_format::ccob::Version;

/// A ROCm release, such as 6.2. A patch number is accepted and ignored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rocm(u16, u16);

impl Rocm {
    /// The first release that reads compressed bundles.
    pub(crate) const COMPRESSION: Self = Self(6, 2);
    /// The first release that is known to read header version 3.
    const VERSION_3: Self = Self(7, 2);

    /// The oldest release known to read a header version. None is known to read version 1.
    pub(crate) fn reading(version: Version) -> Option<Self> {
        match version {
            Version::V1 => None,
            Version::V2 => Some(Self::COMPRESSION),
            Version::V3 => Some(Self::VERSION_3),
        }
    }

    /// The first release of this major version. The runtime's library is named by the major alone.
    pub(crate) fn major(self) -> Self {
        Self(self.0, 0)
    }
}

release::as_text!(Rocm, "a ROCm version such as 6.2");

/// The runtime that must load the result.
#[derive(Debug, Clone, Copy)]
pub struct Runtime {
    requested: Option<Rocm>,
    /// The first release with the `libamdhip64.so.N` that the file links.
    pub linked: Option<Rocm>,
    /// The newest release that the file's compilers name.
    compiled: Option<Rocm>,
}

impl Runtime {
    pub fn new(host: &Host, requested: Option<Rocm>) -> Result<Self> {
        let needed = host.elf.as_ref().map(Elf::needed).transpose()?.unwrap_or_default();
        let linked = needed.iter().find_map(|name| leading_version(name.strip_prefix(b"libamdhip64.so.")?));
        let of_bundle = |bundle: &Bundle| {
            let code = bundle.table.entries.iter().find(|entry| !entry.range.is_empty())?;
            let release = compiler(&Elf::parse(&bundle.stored[code.range.clone()]).ok()?);
            host.release(bundle.stored);
            release
        };
        let plain = host.bundles().filter(|bundle| bundle.packed.is_none());
        let compiled = plain.filter_map(of_bundle).chain(host.elf.as_ref().and_then(compiler)).max();
        Ok(Self { requested, linked: linked.map(Rocm::major), compiled })
    }

    /// Why plain bundles must stay plain, if they must.
    pub fn bars_compression(&self) -> Option<String> {
        let first = Rocm::COMPRESSION;
        let sign = match (self.requested, self.linked, self.compiled) {
            (Some(requested), ..) => {
                return (requested < first)
                    .then(|| format!("ROCm {requested} cannot read compressed bundles"));
            }
            (_, Some(linked), _) if linked > first => return None,
            (_, Some(linked), _) if linked < first.major() => format!("links libamdhip64.so.{}", linked.0),
            (.., Some(compiled)) if compiled < first => format!("was compiled by ROCm {compiled}"),
            _ => return None,
        };
        Some(format!(
            "the file {sign}, and ROCm before {first} cannot read compressed bundles; \
             pass --rocm {first} if it will only run on {first} or later"
        ))
    }

    /// The header version for a bundle of `plain_len` bytes that now has version `current`.
    /// `None` means that it must be stored plain.
    pub fn version_for(&self, current: Option<Version>, plain_len: usize) -> Option<Version> {
        match (self.requested, current) {
            (None, Some(version)) => Some(version),
            _ if self.bars_compression().is_some() => None,
            _ if widest_read(plain_len) == Version::V2 => Some(Version::V2),
            (requested, _) => (requested >= Some(Rocm::VERSION_3)).then_some(Version::V3),
        }
    }
}

/// The newest `roc-X.Y` in a file's `.comment`.
fn compiler(elf: &Elf) -> Option<Rocm> {
    let comment = elf.content_of(".comment");
    memchr::memmem::find_iter(comment, b"roc-").filter_map(|at| leading_version(&comment[at + 4..])).max()
}

fn leading_version(text: &[u8]) -> Option<Rocm> {
    let len = text.iter().take(16).take_while(|c| c.is_ascii_digit() || **c == b'.').count();
    str::from_utf8(&text[..len]).ok()?.parse().ok()
}
