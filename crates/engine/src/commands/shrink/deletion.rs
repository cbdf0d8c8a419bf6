//! `--delete-files`: what goes from one package or folder, and the findings on that.

use super::findings::Findings;
use super::job::Job;
use super::notes::Warning;
use super::summary::Summary;
use super::{Deleted, ShrinkReport};
use crate::base::error::Result;
use crate::device::cuda::known_gpus;
use crate::device::file_name::{self, Named};
use crate::device::floor::{Device, Floor, Runtime};
use crate::device::selection::serves_later_gpus;
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::removal::Removal;
use crate::package::{Member, Node};
use kernpress_format::target::Target;
use std::collections::BTreeSet;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Deletion {
    /// It is empty without the flag.
    pub removal: Removal,
    /// The bytes that would go with the flag.
    spared: u64,
}

impl Deletion {
    /// `job` is that of the members of `package`.
    pub fn plan(package: &Node, job: &Job) -> Result<Self> {
        let removal = job.rule().apply(package, &job.options.work)?;
        Ok(if job.options.delete_files {
            Self { removal, spared: 0 }
        } else {
            Self { removal: Removal::default(), spared: removal.bytes }
        })
    }

    pub fn takes(&self, name: &Path) -> bool {
        self.removal.names.contains(name)
    }

    /// A summary that has all that goes from among the `members`, but for the sizes of the whole.
    pub fn summary(&self, members: &[Member], job: &Job) -> Summary {
        let Removal { names, folders, excluded, shared, unknown, .. } = &self.removal;
        let mut summary = Summary::default();
        summary.is_required = !names.is_empty();
        let mut others = BTreeSet::from_iter(names.difference(folders));
        for file in members.iter().filter(|file| self.removal.files.contains(&file.name)) {
            others.remove(&file.name);
            summary.add(&file.name, findings(file, job));
        }
        let links = others.into_iter().map(|name| Deleted { path: name.clone(), bytes: 0 });
        summary.total.figures.deleted.extend(links);
        summary.total.figures.deleted.sort_by(|a, b| a.path.cmp(&b.path));
        // An excluded kernel is named when its turn comes.
        let tables = excluded.iter().filter(|name| job.targets_of(name).is_none());
        summary.total.figures.skipped.extend(tables.map(|name| Skipped::new(name, Unread::Excluded)));
        shared.iter().for_each(|name| summary.warn(name, Warning::NamedForKeptGpu));
        unknown.iter().for_each(|name| summary.warn(name, Warning::NoKnownTable));

        if job.gives_prospects() {
            let prospects = &mut summary.total.prospects;
            prospects.deleting = job.selection.names_gpus().then_some(self.spared);
            for table in members.iter().filter(|file| !file.is_repeat && file_name::is_table(&file.name)) {
                if let [Named::One(gpu)] = &file_name::gpus(&table.name)[..] {
                    *prospects.by_target.entry(gpu.clone()).or_default() += table.len;
                }
            }
        }
        summary
    }
}

fn dropped(runtime: Runtime, gpu: Option<String>) -> Floor {
    Floor { runtime, gpu, before: None, after: None, dropped: true }
}

fn findings(file: &Member, job: &Job) -> Findings {
    let targets = job.targets_of(&file.name);
    let floors = match targets {
        Some(targets) => Vec::from_iter(targets.iter().map(|target| match target.compute_capability() {
            Some(number) => dropped(Runtime::Cuda, Device::Nvidia(number).name()),
            None => dropped(Runtime::Rocm, Some(target.to_string())),
        })),
        None => Vec::from_iter(
            file_name::gpus(&file.name).iter().map(|named| dropped(Runtime::Rocm, Some(named.to_string()))),
        ),
    };
    let device_bytes = if targets.is_some() { file.len } else { 0 };
    let before = ShrinkReport {
        bytes_before: file.len,
        device_bytes_before: device_bytes,
        loose: true,
        ..ShrinkReport::default()
    };
    let left = ShrinkReport { bytes_after: file.len, device_bytes_after: device_bytes, ..before.clone() };
    Findings {
        figures: ShrinkReport {
            floors,
            deleted: vec![Deleted { path: "".into(), bytes: file.len }],
            ..before
        },
        warnings: Vec::from_iter(unnamed_losses(targets.unwrap_or_default(), job)),
        if_left: Some(Box::new(Findings { figures: left, ..Findings::default() })),
        ..Findings::default()
    }
}

/// Names the GPUs that ran code for these `targets`, and that `--drop` does not name. With code of their own they
/// would have kept it.
fn unnamed_losses(targets: &[Target], job: &Job) -> Option<Warning> {
    let selection = &job.selection;
    if selection.keep.iter().any(|gpu| gpu.0.is_nvidia()) {
        return None;
    }
    let is_lost =
        |gpu: &Target| selection.wants(gpu) && targets.iter().any(|target| target.fit(gpu).is_some());
    let gpus = Vec::from_iter(known_gpus().filter(is_lost));
    let later = targets.iter().any(serves_later_gpus);
    (later || !gpus.is_empty()).then_some(Warning::LostOnlyCode { gpus, later })
}
