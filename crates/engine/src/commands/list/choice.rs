//! Which entries of an archive the user means, by names, patterns and GPUs.

use crate::base::error::{Context, Result, fail};
use crate::base::glob::Glob;
use crate::device::gpu::{Gpu, check_has_code};
use kernpress_format::target::Target;
use kernpress_loader::{Archive, Entry};
use std::collections::BTreeMap;
use std::path::Path;

/// The entries that one of `names` stands for and that serve one of `gpus`, in the archive's order.
/// An empty list rules nothing out. A name or a GPU that chooses nothing is an error.
pub fn choose<'a>(archive: &Archive<'a>, names: &[String], gpus: &[Gpu]) -> Result<Vec<Entry<'a>>> {
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        entries.push(archive.entry(index).at(format_args!("entry {index}"))?);
    }
    let targets = entries.iter().filter_map(target_of).collect();
    gpus.iter().try_for_each(|gpu| check_has_code(&targets, gpu))?;
    if names.is_empty() {
        entries.retain(|entry| serves_any(entry, gpus));
        return Ok(entries);
    }

    let mut by_index = BTreeMap::new();
    for name in names {
        let mut matches = matches_of(name, &entries)?;
        if matches.is_empty() {
            fail!(Request, "no entry matches {name:?}; `kernpress list` shows the names");
        }
        matches.retain(|entry| serves_any(entry, gpus));
        if matches.is_empty() {
            let gpus = Vec::from_iter(gpus.iter().map(Gpu::to_string)).join(" or ");
            fail!(Request, "no entry that matches {name:?} runs on {gpus}");
        }
        by_index.extend(matches.into_iter().map(|entry| (entry.index, entry)));
    }
    Ok(by_index.into_values().collect())
}

/// The entries that are called `name`, or if there are none, those that match it as a pattern.
/// So any entry can be asked for alone, even one called `a[0]`, or `a` beside `old/a`.
fn matches_of<'a>(name: &str, sorted: &[Entry<'a>]) -> Result<Vec<Entry<'a>>> {
    let first = sorted.partition_point(|entry| entry.name < name);
    let namesakes = Vec::from_iter(sorted[first..].iter().take_while(|entry| entry.name == name).copied());
    if !namesakes.is_empty() {
        return Ok(namesakes);
    }
    let pattern: Glob = name.parse()?;
    Ok(sorted.iter().filter(|entry| pattern.matches(Path::new(entry.name))).copied().collect())
}

fn target_of(entry: &Entry) -> Option<Target> {
    if entry.gpu.is_empty() { None } else { Target::split(entry.gpu) }
}

fn serves_any(entry: &Entry, gpus: &[Gpu]) -> bool {
    gpus.is_empty() || target_of(entry).is_some_and(|target| gpus.iter().any(|gpu| gpu.runs(&target)))
}
