//! The pieces of text that several commands print.

use indicatif::HumanCount;
use kernpress_engine::internal::Size;
use kernpress_engine::{Inspection, RowKind, Saving};
use std::cmp::Reverse;
use std::path::PathBuf;

pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// Such as "1,200". `HumanCount` itself ignores a width.
pub fn number(value: u64) -> String {
    HumanCount(value).to_string()
}

/// Such as "1 file" or "1,200 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// Such as "2,000 -> 500 bytes (25.0%)".
pub fn change(before: u64, after: u64) -> String {
    format!("{} -> {} bytes ({:.1}%)", HumanCount(before), HumanCount(after), percent(after, before))
}

/// What is said of an input in which no container was found. `is_complete` says that all of it was read.
pub fn nothing_found(is_complete: bool) -> &'static str {
    if is_complete { "no linked device code" } else { "any device code is in what was not opened" }
}

/// What a result of the `smallest` size consists of, the largest part first.
pub fn remainder(inspection: &Inspection, smallest: &Saving) -> String {
    let host = inspection.rows.iter().filter(|row| row.kind == RowKind::Host);
    let mut parts = Vec::from_iter(host.map(|row| (row.stored, row.name.as_str())));
    let device = smallest.bytes_after.saturating_sub(parts.iter().map(|(bytes, _)| bytes).sum());
    parts.push((device, "GPU code that stays"));
    parts.retain(|&(bytes, _)| bytes > 0);
    parts.sort_by_key(|&(bytes, _)| Reverse(bytes));
    Vec::from_iter(parts.iter().map(|&(bytes, name)| format!("{} of {name}", Size(bytes)))).join(", ")
}

/// The result of a command that only writes files.
#[derive(serde::Serialize)]
pub struct Written {
    files: Vec<String>,
}

impl Written {
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self { files: paths.iter().map(|path| path.to_string_lossy().into()).collect() }
    }

    pub fn render(&self) -> Vec<String> {
        self.files.clone()
    }
}
