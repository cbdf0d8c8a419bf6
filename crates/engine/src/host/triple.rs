//! Names the processor and the system that an object file is written for.

use crate::base::error::{Error, Result, fail};
use object::{Architecture, BinaryFormat};
use std::str::FromStr;

/// The processor and object format of a host, from a triple such as `x86_64-unknown-linux-gnu`,
/// `aarch64-linux-android`, `x86_64-pc-windows-msvc` or `arm64-apple-darwin`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HostTriple {
    pub(crate) format: BinaryFormat,
    pub(crate) architecture: Architecture,
}

impl FromStr for HostTriple {
    type Err = Error;
    fn from_str(triple: &str) -> Result<Self> {
        let lower = triple.trim().to_ascii_lowercase();
        let (arch, system) = lower.split_once('-').unwrap_or((&lower, ""));
        let architecture = match arch {
            "x86_64" | "amd64" => Architecture::X86_64,
            "aarch64" | "arm64" => Architecture::Aarch64,
            _ => fail!(Request, "{triple:?} is not a triple for x86_64 or aarch64"),
        };
        let has = |names: &[&str]| names.iter().any(|name| system.contains(name));
        let format = if has(&["windows", "msvc", "mingw"]) {
            BinaryFormat::Coff
        } else if has(&["apple", "darwin", "macos"]) {
            BinaryFormat::MachO
        } else if has(&["linux", "android", "bsd", "elf"]) {
            BinaryFormat::Elf
        } else {
            fail!(Request, "{triple:?} names no known system, such as linux, windows or darwin")
        };
        Ok(Self { format, architecture })
    }
}

impl HostTriple {
    /// The host that an object file is for, if it is x86-64 or AArch64.
    pub(crate) fn of_object(bytes: &[u8]) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        match object::Object::architecture(&file) {
            architecture @ (Architecture::X86_64 | Architecture::Aarch64) => {
                Some(Self { format: file.format(), architecture })
            }
            _ => None,
        }
    }

    /// The triple as clang writes it into a bundle.
    pub(crate) fn canonical(self) -> String {
        let arch = if self.architecture == Architecture::X86_64 { "x86_64" } else { "aarch64" };
        let system = if self.format == BinaryFormat::Coff { "pc-windows-msvc" } else { "unknown-linux-gnu" };
        format!("{arch}-{system}")
    }
}
