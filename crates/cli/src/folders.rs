//! Sums the many loose kernels of a tree by directory, where a line for each would fill the screen.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The most loose files that get a line each, and the most directories that stand in for more.
pub const MOST_LINES: usize = 20;

/// The files of one report.
pub struct Grouped<'a, T> {
    pub single: Vec<&'a T>,
    /// The rest, by the directory that they lie in or under.
    pub folders: BTreeMap<PathBuf, Vec<&'a T>>,
}

impl<'a, T> Grouped<'a, T> {
    /// The name and the files of each line of a report. `path` gives a file's own name.
    pub fn into_rows(self, path: impl Fn(&T) -> &Path) -> Vec<(String, Vec<&'a T>)> {
        let single = self.single.into_iter().map(|file| (path(file).display().to_string(), vec![file]));
        let folders = self.folders.into_iter().map(|(folder, files)| (label(&folder, files.len()), files));
        single.chain(folders).collect()
    }
}

/// `loose_path` gives the path of a file that may be summed.
pub fn group<'a, T>(files: Vec<&'a T>, loose_path: impl Fn(&T) -> Option<&Path>) -> Grouped<'a, T> {
    let loose = Vec::from_iter(files.iter().filter_map(|&file| Some((loose_path(file)?.parent()?, file))));
    if loose.len() <= MOST_LINES {
        return Grouped { single: files, folders: BTreeMap::new() };
    }
    let cut_at = |depth: usize| {
        let mut folders = BTreeMap::<PathBuf, Vec<&T>>::new();
        for &(folder, file) in &loose {
            folders.entry(folder.iter().take(depth).collect()).or_default().push(file);
        }
        folders
    };
    let deepest = loose.iter().map(|(folder, _)| folder.iter().count()).max().unwrap_or(0);
    let folders = (0..=deepest).map(cut_at).take_while(|folders| folders.len() <= MOST_LINES).last();
    let single = files.into_iter().filter(|file| loose_path(file).is_none()).collect();
    Grouped { single, folders: folders.unwrap_or_default() }
}

/// Such as "959 loose files in lib/kernels/".
pub fn label(folder: &Path, count: usize) -> String {
    let folder = if folder == Path::new("") { Path::new(".") } else { folder };
    format!("{} in {}/", crate::text::counted(count, "loose file"), folder.display())
}
