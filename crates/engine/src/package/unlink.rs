//! Removes files from a directory on disk. That cannot be undone, so it is checked first, and each failure is told.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sys::os;
use std::fs;
use std::io::ErrorKind::{DirectoryNotEmpty, NotFound};
use std::path::{Path, PathBuf};

/// An entry that was to be removed, and is still there.
#[derive(Debug)]
pub struct NotRemoved {
    pub name: PathBuf,
    pub error: Error,
}

fn failure(path: &Path, cause: &str, error: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, format_args!("{cause}: {error}")).with_source(error).in_file(path)
}

/// Fails if the system can tell beforehand that one of the `names` under `root` will not go.
pub fn check<'a>(root: &Path, names: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    for path in names.into_iter().map(|name| root.join(name)) {
        match os::check_removable(&path) {
            Err(error) if error.kind() != NotFound => {
                return Err(failure(&path, "it cannot be deleted, so no file was changed", error));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Removes each of the `names` under `root` that can be. A directory must come after what is in it, and stays if it has
/// other files.
pub fn remove<'a>(root: &Path, names: impl IntoIterator<Item = &'a PathBuf>) -> Vec<NotRemoved> {
    let mut left = Vec::new();
    for name in names {
        let path = root.join(name);
        let is_directory = fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.is_dir());
        let result = if is_directory { fs::remove_dir(&path) } else { fs::remove_file(&path) };
        if let Err(error) = result
            && !matches!(error.kind(), NotFound | DirectoryNotEmpty)
        {
            left.push(NotRemoved { name: name.clone(), error: failure(&path, "it was not deleted", error) });
        }
    }
    left
}
