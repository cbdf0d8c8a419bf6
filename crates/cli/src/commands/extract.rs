//! The command `extract`.

use crate::console::{self, Console};
use crate::flags::{Gpus, flatten, gpus};
use crate::pipes::{self, Input};
use crate::text::nothing_found;
use kernpress_engine::{self as engine, ExtractOptions, Extraction};
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub struct Extract {
    /// The file to read; - is stdin
    input: PathBuf,
    /// Of an archive, extract only the entries with these names, or that match these patterns
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The directory to write to
    #[arg(short, long, value_name = "DIR", value_parser = pipes::not_stdout())]
    output: PathBuf,
    /// Extract only the code that can run on these GPUs
    #[arg(long, value_name = "GPUS", value_parser = gpus)]
    gpu: Vec<Gpus>,
}

impl Extract {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        pipes::check_inputs([&self.input])?;
        let mut options = ExtractOptions::default();
        options.gpus = flatten(&self.gpu);
        options.names = self.names.clone();
        options.work = console.work.clone();
        let extract = || {
            let extraction = engine::extract(&Input::open(&self.input)?.path, &self.output, &options)?;
            console::warn_of_skipped(&self.input, &extraction.skipped);
            Ok(extraction)
        };
        console.report(&self.input, extract, render)
    }
}

fn render(Extraction { path, files, skipped, .. }: &Extraction) -> Vec<String> {
    if files.is_empty() {
        return vec![format!("{}: {}", path.display(), nothing_found(skipped.is_empty()))];
    }
    files.iter().map(|file| file.path.display().to_string()).collect()
}
