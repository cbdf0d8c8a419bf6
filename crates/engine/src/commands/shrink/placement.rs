//! Takes one file or package from its input path to its output path.

use super::job::Job;
use super::{ShrinkOptions, package};
use crate::base::error::{Context, Result};
use crate::base::output::{Attributes, Finished, Likeness, Loss, Output, Stamp, is_same_file};
use crate::package::Node;
use crate::plan::file::{Extent, Shrunk};
use crate::report::findings::Findings;
use crate::report::notes::Note;
use crate::report::reason::Reason;
use std::path::Path;

/// Whether a file was named by the user, or found in a directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Named,
    Member,
}

/// An input as it was before it was opened, and where its result goes.
#[derive(Debug)]
pub struct Placement<'a> {
    input: &'a Path,
    destination: &'a Path,
    options: &'a ShrinkOptions,
    origin: Origin,
    /// How many of the input's hard links the caller will point at the result, its own name included.
    names: u64,
    attributes: Attributes,
    pub stamp: Stamp,
}

impl<'a> Placement<'a> {
    /// Call this before the input is opened, so that no change to it goes unnoticed.
    pub fn new(
        input: &'a Path,
        destination: &'a Path,
        options: &'a ShrinkOptions,
        origin: Origin,
        names: u64,
    ) -> Result<Self> {
        let attributes = Attributes::of(input).in_file(input)?;
        let stamp = Stamp::of(&attributes.metadata);
        Ok(Self { input, destination, options, origin, names, attributes, stamp })
    }

    /// Shrinks `node`, which was opened from the input.
    pub fn shrink(&self, node: Node, job: &Job) -> Result<Findings> {
        let options = self.options;
        let start = || {
            if options.dry_run {
                Output::scratch()
            } else {
                Output::create(self.destination, self.attributes.mode())
            }
        };
        let result = package::shrink(&node, Extent::All, job, &start);
        // Windows replaces no file that is mapped.
        drop(node);
        // A file that is being rewritten looks damaged, and that is not the cause to name.
        self.stamp.check(self.input)?;
        let Shrunk { output, mut findings, is_required } = result?;
        if let Some(output) = output {
            let losses = self.pass_attributes(&output, false)?;
            let Some(reason) = self.obstacle(&losses) else {
                if self.attributes.is_signed() {
                    findings.notes.push(Note::SignatureDropped);
                }
                if !options.dry_run {
                    findings.notes.extend(self.commit(output, losses)?);
                }
                return Ok(findings);
            };
            findings = findings.refused(reason, is_required)?;
        }
        findings.notes.extend(self.copy()?);
        Ok(findings)
    }

    /// Why a result that lacks these attributes must not take the input's place.
    fn obstacle(&self, losses: &[Loss]) -> Option<Reason> {
        if self.attributes.is_signed() && !self.options.drop_signature {
            return Some(Reason::Signed);
        }
        let needed = losses.iter().find(|loss| self.attributes.cannot_spare(loss, self.likeness(false)));
        needed.map(|loss| Reason::CannotKeep(loss.noun()))
    }

    /// Makes the output the same as the input.
    pub fn copy(&self) -> Result<Vec<Note>> {
        if self.options.dry_run || is_same_file(self.input, self.destination) {
            return Ok(Vec::new());
        }
        let mode = self.attributes.mode();
        let output = Output::copy_of(self.input, self.destination, mode, &self.options.work)?;
        let losses = self.pass_attributes(&output, true)?;
        self.commit(output, losses)
    }

    fn likeness(&self, same_content: bool) -> Likeness {
        match self.origin {
            _ if is_same_file(self.input, self.destination) => Likeness::Successor,
            Origin::Member => Likeness::Mirror { same_content },
            Origin::Named => Likeness::Copy { same_content },
        }
    }

    /// Gives `output` the input's attributes, and returns those that it could not get.
    fn pass_attributes(&self, output: &Finished, same_content: bool) -> Result<Vec<Loss>> {
        // A dry run's file may lie on another file system, so it is asked only about what would stop a real run.
        if self.options.dry_run && !self.attributes.has_privileges() {
            return Ok(Vec::new());
        }
        output.take_attributes(&self.attributes, self.likeness(same_content))
    }

    fn commit(&self, output: Finished, losses: Vec<Loss>) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        let other_names = output.replaced_names().unwrap_or(0).saturating_sub(self.names);
        if other_names > 0 {
            notes.push(Note::HardLinks(other_names));
        }
        self.options.work.progress.check()?;
        self.stamp.check(self.input)?;
        output.commit_as_it_is()?;
        notes.extend(losses.into_iter().map(Note::Lost));
        Ok(notes)
    }
}
