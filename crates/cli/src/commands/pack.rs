//! The command `pack`.

use crate::console::{self, Console};
use crate::flags::{Effort, Source, WrongUsage};
use crate::side_output;
use crate::text::{change, counted};
use kernpress_engine::internal::{Output, resolve};
use kernpress_engine::{self as engine, PackOptions, PackReport};
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
#[command(mut_arg("level", |level| level.help("How hard to compress, from 1 to 22 [default: 19]")))]
pub struct Pack {
    /// Files, folders, libraries and bundles
    #[arg(required = true, value_name = "PATH")]
    inputs: Vec<PathBuf>,
    /// The archive to write
    #[arg(short, long, value_name = "NAME.kpa")]
    output: PathBuf,
    #[command(flatten)]
    effort: Effort,
    /// Store entries smaller than this uncompressed
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    threshold: usize,
    #[command(flatten)]
    source: Source,
    /// Also write what the archive depends on, as a rule for Make or Ninja
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
}

impl Pack {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        if let Some(depfile) = &self.depfile {
            self.check_depfile(depfile)?;
        }
        let mut options = PackOptions::default();
        options.level = self.effort.level().unwrap_or(options.level);
        options.threshold = self.threshold;
        options.source = self.source.options();
        options.work = console.work.clone();
        let pack = || {
            let report = console.with_bar(|| engine::pack(&self.inputs, &self.output, &options))?;
            console::warn_of_skipped(&self.output, &report.skipped);
            console::warn_of_unprepared(&report.unprepared);
            if let Some(depfile) = &self.depfile {
                Output::holding(depfile, make_rule(&report).as_bytes())?.commit()?;
            }
            Ok(report)
        };
        console.report(&self.output, pack, render)
    }

    fn check_depfile(&self, depfile: &Path) -> Result<(), WrongUsage> {
        let is_in_input = self.inputs.iter().any(|input| resolve(depfile).starts_with(resolve(input)));
        if is_in_input || resolve(depfile) == resolve(&self.output) {
            return Err(WrongUsage(
                "--depfile must not be the archive, an input, or in an input folder".into(),
            ));
        }
        side_output::check_replaceable("--depfile", depfile, "a rule for Make", side_output::is_make_rule)
    }
}

fn make_rule(report: &PackReport) -> String {
    let dependencies = Vec::from_iter(report.dependencies.iter().map(|path| make_word(path)));
    format!("{}: {}\n", make_word(&report.path), dependencies.join(" \\\n  "))
}

/// A path as Make reads it. Nothing escapes a line break there, but a wildcard matches one.
fn make_word(path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    path.to_string_lossy().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$").replace('\n', "?")
}

fn render(report: &PackReport) -> Vec<String> {
    let sizes = change(report.bytes_before, report.bytes_after);
    vec![format!("{}: {}, {sizes}", report.path.display(), counted(report.entries, "file"))]
}
