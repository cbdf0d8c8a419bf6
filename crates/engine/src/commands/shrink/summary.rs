//! Adds up the findings on the files of a package or folder.

use super::Deleted;
use super::findings::Findings;
use super::job::Job;
use super::notes::{Reason, Warning};
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::Member;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The files that have one warning.
#[derive(Debug)]
struct Warned {
    /// How many different warnings came up before this one.
    position: usize,
    first: PathBuf,
    others: usize,
}

#[derive(Debug, Default)]
pub struct Summary {
    pub total: Findings,
    warnings: BTreeMap<Warning, Warned>,
    missed_saving: usize,
    /// Whether a flag has called for one of the changes.
    pub is_required: bool,
}

impl Findings {
    /// The findings if the change is given up after all. `why` gives the reason from what is lost once installed.
    pub fn undone(self, why: &dyn Fn(u64) -> Reason) -> Self {
        if !self.has_changed() {
            return self;
        }
        let unchanged = vec![why(self.installed_saving())];
        if let Some(mut left) = self.if_left {
            left.warnings.extend(self.warnings.into_iter().filter(Warning::is_advice));
            return Self { unchanged, ..*left };
        }
        let mut summary = Summary::default();
        for file in self.files {
            summary.add(&file.figures.path.clone(), file.undone(why));
        }
        let mut left = summary.finish(false);
        left.figures.skipped = self.figures.skipped;
        left.figures.bytes_before = self.figures.bytes_before;
        left.figures.bytes_after = self.figures.bytes_before;
        left.figures.installed_bytes_before = self.figures.installed_bytes_before;
        left.figures.installed_bytes_after = self.figures.installed_bytes_before;
        Self { unchanged, prospects: self.prospects, ..left }
    }
}

impl Summary {
    /// Counts a file toward all of the totals but the file sizes.
    pub fn add(&mut self, name: &Path, mut file: Findings) {
        for warning in &file.warnings {
            if let Warning::MissedSaving(bytes) = warning {
                // One warning has the sum, which `finish` fills in.
                self.missed_saving += bytes;
                self.warn(name, Warning::MissedSaving(0));
            } else {
                self.warn(name, warning.clone());
            }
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

    pub fn warn(&mut self, name: &Path, warning: Warning) {
        let position = self.warnings.len();
        self.warnings.entry(warning).and_modify(|warned| warned.others += 1).or_insert_with(|| Warned {
            position,
            first: name.into(),
            others: 0,
        });
    }

    pub fn finish(self, expands: bool) -> Findings {
        let mut total = self.total;
        let mut warnings = Vec::from_iter(self.warnings);
        warnings.sort_by_key(|(_, warned)| warned.position);
        for (mut warning, Warned { first, others, .. }) in warnings {
            if let Warning::MissedSaving(bytes) = &mut warning {
                *bytes = self.missed_saving;
            }
            total.warnings.push(Warning::InFiles { first, others, warning: Box::new(warning) });
        }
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
                Reason::NoFileGains
            });
        }
        total
    }
}
