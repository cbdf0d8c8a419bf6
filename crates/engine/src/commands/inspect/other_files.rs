//! What a package has besides libraries and programs, and what an image hides.

use crate::base::error::{ErrorKind, Result, lossy};
use crate::package::hidden;
use crate::package::open::Address;
use crate::package::scan::Scanned;
use crate::package::survey::Survey;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const MOST_GROUPS: usize = 5;

/// A part of the row "other files".
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct FileGroup {
    /// A pattern such as `*.py`, or the name of files that have no extension.
    pub name: String,
    /// How many files there are.
    pub count: u64,
    /// About the bytes that they take in the input.
    pub stored: u64,
}

/// The files of an image that a later layer has deleted or replaced.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct HiddenFiles {
    /// How many there are.
    pub count: u64,
    /// Their size once unpacked.
    pub bytes: u64,
    /// The path of the largest in the image.
    #[serde(serialize_with = "lossy")]
    pub largest: PathBuf,
}

#[derive(Debug, Default)]
pub struct OtherFiles {
    /// The members that count in other rows, or whose own members do.
    opened: BTreeSet<Address>,
    groups: BTreeMap<String, FileGroup>,
    layers: Survey,
}

fn group_of(path: &Path) -> String {
    match path.extension() {
        Some(extension) => format!("*.{}", extension.display()),
        None => path.file_name().unwrap_or_default().to_string_lossy().into(),
    }
}

impl OtherFiles {
    pub fn pass_over(&mut self, file: &Address) {
        self.opened.insert(file.clone());
    }

    /// Takes in a package after its files.
    pub fn add_package(&mut self, scanned: &Scanned) {
        let Scanned { package, listing, scale, .. } = *scanned;
        let address = package.address();
        for file in listing.files().filter(|file| !self.opened.remove(&address.of_member(file))) {
            let group = self.groups.entry(group_of(&file.name)).or_default();
            group.count += 1;
            group.stored += (file.stored as f64 * scale) as u64;
        }
        self.opened.insert(address);
        if package.is_layer() || package.properties().has_layers {
            self.layers.add_package(scanned);
        }
    }

    /// The largest groups first.
    pub fn largest(&self) -> Vec<FileGroup> {
        let groups = self.groups.iter().filter(|(_, group)| group.stored > 0);
        let mut all = Vec::from_iter(groups.map(|(name, group)| FileGroup { name: name.clone(), ..*group }));
        all.sort_by_key(|group| Reverse(group.stored));
        all.truncate(MOST_GROUPS);
        all
    }

    pub fn hidden(&self) -> Result<Option<HiddenFiles>> {
        let files = match hidden::files(&self.layers) {
            // The sizes hold without this.
            Err(error) if error.kind() == ErrorKind::Limit => Vec::new(),
            files => files?,
        };
        Ok(files.iter().max_by_key(|(_, len)| len).map(|(largest, _)| HiddenFiles {
            count: files.len() as u64,
            bytes: files.iter().map(|(_, len)| len).sum(),
            largest: largest.clone(),
        }))
    }
}
