//! The command `verify`.

use crate::console::{self, Console};
use crate::flags::{Gpus, WrongUsage, flatten, gpus};
use crate::pipes::{self, Input};
use crate::text::counted;
use kernpress_engine::{self as engine, Glob, Ptx, Verified, VerifyOptions};
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("gpus").args(["for_gpus", "keep", "drop"]).multiple(true)))]
pub struct Verify {
    /// The files, packages or directories to check; - is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also check that a single input holds the same code objects, in the same host, as this file
    #[arg(long, value_name = "ORIGINAL")]
    against: Option<PathBuf>,
    /// Expect only the code and the files that `shrink --for` leaves for these GPUs
    #[arg(long = "for", value_name = "GPUS", value_parser = gpus, requires = "against", conflicts_with_all = ["keep", "drop", "ptx"])]
    for_gpus: Vec<Gpus>,
    /// Expect only the code that `shrink --keep` leaves for these GPUs
    #[arg(long, value_name = "GPUS", value_parser = gpus, requires = "against")]
    keep: Vec<Gpus>,
    /// Expect only the code that `shrink --drop` leaves
    #[arg(long, value_name = "GPUS", value_parser = gpus, requires = "against")]
    drop: Vec<Gpus>,
    /// Expect only the PTX that `shrink --ptx` leaves
    #[arg(long, value_name = "all|newest|none", requires = "against")]
    ptx: Option<Ptx>,
    /// Expect the members that match this pattern to be as they were
    #[arg(long, value_name = "GLOB", requires = "against")]
    exclude: Vec<Glob>,
    /// Expect the debug information to be gone
    #[arg(long, requires = "against")]
    strip_debug: bool,
    /// Expect the host's symbols and debug sections to be gone too
    #[arg(long, requires = "against")]
    strip: bool,
    /// Expect what `shrink --trim` removes to be gone, and check each removal
    #[arg(long, requires = "against")]
    trim: bool,
    /// Expect only the files that `shrink --delete-files` leaves
    #[arg(long, requires = "gpus")]
    delete_files: bool,
}

impl Verify {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        if self.against.is_some() && self.files.len() > 1 {
            anyhow::bail!(WrongUsage("--against takes one input".into()));
        }
        pipes::check_inputs(self.files.iter().chain(&self.against))?;
        let mut options = VerifyOptions::default();
        options.for_gpus = flatten(&self.for_gpus);
        options.keep = flatten(&self.keep);
        options.drop = flatten(&self.drop);
        options.ptx = self.ptx.unwrap_or_default();
        options.exclude = self.exclude.clone();
        options.strip_debug = self.strip_debug;
        options.strip = self.strip;
        options.trim = self.trim;
        options.delete_files = self.delete_files;
        options.work = console.work.clone();
        for file in &self.files {
            let verify = || {
                let input = Input::open(file)?;
                let original = self.against.as_deref().map(Input::open).transpose()?;
                options.against = original.as_ref().map(|original| original.path.clone());
                let verified = engine::verify(&input.path, &options)?;
                console::warn_of_skipped(file, &verified.skipped);
                Ok(verified)
            };
            console.report(file, verify, |verified| render(verified, self.against.as_deref()))?;
        }
        Ok(())
    }
}

fn render(verified: &Verified, against: Option<&Path>) -> Vec<String> {
    let verdict = if verified.skipped.is_empty() { "ok" } else { "checked in part" };
    let mut line = format!(
        "{}: {verdict}: {} in {}",
        verified.path.display(),
        counted(verified.code_objects, "code object"),
        counted(verified.containers, "container"),
    );
    if !verified.parts.is_empty() {
        line += &format!(" of {} ({})", counted(verified.parts.len(), "part"), verified.parts.join(", "));
    }
    if let Some(original) = against {
        line += &format!(", the same as in {}", original.display());
    }
    if verified.stripped > 0 {
        line += &format!(" but for the debug sections of {}", verified.stripped);
    }
    if verified.trimmed > 0 {
        line += &format!("; {} trimmed", counted(verified.trimmed, "code object"));
    }
    if !verified.skipped.is_empty() {
        line += &format!("; {} not opened", counted(verified.skipped.len(), "file"));
    }
    vec![line]
}
