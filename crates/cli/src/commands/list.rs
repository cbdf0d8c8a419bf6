//! The command `list`.

use crate::console::Console;
use crate::flags::{Gpus, flatten, gpus};
use crate::pipes::{self, Input};
use indicatif::HumanCount;
use kernpress_engine::{self as engine, ListOptions, Listing};
use std::path::PathBuf;

/// Stands in the column of GPUs for an entry that names none, so that each line has four columns.
const NO_GPU: &str = "-";

#[derive(Debug, clap::Args)]
pub struct List {
    /// The archive to read; - is stdin
    archive: PathBuf,
    /// List only the entries with these names, or that match these patterns
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// List only the code that can run on these GPUs
    #[arg(long, value_name = "GPUS", value_parser = gpus)]
    gpu: Vec<Gpus>,
}

impl List {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        pipes::check_inputs([&self.archive])?;
        let mut options = ListOptions::default();
        options.names = self.names.clone();
        options.gpus = flatten(&self.gpu);
        console.report(&self.archive, || engine::list(&Input::open(&self.archive)?.path, &options), render)
    }
}

/// The name comes last, as it may be long or hold spaces.
fn render(Listing { path, entries, .. }: &Listing) -> Vec<String> {
    if entries.is_empty() {
        return vec![format!("{}: no entries", path.display())];
    }
    let sizes = Vec::from_iter(entries.iter().map(|entry| HumanCount(entry.bytes).to_string()));
    let gpus = Vec::from_iter(entries.iter().map(|entry| entry.gpu.as_deref().unwrap_or(NO_GPU)));
    let size_width = sizes.iter().map(String::len).max().unwrap_or(0);
    let gpu_width = gpus.iter().map(|gpu| gpu.len()).max().unwrap_or(0);
    let kind_width = entries.iter().map(|entry| entry.kind.len()).max().unwrap_or(0);

    let mut lines = Vec::new();
    for ((entry, size), gpu) in entries.iter().zip(sizes).zip(gpus) {
        lines.push(format!(
            "{size:>size_width$}  {:kind_width$}  {gpu:gpu_width$}  {}",
            entry.kind, entry.name
        ));
    }
    lines
}
