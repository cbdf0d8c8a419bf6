//! The command `shrink`.

mod files;
mod flags;
mod report;
mod verdicts;

pub use files::Files;
pub use flags::{Flags, Scope};

use crate::console::Console;
use kernpress_engine as engine;

#[derive(Debug, clap::Args)]
pub struct Shrink {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    flags: Flags,
}

impl Shrink {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut options = self.flags.options();
        options.dry_run = self.files.dry_run;
        options.work = console.work.clone();
        self.files.run(console, |input, output| engine::shrink(input, output, &options))
    }
}
