//! Several outputs, of which none takes its name until all are complete.

use super::temporary::{self, Named};
use super::{Finished, Output, paths};
use crate::error::{Context, Result, fail};
use crate::sys::os;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// The descriptors that are left for the rest of the program.
const SPARE_FILES: u64 = 64;

/// Complete files that wait for their names. Dropping the batch removes them.
#[derive(Debug)]
pub struct Batch {
    /// These need no temporary name, as long as they stay open.
    open: Vec<Output>,
    most_open: usize,
    closed: Vec<Closed>,
    inputs: BTreeSet<PathBuf>,
    destinations: BTreeSet<PathBuf>,
}

/// A file that has been closed under a temporary name, as there were too many to keep open.
#[derive(Debug)]
struct Closed {
    name: Named,
    destination: PathBuf,
}

impl Batch {
    /// A batch that refuses to replace any of `inputs`.
    pub fn new<'a>(inputs: impl IntoIterator<Item = &'a Path>) -> Self {
        let limit = os::most_open_files();
        Self {
            open: Vec::new(),
            most_open: (limit.saturating_sub(SPARE_FILES) / 2) as usize,
            closed: Vec::new(),
            inputs: inputs.into_iter().map(paths::resolve).collect(),
            destinations: BTreeSet::new(),
        }
    }

    /// Adds a file for `path` that holds `bytes`.
    pub fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.add_finished(Output::holding(path, bytes)?.finish())
    }

    /// As `add`, for several threads, which then write at the same time.
    pub fn add_shared(batch: &Mutex<Self>, path: &Path, bytes: &[u8]) -> Result<()> {
        let file = Output::holding(path, bytes)?.finish();
        batch.lock().unwrap_or_else(PoisonError::into_inner).add_finished(file)
    }

    /// Adds a file that has been written already.
    pub fn add_finished(&mut self, file: Finished) -> Result<()> {
        let path = &file.0.path.clone();
        let resolved = paths::resolve(path);
        if self.inputs.contains(&resolved) {
            fail!(Request, "{} is both an input and an output", path.display());
        }
        if !self.destinations.insert(resolved) {
            fail!(Request, "two outputs would both be written as {}", path.display());
        }
        let output = file.0;
        if self.open.len() < self.most_open {
            self.open.push(output);
        } else {
            output.succeed_replaced()?;
            let name = output.draft.close(paths::folder_of(&output.destination)).in_file(path)?;
            self.closed.push(Closed { name, destination: output.destination });
        }
        Ok(())
    }

    /// Gives each file its name.
    pub fn commit(self) -> Result<()> {
        temporary::uninterrupted(|| {
            self.open.into_iter().try_for_each(Output::commit)?;
            for Closed { name, destination } in self.closed {
                name.rename(&destination).in_file(&destination)?;
            }
            Ok(())
        })
    }
}
