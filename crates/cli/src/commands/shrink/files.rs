//! What `shrink` and `expand` have in common: which files they read and write.

use super::report;
use crate::console::{self, Console};
use crate::flags::WrongUsage;
use crate::pipes::{self, Destination, Input};
use clap::ArgGroup;
use kernpress_engine::{Result, ShrinkReport};
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("destination").args(["output", "in_place", "dry_run"]).required(true).multiple(true)))]
pub struct Files {
    /// The files, packages or directories to read; - is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write the result of a single input; - is stdout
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
        self.check_usage()?;
        for input in &self.inputs {
            let mut warnings = Vec::new();
            let mut errors = Vec::new();
            let run = || {
                let source = Input::open(input)?;
                let destination = Destination::new(self.output.as_ref().unwrap_or(&source.path))?;
                let report = console.with_bar(|| operation(&source.path, &destination.path))?;
                drop(source);
                // A pipeline may never look at the exit code, so a result with errors is held back.
                if report.errors.is_empty() && !self.dry_run {
                    destination.deliver()?;
                }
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

    fn check_usage(&self) -> std::result::Result<(), WrongUsage> {
        if self.in_place && self.inputs.iter().any(|input| pipes::is_stream(input)) {
            return Err(WrongUsage("--in-place cannot replace stdin or a pipe; use -o".into()));
        }
        if let Some(output) = &self.output {
            let [input] = &self.inputs[..] else {
                return Err(WrongUsage("-o takes one input; use --in-place for several".into()));
            };
            if pipes::is_stdout(output) && !pipes::is_stream(input) && input.is_dir() {
                return Err(WrongUsage(
                    "a directory cannot go to stdout; make a tar file of it first".into(),
                ));
            }
            pipes::claim_output(output)?;
        }
        pipes::check_inputs(&self.inputs)
    }
}
