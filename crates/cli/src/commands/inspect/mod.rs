//! The command `inspect`, with its list of kernels and its size budget.

mod advice;
mod sections;
mod sizes;

use super::shrink::Flags;
use crate::console::{self, Console};
use crate::flags::size;
use crate::page::Page;
use crate::pipes::{self, Input};
use crate::text::number;
use clap::{ArgGroup, Args};
use kernpress_engine::{self as engine, InspectOptions, Inspection};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

const LISTED_TEMPLATES: usize = 20;

#[derive(Debug, clap::Args)]
#[command(group(flags_of_shrink().requires("savings").conflicts_with("html")))]
pub struct Inspect {
    /// The files, wheels and directories to look at; - is stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also list the largest kernels, grouped by template
    #[arg(long)]
    kernels: bool,
    /// Also show what the images are made of: machine code, data, names, metadata and debug information
    #[arg(long)]
    sections: bool,
    /// Also list what each of shrink's flags would save, and what it costs
    #[arg(long)]
    savings: bool,
    /// Also list the data and kernels that are stored many times over
    #[arg(long)]
    repeats: bool,
    /// Fail if a path is larger than this, such as 100MB or 2GiB; with --savings, name the flags that fit
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
    /// Also write one page with the savings, the repeats and a treemap
    #[arg(long, value_name = "FILE", value_parser = pipes::not_stdout())]
    html: Option<PathBuf>,
    /// List every target, every file and every saving
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten, next_help_heading = "Flags of shrink that every row of --savings has")]
    flags: Flags,
}

fn flags_of_shrink() -> ArgGroup {
    let flags = Flags::augment_args(clap::Command::new("shrink"));
    ArgGroup::new("shrink").args(flags.get_arguments().map(|flag| flag.get_id().clone())).multiple(true)
}

impl Inspect {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut options = InspectOptions::default();
        options.kernels = self.kernels || self.html.is_some();
        options.sections = self.sections;
        options.savings = self.savings || self.html.is_some();
        options.repeats = self.repeats || self.html.is_some();
        options.shrink = self.flags.options();
        options.max_size = self.max_size;
        options.work = console.work.clone();
        if let Some(page) = &self.html {
            Page::check_path(page, &self.paths)?;
        }
        pipes::check_inputs(&self.paths)?;
        let mut page = Page::default();
        for path in &self.paths {
            let mut found = None;
            let inspect = || {
                let inspection = engine::inspect(&Input::open(path)?.path, &options)?;
                if self.html.is_some() {
                    page.add(&inspection);
                }
                found = Some((inspection.bytes, inspection.skipped.clone(), inspection.errors.clone()));
                Ok(inspection)
            };
            let printed = console.report(path, inspect, |inspection| self.render(inspection));
            // What the user must act on comes last, where it is seen.
            if let Some((bytes, skipped, errors)) = found {
                console::warn_of_skipped(path, &skipped);
                errors.iter().for_each(|error| console.fail(error));
                if let Some(budget) = self.max_size.filter(|&budget| bytes > budget) {
                    let (excess, bytes) = (number(bytes - budget), number(bytes));
                    console
                        .fail(format_args!("{}: {bytes} bytes is {excess} over the budget", path.display()));
                }
            }
            printed?;
        }
        if let Some(path) = &self.html
            && !page.is_empty()
        {
            page.write(path)?;
        }
        Ok(())
    }

    fn render(&self, inspection: &Inspection) -> Vec<String> {
        let mut lines = sizes::lines(inspection, self.verbose);
        lines.extend(inspection.notes.iter().map(|note| format!("  note: {note}")));
        if let Some(rows) = &inspection.sections {
            lines.extend(sections::lines(rows));
        }
        if self.kernels {
            lines.extend(templates(inspection));
        }
        if self.repeats {
            lines.extend(advice::repeats(inspection));
        }
        if self.savings {
            lines.extend(advice::savings(inspection, self.max_size, !self.flags.is_empty(), self.verbose));
        }
        lines
    }
}

/// The instances of one template.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Instances {
    bytes: u64,
    count: u64,
}

fn templates(inspection: &Inspection) -> Vec<String> {
    let mut templates = BTreeMap::<&str, Instances>::new();
    for kernel in inspection.files.iter().chain([inspection]).flat_map(|file| &file.kernels) {
        let instances = templates.entry(&kernel.template).or_default();
        instances.bytes += kernel.bytes;
        instances.count += 1;
    }
    let mut templates = Vec::from_iter(templates);
    templates.sort_by_key(|&(_, instances)| Reverse(instances));
    let line = |bytes: &str, count: &str, name: &str| format!("  {bytes:>14}  {count:>9}  {name}");
    let heading = format!("the largest of {} templates, over all GPUs", templates.len());
    let mut lines = vec![line("plain", "instances", &heading)];
    for (name, Instances { bytes, count }) in templates.into_iter().take(LISTED_TEMPLATES) {
        lines.push(line(&number(bytes), &number(count), name));
    }
    lines
}
