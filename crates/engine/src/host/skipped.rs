//! The files that were not opened, as reports name them.

use crate::base::error::lossy;
use crate::host::file_kind::{Unread, recipe};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// How many skipped files of one kind a warning names.
const MOST_NAMED: usize = 3;

/// A file, or a part of one, that may hold device code and was not opened.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Its path in the package, directory or static library. It is empty for the input itself.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// What it is, such as "a Mach-O file".
    pub what: &'static str,
}

impl Skipped {
    pub(crate) fn new(path: impl Into<PathBuf>, what: Unread) -> Self {
        Self { path: path.into(), what: what.describe() }
    }

    /// The same file, seen from the package in which its holder has `name`.
    pub(crate) fn under(&self, name: &Path) -> Self {
        let path = if self.path == Path::new("") { name.into() } else { name.join(&self.path) };
        Self { path, what: self.what }
    }

    /// One warning for each kind of file, which names the first few.
    #[doc(hidden)]
    pub fn warnings(all: &[Self]) -> Vec<String> {
        let mut by_kind = BTreeMap::<&str, Vec<&Path>>::new();
        for skipped in all {
            by_kind.entry(skipped.what).or_default().push(&skipped.path);
        }
        let mut warnings = Vec::new();
        for (what, paths) in by_kind {
            let names =
                Vec::from_iter(paths.iter().take(MOST_NAMED).map(|path| path.to_string_lossy())).join(", ");
            let warning = match paths.len() {
                1 if names.is_empty() => format!("not looked into, as it is {what}"),
                1 => format!("{names}: not opened, as it is {what}"),
                ..=MOST_NAMED => format!("{names}: not opened, as each is {what}"),
                count => format!("{names} and {} more: not opened, as each is {what}", count - MOST_NAMED),
            };
            warnings.push(warning + &recipe(what));
        }
        warnings
    }
}
