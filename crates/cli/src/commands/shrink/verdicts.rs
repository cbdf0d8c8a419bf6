//! Whether each GPU still runs, as text.

use crate::text::counted;
use kernpress_engine::internal::{describe_minimums, name_gpus};
use kernpress_engine::{Release, ShrinkReport, Status, Verdict};

/// A longer list of unchanged GPUs goes without the names of their products.
const MOST_WITH_PRODUCTS: usize = 4;

/// One line for each status, and one for each new minimum version.
pub fn summary(report: &ShrinkReport) -> Vec<String> {
    let verdicts = &report.verdicts;
    let mut lines = Vec::new();
    for (status, title, meaning) in [
        (Status::Unchanged, "GPUs unchanged", ""),
        (
            Status::Fallback,
            "GPUs that fall back to generic or older code",
            "; kernels written for them may be missing",
        ),
        (Status::Lost, "GPUs lost", ""),
    ] {
        let gpus = Vec::from_iter(verdicts.iter().filter(|verdict| verdict.status == status));
        if !gpus.is_empty() {
            let with_products = status != Status::Unchanged || gpus.len() <= MOST_WITH_PRODUCTS;
            lines.push(format!("{title}: {}{meaning}", name_gpus(&gpus, with_products)));
        }
    }
    if report.unchanged.is_none() && verdicts.iter().all(|verdict| verdict.raised_to.is_none()) {
        lines.push("needs no newer driver or runtime than before".into());
    }
    lines.extend(describe_minimums(verdicts));
    lines
}

/// For each GPU, its minimum versions and the files in which it is worse off.
pub fn table(verdicts: &[Verdict]) -> Vec<String> {
    let mut lines = Vec::new();
    for verdict in verdicts {
        let minimum = |release: Option<Release>| {
            release.map_or("no known minimum".into(), |release| verdict.runtime.describe(release))
        };
        let (before, after) = (minimum(verdict.minimum_before), minimum(verdict.minimum_after));
        let minimums = if before == after {
            format!("{after}, as before")
        } else {
            format!("{after}; before, {before}")
        };
        let files = counted(verdict.files.len(), "file");
        let outcome = match verdict.status {
            Status::Unchanged => format!("unchanged; {minimums}"),
            Status::Fallback => format!("fallback; {minimums}"),
            _ => format!("lost in {files}"),
        };
        lines.push(format!("{}: {outcome}", name_gpus(&[verdict], true)));
        lines.extend(verdict.files.iter().map(|file| format!("  {file}")));
    }
    lines
}
