//! The command `shrink`.

mod files;
mod report;
mod verdicts;

pub use files::Files;

use crate::console::Console;
use crate::flags::{Effort, flatten};
use kernpress_engine::{self as engine, Cuda, Minimize, Rocm, ShrinkOptions, Sycl};

#[derive(Debug, clap::Args)]
pub struct Shrink {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    effort: Effort,
    /// Which size of a package counts
    #[arg(long, value_name = "download|installed", default_value = "download")]
    minimize: Minimize,
    /// The oldest ROCm that must load the result; 6.2 allows compressed HIP code
    #[arg(long, value_name = "X.Y")]
    rocm: Option<Rocm>,
    /// The oldest CUDA driver that must load the result; 12.4 allows zstd, and drops drivers R525 and R535
    #[arg(long, value_name = "X.Y")]
    cuda: Option<Cuda>,
    /// The oldest SYCL runtime that must load the result; 2025.3 allows compressed images
    #[arg(long, value_name = "X.Y")]
    sycl: Option<Sycl>,
    /// Leave SYCL images smaller than this alone
    #[arg(long, value_name = "BYTES", default_value_t = ShrinkOptions::default().threshold)]
    threshold: usize,
    /// Drop the debug information inside AMD code objects, cubins and PTX
    #[arg(long)]
    strip_debug: bool,
    /// Remove the loose kernels and the tables that serve no GPU which --keep or --drop leaves
    #[arg(long, requires = "gpus")]
    delete_files: bool,
    /// Turn each bare AMD code object into a compressed bundle, which hipModuleLoad reads and HSA does not
    #[arg(long)]
    wrap_code_objects: bool,
}

impl Shrink {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let options = self.options(console);
        self.files.run(console, |input, output| engine::shrink(input, output, &options))
    }

    fn options(&self, console: &Console) -> ShrinkOptions {
        let mut options = ShrinkOptions::default();
        options.level = self.effort.level().unwrap_or_default();
        options.keep = flatten(&self.files.keep);
        options.drop = flatten(&self.files.drop);
        options.ptx = self.files.ptx;
        options.exclude = self.files.exclude.clone();
        options.minimize = self.minimize;
        options.rocm = self.rocm;
        options.cuda = self.cuda;
        options.sycl = self.sycl;
        options.threshold = self.threshold;
        options.strip_debug = self.strip_debug;
        options.delete_files = self.delete_files;
        options.wrap_code_objects = self.wrap_code_objects;
        options.drop_signature = self.files.drop_signature;
        options.dry_run = self.files.dry_run;
        options.work = console.work.clone();
        options
    }
}
