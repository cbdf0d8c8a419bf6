//! Output files, which take their names only once they are complete.

mod attributes;
mod batch;
mod finished;
pub mod mirror;
mod paths;
mod stamp;
pub mod temporary;

pub use attributes::{Attributes, Likeness, Loss};
pub use batch::Batch;
pub use finished::Finished;
pub use paths::{check_apart, is_same_file, make_room, resolve};
pub use stamp::Stamp;

use crate::error::{Context, Result, fail};
use crate::sys::map::{CHUNK, Mapped};
use crate::sys::os;
use crate::work::Work;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use temporary::Draft;

/// Begins a new output.
pub type Start<'a> = &'a (dyn Fn() -> Result<Output> + Sync);

/// A temporary file beside its destination. Dropping it removes it.
#[derive(Debug)]
pub struct Output {
    draft: Draft,
    /// What errors call it: the path as the user gave it.
    path: PathBuf,
    /// The path with symbolic links followed, so that a link stays a link.
    destination: PathBuf,
    replaced: Option<Attributes>,
}

impl Output {
    /// Starts a file for `path`. A new file gets `mode` less the umask; a replaced one keeps its own.
    pub fn create(path: &Path, mode: u32) -> Result<Self> {
        let create = || {
            let mut destination = path.to_path_buf();
            let mut replaced = None;
            match fs::metadata(path) {
                Ok(old) if old.is_file() => {
                    destination = fs::canonicalize(path)?;
                    replaced = Some(Attributes::of(path)?);
                }
                Ok(_) => fail!(Request, "the output exists and is not a regular file"),
                Err(_) if path.is_symlink() => {
                    fail!(Request, "the output is a symbolic link that leads nowhere")
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error.into()),
            }
            // The replaced file may be private, so its successor is too until it gets that one's mode.
            let mode = if replaced.is_some() { 0o600 } else { mode & 0o777 };
            let draft = Draft::create(paths::folder_of(&destination), mode)?;
            Ok(Self { draft, path: path.into(), destination, replaced })
        };
        create().in_file(path)
    }

    /// Starts a file in the temporary directory that is never to be committed.
    pub fn scratch() -> Result<Self> {
        let path = temporary::folder_label();
        let draft = Draft::scratch().in_file(&path)?;
        Ok(Self { draft, path, destination: PathBuf::new(), replaced: None })
    }

    /// A file for `path` that holds `bytes`.
    pub fn holding(path: &Path, bytes: &[u8]) -> Result<Self> {
        let output = Self::create(path, 0o666)?;
        output.write_at(0, bytes)?;
        Ok(output)
    }

    /// A copy of the file `from`, for `path`, on disk.
    pub fn copy_of(from: &Path, path: &Path, mode: u32, work: &Work) -> Result<Finished> {
        let map = Mapped::open(from)?;
        let output = Self::create(path, mode)?;
        output.copy_at(0, &map, work, |chunk| map.release(chunk))?;
        output.sync()?;
        Ok(output.finish())
    }

    /// Writes `bytes` at `offset` a chunk at a time, and passes each chunk to `done`.
    pub fn copy_at(&self, offset: u64, bytes: &[u8], work: &Work, done: impl Fn(&[u8])) -> Result<()> {
        for (at, chunk) in (offset..).step_by(CHUNK).zip(bytes.chunks(CHUNK)) {
            work.progress.check()?;
            self.write_at(at, chunk)?;
            done(chunk);
        }
        Ok(())
    }

    fn file(&self) -> &File {
        self.draft.file()
    }

    /// Writes `bytes` at `offset`.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        os::write_at(self.file(), offset, bytes).in_file(&self.path)
    }

    /// Reads back `len` bytes at `offset`.
    pub fn read_at(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        os::read_at(self.file(), offset, &mut bytes).in_file(&self.path)?;
        Ok(bytes)
    }

    /// Cuts the file, or extends it with zeros.
    pub fn set_len(&self, len: u64) -> Result<()> {
        self.file().set_len(len).in_file(&self.path)
    }

    /// Waits until the content is on disk. A scratch file has no destination, and need not get there.
    pub fn sync(&self) -> Result<()> {
        if self.destination == Path::new("") {
            return Ok(());
        }
        self.file().sync_data().in_file(&self.path)
    }

    /// Gives the file its name. It takes over the attributes of a file that it replaces, where it may.
    pub fn commit(self) -> Result<()> {
        self.succeed_replaced()?;
        self.draft.name(&self.destination).in_file(&self.path)
    }

    fn succeed_replaced(&self) -> Result<()> {
        if let Some(replaced) = &self.replaced {
            replaced.pass_on(self.file(), Likeness::Successor, None).in_file(&self.path)?;
        }
        Ok(())
    }
}
