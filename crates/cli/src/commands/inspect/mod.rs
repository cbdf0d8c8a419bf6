//! The command `inspect`, with its list of kernels and its size budget.

mod advice;

use crate::console::{self, Console};
use crate::flags::size;
use crate::folders;
use crate::page::Page;
use crate::text::{nothing_found, percent};
use indicatif::HumanCount;
use kernpress_engine::internal::Size;
use kernpress_engine::{self as engine, InspectOptions, Inspection, Row, RowKind};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

const LISTED_TEMPLATES: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Inspect {
    /// The files, wheels and folders to look at
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also list the largest kernels, grouped by template
    #[arg(long)]
    kernels: bool,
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
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Inspect {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut options = InspectOptions::default();
        options.kernels = self.kernels || self.html.is_some();
        options.savings = self.savings || self.html.is_some();
        options.repeats = self.repeats || self.html.is_some();
        options.max_size = self.max_size;
        options.work = console.work.clone();
        if let Some(page) = &self.html {
            Page::check_path(page, &self.paths)?;
        }
        let mut page = Page::default();
        for path in &self.paths {
            let inspect = || {
                let inspection = engine::inspect(path, &options)?;
                inspection.errors.iter().for_each(|error| console.fail(error));
                console::warn_of_skipped(path, &inspection.skipped);
                if self.html.is_some() {
                    page.add(&inspection);
                }
                if let Some(budget) = self.max_size
                    && inspection.bytes > budget
                {
                    let bytes = HumanCount(inspection.bytes);
                    let excess = HumanCount(inspection.bytes - budget);
                    console
                        .fail(format_args!("{}: {bytes} bytes is {excess} over the budget", path.display()));
                }
                Ok(inspection)
            };
            console.report(path, inspect, |inspection| self.render(inspection))?;
        }
        if let Some(path) = &self.html
            && !page.is_empty()
        {
            page.write(path)?;
        }
        Ok(())
    }

    fn render(&self, inspection: &Inspection) -> Vec<String> {
        let mut lines = vec![format!("{}: {}", inspection.path.display(), forms(inspection))];
        lines.extend(table(inspection));
        lines.extend(fixed_code(inspection));
        lines.extend(file_lines(inspection));
        if self.kernels {
            lines.extend(templates(inspection));
        }
        if self.repeats {
            lines.extend(advice::repeats(inspection));
        }
        if self.savings {
            lines.extend(advice::savings(inspection, self.max_size));
        }
        lines
    }
}

/// A line for each file, but for many loose ones a line for each folder and GPU.
fn file_lines(inspection: &Inspection) -> Vec<String> {
    let files = folders::group(inspection.files.iter().collect(), |file| file.loose.then_some(&*file.path));
    let line = |bytes: u64, text: &str| format!("  {:>14} {text}", number(bytes));
    let mut lines = Vec::from_iter(
        files.single.iter().map(|file| line(file.bytes, &format!("in {}", file.path.display()))),
    );
    for (folder, files) in &files.folders {
        let label = folders::label(folder, files.len());
        lines.push(line(files.iter().map(|file| file.bytes).sum(), &format!("in {label}")));
        let mut gpus = BTreeMap::<&str, Instances>::new();
        for row in files.iter().flat_map(|file| &file.rows).filter(|row| row.kind == RowKind::Device) {
            let sum = gpus.entry(&row.name).or_default();
            sum.bytes += row.stored;
            sum.count += row.count;
        }
        for (gpu, Instances { bytes, count }) in gpus {
            lines.push(line(bytes, &format!("  {} for {gpu}", number(count))));
        }
    }
    lines
}

/// `HumanCount` itself ignores a width.
fn number(value: u64) -> String {
    HumanCount(value).to_string()
}

fn forms(inspection: &Inspection) -> String {
    if inspection.containers.is_empty() {
        return nothing_found(inspection.skipped.is_empty() && inspection.errors.is_empty()).into();
    }
    let forms = inspection.containers.iter().map(|(form, &count)| format!("{} x {form}", number(count)));
    Vec::from_iter(forms).join(", ")
}

/// Says why the code that lies among a host's data is beyond a shrink.
fn fixed_code(inspection: &Inspection) -> Option<String> {
    let bytes = Size(inspection.embedded_bytes);
    (inspection.embedded_bytes > 0).then(|| {
        format!("  {bytes} of that code lies among the host's data, and cannot move: the host reads it at its address")
    })
}

fn table(inspection: &Inspection) -> Vec<String> {
    const TOTAL: &str = "total";
    let name = |row: &Row| if row.ptx { format!("{} (PTX)", row.name) } else { row.name.clone() };
    let width = inspection.rows.iter().map(|row| name(row).len()).fold(TOTAL.len(), usize::max);
    let line = |name: &str, count: &str, stored: &str, share: &str, plain: &str| {
        format!("  {name:width$}  {count:>7}  {stored:>14}  {share:>6}  {plain:>14}")
    };
    let figures = |name: &str, count: &str, stored: u64, plain: u64| {
        let share = format!("{:.1}%", percent(stored, inspection.bytes));
        line(name, count, &number(stored), &share, &number(plain))
    };
    let mut lines = vec![line("", "objects", "stored", "share", "plain")];
    for row in &inspection.rows {
        let count = if row.kind == RowKind::Device { number(row.count) } else { String::new() };
        lines.push(figures(&name(row), &count, row.stored, row.plain));
    }
    let count = inspection.rows.iter().map(|row| row.count).sum();
    let plain = inspection.rows.iter().map(|row| row.plain).sum();
    lines.push(figures(TOTAL, &number(count), inspection.bytes, plain));
    if inspection.rows.iter().any(|row| row.ptx) {
        for (name, ptx) in [("machine code", false), ("PTX", true)] {
            let rows = || inspection.rows.iter().filter(|row| row.kind == RowKind::Device && row.ptx == ptx);
            let count = number(rows().map(|row| row.count).sum());
            let (stored, plain) = (rows().map(|row| row.stored).sum(), rows().map(|row| row.plain).sum());
            lines.push(figures(&format!("  {name}"), &count, stored, plain));
        }
    }
    lines
}

/// The instances of one template, or the code objects for one GPU.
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
