//! The table of `inspect`, and its list of files.

use crate::folders;
use crate::text::{counted, nothing_found, number, percent};
use kernpress_engine::internal::Size;
use kernpress_engine::{FileGroup, Inspection, Row, RowKind};
use std::cmp::Reverse;

/// Without `--verbose`, only the largest of each are listed, so that the report fits a screen.
const MOST_TARGETS: usize = 9;
const MOST_FILES: usize = 3;
const MOST_FORMS: usize = 4;
/// The least part of the other files that is listed, in percent of the input.
const LEAST_SHARE: f64 = 1.0;

pub fn lines(inspection: &Inspection, verbose: bool) -> Vec<String> {
    let mut lines = vec![format!("{}: {}", inspection.path.display(), forms(inspection, verbose))];
    lines.extend(table(inspection, verbose));
    if inspection.embedded_bytes > 0 {
        let bytes = Size(inspection.embedded_bytes);
        lines.push(format!(
            "  {bytes} of the GPU code is embedded in data sections, where shrink cannot compress it"
        ));
    }
    if let Some(hidden) = &inspection.hidden {
        lines.push(format!(
            "  a later layer has deleted or replaced {} in {}, which are still downloaded; the largest is {}",
            Size(hidden.bytes),
            counted(hidden.count as usize, "file"),
            hidden.largest.display()
        ));
    }
    lines.extend(files(inspection, verbose));
    lines
}

fn forms(inspection: &Inspection, verbose: bool) -> String {
    if inspection.containers.is_empty() {
        return nothing_found(inspection.skipped.is_empty() && inspection.errors.is_empty()).into();
    }
    let mut forms = Vec::from_iter(inspection.containers.iter().map(|(form, &count)| (form.as_str(), count)));
    if !verbose && forms.len() > MOST_FORMS {
        forms.sort_by_key(|&(_, count)| Reverse(count));
        let others = forms.drain(MOST_FORMS - 1..).map(|(_, count)| count).sum();
        forms.push(("other forms", others));
    }
    Vec::from_iter(forms.iter().map(|&(form, count)| format!("{} x {form}", number(count)))).join(", ")
}

/// One line of the table. Only GPU code and the parts of the other files have a count.
struct Line {
    name: String,
    count: Option<u64>,
    stored: u64,
    plain: u64,
}

impl Line {
    fn sum(name: &str, rows: &[&Row]) -> Self {
        let is_device = rows.iter().any(|row| row.kind == RowKind::Device);
        Self {
            name: name.into(),
            count: is_device.then(|| rows.iter().map(|row| row.count).sum()),
            stored: rows.iter().map(|row| row.stored).sum(),
            plain: rows.iter().map(|row| row.plain).sum(),
        }
    }

    fn of(row: &Row) -> Self {
        Self::sum(&if row.ptx { format!("{} (PTX)", row.name) } else { row.name.clone() }, &[row])
    }
}

fn table(inspection: &Inspection, verbose: bool) -> Vec<String> {
    let all = Vec::from_iter(&inspection.rows);
    let (mut targets, rest): (Vec<&Row>, Vec<&Row>) = all.iter().partition(|row| row.kind == RowKind::Device);
    let mut smallest = Vec::new();
    if !verbose && targets.len() > MOST_TARGETS {
        let mut by_size = targets.clone();
        by_size.sort_by_key(|row| Reverse(row.stored));
        smallest = by_size.split_off(MOST_TARGETS - 1);
        targets.retain(|row| by_size.iter().any(|large| large.name == row.name));
    }
    let mut rows = Vec::from_iter(targets.into_iter().map(Line::of));
    if !smallest.is_empty() {
        rows.push(Line::sum(&format!("{} more (--verbose)", smallest.len()), &smallest));
    }
    rows.extend(rest.into_iter().map(Line::of));
    for &FileGroup { ref name, count, stored, .. } in &inspection.other_files {
        if verbose || percent(stored, inspection.bytes) >= LEAST_SHARE {
            rows.push(Line { name: format!("  of which {name}"), count: Some(count), stored, plain: stored });
        }
    }
    let total = Line::sum("total", &all);
    rows.push(Line { stored: inspection.bytes, count: total.count.or(Some(0)), ..total });
    let ptx = Vec::from_iter(inspection.rows.iter().filter(|row| row.ptx));
    if !ptx.is_empty() {
        rows.push(Line::sum("  of which PTX", &ptx));
    }

    let width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let line = |name: &str, count: &str, stored: &str, share: &str, plain: &str| {
        format!("  {name:width$}  {count:>7}  {stored:>14}  {share:>6}  {plain:>14}")
    };
    let mut lines = vec![line("", "objects", "stored", "share", "plain")];
    for Line { name, count, stored, plain } in &rows {
        let share = format!("{:.1}%", percent(*stored, inspection.bytes));
        lines.push(line(
            name,
            &count.map(number).unwrap_or_default(),
            &number(*stored),
            &share,
            &number(*plain),
        ));
    }
    lines
}

/// The files with device code, the largest first. Many loose kernels count together, by directory.
fn files(inspection: &Inspection, verbose: bool) -> Vec<String> {
    let is_summed = |file: &Inspection| file.loose && !verbose;
    let grouped =
        folders::group(inspection.files.iter().collect(), |file| is_summed(file).then_some(&*file.path));
    let mut rows = grouped.into_rows(|file| &file.path);
    let bytes = |files: &[&Inspection]| files.iter().map(|file| file.bytes).sum::<u64>();
    rows.sort_by_cached_key(|(_, files)| Reverse(bytes(files)));
    if !verbose && rows.len() > MOST_FILES + 1 {
        let rest = Vec::from_iter(rows.drain(MOST_FILES..).flat_map(|(_, files)| files));
        rows.push((format!("{} (--verbose)", counted(rest.len(), "more file")), rest));
    }
    rows.iter().map(|(name, files)| format!("  {:>14} in {name}", number(bytes(files)))).collect()
}
