//! What `shrink` and `expand` have in common: which files they read and write, and what stays.

use super::report;
use crate::console::{self, Console};
use crate::flags::{Gpus, WrongUsage, gpus};
use clap::ArgGroup;
use kernpress_engine::{Glob, Ptx, Result, ShrinkReport};
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("gpus").args(["keep", "drop"]).multiple(true)))]
#[command(group(ArgGroup::new("destination").args(["output", "in_place", "dry_run"]).required(true).multiple(true)))]
pub struct Files {
    /// The files, packages or folders to read
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write the result of a single input
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Replace each input by its result
    #[arg(long, conflicts_with = "output")]
    in_place: bool,
    /// Report the result, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Drop the code that runs on none of these GPUs, such as gfx1100,gfx90a or "8.0 9.0+PTX"
    #[arg(long, value_name = "GPUS", value_parser = gpus)]
    pub keep: Vec<Gpus>,
    /// Drop the code that is built for these GPUs
    #[arg(long, value_name = "GPUS", value_parser = gpus)]
    pub drop: Vec<Gpus>,
    /// How much PTX each fatbin keeps
    #[arg(long, value_name = "all|newest|none", default_value = "all")]
    pub ptx: Ptx,
    /// Leave the members of a package or folder that match this pattern as they are
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Glob>,
    /// Change signed files and packages too, and drop their signatures
    #[arg(long)]
    pub drop_signature: bool,
    /// List every GPU and every file
    #[arg(short, long)]
    verbose: bool,
}

impl Files {
    /// Runs `operation` on each input and its output.
    pub fn run(
        &self,
        console: &Console,
        operation: impl Fn(&Path, &Path) -> Result<ShrinkReport>,
    ) -> anyhow::Result<()> {
        if self.output.is_some() && self.inputs.len() > 1 {
            anyhow::bail!(WrongUsage("-o takes one input; use --in-place for several".into()));
        }
        for input in &self.inputs {
            let output = self.output.as_ref().unwrap_or(input);
            let mut warnings = Vec::new();
            let mut errors = Vec::new();
            let run = || {
                let report = console.with_bar(|| operation(input, output))?;
                warnings.clone_from(&report.warnings);
                errors.clone_from(&report.errors);
                Ok(report)
            };
            let printed = console.report(input, run, |result| report::lines(result, self.verbose));
            // What the user must act on comes last, where it is seen.
            for warning in warnings {
                console::complain("warning", format_args!("{}: {warning}", input.display()));
            }
            errors.iter().for_each(|error| console.fail(error));
            printed?;
        }
        Ok(())
    }
}
