//! Targets, by the names that Rust, clang and GCC have for them.

use crate::{Error, Result, system};
use std::str::FromStr;

/// A machine and system to build for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target(String);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Elf,
    Coff,
    MachO,
    Wasm,
}

impl FromStr for Target {
    type Err = Error;

    /// A spelling that is not known here is taken for Rust's, and the compiler judges it.
    fn from_str(spelling: &str) -> Result<Self> {
        if spelling.is_empty() || !spelling.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(Error(format!("{spelling:?} is not a target triple, such as aarch64-linux-gnu")));
        }
        let lower = spelling.to_ascii_lowercase();
        let mut words = lower.split('-');
        let arch = match words.next().unwrap_or_default() {
            "arm64" => "aarch64",
            "amd64" | "x64" => "x86_64",
            "armv7a" if lower.contains("linux") => "armv7",
            other => other,
        };
        // A system may end in its version, as in android24 or macos11.0.
        let words: Vec<_> = words
            .map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
            .filter(|word| {
                !["unknown", "none", "pc", "w", "apple", "redhat", "suse", "alpine", "conda"].contains(word)
            })
            .collect();
        let system = match words[..] {
            ["linux"] | ["linux", "gnu"] => "unknown-linux-gnu",
            ["linux", "musl"] => "unknown-linux-musl",
            ["linux", "gnueabihf"] => "unknown-linux-gnueabihf",
            ["linux", "android"] | ["android"] => "linux-android",
            ["linux", "androideabi"] => "linux-androideabi",
            ["windows"] | ["windows", "msvc"] => "pc-windows-msvc",
            ["mingw"] | ["windows", "gnu"] => "pc-windows-gnu",
            ["darwin" | "macos" | "macosx"] => "apple-darwin",
            ["ios"] => "apple-ios",
            ["ios", "simulator"] if arch == "aarch64" => "apple-ios-sim",
            [] if arch == "wasm32" => "unknown-unknown",
            ["wasi"] => "wasip1",
            ["emscripten"] => "unknown-emscripten",
            _ => return Ok(Self(lower)),
        };
        Ok(Self(format!("{arch}-{system}")))
    }
}

impl Target {
    /// The machine that the Rust compiler runs on.
    pub fn of_rustc() -> Result<Self> {
        system::host().map(Self)
    }

    /// Rust's name for it.
    pub fn triple(&self) -> &str {
        &self.0
    }

    pub(crate) fn clang_triple(&self) -> String {
        // Apple's are the oldest systems that Rust serves, so that a linker has no newer one to warn of.
        match self.0.split_once('-').unwrap_or_default() {
            ("aarch64", "apple-darwin") => "arm64-apple-macos11".into(),
            (arch, "apple-darwin") => format!("{arch}-apple-macos10.12"),
            (arch, "apple-ios") => format!("{arch}-apple-ios10"),
            (arch, "apple-ios-sim") => format!("{arch}-apple-ios14-simulator"),
            (arch, "pc-windows-gnullvm") => format!("{arch}-pc-windows-gnu"),
            ("riscv64gc", system) => format!("riscv64-{system}"),
            _ => self.0.clone(),
        }
    }

    pub(crate) fn format(&self) -> Format {
        match &self.0 {
            triple if triple.starts_with("wasm") => Format::Wasm,
            triple if triple.contains("-windows-") => Format::Coff,
            triple if triple.contains("-apple-") => Format::MachO,
            _ => Format::Elf,
        }
    }

    /// What its objects put before the name of a C function.
    pub(crate) fn symbol_prefix(&self) -> &'static str {
        match self.format() {
            Format::MachO => "_",
            Format::Coff if self.0.starts_with("i686") => "_",
            _ => "",
        }
    }

    pub(crate) fn library_name(&self) -> &'static str {
        if self.0.ends_with("-msvc") { "kernpress.lib" } else { "libkernpress.a" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_give_rusts() {
        for (triple, spellings) in [
            ("aarch64-unknown-linux-gnu", "aarch64-linux-gnu arm64-linux aarch64-none-linux-gnu"),
            ("x86_64-unknown-linux-gnu", "x86_64-pc-linux-gnu x86_64-redhat-linux AMD64-Linux"),
            ("x86_64-unknown-linux-musl", "x86_64-alpine-linux-musl"),
            ("aarch64-linux-android", "aarch64-none-linux-android24 aarch64-linux-android21"),
            ("armv7-linux-androideabi", "armv7a-linux-androideabi21"),
            ("x86_64-pc-windows-msvc", "x64-windows x86_64-pc-windows-msvc19.33.0"),
            ("x86_64-pc-windows-gnu", "x86_64-w64-mingw32 x86_64-w64-windows-gnu"),
            ("aarch64-apple-darwin", "arm64-apple-macos11 arm64-apple-darwin23.1.0 arm64-apple-macosx14.0"),
            ("wasm32-unknown-unknown", "wasm32"),
            ("wasm32-wasip1", "wasm32-wasi"),
            ("aarch64-unknown-none", ""),
            ("x86_64-unknown-linux-gnux32", ""),
        ] {
            for spelling in spellings.split_whitespace().chain([triple]) {
                assert_eq!(spelling.parse::<Target>().unwrap().triple(), triple, "{spelling}");
            }
        }
        assert!("../x".parse::<Target>().is_err());
    }
}
