//! The source files of the loader, and the manifests that make a workspace of them.

use crate::system::{self, at};
use crate::{Error, Result};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

pub const HEADER: &str = "crates/capi/include/kernpress.h";
pub const DECODER: &str = "crates/capi/zstd/decoder.c";

/// The directories of the repository that the loader is built from.
const DIRECTORIES: [&str; 5] =
    ["crates/capi/include", "crates/capi/src", "crates/capi/zstd", "crates/format/src", "crates/loader/src"];

const MANIFESTS: [(&str, &str); 5] = [
    ("Cargo.toml", include_str!("../manifests/workspace.toml")),
    ("crates/capi/Cargo.toml", include_str!("../manifests/capi.toml")),
    ("crates/capi/zstd/Cargo.toml", include_str!("../manifests/zstd.toml")),
    ("crates/format/Cargo.toml", include_str!("../manifests/format.toml")),
    ("crates/loader/Cargo.toml", include_str!("../manifests/loader.toml")),
];

/// A test keeps its versions those of the repository's own lock file, so that one set of vendored crates builds both.
const LOCK: &str = include_str!("../manifests/loader.lock");

/// Source files, by their paths in the repository.
#[derive(Default)]
pub struct Sources(BTreeMap<PathBuf, Vec<u8>>);

impl Sources {
    /// Reads them from a copy of the repository.
    pub fn from_checkout(root: &Path) -> Result<Self> {
        let mut sources = Self::default();
        for directory in DIRECTORIES {
            sources.read(root, directory.as_ref())?;
        }
        Ok(sources)
    }

    /// Adds one file, such as `crates/loader/src/lib.rs`.
    pub fn add(&mut self, name: PathBuf, bytes: Vec<u8>) {
        self.0.insert(name, bytes);
    }

    fn read(&mut self, root: &Path, directory: &Path) -> Result<()> {
        for path in system::list(&root.join(directory))? {
            let file_name = path.file_name().unwrap_or_default();
            // Editors keep hidden files beside the sources.
            if file_name.as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if path.is_dir() {
                self.read(root, &directory.join(file_name))?;
            } else {
                self.add(directory.join(file_name), fs::read(&path).map_err(at(&path))?);
            }
        }
        Ok(())
    }

    pub(crate) fn text(&self, name: &str) -> Result<&str> {
        let text = self.0.get(Path::new(name)).and_then(|bytes| str::from_utf8(bytes).ok());
        text.ok_or_else(|| Error(format!("the loader's sources lack the text file {name}")))
    }

    /// The functions of ours that one of the C files declares or defines.
    pub(crate) fn functions_in(&self, name: &str) -> Result<Vec<&str>> {
        let before_brackets = self.text(name)?.lines().filter_map(|line| line.split_once('('));
        let names = before_brackets.filter_map(|(start, _)| start.rsplit([' ', '*']).next());
        Ok(names.filter(|name| name.starts_with("kernpress_")).collect())
    }

    /// Writes them as a Cargo workspace.
    pub(crate) fn write(&self, root: &Path) -> Result<()> {
        for (name, bytes) in &self.0 {
            system::write(&root.join(name), bytes)?;
        }
        for (name, text) in MANIFESTS {
            system::write(&root.join(name), text.replace("@VERSION@", env!("CARGO_PKG_VERSION")))?;
        }
        system::write(&root.join("Cargo.lock"), LOCK)
    }
}
