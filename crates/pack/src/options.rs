//! The choices for packing.

use crate::source::SourceOptions;
use kernpress_base::codec::Level;
use kernpress_base::glob::Glob;
use kernpress_base::work::Work;
use std::path::{Path, PathBuf};

/// The choices for `pack` and `build_archive`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PackOptions {
    /// How hard to compress. The default is 19.
    pub level: Level,
    /// Content smaller than this is stored uncompressed, so that reading it decodes nothing.
    pub threshold: usize,
    /// How to prepare source files. By default they are stored as they are.
    pub source: SourceOptions,
    /// Names each input by its path under this directory, which must hold them all.
    pub base: Option<PathBuf>,
    /// Further inputs, each after the name that it gets. A directory's files are named from below that name.
    pub entries: Vec<(String, PathBuf)>,
    /// Leaves out the files and directories whose names in the archive match. They can still be included.
    pub exclude: Vec<Glob>,
    /// Threads, progress and cancellation.
    pub work: Work,
}

impl Default for PackOptions {
    fn default() -> Self {
        Self {
            level: Level::ARCHIVE,
            threshold: 0,
            source: SourceOptions::default(),
            base: None,
            entries: Vec::new(),
            exclude: Vec::new(),
            work: Work::default(),
        }
    }
}

impl PackOptions {
    /// Whether the entry or directory called `name` is left out. The top of the archive has no name, and never is.
    #[doc(hidden)]
    pub fn excludes(&self, name: &Path) -> bool {
        name != "" && Glob::any_matches(&self.exclude, name)
    }
}
