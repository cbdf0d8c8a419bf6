//! The command `verify`.

use crate::console::{self, Console};
use crate::flags::{Gpus, flatten, gpus};
use crate::text::counted;
use kernpress_engine::{self as engine, Glob, Ptx, Verified, VerifyOptions};
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("gpus").args(["keep", "drop"]).multiple(true)))]
pub struct Verify {
    /// The file to check
    file: PathBuf,
    /// Also check that it holds the same code objects, in the same host, as this file
    #[arg(long, value_name = "ORIGINAL")]
    against: Option<PathBuf>,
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
    /// Expect only the files that `shrink --delete-files` leaves
    #[arg(long, requires = "gpus")]
    delete_files: bool,
}

impl Verify {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut options = VerifyOptions::default();
        options.against = self.against.clone();
        options.keep = flatten(&self.keep);
        options.drop = flatten(&self.drop);
        options.ptx = self.ptx.unwrap_or_default();
        options.exclude = self.exclude.clone();
        options.strip_debug = self.strip_debug;
        options.delete_files = self.delete_files;
        options.work = console.work.clone();
        let verify = || {
            let verified = engine::verify(&self.file, &options)?;
            console::warn_of_skipped(&self.file, &verified.skipped);
            Ok(verified)
        };
        console.report(&self.file, verify, |verified| render(verified, self.against.as_deref()))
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
    if let Some(original) = against {
        line += &format!(", the same as in {}", original.display());
    }
    if verified.stripped > 0 {
        line += &format!(" but for the debug sections of {}", verified.stripped);
    }
    if !verified.skipped.is_empty() {
        line += &format!("; {} not opened", counted(verified.skipped.len(), "file"));
    }
    vec![line]
}
