//! Makes the report from the findings, once they are complete.

use super::findings::{Findings, Members};
use super::loose_savings::LooseSavings;
use super::notes::{Merged, Note};
use super::reason::Reason;
use super::shrink_report::{Deleted, ShrinkReport};
use super::trimmed::Trimmed;
use crate::base::glob::Glob;
use crate::device::gpu::Gpu;
use crate::device::verdict::{self, Change, Changes};
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use std::collections::BTreeSet;
use std::path::Path;

/// What a flag would save is mentioned if that is one byte in this many of the device code.
const WORTH_MENTIONING: u64 = 1000;
/// The code of the warning on files that were not opened.
const NOT_OPENED: &str = "not-opened";

/// What the report needs to know of the command.
pub struct Request<'a> {
    pub input: &'a Path,
    pub keep: &'a [Gpu],
    pub exclude: &'a [Glob],
    pub expands: bool,
    pub trim: bool,
    pub strip: bool,
}

/// A report that still lacks its texts.
struct Draft {
    report: ShrinkReport,
    unchanged: Vec<Reason>,
    notes: Vec<Note>,
}

struct Builder<'a> {
    request: &'a Request<'a>,
    changes: Changes,
    loose_savings: LooseSavings,
}

pub fn build(findings: Findings, request: &Request) -> ShrinkReport {
    let mut builder =
        Builder { request, changes: Changes::default(), loose_savings: LooseSavings::default() };
    let mut draft = builder.draft(findings, Path::new(""), None);
    let excluded = draft.report.skipped.iter().filter(|file| file.what == Unread::Excluded.describe());
    let needless =
        request.exclude.iter().filter(|glob| !excluded.clone().any(|file| glob.matches(&file.path)));
    draft.notes.extend(needless.map(|glob| Note::NothingExcluded(glob.to_string())));
    draft.notes.extend(builder.loose_savings.advice().map(Note::LooseFilesLeft));
    let least = draft.report.device_bytes_after / WORTH_MENTIONING;
    draft.notes.retain(|note| !matches!(note, Note::MissedSaving { bytes, .. } if *bytes < least));
    let mut report = ShrinkReport { verdicts: builder.changes.verdicts(request.keep), ..draft.into_report() };
    report.warnings.extend(Skipped::warnings(&report.skipped));
    report.warning_codes.resize(report.warnings.len(), NOT_OPENED);
    report
}

impl Builder<'_> {
    /// `path` is that in the input. `outer_rejection` is why the new version of a package around it was not kept.
    fn draft(&mut self, findings: Findings, path: &Path, outer_rejection: Option<&Reason>) -> Draft {
        let is_new = findings.has_new_version();
        let Findings { name, before, mut after, mut unchanged, mut notes, mut changes, mut trimmed, .. } =
            findings;
        let rejection = findings.rejected.as_ref().or(outer_rejection).filter(|_| is_new);
        let mut rejected = rejection.cloned();
        if let Some(Reason::DownloadWouldGrow { installed_saving }) = &mut rejected {
            let installed = [before, after].map(|sizes| sizes.installed.unwrap_or(sizes.bytes));
            *installed_saving = installed[0].saturating_sub(installed[1]);
        }
        if rejected.is_some() {
            (after, trimmed) = (before, Trimmed::default());
            notes.retain(Note::holds_without_change);
            let undo = |change: Change| Change { after: change.before.clone(), ..change };
            changes = BTreeSet::from_iter(changes.into_iter().map(undo));
        }
        let mut report = ShrinkReport {
            path: name.clone(),
            output: name,
            bytes_before: before.bytes,
            bytes_after: after.bytes,
            installed_bytes_before: before.installed,
            installed_bytes_after: after.installed,
            device_bytes_before: before.device,
            device_bytes_after: after.device,
            trimmed: self.request.trim.then_some(trimmed),
            stripped_bytes: self.request.strip.then_some(if rejected.is_some() {
                0
            } else {
                findings.stripped
            }),
            floors: verdict::floors(&changes),
            skipped: findings.skipped,
            loose: findings.is_loose,
            ..ShrinkReport::default()
        };
        if findings.is_deleted && rejected.is_none() {
            report.deleted.push(Deleted { path: "".into(), bytes: before.bytes });
        }
        self.changes.add(if path == "" { self.request.input } else { path }, changes);
        self.loose_savings.add(&findings.loose_savings);
        if let Some(members) = findings.members {
            notes.splice(..0, self.add_members(members, path, rejection, &mut report));
            if !is_new {
                unchanged.push(self.why_no_file_changed(&report));
            }
        }
        unchanged.extend(rejected);
        Draft { report, unchanged, notes }
    }

    /// Adds the members of the package at `path` to its `report`. Returns their notes, with one for each cause.
    fn add_members(
        &mut self,
        members: Members,
        path: &Path,
        rejection: Option<&Reason>,
        report: &mut ShrinkReport,
    ) -> Vec<Note> {
        let mut merged = Merged::default();
        members.notes.into_iter().for_each(|(name, note)| merged.add(&name, note));
        if rejection.is_none() {
            report.deleted.extend(members.deleted_links.into_iter().map(|path| Deleted { path, bytes: 0 }));
            report.updated = members.updated;
        }
        for file in members.files {
            let name = file.name.clone();
            // The reason that a whole package was left for is given once.
            let has_own_reason = rejection.is_none() || !file.has_new_version() || file.rejected.is_some();
            let draft = self.draft(file, &path.join(&name), rejection);
            let reasons = draft.unchanged.iter().filter(|reason| has_own_reason && reason.is_notable());
            for note in reasons.cloned().map(Note::Left).chain(draft.notes.iter().cloned()) {
                merged.add(&name, note);
            }
            let file = draft.into_report();
            report.device_bytes_before += file.device_bytes_before;
            report.device_bytes_after += file.device_bytes_after;
            if let (Some(sum), Some(own)) = (&mut report.trimmed, file.trimmed) {
                sum.add(own);
            }
            let stripped = file.stripped_bytes.unwrap_or(0);
            report.stripped_bytes = report.stripped_bytes.map(|sum| sum + stripped);
            report.skipped.extend(file.skipped.iter().map(|skipped| skipped.under(&name)));
            report.updated.extend(file.updated.iter().map(|path| name.join(path)));
            for Deleted { path, bytes } in &file.deleted {
                report.deleted.push(Deleted { path: name.iter().chain(path).collect(), bytes: *bytes });
            }
            if file.device_bytes_before > 0 || stripped > 0 || !file.deleted.is_empty() {
                report.files.push(file);
            }
        }
        report.deleted.sort_by(|a, b| a.path.cmp(&b.path));
        report.updated.sort();
        report.updated.dedup();
        report.errors = members.errors;
        merged.into_notes().collect()
    }

    fn why_no_file_changed(&self, report: &ShrinkReport) -> Reason {
        if !report.errors.is_empty() {
            Reason::NoFileCouldShrink
        } else if !report.skipped.is_empty() {
            Reason::NoOpenedFileGains
        } else if report.files.is_empty() {
            Reason::NoDeviceCode
        } else if self.request.expands {
            Reason::NoFileIsCompressed
        } else {
            Reason::NoFileChanged
        }
    }
}

impl Draft {
    fn into_report(mut self) -> ShrinkReport {
        let reasons = Vec::from_iter(self.unchanged.iter().map(Reason::to_string));
        self.notes.sort_by_key(|note| (!note.is_new_need(), note.is_advice()));
        self.report.unchanged = (!reasons.is_empty()).then(|| reasons.join("; "));
        for note in &self.notes {
            match note.warning_code() {
                Some(code) => {
                    self.report.warnings.push(note.to_string());
                    self.report.warning_codes.push(code);
                }
                None => self.report.notes.push(note.to_string()),
            }
        }
        self.report
    }
}
