//! The entries of kernpress's own archive, as files.

use super::options::ExtractOptions;
use super::report::Extracted;
use crate::archive::read::read_all;
use crate::base::error::{Context, Result};
use crate::base::output::{Batch, make_room};
use crate::commands::list::choice::choose;
use kernpress_loader::{Archive, Entry};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::Mutex;

pub fn extract(
    archive: &Archive,
    directory: &Path,
    options: &ExtractOptions,
    batch: &Mutex<Batch>,
) -> Result<Vec<Extracted>> {
    let chosen = choose(archive, &options.names, &options.gpus)?;
    let chosen = BTreeSet::from_iter(chosen.iter().map(|entry| entry.index));
    let wanted = |entry: &Entry| chosen.contains(&entry.index);
    fs::create_dir_all(directory).in_file(directory)?;
    let mut files = BTreeMap::new();
    let write = |entry: &Entry, content: Result<Vec<u8>>| {
        let content = content?;
        let name = file_name(archive, entry);
        let path = make_room(directory, &name).at(name.escape_debug())?;
        Batch::add_shared(batch, &path, &content)?;
        Ok(Extracted { path, container: 0, id: entry.name.into(), bytes: content.len() as u64 })
    };
    read_all(archive, &options.work, wanted, write, |_, file| {
        files.insert(file.path.clone(), file);
        Ok(())
    })?;
    Ok(files.into_values().collect())
}

/// An entry's name, and its GPU too if another entry has that name. The index is sorted, so such an entry
/// is a neighbour.
fn file_name(archive: &Archive, entry: &Entry) -> String {
    let neighbours = [entry.index.checked_sub(1), Some(entry.index + 1)].into_iter().flatten();
    let is_shared = neighbours.flat_map(|index| archive.entry(index)).any(|other| other.name == entry.name);
    if is_shared && !entry.gpu.is_empty() {
        format!("{}.{}", entry.name, entry.gpu.replace([':', '/'], "_"))
    } else {
        entry.name.into()
    }
}
