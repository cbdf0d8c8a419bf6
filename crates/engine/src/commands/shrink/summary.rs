//! Adds up the findings on the files of a package or folder.

use super::Deleted;
use super::job::Job;
use crate::base::error::{Result, fail};
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::Member;
use crate::report::findings::Findings;
use crate::report::notes::{Merged, Note};
use crate::report::reason::Reason;
use std::mem::discriminant;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Summary {
    pub total: Findings,
    notes: Merged,
    /// Whether a flag has called for one of the changes.
    pub is_required: bool,
}

impl Findings {
    /// The findings if `reason` forbids the change after all. That is an error if a flag has called for the change.
    pub fn refused(self, reason: Reason, is_required: bool) -> Result<Self> {
        if is_required {
            fail!(Request, "{reason}");
        }
        Ok(self.undone(&|_| reason.clone()))
    }

    /// The findings if the change is given up after all. `why` gives the reason from what is lost once installed.
    pub fn undone(self, why: &dyn Fn(u64) -> Reason) -> Self {
        if !self.has_changed() {
            return self;
        }
        let reason = why(self.installed_saving());
        if let Some(mut left) = self.if_left {
            left.notes.extend(self.notes.into_iter().filter(Note::is_advice));
            return Self { unchanged: vec![reason], ..*left };
        }
        let mut summary = Summary::default();
        for file in self.files {
            summary.add(&file.figures.path.clone(), file.undone(why));
        }
        let mut left = summary.finish(false);
        // The reason is given once, for the whole package.
        left.notes.retain(
            |note| !matches!(note.bare(), Note::Left(own) if discriminant(own) == discriminant(&reason)),
        );
        left.figures.skipped = self.figures.skipped;
        left.figures.bytes_before = self.figures.bytes_before;
        left.figures.bytes_after = self.figures.bytes_before;
        left.figures.installed_bytes_before = self.figures.installed_bytes_before;
        left.figures.installed_bytes_after = self.figures.installed_bytes_before;
        Self { unchanged: vec![reason], prospects: self.prospects, ..left }
    }
}

impl Summary {
    /// Counts a file toward all of the totals but the file sizes.
    pub fn add(&mut self, name: &Path, mut file: Findings) {
        let reasons = file.unchanged.iter().filter(|reason| reason.is_notable());
        for note in reasons.cloned().map(Note::Left).chain(file.notes.iter().cloned()) {
            self.note(name, note);
        }
        self.total.prospects.add(&file.prospects);
        let total = &mut self.total.figures;
        let own = &mut file.figures;
        total.device_bytes_before += own.device_bytes_before;
        total.device_bytes_after += own.device_bytes_after;
        total.oldest_rocm = total.oldest_rocm.max(own.oldest_rocm);
        total.format_rocm = total.format_rocm.max(own.format_rocm);
        total.oldest_cuda = total.oldest_cuda.max(own.oldest_cuda);
        total.oldest_sycl = total.oldest_sycl.max(own.oldest_sycl);
        total.skipped.extend(own.skipped.iter().map(|skipped| skipped.under(name)));
        for Deleted { path, bytes } in &own.deleted {
            total.deleted.push(Deleted { path: name.iter().chain(path).collect(), bytes: *bytes });
        }
        if own.device_bytes_before > 0 || !own.deleted.is_empty() {
            own.path = name.into();
            own.output = name.into();
            self.total.files.push(file);
        }
    }

    /// Counts a member that takes these sizes once installed.
    pub fn count_installed(&mut self, before: u64, after: u64) {
        *self.total.figures.installed_bytes_before.get_or_insert(0) += before;
        *self.total.figures.installed_bytes_after.get_or_insert(0) += after;
    }

    /// Names a member that was not opened. An excluded one goes by the names that a pattern matches.
    pub fn skip_member(&mut self, member: &Member, what: Unread, job: &Job) {
        if what == Unread::Excluded {
            member.names.iter().filter(|name| job.excludes(name)).for_each(|name| self.skip(name, what));
        } else {
            self.skip(&member.name, what);
        }
    }

    fn skip(&mut self, name: &Path, what: Unread) {
        self.total.figures.skipped.push(Skipped::new(name, what));
    }

    pub fn note(&mut self, name: &Path, note: Note) {
        self.notes.add(name, note);
    }

    pub fn finish(self, expands: bool) -> Findings {
        let mut total = self.total;
        total.notes.extend(self.notes.into_notes());
        if !total.files.iter().any(Findings::has_changed) {
            total.unchanged.push(if !total.figures.errors.is_empty() {
                Reason::NoFileCouldShrink
            } else if !total.figures.skipped.is_empty() {
                Reason::NoOpenedFileGains
            } else if total.files.is_empty() {
                Reason::NoDeviceCode
            } else if expands {
                Reason::NoFileIsCompressed
            } else {
                Reason::NoFileChanged
            });
        }
        total
    }
}
