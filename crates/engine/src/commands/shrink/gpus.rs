//! Checks `--keep` and `--drop` against the GPUs that the whole input has code for.
//!
//! What `--drop` and `--delete-files` do to one file depends on all others, so they look ahead. `--keep` does not, and is
//! checked on what the shrink itself has seen, before anything takes its name.

use crate::base::error::Result;
use crate::base::work::lock;
use crate::device::selection::Selection;
use crate::package::deletion::Deletions;
use crate::package::format::Storage;
use crate::package::open::Node;
use crate::package::survey::Survey;
use crate::plan::options::ShrinkOptions;
use crate::plan::pruning::doubtful_names;
use crate::plan::settings::Settings;
use crate::report::findings::Findings;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Gpus<'a> {
    input: &'a Node,
    options: &'a ShrinkOptions,
    survey: Mutex<Survey>,
    /// Whether the survey is still being made, by the shrink itself.
    is_gathering: bool,
    /// Whether the shrink has passed over a file that a survey would read.
    has_gaps: AtomicBool,
}

impl<'a> Gpus<'a> {
    /// For a shrink whose GPUs have been derived from the input, and not named by the user.
    pub fn unchecked(input: &'a Node, options: &'a ShrinkOptions) -> Self {
        Self {
            input,
            options,
            survey: Mutex::default(),
            is_gathering: false,
            has_gaps: AtomicBool::new(false),
        }
    }

    pub fn new(input: &'a Node, options: &'a ShrinkOptions) -> Result<Self> {
        let ShrinkOptions { keep, drop, delete_files, work, .. } = options;
        let names_gpus = !keep.is_empty() || !drop.is_empty();
        let mut gpus = Self::unchecked(input, options);
        if !names_gpus {
            return gpus.check_against(&Survey::default()).map(|()| gpus);
        }
        match input {
            Node::Package(package) if drop.is_empty() && !delete_files => {
                gpus.is_gathering = true;
                // Its files take their names one by one, so a wrong GPU must show before the first.
                if package.properties().storage == Storage::SeparateFiles {
                    let is_enough =
                        |own: &Survey| !own.removable.is_empty() && gpus.check_against(own).is_ok();
                    gpus.check_against(&Survey::of(input, work, is_enough)?)?;
                }
            }
            Node::File(_) | Node::Package(_) => {
                let mut survey = Survey::of(input, work, |_| false)?;
                if *delete_files {
                    survey.add_tables(keep);
                }
                gpus.check_against(&survey)?;
                gpus.survey = Mutex::new(survey);
            }
        }
        Ok(gpus)
    }

    fn selection_for(&self, survey: &Survey) -> Result<Selection> {
        self.options.selection(&survey.removable_with(self.options.trim))
    }

    pub fn selection(&self) -> Result<Selection> {
        self.selection_for(&lock(&self.survey))
    }

    fn check_against(&self, survey: &Survey) -> Result<()> {
        survey.checked_selection(self.options).map(drop)
    }

    /// Adds what the shrink has seen to the survey.
    pub fn gather(&self, add: impl FnOnce(&mut Survey)) {
        if self.is_gathering {
            add(&mut lock(&self.survey));
        }
    }

    pub fn note_gap(&self) {
        self.has_gaps.store(true, Relaxed);
    }

    /// Called once the shrink has seen all of the input.
    pub fn check_gathered(&self) -> Result<()> {
        if !self.is_gathering {
            return Ok(());
        }
        let is_in_doubt = |survey: &Survey| {
            survey.targets.is_empty()
                || self.check_against(survey).is_err()
                || !doubtful_names(&survey.targets, &self.options.keep, &[]).is_empty()
        };
        // The code for a GPU may be in an excluded file alone.
        if self.has_gaps.load(Relaxed) && is_in_doubt(&lock(&self.survey)) {
            let survey = Survey::of(self.input, &self.options.work, |_| false)?;
            *lock(&self.survey) = survey;
        }
        // A directory was checked before its first file, and some have been replaced since.
        if matches!(self.input, Node::Package(own) if own.properties().storage == Storage::SeparateFiles) {
            return Ok(());
        }
        self.check_against(&lock(&self.survey))
    }

    /// What `--delete-files` takes, or would take.
    pub fn deletions(&self) -> Result<Deletions> {
        let survey = &*lock(&self.survey);
        Deletions::new(survey, &self.selection_for(survey)?, &self.options.exclude)
    }

    /// Adds the warnings on doubtful names, and what `--delete-files` would save.
    pub fn add_findings(&self, settings: &Settings, findings: &mut Findings) {
        let ShrinkOptions { keep, drop, trim, .. } = self.options;
        {
            let survey = lock(&self.survey);
            findings.notes.extend(doubtful_names(&survey.targets, keep, &[]));
            findings.notes.extend(doubtful_names(
                &(&survey.targets | &survey.removable_with(*trim)),
                &[],
                drop,
            ));
        }
        if settings.reports_loose_savings() && settings.selection.names_gpus() && findings.members.is_some() {
            // This is only advice, and the input may be past a limit on deleting.
            findings.loose_savings.deleting = self.deletions().ok().map(|all| all.bytes());
        }
    }
}
