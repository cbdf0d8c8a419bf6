//! The text of `--savings` and `--repeats`.

use crate::text::{counted, percent, remainder};
use kernpress_engine::internal::Size;
use kernpress_engine::{Inspection, Repeat, Saving};

const LISTED_REPEATS: usize = 10;
/// Without `--verbose`, this many of the largest savings are listed beside the default.
const LISTED_SAVINGS: usize = 8;
const LISTED_FILES: usize = 3;

fn flags(saving: &Saving, has_given_flags: bool) -> String {
    match (saving.flags.join(" "), has_given_flags) {
        (own, false) if own.is_empty() => "(no flags)".into(),
        (own, false) => own,
        (own, true) => format!("(your flags) {own}").trim_end().into(),
    }
}

/// `has_given_flags` says whether `inspect` was given flags of `shrink`.
pub fn savings(
    inspection: &Inspection,
    budget: Option<u64>,
    has_given_flags: bool,
    verbose: bool,
) -> Vec<String> {
    let flags = |saving: &Saving| flags(saving, has_given_flags);
    let all = inspection.savings.as_deref().unwrap_or_default();
    let listed = all
        .iter()
        .enumerate()
        .filter(|(at, saving)| verbose || *at < LISTED_SAVINGS || saving.flags.is_empty());
    let savings = Vec::from_iter(listed.map(|(_, saving)| saving));
    if savings.is_empty() {
        return vec![String::new(), "  shrink does not take this input".into()];
    }
    let is_package = savings[0].installed_bytes_after.is_some();
    let width = savings.iter().map(|saving| flags(saving).len()).fold("shrink with".len(), usize::max);
    let line = |flags: &str, size: &str, share: &str, installed: &str, cost: &str| {
        let installed = if is_package { format!("{installed:>10}  ") } else { String::new() };
        format!("  {flags:width$}  {size:>10}  {share:>5}  {installed}{cost}")
    };
    let size = if is_package { "download" } else { "size" };
    let mut lines = vec![String::new(), line("shrink with", size, "saves", "installed", "costs")];
    for saving in &savings {
        let saved = format!(
            "{:.0}%",
            percent(inspection.bytes, inspection.bytes) - percent(saving.bytes_after, inspection.bytes)
        );
        let installed = Size(saving.installed_bytes_after.unwrap_or_default()).to_string();
        lines.push(line(
            &flags(saving),
            &Size(saving.bytes_after).to_string(),
            &saved,
            &installed,
            &saving.cost,
        ));
    }
    if all.len() > savings.len() {
        lines.push(format!("  and {} (--verbose)", counted(all.len() - savings.len(), "smaller saving")));
    }
    let estimated = if savings[0].estimated { "The sizes are estimates. " } else { "" };
    lines.push(format!("  {estimated}Each row has only its own flags, and they can be combined."));
    if let Some(budget) = budget {
        lines.extend(fit(inspection, Size(budget), flags));
    }
    lines
}

/// The flags that meet a budget, or those that come closest.
fn fit(inspection: &Inspection, budget: Size, flags: impl Fn(&Saving) -> String) -> Vec<String> {
    /// Most estimates are within this share of the real size.
    const USUAL_ERROR: f64 = 0.05;
    let mut lines = Vec::new();
    if let Some(fit) = &inspection.fit {
        let (about, size) = (if fit.estimated { "about " } else { "" }, Size(fit.bytes_after));
        lines.push(format!("  To fit in {budget}, shrink with {}. That gives {about}{size}.", flags(fit)));
        lines.push(format!("  It costs: {}", fit.cost));
        if fit.estimated && fit.bytes_after as f64 * (1.0 + USUAL_ERROR) > budget.0 as f64 {
            lines.push(
                "  That is too close to be sure. If the result is over, ask again with a lower --max-size."
                    .into(),
            );
        }
    } else if let Some(smallest) = &inspection.smallest {
        let size = Size(smallest.bytes_after);
        lines.push(format!(
            "  No flags make it fit in {budget}. The smallest is {size}, with {}.",
            flags(smallest)
        ));
        lines.push(format!("  It costs: {}", smallest.cost));
        lines.push(format!("  The rest is {}.", remainder(inspection, smallest)));
    }
    lines
}

pub fn repeats(inspection: &Inspection) -> Vec<String> {
    let repeats = inspection.repeats.as_deref().unwrap_or_default();
    if repeats.is_empty() {
        return vec![String::new(), "  no data or kernel takes room more than once".into()];
    }
    let line = |stored: &str, copies: &str, name: &str| format!("  {stored:>10}  {copies:>7}  {name}");
    let mut lines = vec![String::new(), line("stored", "copies", "repeated symbol")];
    for Repeat { name, kernel, bytes, copies, stored, trimmed, files, .. } in
        repeats.iter().take(LISTED_REPEATS)
    {
        let mut what = format!("{name} ({} of {})", if *kernel { "kernel" } else { "data" }, Size(*bytes));
        if *trimmed > 0 {
            what += &format!("; --trim removes {}", Size(*trimmed));
        }
        lines.push(line(&Size(*stored).to_string(), &copies.to_string(), &what));
        lines.extend(
            files.iter().take(LISTED_FILES).map(|file| line("", "", &format!("  in {}", file.display()))),
        );
        if files.len() > LISTED_FILES {
            lines.push(line("", "", &format!("  and {}", counted(files.len() - LISTED_FILES, "more file"))));
        }
    }
    lines
}
