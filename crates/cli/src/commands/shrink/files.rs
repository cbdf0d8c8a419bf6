//! What `shrink` and `expand` have in common: which files they read and write.

use super::report;
use crate::console::{self, Console};
use crate::flags::WrongUsage;
use clap::ArgGroup;
use kernpress_engine::{Result, ShrinkReport};
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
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
