//! The findings on what `--delete-files` takes from one package or directory.

use crate::device::file_name::{self, Named};
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::listing::{Entry, Listing};
use crate::package::removal::{Removal, Rule};
use crate::package::unlink::NotRemoved;
use crate::report::findings::{Findings, Members, Sizes};
use crate::report::loose_savings::LooseSavings;
use crate::report::notes::Note;
use crate::report::reason::Reason;
use std::collections::BTreeSet;

/// Adds what the `rule` has removed from the `listing`, and what it has had to leave.
pub fn add_findings(rule: Rule, removal: &Removal, listing: &Listing, members: &mut Members) -> Vec<Skipped> {
    let Removal { names, files, directories, excluded, shared, unknown, .. } = removal;
    let deleted = listing.files().filter(|file| files.contains(&file.name));
    members.files.extend(deleted.map(|file| deleted_file(file, rule)));
    let links = names.iter().filter(|name| !files.contains(*name) && !directories.contains(*name));
    members.deleted_links.extend(links.cloned());
    members.notes.extend(shared.iter().map(|name| (name.clone(), Note::NamedForKeptGpu)));
    members.notes.extend(unknown.iter().map(|name| (name.clone(), Note::NoKnownTable)));
    // An excluded kernel is named as any other excluded member is.
    let tables = excluded.iter().filter(|name| rule.survey.targets_of(&rule.outer.join(name)).is_none());
    tables.map(|name| Skipped::new(name, Unread::Excluded)).collect()
}

fn deleted_file(file: &Entry, rule: Rule) -> Findings {
    let targets = rule.survey.targets_of(&rule.outer.join(&file.name));
    Findings {
        name: file.name.clone(),
        before: Sizes {
            bytes: file.len,
            installed: None,
            device: if targets.is_some() { file.len } else { 0 },
        },
        is_loose: true,
        is_deleted: true,
        changes: rule.changes_of_deleted(file),
        ..Findings::default()
    }
}

/// Corrects the `findings` on a directory from which some entries would not go.
pub fn take_back(not_removed: Vec<NotRemoved>, findings: &mut Findings) {
    let Some(members) = &mut findings.members else { return };
    let names = BTreeSet::from_iter(not_removed.iter().map(|entry| &entry.name));
    members.deleted_links.retain(|link| !names.contains(link));
    for file in members.files.iter_mut().filter(|file| file.is_deleted && names.contains(&file.name)) {
        file.rejected = Some(Reason::NotDeleted);
        findings.after.bytes += file.before.bytes;
    }
    members.errors.extend(not_removed.into_iter().map(|entry| entry.error));
}

/// The bytes of the tables for each GPU, which the flag could save.
pub fn table_sizes(listing: &Listing) -> LooseSavings {
    let mut loose_savings = LooseSavings::default();
    for table in listing.files().filter(|file| file_name::is_table(&file.name)) {
        if let [Named::One(gpu)] = &file_name::gpus(&table.name)[..] {
            *loose_savings.by_target.entry(gpu.clone()).or_default() += table.len;
        }
    }
    loose_savings
}
