//! The flags that say what becomes of the code. `inspect --savings` takes them too.

use crate::flags::{Effort, Gpus, flatten, gpus};
use clap::ArgGroup;
use kernpress_engine::{Cuda, Glob, Minimize, Ptx, Rocm, ShrinkOptions, Sycl};

// Those that `expand` has too.
#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("gpus").args(["keep", "drop"]).multiple(true)))]
pub struct Scope {
    /// Drop the code that runs on none of these GPUs, such as gfx1100,H100 or "8.0 9.0+PTX"
    #[arg(long, value_name = "GPUS", value_parser = gpus)]
    pub keep: Vec<Gpus>,
    /// Drop the code that is built for these GPUs
    #[arg(long, value_name = "GPUS", value_parser = gpus)]
    pub drop: Vec<Gpus>,
    /// How much PTX each fatbin keeps
    #[arg(long, value_name = "all|newest|none", default_value = "all")]
    pub ptx: Ptx,
    /// Leave the members of a package or directory that match this pattern as they are
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Glob>,
    /// Change signed files and packages too, and drop their signatures
    #[arg(long)]
    pub drop_signature: bool,
}

#[derive(Debug, clap::Args)]
pub struct Flags {
    /// Keep only what these GPUs load, such as L4, "RTX 4090", MI300X or native, and delete other GPUs' files
    #[arg(long = "for", value_name = "GPUS", value_parser = gpus, group = "gpus", conflicts_with_all = ["keep", "drop", "ptx"])]
    for_gpus: Vec<Gpus>,
    #[command(flatten)]
    scope: Scope,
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
    /// Drop the debug information inside AMD code objects, cubins, PTX and loose SPIR-V
    #[arg(long)]
    strip_debug: bool,
    /// Do that, and remove the host's symbols and debug sections from ELF libraries and programs
    #[arg(long)]
    strip: bool,
    /// Remove the CUDA code and data that can never run; untried on an NVIDIA driver
    #[arg(long)]
    trim: bool,
    /// Delete the kernel files and tuning tables of the GPUs that --keep or --drop removes
    #[arg(long, requires = "gpus")]
    delete_files: bool,
    /// Turn each bare AMD code object into a compressed bundle, which hipModuleLoad reads and HSA does not
    #[arg(long)]
    wrap_code_objects: bool,
}

impl Flags {
    /// Whether each flag has its default.
    pub fn is_empty(&self) -> bool {
        let Scope { keep, drop, ptx, exclude, drop_signature } = &self.scope;
        let defaults = ShrinkOptions::default();
        let has_lists =
            !self.for_gpus.is_empty() || !keep.is_empty() || !drop.is_empty() || !exclude.is_empty();
        let has_values = self.effort.level().is_some()
            || self.rocm.is_some()
            || self.cuda.is_some()
            || self.sycl.is_some();
        let has_switches = *drop_signature
            || self.strip_debug
            || self.strip
            || self.trim
            || self.delete_files
            || self.wrap_code_objects;
        let has_defaults =
            (*ptx, self.minimize, self.threshold) == (defaults.ptx, defaults.minimize, defaults.threshold);
        has_defaults && !has_lists && !has_values && !has_switches
    }

    pub fn options(&self) -> ShrinkOptions {
        let mut options = ShrinkOptions::default();
        options.level = self.effort.level().unwrap_or_default();
        options.for_gpus = flatten(&self.for_gpus);
        options.keep = flatten(&self.scope.keep);
        options.drop = flatten(&self.scope.drop);
        options.ptx = self.scope.ptx;
        options.exclude = self.scope.exclude.clone();
        options.minimize = self.minimize;
        options.rocm = self.rocm;
        options.cuda = self.cuda;
        options.sycl = self.sycl;
        options.threshold = self.threshold;
        options.strip_debug = self.strip_debug;
        options.strip = self.strip;
        options.trim = self.trim;
        options.delete_files = self.delete_files;
        options.wrap_code_objects = self.wrap_code_objects;
        options.drop_signature = self.scope.drop_signature;
        options
    }
}
