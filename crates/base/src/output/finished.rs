//! An output that can no longer be written, and so can be read back through a memory map.

use super::{Attributes, Likeness, Loss, Output};
use crate::error::{Context, Result};
use crate::sys::map::Mapped;

/// A complete temporary file that waits for its name. Dropping it removes it.
#[derive(Debug)]
pub struct Finished(pub(super) Output);

impl Output {
    /// Ends the writing.
    pub fn finish(self) -> Finished {
        Finished(self)
    }
}

impl Finished {
    /// Its content, which stays readable after it has been committed or dropped.
    #[allow(unsafe_code)]
    pub fn map(&self) -> Result<Mapped> {
        // SAFETY: this holds the only open handle to the file, and has no way to write to it.
        unsafe { Mapped::new(self.0.file()) }
    }

    /// Waits until the content is on disk.
    pub fn sync(&self) -> Result<()> {
        self.0.sync()
    }

    /// Gives the file its name. It takes over the attributes of a file that it replaces, where it may.
    pub fn commit(self) -> Result<()> {
        self.0.commit()
    }

    /// How many names the replaced file has, if there is one.
    pub fn replaced_names(&self) -> Option<u64> {
        self.0.replaced.as_ref().map(Attributes::names)
    }

    /// Makes it a version of the file that has `source`'s attributes. Returns what could not be carried over.
    pub fn take_attributes(&self, source: &Attributes, likeness: Likeness) -> Result<Vec<Loss>> {
        source.pass_on(self.0.file(), likeness, self.0.replaced.as_ref()).in_file(&self.0.path)
    }

    /// Gives the file its name, with the attributes that it has now.
    pub fn commit_as_it_is(self) -> Result<()> {
        let Output { draft, path, destination, .. } = self.0;
        draft.name(&destination).in_file(&path)
    }
}
