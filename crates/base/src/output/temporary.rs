//! Temporary files. They have no name where the system allows, so that even SIGKILL leaves nothing.
//! The names that are needed are listed here, for a signal's clean-up to remove.

use crate::sys::os;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Every temporary name. It is locked while a name is made or changed.
static NAMES: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// Locked while several files that belong together take their names.
static NAMING_SEVERAL: Mutex<()> = Mutex::new(());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every temporary name, and lets no file take a name until `end` has returned.
pub fn remove_all_then(end: impl FnOnce()) {
    let _several = lock(&NAMING_SEVERAL);
    let names = lock(&NAMES);
    names.iter().for_each(|path| remove(path));
    end();
}

/// Keeps a signal's clean-up waiting until `name_all` is done.
pub fn uninterrupted<T>(name_all: impl FnOnce() -> T) -> T {
    let _several = lock(&NAMING_SEVERAL);
    name_all()
}

/// What errors call the system's temporary directory.
pub fn folder_label() -> PathBuf {
    format!("the temporary directory {} (set by TMPDIR)", std::env::temp_dir().display()).into()
}

/// Nothing more can be done about a name that will not go.
fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// A file, link or directory under a temporary name. Dropping it removes it.
#[derive(Debug)]
pub struct Named(PathBuf);

impl Named {
    /// Has `make` create something at an unused name in `folder`.
    pub fn make<T>(folder: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(Self, T)> {
        let mut names = lock(&NAMES);
        let (made, path) = tempfile::Builder::new().prefix(".kernpress-").make_in(folder, make)?.keep()?;
        names.insert(path.clone());
        Ok((Self(path), made))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Puts it at `destination` in one step, in place of what is there.
    pub fn rename(self, destination: &Path) -> io::Result<()> {
        let _names = lock(&NAMES);
        // If both names are links to one file, this does nothing, and dropping removes ours.
        fs::rename(&self.0, destination)
    }
}

impl Drop for Named {
    fn drop(&mut self) {
        let mut names = lock(&NAMES);
        remove(&self.0);
        names.remove(&self.0);
    }
}

/// An open file that does not have its final name yet.
#[derive(Debug)]
pub(super) struct Draft {
    file: File,
    name: Option<Named>,
}

impl Draft {
    pub fn create(folder: &Path, mode: u32) -> io::Result<Self> {
        if let Some(file) = os::create_unnamed(folder, mode) {
            return Ok(Self { file, name: None });
        }
        // Whatever else has made that fail shows here too.
        let (name, file) = Named::make(folder, |path| os::new_file(mode).create_new(true).open(path))?;
        Ok(Self { file, name: Some(name) })
    }

    /// A file that can never get a name, and that the system removes once it is neither open nor mapped.
    pub fn scratch() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, name: None })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    fn link(&self, path: &Path) -> io::Result<()> {
        os::link_unnamed(&self.file, path)
    }

    /// Closes the file, for which it needs a temporary name in `folder`.
    pub fn close(mut self, folder: &Path) -> io::Result<Named> {
        match self.name.take() {
            Some(name) => Ok(name),
            None => Ok(Named::make(folder, |path| self.link(path))?.0),
        }
    }

    /// Puts the file at `destination` in one step, in place of what is there.
    pub fn name(self, destination: &Path) -> io::Result<()> {
        if self.name.is_none() {
            let _names = lock(&NAMES);
            match self.link(destination) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                linked => return linked,
            }
        }
        self.close(super::paths::folder_of(destination))?.rename(destination)
    }
}
