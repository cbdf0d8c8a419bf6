//! Shrinks a folder in place or into a copy, keeping its links.

use super::ShrinkOptions;
use super::deletion::Deletion;
use super::job::Job;
use super::placement::{Origin, Placement};
use super::summary::Summary;
use crate::base::error::{Context, Error, ErrorKind, Result, fail};
use crate::base::output::{is_same_file, mirror, temporary};
use crate::base::work::Work;
use crate::host::file_kind::{FileKind, Unread};
use crate::package::removal::Removal;
use crate::package::{Content, Found, Member, Node, walk};
use crate::report::findings::Findings;
use crate::report::notes::Note;
use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind::{DirectoryNotEmpty, NotFound};
use std::path::{Path, PathBuf};

/// What became of one file.
enum Handled {
    Shrunk(Box<Findings>),
    Unread(Unread),
    Other,
    Failed(Error),
}

pub struct Folders<'a> {
    input: &'a Path,
    output: &'a Path,
    options: &'a ShrinkOptions,
    /// Whether the output is another folder, and is to be written.
    copying: bool,
}

/// `job` is that of its files, and `work` the folder's own.
pub fn shrink(folder: &Node, input: &Path, output: &Path, job: &Job, work: &Work) -> Result<Findings> {
    let mut listing = walk(input)?;
    let mut files = folder.members()?;
    let deletion = Deletion::plan(folder, job)?;
    let folders = Folders::new(input, output, &job.options);
    let mut summary = deletion.summary(&files, job);
    summary.total.figures.bytes_before = deletion.removal.bytes;
    folders.begin(&listing, &mut summary)?;
    folders.remove(&deletion.removal)?;
    files.retain(|file| !file.is_repeat && !deletion.takes(&file.name));
    listing.retain(|found| !deletion.takes(&found.name));

    let weights = Vec::from_iter(files.iter().map(|file| file.len as usize));
    work.progress.start(weights.iter().sum());
    let handle = |index: usize| {
        let handled = folder.blame(&files[index], folders.handle(folder, &files[index], job));
        Ok(handled.unwrap_or_else(|error| (Handled::Failed(error), Vec::new())))
    };
    work.in_order(&weights, handle, |index, (handled, notes)| {
        let Member { name, len, .. } = &files[index];
        work.progress.advance(weights[index]);
        summary.total.figures.bytes_before += len;
        summary.total.figures.bytes_after +=
            if let Handled::Shrunk(file) = &handled { file.figures.bytes_after } else { *len };
        notes.into_iter().for_each(|note| summary.note(name, note));
        match handled {
            Handled::Shrunk(file) => summary.add(name, *file),
            Handled::Unread(what) => summary.skip_member(&files[index], what, job),
            Handled::Other => {}
            Handled::Failed(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Handled::Failed(error) => summary.total.figures.errors.push(error),
        }
        Ok(())
    })?;
    folders.end(&listing, &mut summary)?;
    Ok(summary.finish(job.expands))
}

impl<'a> Folders<'a> {
    pub fn new(input: &'a Path, output: &'a Path, options: &'a ShrinkOptions) -> Self {
        Self { input, output, options, copying: !options.dry_run && !is_same_file(input, output) }
    }

    /// Copies the regular files as they are, but for those `left_out`.
    pub fn copy_all_but(
        &self,
        listing: &[Found],
        left_out: &BTreeSet<PathBuf>,
        summary: &mut Summary,
    ) -> Result<()> {
        if !self.copying {
            return Ok(());
        }
        for Found { name, .. } in
            listing.iter().filter(|found| found.metadata.is_file() && !left_out.contains(&found.name))
        {
            let (from, to) = (self.input.join(name), self.output.join(name));
            let notes = Placement::new(&from, &to, self.options, Origin::Member, 1)?.copy()?;
            notes.into_iter().for_each(|note| summary.note(name, note));
        }
        Ok(())
    }

    /// A folder's mode and date come last, as the one may forbid writing, and writing changes the other.
    pub fn end(&self, listing: &[Found], summary: &mut Summary) -> Result<()> {
        if !self.copying {
            return Ok(());
        }
        let inner = listing.iter().rev().filter(|found| found.metadata.is_dir());
        for name in inner.map(|found| found.name.as_path()).chain([Path::new(".")]) {
            for loss in mirror::folder_attributes(&self.input.join(name), &self.output.join(name))? {
                summary.note(name, Note::Lost(loss));
            }
        }
        Ok(())
    }

    /// Creates the output with its folders and symbolic links.
    pub fn begin(&self, listing: &[Found], summary: &mut Summary) -> Result<()> {
        let Self { input, output, copying, .. } = *self;
        if !copying {
            return Ok(());
        }
        // The output may not exist yet.
        let nearest = std::path::absolute(output)?.ancestors().find_map(|path| fs::canonicalize(path).ok());
        let real = fs::canonicalize(input)?;
        if nearest.is_some_and(|nearest| nearest.starts_with(&real))
            || fs::canonicalize(output).is_ok_and(|output| real.starts_with(output))
        {
            fail!(Request, "the output folder lies inside it, or holds it");
        }
        fs::create_dir_all(output).in_file(output)?;
        for Found { name, metadata } in listing {
            let to = output.join(name);
            // A link that an earlier run left must not lead this one's writes elsewhere.
            if to.is_symlink() {
                fs::remove_file(&to).in_file(&to)?;
            }
            if metadata.is_dir() {
                fs::create_dir_all(&to).in_file(&to)?;
            } else if metadata.is_symlink() {
                mirror::symbolic_link(&input.join(name), metadata, &to)?;
            } else if !metadata.is_file() {
                summary.note(name, Note::NotRegular);
            }
        }
        Ok(())
    }

    /// Takes entries out of the output. A copy may have them from an earlier run.
    fn remove(&self, removal: &Removal) -> Result<()> {
        if self.options.dry_run {
            return Ok(());
        }
        self.options.work.progress.check()?;
        // What is in a folder sorts after it.
        let remove_all = || {
            for name in removal.names.iter().rev() {
                let path = self.output.join(name);
                let result = if removal.folders.contains(name) {
                    fs::remove_dir(&path)
                } else {
                    fs::remove_file(&path)
                };
                match result {
                    Err(error) if matches!(error.kind(), NotFound | DirectoryNotEmpty) => {}
                    result => result.in_file(&path)?,
                }
            }
            Ok(())
        };
        temporary::uninterrupted(remove_all)
    }

    /// Shrinks or copies one file, and points its other names at the result.
    fn handle(&self, folder: &Node, file: &Member, job: &Job) -> Result<(Handled, Vec<Note>)> {
        let options = &job.options;
        let from = self.input.join(&file.name);
        let to = self.output.join(&file.name);
        let placement = Placement::new(&from, &to, options, Origin::Member, file.names.len() as u64)?;
        let content = if job.excludes_member(file) && !matches!(folder.kind(file), Ok(FileKind::Other)) {
            Ok(Content::Unread(Unread::Excluded))
        } else {
            folder.content(file, &options.work)
        };
        let shrunk = content.and_then(|content| match content {
            Content::Node(node) => {
                Ok(Handled::Shrunk(Box::new(placement.shrink(node, &job.for_member(file))?)))
            }
            Content::Unread(what) => Ok(Handled::Unread(what)),
            Content::Other => Ok(Handled::Other),
        });
        let handled = shrunk.in_file(&from).unwrap_or_else(Handled::Failed);
        let mut notes = Vec::new();
        let mut is_replaced = false;
        match &handled {
            Handled::Shrunk(findings) => is_replaced = findings.has_changed() && !options.dry_run,
            // A copy of the folder has the file as it is, even if that is damaged.
            Handled::Unread(_) | Handled::Other | Handled::Failed(_) => notes = placement.copy()?,
        }
        for name in &file.names[1..] {
            let other = self.output.join(name);
            // In place, a name that has been given to another file in the meantime stays that file's.
            if self.copying || (is_replaced && placement.stamp.is_at(&other)) {
                mirror::hard_link(&to, &other)?;
            }
        }
        Ok((handled, notes))
    }
}
