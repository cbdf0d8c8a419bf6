//! The page that `inspect --html` and `diff --html` write.

use crate::flags::WrongUsage;
use crate::{folders, pipes, side_output, text};
use kernpress_engine::internal::Output;
use kernpress_engine::{Difference, Inspection, Result, Saving};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// As many changes of each kind as the page gets, from either end of their list.
const MOST_CHANGES: usize = 100;
const PAGE: &str = include_str!("report.html");

/// The page's data. Each leaf is a file, a GPU, a template and a name, as indices, then its size.
#[derive(Default)]
pub struct Page {
    names: HashMap<String, usize>,
    leaves: Vec<[u64; 5]>,
    totals: Vec<Value>,
    difference: Option<Difference>,
}

impl Page {
    pub fn check_path(page: &Path, inputs: &[PathBuf]) -> std::result::Result<(), WrongUsage> {
        side_output::check_apart("--html", page, inputs)?;
        side_output::check_replaceable("--html", page, "an HTML page", side_output::is_html)
    }

    fn leaf(&mut self, path: [&str; 4], bytes: u64) {
        let [file, gpu, template, name] = path.map(|name| {
            let count = self.names.len();
            *self.names.entry(name.into()).or_insert(count) as u64
        });
        if bytes > 0 {
            self.leaves.push([file, gpu, template, name, bytes]);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.totals.is_empty()
    }

    pub fn add(&mut self, inspection: &Inspection) {
        let files =
            if inspection.files.is_empty() { std::slice::from_ref(inspection) } else { &inspection.files };
        // Thousands of loose files would make a map of dots.
        let files = folders::group(files.iter().collect(), |file| file.loose.then_some(&*file.path));
        let mut named =
            Vec::from_iter(files.single.into_iter().map(|file| (file.path.to_string_lossy().into(), file)));
        for (folder, files) in files.folders {
            let label = folders::label(&folder, files.len());
            named.extend(files.into_iter().map(|file| (label.clone(), file)));
        }
        for (name, file) in named {
            // The bytes of each GPU that its kernels account for.
            let mut listed = HashMap::<&str, u64>::new();
            for kernel in &file.kernels {
                self.leaf([&name, &kernel.gpu, &kernel.template, &kernel.name], kernel.bytes);
                *listed.entry(&kernel.gpu).or_default() += kernel.bytes;
            }
            for row in &file.rows {
                let in_kernels = listed.get(row.name.as_str()).copied();
                let rest = if in_kernels.is_some() { "(metadata, tables and data)" } else { &row.name };
                self.leaf([&name, &row.name, rest, rest], row.plain.saturating_sub(in_kernels.unwrap_or(0)));
            }
        }
        let Inspection { path, bytes, rows, savings, fit, smallest, repeats, .. } = inspection;
        self.totals.push(json!({
            "path": path.to_string_lossy(),
            "bytes": bytes,
            "rows": rows,
            "savings": Vec::from_iter(savings.iter().flatten().map(without_files)),
            "fit": fit.as_ref().map(without_files),
            "smallest": smallest.as_ref().map(without_files),
            "remainder": smallest.as_ref().map(|smallest| text::remainder(inspection, smallest)),
            "repeats": repeats,
        }));
    }

    pub fn set_difference(&mut self, mut difference: Difference) {
        for changes in [&mut difference.files, &mut difference.gpus, &mut difference.templates] {
            if changes.len() > 2 * MOST_CHANGES {
                changes.drain(MOST_CHANGES..changes.len() - MOST_CHANGES);
            }
        }
        self.difference = Some(difference);
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        Output::holding(path, self.render().as_bytes())?.commit()
    }

    fn render(&self) -> String {
        let mut names = vec![""; self.names.len()];
        self.names.iter().for_each(|(name, &index)| names[index] = name);
        let data = json!({ "names": names, "leaves": self.leaves, "totals": self.totals, "difference": self.difference });
        // No text may end the script element that holds it.
        let data = pipes::with_given_names_in_json(data.to_string()).replace('<', "\\u003c");
        PAGE.replacen("__DATA__", &data, 1)
    }
}

/// The page names no file of a verdict, and there may be thousands.
fn without_files(saving: &Saving) -> Saving {
    let mut saving = saving.clone();
    saving.verdicts.iter_mut().for_each(|verdict| verdict.files.clear());
    saving
}
