//! What a shrink has found, with its reasons and warnings still as values.

use super::ShrinkReport;
use super::notes::{Reason, Warning};
use super::prospects::Prospects;

#[derive(Debug, Default)]
pub struct Findings {
    /// The report, but for its texts and its files.
    pub figures: ShrinkReport,
    /// Why the output is the same as the input. It is empty if the output is new.
    pub unchanged: Vec<Reason>,
    pub warnings: Vec<Warning>,
    pub prospects: Prospects,
    /// In a package or folder, each file that has device code.
    pub files: Vec<Findings>,
    /// For a member that has changed, the findings if its package leaves it after all.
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

    /// Puts it into words.
    pub fn into_report(self) -> ShrinkReport {
        let reasons = Vec::from_iter(self.unchanged.iter().map(Reason::to_string));
        ShrinkReport {
            unchanged: if self.has_changed() { None } else { Some(reasons.join("; ")) },
            warnings: self.warnings.iter().map(Warning::to_string).collect(),
            files: self.files.into_iter().map(Self::into_report).collect(),
            ..self.figures
        }
    }
}
