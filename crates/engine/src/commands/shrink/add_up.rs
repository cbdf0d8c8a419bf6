//! Adds the findings on a package's members up.

use super::deletion;
use super::handled::Handled;
use super::manifests::Updated;
use super::shrunk::Shrunk;
use crate::host::file_kind::Unread;
use crate::host::skipped::Skipped;
use crate::package::deletion::Deletion;
use crate::package::format::Storage;
use crate::package::open::Package;
use crate::package::walk::Walked;
use crate::plan::settings::Settings;
use crate::report::findings::{Findings, Members, Sizes};
use crate::report::notes::Note;
use std::path::PathBuf;

/// The findings on a package, but for its new size.
pub fn add_up(
    package: &Package,
    walked: Walked<Handled>,
    deleted: &Deletion,
    updated: &Updated,
    settings: &Settings,
) -> Shrunk {
    let Walked { listing, mut answers, mut notes, faults, .. } = walked;
    let options = &settings.options;
    let properties = package.properties();
    let mut members = Members { errors: faults, ..Members::default() };
    let mut skipped = deletion::add_findings(deleted, &listing, &mut members);
    skipped.extend(package.unopened(&listing, &options.exclude));
    members.notes.extend(updated.notes.iter().cloned());
    let mut is_required = !deleted.removed().is_empty();
    let (mut installed_before, mut installed_after) = (0, 0);
    for entry in &listing.entries {
        let notes = notes.remove(&entry.index).unwrap_or_default();
        let (mut before, mut after) = (entry.len, if deleted.removes(entry.index) { 0 } else { entry.len });
        if let Some(new) = updated.own.updated.get(&entry.index) {
            after = new.len() as u64;
            members.updated.push(entry.name.clone());
        }
        match answers.remove(&entry.index) {
            Some(Handled::Shrunk(shrunk)) => {
                let mut findings = Findings { name: entry.name.clone(), ..shrunk.findings };
                after = findings.kept().bytes;
                // A layer is unpacked too, where any other package within a package stays a file.
                if properties.has_layers {
                    before = findings.before.installed.unwrap_or_default();
                    after = findings.kept().installed.unwrap_or_default();
                }
                is_required |= shrunk.is_required;
                findings.notes.extend(notes);
                members.files.push(findings);
            }
            handled => {
                members.notes.extend(notes.into_iter().map(|note| (entry.name.clone(), note)));
                if let Some(Handled::Removed { stale_lists }) = handled {
                    let note = |list| (entry.name.clone(), Note::StaleList(list));
                    members.notes.extend(stale_lists.into_iter().map(note));
                } else if let Some(Handled::Skipped(what)) = handled {
                    // An excluded member goes by the names that a pattern matches.
                    let is_excluded = |name: &PathBuf| package.excludes(&options.exclude, name);
                    let mut names = vec![entry.name.clone()];
                    if what == Unread::Excluded {
                        names = listing.names(entry).into_iter().filter(is_excluded).collect();
                    }
                    skipped.extend(names.into_iter().map(|name| Skipped::new(name, what)));
                }
            }
        }
        installed_before += before;
        installed_after += after;
    }
    for (path, saved) in &updated.in_layers {
        members.updated.push(path.clone());
        installed_after = u64::saturating_add_signed(installed_after, -saved);
    }
    let sizes = |installed: u64| match properties.storage {
        Storage::SeparateFiles => Sizes { bytes: installed, installed: None, device: 0 },
        Storage::File | Storage::Tree => {
            Sizes { bytes: properties.len, installed: Some(installed), device: 0 }
        }
    };
    let (before, after) = (sizes(installed_before), sizes(installed_after));
    let mut findings = Findings { before, after, skipped, members: Some(members), ..Findings::default() };
    if settings.reports_loose_savings() {
        findings.loose_savings = deletion::table_sizes(&listing);
    }
    Shrunk { findings, is_required, ..Shrunk::default() }
}
