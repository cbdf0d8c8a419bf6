//! The choices for preparing source.

use super::language::{Language, SourceExtension};
use kernpress_base::kernel::kind::identify;
use kernpress_loader::Kind;
use std::path::{Path, PathBuf};

/// How to prepare source files, which are known by their extensions.
/// Either step also drops a byte-order mark, turns UTF-16 into UTF-8, and turns line ends into `\n`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SourceOptions {
    /// Replace each `#include` by the file that it names.
    pub inline_includes: bool,
    /// Where to look for includes, after the including file's own directory.
    pub include_folders: Vec<PathBuf>,
    /// Drop comments and blank lines.
    pub strip_comments: bool,
    /// The extensions of further source files.
    pub extensions: Vec<SourceExtension>,
}

impl SourceOptions {
    /// Whether a step is asked for, and passes over this file although it is text.
    #[doc(hidden)]
    pub fn passes_over(&self, path: &Path, content: &[u8]) -> bool {
        (self.inline_includes || self.strip_comments)
            && Language::of(path, &self.extensions).is_none()
            && identify(content).kind == Kind::Text
    }
}
