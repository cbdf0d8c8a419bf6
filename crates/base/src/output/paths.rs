//! Where an output's path leads, and whether it may be written.

use crate::error::{Context, Result, fail};
use crate::sys::os;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// The directory that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

/// One spelling for all paths to a file, even one that is still to be written.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = fs::canonicalize(path) {
        return real;
    }
    match fs::canonicalize(folder_of(path)) {
        Ok(folder) => folder.join(path.file_name().unwrap_or_default()),
        Err(_) => path.into(),
    }
}

/// Whether both paths exist and lead to one place.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    fs::canonicalize(a).is_ok_and(|a| fs::canonicalize(b).is_ok_and(|b| a == b))
}

/// Refuses an `output` that would replace one of the `inputs`.
pub fn check_apart<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    if inputs.into_iter().any(|input| is_same_file(input, output)) {
        fail!(Request, "{} is both an input and the output", output.display());
    }
    Ok(())
}

/// Creates the directories for `name` under `folder`. Neither the name nor a link may lead out of it.
pub fn make_room(folder: &Path, name: impl AsRef<Path>) -> Result<PathBuf> {
    let mut path = folder.to_path_buf();
    for part in name.as_ref().components() {
        fs::create_dir_all(&path).in_file(&path)?;
        path.push(part);
        if !matches!(part, Component::Normal(name) if os::is_ordinary_name(name)) || path.is_symlink() {
            fail!(Unsupported, "the name leads out of the output directory, or through a symbolic link");
        }
    }
    Ok(path)
}
