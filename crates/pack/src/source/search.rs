//! Finds the file that an include names.

use kernpress_base::error::Result;
use kernpress_base::sys::os::{self, Identity};
use std::fs;
use std::path::{Path, PathBuf};

/// Tells one file from another as a compiler does, so that links to a header are the same header.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileId {
    Identity(Identity),
    RealPath(PathBuf),
}

impl FileId {
    pub fn of(path: &Path) -> Result<Self> {
        Ok(match os::identity(&fs::metadata(path)?) {
            Some(identity) => Self::Identity(identity),
            None => Self::RealPath(fs::canonicalize(path)?),
        })
    }
}

/// What the argument of an include leads to.
pub enum Found {
    File(PathBuf),
    /// A `<name>` that no directory has. The compiler that runs later has headers of its own, as Metal's and NVRTC do.
    CompilersOwn,
    /// A `"name"` that no directory has.
    Missing,
    /// The name comes from a macro.
    Computed,
}

/// Looks for the file that `argument` names. A quoted name is first tried in `own_directory`.
pub fn find(argument: &str, own_directory: Option<&Path>, directories: &[PathBuf]) -> Found {
    let (name, first, absent) = match (between(argument, '"', '"'), between(argument, '<', '>')) {
        (Some(name), _) => (name, own_directory, Found::Missing),
        (_, Some(name)) => (name, None, Found::CompilersOwn),
        _ => return Found::Computed,
    };
    // Source that was written on Windows may have backslashes.
    let name = name.replace('\\', "/");
    let directories = first.into_iter().chain(directories.iter().map(PathBuf::as_path));
    directories.map(|directory| directory.join(&name)).find(|path| path.is_file()).map_or(absent, Found::File)
}

/// What lies between the `open` that starts `text` and the next `close`.
fn between(text: &str, open: char, close: char) -> Option<&str> {
    let (inside, _) = text.strip_prefix(open)?.split_once(close)?;
    Some(inside)
}
