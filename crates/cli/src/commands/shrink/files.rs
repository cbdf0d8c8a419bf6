//! What `shrink` and `expand` have in common: which files they read and write, what stays, and their report.

use super::floors;
use crate::console::{self, Console};
use crate::flags::{Gpus, WrongUsage, gpus};
use crate::folders;
use crate::text::{change, counted};
use clap::ArgGroup;
use indicatif::HumanCount;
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
    /// Drop the code that serves none of these GPUs, such as gfx1100,gfx90a or "8.0 9.0+PTX"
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
            let run = || {
                let report = console.with_bar(|| operation(input, output))?;
                for warning in &report.warnings {
                    console::complain("warning", format_args!("{}: {warning}", input.display()));
                }
                report.errors.iter().for_each(|error| console.fail(error));
                Ok(report)
            };
            console.report(input, run, render)?;
        }
        Ok(())
    }
}

fn render(report: &ShrinkReport) -> Vec<String> {
    let path = report.path.display();
    let mut lines = Vec::new();
    if let Some(why) = &report.unchanged {
        lines.push(format!("{path}: unchanged at {} bytes: {why}", HumanCount(report.bytes_before)));
    } else {
        lines.push(format!("{path}: {}", change(report.bytes_before, report.bytes_after)));
        if let (Some(before), Some(after)) = (report.installed_bytes_before, report.installed_bytes_after) {
            lines.push(format!("  installed: {}", change(before, after)));
        }
        lines.push(format!(
            "  device code: {}",
            change(report.device_bytes_before, report.device_bytes_after)
        ));
    }
    add_files(report, "  ", &mut lines);
    add_deleted(report, &mut lines);
    lines.extend(floors::lines(report).iter().map(|line| format!("  {line}")));
    if report.dry_run {
        lines.push("  dry run: nothing was written".into());
    }
    lines
}

/// The files of a package within a package are indented further.
fn add_files(package: &ShrinkReport, indent: &str, lines: &mut Vec<String>) {
    let is_deleted = |file: &ShrinkReport| file.loose && !file.deleted.is_empty();
    let left = package.files.iter().filter(|file| !is_deleted(file));
    let files = folders::group(left.collect(), |file| file.loose.then_some(&*file.path));
    for file in files.single {
        let outcome = match &file.unchanged {
            Some(why) => format!("unchanged: {why}"),
            None => change(file.bytes_before, file.bytes_after),
        };
        lines.push(format!("{indent}{}: {outcome}", file.path.display()));
        add_files(file, &format!("{indent}  "), lines);
    }
    for (folder, files) in &files.folders {
        let outcome = if files.iter().all(|file| file.unchanged.is_some()) {
            "unchanged".into()
        } else {
            change(
                files.iter().map(|file| file.bytes_before).sum(),
                files.iter().map(|file| file.bytes_after).sum(),
            )
        };
        lines.push(format!("{indent}{}: {outcome}", folders::label(folder, files.len())));
    }
}

/// A dry run names every file.
fn add_deleted(report: &ShrinkReport, lines: &mut Vec<String>) {
    let deleted = &report.deleted;
    if deleted.is_empty() {
        return;
    }
    let verb = if report.dry_run { "would delete" } else { "deleted" };
    let bytes = HumanCount(deleted.iter().map(|file| file.bytes).sum());
    lines.push(format!("  {verb} {} of {bytes} bytes", counted(deleted.len(), "file")));
    if report.dry_run || deleted.len() <= folders::MOST_LINES {
        lines.extend(deleted.iter().map(|file| format!("    {}", file.path.display())));
    }
}
