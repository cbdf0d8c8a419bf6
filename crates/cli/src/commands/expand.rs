//! The command `expand`.

use super::shrink::{Files, Scope};
use crate::console::Console;
use crate::flags::flatten;
use kernpress_engine::{self as engine, ExpandOptions};

#[derive(Debug, clap::Args)]
pub struct Expand {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    scope: Scope,
}

impl Expand {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut options = ExpandOptions::default();
        options.keep = flatten(&self.scope.keep);
        options.drop = flatten(&self.scope.drop);
        options.ptx = self.scope.ptx;
        options.exclude = self.scope.exclude.clone();
        options.drop_signature = self.scope.drop_signature;
        options.dry_run = self.files.dry_run;
        options.work = console.work.clone();
        self.files.run(console, |input, output| engine::expand(input, output, &options))
    }
}
