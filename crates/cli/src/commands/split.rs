//! The command `split`.

use super::shrink::Flags;
use crate::console::{self, Console};
use crate::flags::{Gpus, flatten, gpus, size};
use crate::text::{counted, percent};
use kernpress_engine::internal::{Size, describe_minimums};
use kernpress_engine::{self as engine, Part, SplitOptions, SplitReport, Verdict};
use std::path::{Path, PathBuf};
use std::slice;

#[derive(Debug, clap::Args)]
#[command(
    mut_arg("for_gpus", |arg| arg.help("Write parts only for these GPUs, such as L4,H100")),
    mut_arg("keep", |arg| arg.help("The same as --for")),
    mut_arg("drop", |arg| arg.help("Write no part for these GPUs")),
    mut_arg("ptx", |arg| arg.hide(true)),
    mut_arg("delete_files", |arg| arg.hide(true)),
)]
pub struct Split {
    /// The wheels to split
    #[arg(required = true, value_name = "WHEEL")]
    wheels: Vec<PathBuf>,
    /// Where to write the parts, their index, and a copy of each wheel
    #[arg(short, long, value_name = "DIRECTORY", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// GPUs that share one part, such as A100,L4; repeat it for more groups
    #[arg(long, value_name = "GPUS", value_parser = gpus)]
    group: Vec<Gpus>,
    /// Write the fewest parts that each fit this size, such as 100MB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
    /// Write wheels with versions such as 1.0+sm90, which today's pip installs, in place of variants
    #[arg(long)]
    local_version: bool,
    /// Report the result, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Split {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut options = SplitOptions::default();
        options.shrink = self.flags.options();
        options.shrink.dry_run = self.dry_run;
        options.shrink.work = console.work.clone();
        options.groups = self.group.iter().map(|group| flatten(slice::from_ref(group))).collect();
        options.max_size = self.max_size;
        options.local_version = self.local_version;
        let directory = self.output.clone().unwrap_or_default();
        for wheel in &self.wheels {
            let mut warnings = Vec::new();
            let split = || {
                let report = console.with_bar(|| engine::split(wheel, &directory, &options))?;
                warnings.clone_from(&report.warnings);
                Ok(report)
            };
            let printed = console.report(wheel, split, render);
            for warning in warnings {
                console::complain("warning", format_args!("{}: {warning}", wheel.display()));
            }
            printed?;
        }
        Ok(())
    }
}

fn render(report: &SplitReport) -> Vec<String> {
    let parts = counted(report.parts.len(), "part");
    let place = if report.dry_run { "(dry run)".into() } else { format!("in {}", report.output.display()) };
    let mut lines = vec![format!("{}: {} -> {parts} {place}", report.path.display(), Size(report.bytes))];

    let name = |part: &Part| if report.fallback.is_some() { part.label.clone() } else { version(&part.path) };
    let mut rows = Vec::from_iter(report.parts.iter().map(|part| (name(part), part.bytes, describe(part))));
    if report.fallback.is_some() {
        rows.push((
            "original".into(),
            report.bytes,
            "the fallback: for pip, and for other and future GPUs".into(),
        ));
    }
    let width = rows.iter().map(|(name, ..)| name.len()).max().unwrap_or(0);
    lines.push(format!("  {:width$}  {:>9}  {:>5}  GPUs", "part", "size", "share"));
    for (name, bytes, gpus) in rows {
        let (size, share) = (Size(bytes).to_string(), percent(bytes, report.bytes));
        lines.push(format!("  {name:width$}  {size:>9}  {share:>4.0}%  {gpus}"));
    }

    let verdicts = Vec::from_iter(report.parts.iter().flat_map(|part| part.verdicts.clone()));
    lines.push("  each of these GPUs gets the same code as from the original".into());
    lines.extend(describe_minimums(&verdicts).iter().map(|line| format!("  {line}")));
    lines.extend(report.notes.iter().map(|note| format!("  note: {note}")));
    lines
}

/// The version in a wheel's name.
fn version(wheel: &Path) -> String {
    wheel.file_name().unwrap_or_default().to_string_lossy().split('-').nth(1).unwrap_or_default().into()
}

/// Such as "A10/RTX 30, L4/RTX 40; driver for CUDA 13.0 or later".
fn describe(part: &Part) -> String {
    let name = |gpu: &Verdict| gpu.products.map_or(gpu.gpu.clone(), String::from);
    let gpus = Vec::from_iter(part.verdicts.iter().map(name)).join(", ");
    match part.minimum_driver {
        Some(driver) => format!("{gpus}; driver for CUDA {driver} or later"),
        None => gpus,
    }
}
