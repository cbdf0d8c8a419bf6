//! The table in the docs, which holds every expected outcome.

use crate::outcome::Outcome;

const PAGE: &str = include_str!("../../../../docs/runtime-tests.md");

pub struct Row {
    pub reader: &'static str,
    /// Each stored form, and the word for its outcome.
    cells: Vec<(&'static str, &'static str)>,
}

impl Row {
    pub fn new(reader: &'static str, cells: impl IntoIterator<Item = (&'static str, Outcome)>) -> Self {
        Self { reader, cells: cells.into_iter().map(|(form, outcome)| (form, outcome.word())).collect() }
    }

    /// Whether this row of the table allows what was observed. A cell may say "fails or crashes".
    fn allows(&self, observed: &Self) -> bool {
        self.reader == observed.reader
            && self.cells.len() == observed.cells.len()
            && self.cells.iter().zip(&observed.cells).all(|(&(form, words), &(observed_form, outcome))| {
                form == observed_form && words.split(" or ").any(|word| word == outcome)
            })
    }
}

/// The rows of the section's first table. A line in bold names the forms for the rows under it.
pub fn rows() -> Vec<Row> {
    let (_, section) = PAGE.split_once("## What each runtime reads\n").expect("the table's section");
    let in_table = |line: &&str| line.starts_with('|');
    let lines = section.lines().skip_while(|line| !in_table(line)).take_while(in_table);
    let (mut forms, mut rows) = (Vec::new(), Vec::new());
    for line in lines.filter(|line| !line.starts_with("|---")) {
        let mut cells = line.trim_matches(['|', ' ']).split('|').map(str::trim);
        let first = cells.next().unwrap();
        if first.starts_with("**") {
            forms = cells.map(|cell| cell.trim_matches('*')).collect();
        } else {
            assert_eq!(cells.clone().count(), forms.len(), "{line}");
            rows.push(Row { reader: first, cells: forms.iter().copied().zip(cells).collect() });
        }
    }
    rows
}

/// Requires that the table holds each of these rows.
#[track_caller]
pub fn assert_documented(observed: impl IntoIterator<Item = Row>) {
    let documented = rows();
    let differing = observed.into_iter().filter(|seen| !documented.iter().any(|row| row.allows(seen)));
    let lines = Vec::from_iter(differing.map(|row| format!("{}: {:?}", row.reader, row.cells)));
    assert!(lines.is_empty(), "docs/runtime-tests.md differs from what was observed:\n{}", lines.join("\n"));
}
