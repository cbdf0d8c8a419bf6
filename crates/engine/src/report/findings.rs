//! What a shrink has found, with its reasons, notes and changes still as values.

use super::ShrinkReport;
use super::notes::Note;
use super::prospects::Prospects;
use super::reason::Reason;
use crate::device::gpu::Gpu;
use crate::device::verdict::{self, Change, Changes, Verdict};
use std::collections::BTreeSet;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Findings {
    /// The report, but for its texts, its verdicts and its files.
    pub figures: ShrinkReport,
    /// Why the output is the same as the input. It is empty if the output is new.
    pub unchanged: Vec<Reason>,
    pub notes: Vec<Note>,
    /// What has become of a file's containers.
    pub changes: BTreeSet<Change>,
    pub prospects: Prospects,
    /// In a package or folder, each file that has device code.
    pub files: Vec<Findings>,
    /// For a file that has changed, the findings if it is left after all.
    pub if_left: Option<Box<Findings>>,
}

impl Findings {
    pub fn has_changed(&self) -> bool {
        self.unchanged.is_empty()
    }

    /// How many bytes fewer it takes once installed.
    pub fn installed_saving(&self) -> u64 {
        let ShrinkReport { bytes_before, bytes_after, installed_bytes_before, installed_bytes_after, .. } =
            self.figures;
        installed_bytes_before
            .unwrap_or(bytes_before)
            .saturating_sub(installed_bytes_after.unwrap_or(bytes_after))
    }

    /// The verdicts on all of the input at `path`.
    pub fn verdicts(&self, path: &Path, keep: &[Gpu]) -> Vec<Verdict> {
        let mut changes = Changes::default();
        changes.add(path, self.changes.iter().cloned());
        self.add_changes_of_files(Path::new(""), &mut changes);
        changes.verdicts(keep)
    }

    fn add_changes_of_files(&self, package: &Path, changes: &mut Changes) {
        for file in &self.files {
            let path = package.join(&file.figures.path);
            changes.add(&path, file.changes.iter().cloned());
            file.add_changes_of_files(&path, changes);
        }
    }

    /// Puts it into words.
    pub fn into_report(mut self) -> ShrinkReport {
        let reasons = Vec::from_iter(self.unchanged.iter().map(Reason::to_string));
        self.notes.sort_by_key(|note| (!note.is_new_need(), note.is_advice()));
        let (warnings, notes): (Vec<_>, Vec<_>) = self.notes.iter().partition(|note| note.is_warning());
        ShrinkReport {
            unchanged: if self.has_changed() { None } else { Some(reasons.join("; ")) },
            floors: verdict::floors(&self.changes),
            notes: notes.into_iter().map(Note::to_string).collect(),
            warnings: warnings.into_iter().map(Note::to_string).collect(),
            files: self.files.into_iter().map(Self::into_report).collect(),
            ..self.figures
        }
    }
}
