//! The findings on what `--delete-files` takes from one package or directory.

use crate::device::file_name::{self, Named};
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::deletion::Deletion;
use crate::package::listing::{Listing, Role};
use crate::package::removal::Fate;
use crate::package::unlink::NotRemoved;
use crate::report::findings::{Findings, Members, Sizes};
use crate::report::loose_savings::LooseSavings;
use crate::report::notes::Note;
use crate::report::reason::Reason;
use std::collections::BTreeSet;

/// Adds what has been removed from the `listing`, and what has had to stay.
pub fn add_findings(deletion: &Deletion, listing: &Listing, members: &mut Members) -> Vec<Skipped> {
    let mut skipped = Vec::new();
    for (index, fate) in &deletion.fates {
        let entry = &listing.entries[*index];
        let (name, is_kernel) = (entry.name.clone(), deletion.kernels.contains(index));
        match (fate, deletion.files.get(index)) {
            (Fate::Removed, Some(file)) => members.files.push(Findings {
                name,
                before: Sizes {
                    bytes: file.len,
                    installed: None,
                    device: if is_kernel { file.len } else { 0 },
                },
                is_loose: true,
                is_deleted: true,
                changes: (*file.changes).clone(),
                ..Findings::default()
            }),
            // A hard link to its own name is no second file.
            (Fate::Removed, None)
                if entry.role == Role::Other || entry.role == Role::HardLink(name.clone()) => {}
            (Fate::Removed, None) => members.deleted_links.push(name),
            (Fate::Shared, _) => members.notes.push((name, Note::NamedForKeptGpu)),
            (Fate::Covering, _) => members.notes.push((name, Note::CoversOtherFile)),
            (Fate::Unknown, _) => members.notes.push((name, Note::NoKnownTable)),
            // An excluded kernel is named as any other excluded member is.
            (Fate::Excluded, _) => skipped.extend((!is_kernel).then(|| Skipped::new(name, Unread::Excluded))),
        }
    }
    skipped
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
