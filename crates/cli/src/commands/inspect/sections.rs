//! The table of `inspect --sections`.

use crate::text::percent;
use kernpress_engine::Sections;
use kernpress_engine::internal::Size;

/// Each column's heading, and its part of a row.
type Column = (&'static str, fn(&Sections) -> u64);

const COLUMNS: [Column; 7] = [
    ("machine code", |row| row.code),
    ("IR", |row| row.ir),
    ("data", |row| row.data),
    ("names", |row| row.names),
    ("metadata", |row| row.metadata),
    ("debug", |row| row.debug),
    ("other", |row| row.other),
];

pub fn lines(rows: &[Sections]) -> Vec<String> {
    let total = |(_, part): &Column| rows.iter().map(part).sum::<u64>();
    let columns = Vec::from_iter(COLUMNS.iter().filter(|column| total(column) > 0));
    if columns.is_empty() {
        return vec![String::new(), "  there are no images whose sections can be listed".into()];
    }
    let title = "decompressed";
    let width = rows.iter().map(|row| row.gpu.len()).fold(title.len(), usize::max);
    let line = |name: &str, cell: &dyn Fn(&Column) -> String| {
        let cells = columns.iter().map(|column| format!("  {:>1$}", cell(column), column.0.len().max(9)));
        format!("  {name:width$}{}", String::from_iter(cells))
    };
    let size = |bytes: u64| if bytes == 0 { "-".into() } else { Size(bytes).to_string() };
    let all = columns.iter().map(|column| total(column)).sum();
    let mut lines = vec![String::new(), line(title, &|(heading, _)| heading.to_string())];
    lines.extend(rows.iter().map(|row| line(&row.gpu, &|(_, part)| size(part(row)))));
    lines.push(line("total", &|column| size(total(column))));
    lines.push(line("share", &|column| format!("{:.1}%", percent(total(column), all))));
    lines
}
