//! The command `diff`, as text or Markdown, with its budget.

use crate::console::{self, Console};
use crate::flags::{WrongUsage, size};
use crate::page::Page;
use crate::pipes::{self, Input};
use crate::text::percent;
use kernpress_engine::internal::Size;
use kernpress_engine::{self as engine, Change, DiffOptions, Difference, InspectOptions};
use std::path::{Path, PathBuf};

/// As many growths of each kind as are listed, and as many losses.
const LISTED_GROWTHS: usize = 10;
const LISTED_LOSSES: usize = 5;

#[derive(Debug, clap::Args)]
pub struct Diff {
    /// The earlier file, package or directory; - is stdin
    old: PathBuf,
    /// The later one
    new: PathBuf,
    /// Fail if it has grown by more than this, such as 1MB or 5%
    #[arg(long, value_name = "SIZE|PERCENT", value_parser = growth)]
    max_growth: Option<Growth>,
    /// Print Markdown, for a comment on a pull request
    #[arg(long)]
    markdown: bool,
    /// Also write the page of `inspect --html` for the later one, with the changes
    #[arg(long, value_name = "FILE", value_parser = pipes::not_stdout())]
    html: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy)]
enum Growth {
    Bytes(u64),
    Percent(f64),
}

fn growth(text: &str) -> anyhow::Result<Growth> {
    let growth = match text.trim().strip_suffix('%') {
        Some(number) => number
            .trim()
            .parse()
            .ok()
            .filter(|number| (0.0..f64::INFINITY).contains(number))
            .map(Growth::Percent),
        None => size(text).ok().map(Growth::Bytes),
    };
    growth.ok_or_else(|| anyhow::anyhow!("expected a size such as 1MB, or a share such as 5%"))
}

impl Diff {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        if self.markdown && console.json {
            anyhow::bail!(WrongUsage("--markdown and --json exclude each other".into()));
        }
        if let Some(page) = &self.html {
            Page::check_path(page, &[self.old.clone(), self.new.clone()])?;
        }
        pipes::check_inputs([&self.old, &self.new])?;
        let mut options = DiffOptions::default();
        options.work = console.work.clone();
        let compare = || {
            let (old, new) = (Input::open(&self.old)?, Input::open(&self.new)?);
            let difference = engine::diff(&old.path, &new.path, &options)?;
            difference.errors.iter().for_each(|error| console.fail(error));
            console::warn_of_skipped(&self.new, &difference.skipped);
            if let Some(excess) = self.excess(&difference) {
                console.fail(format_args!("{}: {excess}", self.new.display()));
            }
            self.write_page(&new.path, &difference, console)?;
            Ok(difference)
        };
        console.report(&self.new, compare, |difference| {
            if self.markdown { self.to_markdown(difference) } else { to_text(difference) }
        })
    }

    /// Says how far it is over the budget, if it is.
    fn excess(&self, difference: &Difference) -> Option<String> {
        let allowed = match self.max_growth? {
            Growth::Bytes(bytes) => bytes,
            Growth::Percent(share) => (difference.bytes_before as f64 * share / 100.0) as u64,
        };
        let grown = difference.bytes_after.saturating_sub(difference.bytes_before);
        let excess = Size(grown.checked_sub(allowed).filter(|&excess| excess > 0)?);
        Some(format!("it grew by {}, which is {excess} more than --max-growth allows", Size(grown)))
    }

    fn write_page(&self, new: &Path, difference: &Difference, console: &Console) -> engine::Result<()> {
        let Some(path) = &self.html else { return Ok(()) };
        let mut options = InspectOptions::default();
        (options.kernels, options.savings, options.repeats) = (true, true, true);
        options.work = console.work.clone();
        let mut page = Page::default();
        page.add(&engine::inspect(new, &options)?);
        page.set_difference(difference.clone());
        page.write(path)
    }

    fn to_markdown(&self, difference: &Difference) -> Vec<String> {
        let [old, new] = [&difference.old, &difference.new].map(|path| code_span(&path.to_string_lossy()));
        let mut lines = vec![format!("**{}**, from {old} to {new}", total(difference))];
        if let Some(excess) = self.excess(difference) {
            lines.extend([String::new(), format!("**Over budget:** {excess}")]);
        }
        for (title, changes) in sections(difference) {
            lines.extend([
                String::new(),
                format!("| {title} | Before | After | Change |"),
                "|---|--:|--:|--:|".into(),
            ]);
            let (listed, rest) = listed(changes);
            for change in listed {
                let name = code_span(&change.name).replace('|', "\\|");
                lines.push(format!("| {name} | {} |", figures(change).join(" | ")));
            }
            lines.extend(rest.map(|(name, growth)| format!("| {name} | | | {growth} |")));
        }
        lines
    }
}

/// Markdown in which `text` stays text, whatever it holds.
fn code_span(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    let space = if longest > 0 { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

fn signed(growth: i64) -> String {
    format!("{}{}", if growth < 0 { '-' } else { '+' }, Size(growth.unsigned_abs()))
}

fn total(&Difference { bytes_before, bytes_after, .. }: &Difference) -> String {
    let growth = signed(bytes_after.wrapping_sub(bytes_before).cast_signed());
    let share = percent(bytes_after, bytes_before) - 100.0;
    let share = if bytes_before == 0 { String::new() } else { format!(", {share:+.1}%") };
    format!("{} -> {} ({growth}{share})", Size(bytes_before), Size(bytes_after))
}

fn figures(change: &Change) -> [String; 3] {
    [Size(change.bytes_before).to_string(), Size(change.bytes_after).to_string(), signed(change.growth())]
}

fn sections(difference: &Difference) -> impl Iterator<Item = (&str, &[Change])> {
    let Difference { files, gpus, templates, .. } = difference;
    let all = [("By file", &files[..]), ("By GPU", gpus), ("By kernel template, uncompressed", templates)];
    all.into_iter().filter(|(_, changes)| !changes.is_empty())
}

/// The largest growths and losses, and a name and a sum for the rest.
fn listed(changes: &[Change]) -> (Vec<&Change>, Option<(String, String)>) {
    let (grown, lost) = changes.split_at(changes.partition_point(|change| change.growth() > 0));
    let middle = grown.len().min(LISTED_GROWTHS)..changes.len() - lost.len().min(LISTED_LOSSES);
    let listed = changes[..middle.start].iter().chain(&changes[middle.end..]).collect();
    let rest = &changes[middle];
    let sum = || (format!("{} smaller changes", rest.len()), signed(rest.iter().map(Change::growth).sum()));
    (listed, (!rest.is_empty()).then(sum))
}

fn to_text(difference: &Difference) -> Vec<String> {
    let line = |[before, after, change]: [&str; 3], name: &str| {
        format!("  {before:>10}  {after:>10}  {change:>10}  {name}")
    };
    let mut lines = vec![format!("{}: {}", difference.new.display(), total(difference))];
    for (title, changes) in sections(difference) {
        lines.extend([String::new(), line(["before", "after", "change"], title)]);
        let (listed, rest) = listed(changes);
        for change in listed {
            lines.push(line(figures(change).each_ref().map(String::as_str), &change.name));
        }
        lines.extend(rest.map(|(name, growth)| line(["", "", &growth], &name)));
    }
    lines
}
