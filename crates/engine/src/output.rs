//! An output file that takes its name only once it is complete.

use crate::error::{Context, fail};
use crate::sys::map::{CHUNK, Mapped};
use crate::{Result, Work};
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Component, Path, PathBuf};
use tempfile::{Builder, NamedTempFile, TempPath};

/// A temporary file beside its destination. Dropping it removes it.
#[derive(Debug)]
pub struct Output {
    file: NamedTempFile,
    /// The path as the user gave it.
    path: PathBuf,
    /// The path with symbolic links followed, so that a link stays a link.
    destination: PathBuf,
    replaced: Option<Metadata>,
}

impl Output {
    /// Starts a file for `path`. A new file gets `mode` less the umask; a replaced one keeps its own.
    pub fn create(path: &Path, mode: u32) -> Result<Self> {
        let create = || {
            let (destination, replaced) = match fs::metadata(path) {
                Ok(old) if old.is_file() => (fs::canonicalize(path)?, Some(old)),
                Ok(_) => fail!(Request, "the output exists and is not a regular file"),
                Err(_) if path.is_symlink() => {
                    fail!(Request, "the output is a symbolic link that leads nowhere")
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => (path.into(), None),
                Err(error) => return Err(error.into()),
            };
            let folder = destination.parent().unwrap_or(Path::new("."));
            // An error is the folder's own, if it has one, and does not show the temporary name.
            let mode = if replaced.is_some() { 0o600 } else { mode & 0o777 };
            let file = Builder::new()
                .prefix(".kernpress-")
                .permissions(Permissions::from_mode(mode))
                .tempfile_in(folder);
            let file = file.map_err(|error| {
                fs::metadata(folder.join(".")).err().unwrap_or_else(|| error.kind().into())
            })?;
            Ok(Self { file, path: path.into(), destination, replaced })
        };
        create().in_file(path)
    }

    /// A file for `path` that holds `bytes`.
    pub fn holding(path: &Path, bytes: &[u8]) -> Result<Self> {
        let output = Self::create(path, 0o666)?;
        output.write_at(0, bytes).map(|()| output)
    }

    /// A copy of the file `from`, for `path`, on disk.
    pub(crate) fn copy_of(from: &Path, path: &Path, work: &Work) -> Result<Self> {
        let (map, output) = (Mapped::open(from)?, Self::create(path, fs::metadata(from)?.mode())?);
        output.copy_at(0, &map, work, |chunk| map.release(chunk))?;
        output.sync().map(|()| output)
    }

    /// Writes `bytes` at `offset` a chunk at a time, and passes each chunk to `done`.
    pub(crate) fn copy_at(&self, offset: u64, bytes: &[u8], work: &Work, done: impl Fn(&[u8])) -> Result<()> {
        for (at, chunk) in (offset..).step_by(CHUNK).zip(bytes.chunks(CHUNK)) {
            work.progress.check()?;
            self.write_at(at, chunk)?;
            done(chunk);
        }
        Ok(())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Starts a file in the temporary folder that is never to be committed.
    pub fn scratch() -> Result<Self> {
        let file = Builder::new().prefix(".kernpress-").tempfile()?;
        Ok(Self { path: file.path().into(), destination: PathBuf::new(), file, replaced: None })
    }

    /// The temporary file, for reading it back.
    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// How many other names the replaced file has. They will keep the old content.
    pub fn other_links(&self) -> u64 {
        self.replaced.as_ref().map_or(0, |old| old.nlink().saturating_sub(1))
    }

    /// Writes `bytes` at `offset`.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file().write_all_at(bytes, offset).in_file(&self.path)
    }

    /// Cuts the file, or extends it with zeros.
    pub fn set_len(&self, len: u64) -> Result<()> {
        self.file().set_len(len).in_file(&self.path)
    }

    /// Waits until the content is on disk.
    pub fn sync(&self) -> Result<()> {
        self.file().sync_data().in_file(&self.path)
    }

    /// Gives the file its name.
    pub fn commit(self) -> Result<()> {
        self.close()?.commit()
    }

    /// Closes the file, which then only waits for its name.
    pub fn close(self) -> Result<Closed> {
        if let Some(old) = &self.replaced {
            // Only a privileged user may give a file away. Anyone else comes to own it, and must
            // not lend their own rights through a set-ID bit.
            let same_owner = fchown(self.file(), Some(old.uid()), Some(old.gid())).is_ok();
            let mode = old.mode() & if same_owner { 0o7777 } else { 0o777 };
            self.file().set_permissions(Permissions::from_mode(mode)).in_file(&self.path)?;
        }
        Ok(Closed { file: self.file.into_temp_path(), destination: self.destination })
    }
}

/// A complete temporary file. Dropping it removes it.
#[derive(Debug)]
pub struct Closed {
    file: TempPath,
    destination: PathBuf,
}

impl Closed {
    /// Gives the file its name.
    pub fn commit(self) -> Result<()> {
        self.file.persist(&self.destination).map_err(|error| error.error).in_file(&self.destination)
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

/// Creates the folders for `name` under `folder`. Neither the name nor a link may lead out of it.
pub fn make_room(folder: &Path, name: &str) -> Result<PathBuf> {
    let mut path = folder.to_path_buf();
    for part in Path::new(name).components() {
        fs::create_dir_all(&path).in_file(&path)?;
        path.push(part);
        if !matches!(part, Component::Normal(_)) || path.is_symlink() {
            fail!(Unsupported, "the name leads out of the output folder, or through a symbolic link");
        }
    }
    Ok(path)
}
