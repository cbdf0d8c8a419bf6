//! The command `pack`.

mod depfile;
mod list;

use crate::console::{self, Console};
use crate::flags::{Effort, Source, WrongUsage};
use crate::pipes::{self, Destination, Input};
use crate::side_output;
use crate::text::{change, counted};
use kernpress_engine::internal::{name_from, resolve};
use kernpress_engine::{self as engine, Glob, PackOptions, PackReport};
use list::Lists;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
#[command(mut_arg("level", |level| level.help("How hard to compress, from 1 to 22 [default: 19]")))]
pub struct Pack {
    /// Files, directories, libraries and bundles; @LIST stands for the lines of the file LIST
    #[arg(required_unless_present = "entries", value_name = "PATH")]
    inputs: Vec<OsString>,
    /// Also pack PATH, and call it NAME; or @LIST, with one of these on each line. PATH may be -
    #[arg(long = "entry", value_name = "NAME=PATH")]
    entries: Vec<OsString>,
    /// Name each input by its path under this directory
    #[arg(long, value_name = "DIR")]
    base: Option<PathBuf>,
    /// Leave out the files and directories whose names in the archive match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<Glob>,
    /// The archive to write; - is stdout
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
    #[arg(long, value_name = "FILE", value_parser = pipes::not_stdout())]
    depfile: Option<PathBuf>,
}

impl Pack {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut lists = Lists::default();
        let inputs = lists.expand(&self.inputs, parse_path)?;
        let mut options = PackOptions::default();
        options.entries = lists.expand(&self.entries, parse_entry)?;
        if let Some(stream) = inputs.iter().find(|input| pipes::is_stream(input)) {
            let stream = stream.display();
            anyhow::bail!(WrongUsage(format!(
                "{stream} has no name for the archive; use --entry NAME={stream}"
            )));
        }
        let named = options.entries.iter().map(|(_, path)| path);
        if let Some(depfile) = &self.depfile {
            if pipes::is_stdout(&self.output) || named.clone().any(|path| pipes::is_stream(path)) {
                anyhow::bail!(WrongUsage("--depfile needs files to name, and no pipes".into()));
            }
            self.check_depfile(depfile, inputs.iter().chain(named.clone()).chain(&lists.paths))?;
        }
        pipes::claim_output(&self.output)?;
        pipes::check_inputs(named)?;
        options.base = self.base.clone();
        options.exclude = self.exclude.clone();
        options.level = self.effort.level().unwrap_or(options.level);
        options.threshold = self.threshold;
        options.source = self.source.options();
        options.work = console.work.clone();
        let pack = || {
            let mut sources = Vec::new();
            for (_, path) in &mut options.entries {
                let source = Input::open(path)?;
                path.clone_from(&source.path);
                sources.push(source);
            }
            let destination = Destination::new(&self.output)?;
            let report = console.with_bar(|| engine::pack(&inputs, &destination.path, &options))?;
            destination.deliver()?;
            console::warn_of_skipped(&self.output, &report.skipped);
            console::warn_of_unprepared(&report.unprepared);
            if let Some(depfile) = &self.depfile {
                depfile::write(depfile, &report.path, report.dependencies.iter().chain(&lists.paths))?;
            }
            Ok(report)
        };
        console.report(&self.output, pack, render)
    }

    fn check_depfile<'a>(
        &self,
        depfile: &Path,
        mut inputs: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<(), WrongUsage> {
        let is_in_input = inputs.any(|input| resolve(depfile).starts_with(resolve(input)));
        if is_in_input || resolve(depfile) == resolve(&self.output) {
            return Err(WrongUsage(
                "--depfile must not be the archive, an input, or in an input directory".into(),
            ));
        }
        depfile::check_name(depfile)?;
        depfile::check_name(&self.output)?;
        side_output::check_replaceable("--depfile", depfile, "a rule for Make", side_output::is_make_rule)
    }
}

fn parse_path(text: &[u8]) -> anyhow::Result<PathBuf> {
    if text.is_empty() {
        anyhow::bail!(WrongUsage("a path is empty".into()));
    }
    Ok(name_from(text).into())
}

/// Splits `NAME=PATH` at its first `=`.
fn parse_entry(text: &[u8]) -> anyhow::Result<(String, PathBuf)> {
    let mut parts = text.splitn(2, |&byte| byte == b'=');
    let (Some(Ok(name)), Some(path)) = (parts.next().map(str::from_utf8), parts.next()) else {
        let text = String::from_utf8_lossy(text);
        anyhow::bail!(WrongUsage(format!("{text:?} is not NAME=PATH, with a name in UTF-8")));
    };
    Ok((name.into(), parse_path(path)?))
}

fn render(report: &PackReport) -> Vec<String> {
    let sizes = change(report.bytes_before, report.bytes_after);
    vec![format!("{}: {}, {sizes}", report.path.display(), counted(report.entries, "file"))]
}
