//! The options of a shrink, with what had to be learnt of the whole input before its first file.

use super::{Goal, Minimize, ShrinkOptions};
use crate::base::error::{ErrorKind, Result, fail};
use crate::base::sample::spread;
use crate::device::container::check_kept;
use crate::device::cuda::Trials;
use crate::device::selection::Selection;
use crate::host::Host;
use crate::host::file_kind::FileKind;
use crate::package::removal::{Rule, Survey};
use crate::package::{Format, Glob, Member, Node};
use crate::plan::pruning;
use crate::plan::settings::Settings;
use crate::report::notes::Note;
use kernpress_format::target::Target;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A package is sampled if it has this many binaries of at most `SMALL` stored bytes. Larger ones are
/// sampled by themselves.
const MANY: usize = 48;
const SMALL: u64 = 8 << 20;
const SAMPLED_MEMBERS: usize = 12;

#[derive(Debug, Clone, Default)]
pub struct Job {
    settings: Settings,
    /// The path within the input of the file or package at hand.
    path: PathBuf,
    /// It is empty unless GPUs are named.
    survey: Arc<Survey>,
    /// The warnings on the names in `--keep` and `--drop` that may be typing errors.
    pub doubtful_names: Vec<Note>,
}

impl std::ops::Deref for Job {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}

impl Job {
    pub fn new(node: &Node, options: &ShrinkOptions, goal: Goal) -> Result<Self> {
        let ShrinkOptions { keep, drop, ptx, delete_files, work, .. } = options;
        let names_gpus = !keep.is_empty() || !drop.is_empty();
        if *delete_files && !names_gpus {
            fail!(Request, "--delete-files needs --keep or --drop");
        }
        let survey =
            if names_gpus { Survey::of(node, keep, *delete_files, work)? } else { Survey::default() };
        let targets = &survey.targets;
        check_kept(targets, keep)?;
        let selection = Selection::new(keep, drop, *ptx, &survey.removable)?;
        if survey.removable.is_empty() && selection.prunes(&Vec::from_iter(targets.iter().cloned())) {
            fail!(
                Request,
                "none of its GPU code can be pruned, as all of it is in data sections or OffloadBinary images"
            );
        }
        Ok(Self {
            settings: Settings {
                options: options.clone(),
                expands: goal == Goal::Plain,
                selection,
                ..Settings::default()
            },
            path: PathBuf::new(),
            doubtful_names: pruning::doubtful_names(targets, keep, drop),
            survey: Arc::new(survey),
        })
    }

    /// The job for the members of `package`.
    pub fn within(&self, package: &Node) -> Result<Self> {
        let mut job = self.clone();
        // The package counts its progress by whole members.
        job.settings.options.work = self.options.work.uncounted();
        // The members of a tar file cannot be read out of order.
        let can_sample = match package {
            Node::Package(package) => matches!(package.format, Format::Zip(_)),
            Node::File(_) | Node::Folder(_) => true,
        };
        job.settings.trials =
            if can_sample && !self.expands { job.sample(package)? } else { Trials::default() };
        Ok(job)
    }

    /// The job for one member.
    pub fn for_member(&self, member: &Member) -> Self {
        let is_deflated = member.is_deflated && self.options.minimize == Minimize::Download;
        let mut job = self.for_path(&member.name);
        job.settings.is_deflated = is_deflated;
        job
    }

    /// The job for the file at `path` in the package at hand.
    pub fn for_path(&self, path: &Path) -> Self {
        let settings = Settings { is_member: true, ..self.settings.clone() };
        Self { path: self.path.join(path), settings, ..self.clone() }
    }

    /// What can go from the package at hand.
    pub fn rule(&self) -> Rule<'_> {
        Rule {
            survey: &self.survey,
            selection: &self.selection,
            exclude: &self.options.exclude,
            outer: &self.path,
        }
    }

    /// The targets of a member that is nothing but device code.
    pub fn targets_of(&self, member: &Path) -> Option<&[Target]> {
        self.survey.targets_of(&self.path.join(member))
    }

    pub fn excludes(&self, member: &Path) -> bool {
        Glob::any_matches(&self.options.exclude, &self.path.join(member))
    }

    pub fn excludes_member(&self, member: &Member) -> bool {
        member.is_excluded(&self.options.exclude, &self.path)
    }

    fn sample(&self, package: &Node) -> Result<Trials> {
        let mut members = package.members()?;
        members.retain(|member| member.stored <= SMALL && !member.is_repeat && !self.excludes_member(member));
        if members.len() >= MANY {
            members.retain(|member| matches!(package.kind(member), Ok(FileKind::Host)));
        }
        let mut trials = Trials::default();
        if members.len() < MANY {
            return Ok(trials);
        }
        let picks = spread(&Vec::from_iter(members.iter().map(|member| member.stored)), SAMPLED_MEMBERS);
        let try_pick = |at: usize| match self.try_member(package, &members[picks[at]]) {
            // A bad member is reported when its turn comes.
            Err(error) if error.kind() != ErrorKind::Interrupted => Ok(Trials::default()),
            result => result,
        };
        self.options.work.in_order(&vec![SMALL as usize; picks.len()], try_pick, |_, own| {
            trials.add(&own);
            Ok(())
        })?;
        Ok(trials)
    }

    fn try_member(&self, package: &Node, member: &Member) -> Result<Trials> {
        let work = &self.options.work;
        let map = package.bytes(member, work)?;
        let host = Host::from_map(&map)?;
        crate::plan::file::sample_member(&host, &self.for_member(member))
    }
}
