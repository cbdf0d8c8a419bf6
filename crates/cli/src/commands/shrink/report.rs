//! The report of `shrink` and `expand` as text: the sizes, the verdicts, the largest changes, and the notes.

use super::verdicts;
use crate::folders;
use crate::text::{counted, percent};
use kernpress_engine::internal::Size;
use kernpress_engine::{ShrinkReport, Trimmed};
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

/// How many changed files, and how many deleted ones, are named without `--verbose`.
const MOST_FILES: usize = 5;

pub fn lines(report: &ShrinkReport, verbose: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if report.unchanged.is_none() {
        if let (Some(before), Some(after)) = (report.installed_bytes_before, report.installed_bytes_after) {
            lines.push(format!("installed: {}", change(before, after)));
        }
        if report.device_bytes_before > 0 {
            lines.push(format!(
                "device code: {}",
                change(report.device_bytes_before, report.device_bytes_after)
            ));
        }
    }
    lines.extend(report.trimmed.map(trimmed));
    lines.extend(report.stripped_bytes.map(|bytes| match bytes {
        0 => "stripped: none of the host's symbols".into(),
        _ => format!("stripped: {} of the host's symbols and debug sections", Size(bytes)),
    }));
    lines.extend(verdicts::summary(report));
    if verbose {
        lines.extend(verdicts::table(&report.verdicts));
        add_every_file(report, "", &mut lines);
    } else {
        lines.extend(largest_changes(report));
    }
    // After a failure, nothing else tells what has gone.
    lines.extend(deleted(report, verbose || !report.errors.is_empty()));
    if verbose {
        lines.extend(report.updated.iter().map(|manifest| format!("{}: updated", manifest.display())));
    } else if let [first, others @ ..] = &report.updated[..]
        // That a wheel's RECORD follows goes without saying.
        && (!others.is_empty() || report.installed_bytes_before.is_none())
    {
        let more = if others.is_empty() {
            String::new()
        } else {
            format!(" and {}", counted(others.len(), "more manifest"))
        };
        lines.push(format!("updated {}{more}", first.display()));
    }
    lines.extend(report.notes.iter().map(|note| format!("note: {note}")));
    if report.dry_run {
        lines.push("dry run: nothing was written".into());
    }
    let headline = format!("{}: {}", report.path.display(), outcome(report));
    [headline].into_iter().chain(lines.into_iter().map(|line| format!("  {line}"))).collect()
}

/// Such as "2.0 MB -> 500.0 kB (25.0%)".
fn change(before: u64, after: u64) -> String {
    format!("{} -> {} ({:.1}%)", Size(before), Size(after), percent(after, before))
}

fn trimmed(
    Trimmed { curand_tables, relocatable_cubins, duplicate_cubins, data_sections, .. }: Trimmed,
) -> String {
    let kinds = [
        (curand_tables, "unread cuRAND tables"),
        (relocatable_cubins, "relocatable cubins"),
        (duplicate_cubins, "duplicate cubins"),
        (data_sections, "other GPUs' code in data sections (now zeros)"),
    ];
    let found = kinds.into_iter().filter(|&(bytes, _)| bytes > 0);
    let parts = Vec::from_iter(found.map(|(bytes, what)| format!("{} of {what}", Size(bytes))));
    format!("trimmed: {}", if parts.is_empty() { "nothing".into() } else { parts.join(", ") })
}

fn outcome(file: &ShrinkReport) -> String {
    match &file.unchanged {
        Some(why) => format!("unchanged at {}: {why}", Size(file.bytes_before)),
        None => change(file.bytes_before, file.bytes_after),
    }
}

/// The files of a package that are not deleted.
fn remaining(package: &ShrinkReport) -> impl Iterator<Item = &ShrinkReport> {
    package.files.iter().filter(|file| !file.loose || file.deleted.is_empty())
}

/// The files of a package within a package are indented further.
fn add_every_file(package: &ShrinkReport, indent: &str, lines: &mut Vec<String>) {
    for file in remaining(package) {
        lines.push(format!("{indent}{}: {}", file.path.display(), outcome(file)));
        add_every_file(file, &format!("{indent}  "), lines);
    }
    for skipped in package.skipped.iter().filter(|skipped| indent.is_empty() && skipped.path != Path::new(""))
    {
        lines.push(format!("{}: not opened, as it is {}", skipped.path.display(), skipped.what));
    }
}

/// A file that has changed, with its path in the input.
struct Changed<'a> {
    path: PathBuf,
    file: &'a ShrinkReport,
}

/// In a package, such as an image with its layers, the libraries are of more interest than the packages that hold them.
fn changed_files<'a>(package: &'a ShrinkReport, outer: &Path) -> Vec<Changed<'a>> {
    let mut changed = Vec::new();
    for file in remaining(package).filter(|file| file.unchanged.is_none()) {
        let path = outer.join(&file.path);
        if package.installed_bytes_before.is_some() && !file.files.is_empty() {
            changed.extend(changed_files(file, &path));
        } else {
            changed.push(Changed { path, file });
        }
    }
    changed
}

/// Many loose kernels count together, by directory.
fn largest_changes(report: &ShrinkReport) -> Vec<String> {
    let changed = changed_files(report, Path::new(""));
    let grouped = folders::group(changed.iter().collect(), |own| own.file.loose.then_some(&*own.path));
    let mut rows = grouped.into_rows(|own| &own.path);
    let sizes = |files: &[&Changed]| -> (u64, u64) {
        (
            files.iter().map(|own| own.file.bytes_before).sum(),
            files.iter().map(|own| own.file.bytes_after).sum(),
        )
    };
    rows.sort_by_cached_key(|(_, files)| {
        let (before, after) = sizes(files);
        Reverse(before.abs_diff(after))
    });
    let (largest, rest) = rows.split_at(rows.len().min(MOST_FILES));
    let mut lines = Vec::new();
    for (name, files) in largest {
        let (before, after) = sizes(files);
        lines.push(format!("{name}: {}", change(before, after)));
    }
    if let more @ 1.. = rest.iter().map(|(_, files)| files.len()).sum() {
        lines.push(format!("and {} changed; --verbose lists all", counted(more, "more file")));
    }
    lines
}

fn deleted(report: &ShrinkReport, verbose: bool) -> Vec<String> {
    let deleted = &report.deleted;
    if deleted.is_empty() {
        return Vec::new();
    }
    let verb = if report.dry_run { "would delete" } else { "deleted" };
    let bytes = Size(deleted.iter().map(|file| file.bytes).sum());
    let total = format!("{verb} {} of {bytes}", counted(deleted.len(), "file"));
    if !verbose && deleted.len() > MOST_FILES {
        return vec![format!("{total}; --verbose lists them")];
    }
    [total].into_iter().chain(deleted.iter().map(|file| format!("  {}", file.path.display()))).collect()
}
