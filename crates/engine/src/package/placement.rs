//! Takes one file or package from its input path to its output path.

use super::format::{NewFile, Replacement};
use crate::base::error::{Context, Result};
use crate::base::output::{Attributes, Finished, Likeness, Loss, Output, Stamp, is_same_file};
use crate::base::work::Work;
use crate::report::notes::Note;
use crate::report::reason::Reason;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An input as it was before it was opened, and where its result goes.
#[derive(Debug)]
pub struct Placement {
    input: PathBuf,
    pub output: PathBuf,
    dry_run: bool,
    work: Work,
    /// For a file in a directory, how many of its hard links will be pointed at the result, its own name included.
    names_in_directory: Option<u64>,
    attributes: Attributes,
    pub stamp: Stamp,
}

impl Placement {
    /// Call this before the input is opened, so that no change to it goes unnoticed.
    pub fn new(input: &Path, output: &Path, dry_run: bool, work: &Work) -> Result<Self> {
        let attributes = Attributes::of(input).in_file(input)?;
        let stamp = Stamp::of(&attributes.metadata);
        let (input, output, work) = (input.into(), output.into(), work.clone());
        Ok(Self { input, output, dry_run, work, names_in_directory: None, attributes, stamp })
    }

    /// The same for a file that has so many `names` in a directory.
    pub(super) fn in_directory(self, names: usize) -> Self {
        Self { names_in_directory: Some(names as u64), ..self }
    }

    pub fn is_signed(&self) -> bool {
        self.attributes.is_signed()
    }

    pub fn check_unchanged(&self) -> Result<()> {
        self.stamp.check(&self.input)
    }

    /// Begins the result.
    pub fn start(&self) -> Result<Output> {
        if self.dry_run { Output::scratch() } else { Output::create(&self.output, self.attributes.mode()) }
    }

    /// Gives the result the input's attributes. Windows replaces no file that is mapped, so the input must be closed
    /// before the replacement is applied.
    pub fn prepare(self: Arc<Self>, new: NewFile) -> Result<Replacement<'static>> {
        let losses = self.pass_attributes(&new.file, false)?;
        let needed = losses.iter().find(|loss| self.attributes.cannot_spare(loss, self.likeness(false)));
        let obstacle = needed.map(|loss| Reason::CannotKeep(loss.noun()));
        let apply = move || if self.dry_run { Ok(Vec::new()) } else { self.commit(new.file, losses) };
        Ok(Replacement { stored: None, obstacle, apply: Box::new(apply) })
    }

    /// Makes the output the same as the input.
    pub fn copy(&self) -> Result<Vec<Note>> {
        if self.dry_run || is_same_file(&self.input, &self.output) {
            return Ok(Vec::new());
        }
        let output = Output::copy_of(&self.input, &self.output, self.attributes.mode(), &self.work)?;
        let losses = self.pass_attributes(&output, true)?;
        self.commit(output, losses)
    }

    fn likeness(&self, same_content: bool) -> Likeness {
        if is_same_file(&self.input, &self.output) {
            Likeness::Successor
        } else if self.names_in_directory.is_some() {
            Likeness::Mirror { same_content }
        } else {
            Likeness::Copy { same_content }
        }
    }

    /// Gives `output` the input's attributes, and returns those that it could not get.
    fn pass_attributes(&self, output: &Finished, same_content: bool) -> Result<Vec<Loss>> {
        // A dry run's file may lie on another file system, so it is asked only about what would stop a real run.
        if self.dry_run && !self.attributes.has_privileges() {
            return Ok(Vec::new());
        }
        output.take_attributes(&self.attributes, self.likeness(same_content))
    }

    fn commit(&self, output: Finished, losses: Vec<Loss>) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        let other_names =
            output.replaced_names().unwrap_or(0).saturating_sub(self.names_in_directory.unwrap_or(1));
        if other_names > 0 {
            notes.push(Note::HardLinks(other_names));
        }
        self.work.progress.check()?;
        self.check_unchanged()?;
        output.commit_as_it_is()?;
        notes.extend(losses.into_iter().map(Note::Lost));
        Ok(notes)
    }
}
