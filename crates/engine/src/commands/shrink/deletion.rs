//! `--delete-files`: what goes from one package or folder, and the findings on that.

use super::job::Job;
use super::summary::Summary;
use super::{Deleted, ShrinkReport};
use crate::base::error::Result;
use crate::device::file_name::{self, Named};
use crate::device::verdict::{Change, table_targets};
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::removal::Removal;
use crate::package::{Member, Node};
use crate::report::findings::Findings;
use crate::report::notes::Note;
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
        shared.iter().for_each(|name| summary.note(name, Note::NamedForKeptGpu));
        unknown.iter().for_each(|name| summary.note(name, Note::NoKnownTable));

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

fn findings(file: &Member, job: &Job) -> Findings {
    let targets = job.targets_of(&file.name);
    let gpus = targets.map_or_else(|| table_targets(&file.name), Vec::from);
    let device_bytes = if targets.is_some() { file.len } else { 0 };
    let before = ShrinkReport {
        bytes_before: file.len,
        device_bytes_before: device_bytes,
        loose: true,
        ..ShrinkReport::default()
    };
    let left = ShrinkReport { bytes_after: file.len, device_bytes_after: device_bytes, ..before.clone() };
    Findings {
        figures: ShrinkReport { deleted: vec![Deleted { path: "".into(), bytes: file.len }], ..before },
        changes: Change::of_whole_file(&gpus, true),
        if_left: Some(Box::new(Findings {
            figures: left,
            changes: Change::of_whole_file(&gpus, false),
            ..Findings::default()
        })),
        ..Findings::default()
    }
}
