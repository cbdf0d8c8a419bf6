//! What a split has written, and what its user must know.

use crate::base::error::{lossy, lossy_option};
use crate::base::text::Size;
use crate::device::release::Release;
use crate::device::runtime::Runtime;
use crate::device::verdict::Verdict;
use crate::package::wheel::name::WheelName;
use crate::report::notes::Note;
use crate::report::shrink_report::ShrinkReport;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Splitting gains little if each part keeps more than this share of the wheel.
const MOST_OF_IT: f64 = 0.8;

/// What `split` has written.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct SplitReport {
    /// The input.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// The directory.
    #[serde(serialize_with = "lossy")]
    pub output: PathBuf,
    /// Whether the directory was left alone.
    pub dry_run: bool,
    /// The size of the input.
    pub bytes: u64,
    /// NVIDIA's come first.
    pub parts: Vec<Part>,
    /// The input's copy in the directory, which is installed where no variant fits. Local versions have none.
    #[serde(serialize_with = "lossy_option")]
    pub fallback: Option<PathBuf>,
    /// The index of the release's variants. Local versions have none.
    #[serde(serialize_with = "lossy_option")]
    pub index: Option<PathBuf>,
    /// What the parts need, which code was left as it is, and whether the split is worth it.
    pub notes: Vec<String>,
    /// Things that the user may have to act on.
    pub warnings: Vec<String>,
    /// For each of the `warnings`, a code that does not change between releases.
    pub warning_codes: Vec<&'static str>,
}

/// One wheel for some GPUs.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Part {
    /// The wheel.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Such as `sm90` or `gfx90a_942`.
    pub label: String,
    /// Its size.
    pub bytes: u64,
    /// The stored size of its device code.
    pub device_bytes: u64,
    /// The oldest CUDA driver that it is for, if anything sets a bound.
    pub minimum_driver: Option<Release>,
    /// The GPUs that get it. Each gets the same code as from the input.
    pub verdicts: Vec<Verdict>,
}

impl SplitReport {
    /// Adds what the shrink of one part has to say, unless an earlier one has said that with other numbers.
    pub(super) fn add_messages(&mut self, part: &ShrinkReport) {
        let words = |text: &str| text.replace(|c: char| c.is_ascii_digit() || ".,kM".contains(c), "");
        for note in &part.notes {
            if !self.notes.iter().any(|known| words(known) == words(note)) {
                self.notes.push(note.clone());
            }
        }
        for (warning, code) in part.warnings.iter().zip(&part.warning_codes) {
            self.warn(code, warning.clone());
        }
    }

    pub(super) fn add_warning(&mut self, note: &Note) {
        note.warning_code().into_iter().for_each(|code| self.warn(code, note.to_string()));
    }

    fn warn(&mut self, code: &'static str, text: String) {
        if !self.warnings.contains(&text) {
            self.warnings.push(text);
            self.warning_codes.push(code);
        }
    }

    /// Adds what follows from all parts together.
    pub(super) fn conclude(&mut self, whole: &WheelName, max_size: Option<u64>, has_several_makers: bool) {
        let mut own = Vec::from_iter(self.little_gain());
        let Some(last) = self.parts.last() else { return };
        if self.fallback.is_none() {
            let version = WheelName::of(&last.path).map(|name| name.version).unwrap_or_default();
            let advice = format!(
                "installers do not choose a local version by the GPU, and take the highest that they find; give each \
                 part an index of its own, or have users ask for one, as in {}=={version}",
                whole.project
            );
            self.warn("local-version-ignores-gpu", advice);
        } else {
            let runtimes = self.parts.iter().flat_map(|part| &part.verdicts).map(|own| own.runtime);
            let runtimes = BTreeSet::from_iter(runtimes);
            let has_nvidia = runtimes.contains(&Runtime::Cuda);
            if runtimes.len() > usize::from(has_nvidia) {
                own.push(
                    "uv 0.14 finds only NVIDIA's GPUs by itself; for the others it needs --variants-target"
                        .into(),
                );
            }
            if has_several_makers {
                let text = "a part has only one maker's code. A machine whose integrated or second GPU has a part can get \
                            that one, and then its other maker's GPU has no code; --drop the integrated GPUs";
                self.warn("part-for-other-makers-gpu", text.into());
            }
            let which = if has_nvidia { "; of NVIDIA's, that is the newest" } else { "" };
            own.push(format!(
                "a machine with several kinds of GPU gets the part for one of them{which}. To use the others too, \
                 install the original"
            ));
        }
        self.notes.splice(..0, own);
        if let Some(limit) = max_size.filter(|&limit| self.fallback.is_some() && self.bytes > limit) {
            let text = format!("the original, which pip and other GPUs need, is still over {}", Size(limit));
            self.warn("fallback-too-large", text);
        }
    }

    fn little_gain(&self) -> Option<String> {
        let shared = self.parts.iter().map(|part| part.bytes.saturating_sub(part.device_bytes)).min()?;
        let device: u64 = self.parts.iter().map(|part| part.device_bytes).sum();
        let smallest = self.parts.iter().map(|part| part.bytes).min()?;
        // The second is about what a shrink would leave of the whole wheel.
        if 2 * shared > self.bytes.min(shared + device) && self.parts.len() > 1 {
            return Some(format!(
                "splitting gains little, as most of the wheel is host code and other files: every part repeats about \
                 {} of those",
                Size(shared)
            ));
        }
        let text = format!("splitting gains little: even the smallest part has {}", Size(smallest));
        (smallest as f64 > MOST_OF_IT * self.bytes as f64).then_some(text)
    }
}
