//! What the user asks of a shrink.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::glob::Glob;
use crate::base::work::Work;
use crate::codec::Level;
use crate::device::cuda::Cuda;
use crate::device::gpu::Gpu;
use crate::device::hip::Rocm;
use crate::device::selection::{self, Ptx, Selection};
use crate::device::sycl::Sycl;
use kernpress_format::target::Target;
use std::collections::BTreeSet;
use std::str::FromStr;

/// SYCL images below this size gain less than their decoding costs. Intel's compiler uses it too.
const SYCL_THRESHOLD: usize = 512;

/// Which size of a package counts, where the two disagree.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Minimize {
    /// That of the package. A member that would take more room in it is left as it was.
    #[default]
    Download,
    /// That of its files once unpacked. The package itself may grow.
    Installed,
}

impl FromStr for Minimize {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "download" => Ok(Self::Download),
            "installed" => Ok(Self::Installed),
            _ => Err(Error::new(ErrorKind::Request, format_args!("{name:?} is not download or installed"))),
        }
    }
}

/// The choices for `shrink`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ShrinkOptions {
    /// How hard to compress.
    pub level: Level,
    /// Keep only what the runtime loads on these GPUs, and delete other GPUs' loose kernels, tables and bitcode. It does
    /// not go with `keep`, `drop` or `ptx`.
    pub for_gpus: Vec<Gpu>,
    /// Drop the code that runs on none of these GPUs. They get the same code as before, whatever `drop` and `ptx`
    /// say. A vendor with no GPU in the list keeps all its code.
    pub keep: Vec<Gpu>,
    /// Drop the code that is built for these GPUs, but where another GPU of the input has nothing else.
    pub drop: Vec<Gpu>,
    /// How much PTX stays.
    pub ptx: Ptx,
    /// The members of a package or directory that are left as they are.
    pub exclude: Vec<Glob>,
    /// Which size of a package counts.
    pub minimize: Minimize,
    /// The oldest ROCm that must load the result. Without it, no file needs a newer one than it did.
    pub rocm: Option<Rocm>,
    /// The oldest CUDA driver that must load the result. Without it, no GPU needs a newer one than it did.
    pub cuda: Option<Cuda>,
    /// The oldest SYCL runtime that must load the result. Without it, no file needs a newer one than it did.
    pub sycl: Option<Sycl>,
    /// SYCL images smaller than this are left alone. The default is 512.
    pub threshold: usize,
    /// Drop the debug information inside AMD code objects, cubins, PTX and loose SPIR-V.
    pub strip_debug: bool,
    /// Do that, and remove the host's symbols and debug sections from ELF libraries and programs.
    pub strip: bool,
    /// Remove the CUDA code and data that can never run. With `keep` or `drop`, that includes other GPUs' code in data
    /// sections. No NVIDIA driver has been tried on such a result.
    pub trim: bool,
    /// With `keep` or `drop`, remove the loose kernels and the tables of other GPUs from a package or directory.
    pub delete_files: bool,
    /// Turn each bare AMD code object into a compressed bundle, which `hipModuleLoad` reads and HSA does not.
    pub wrap_code_objects: bool,
    /// Change a signed Windows file or package too, and drop its signature.
    pub drop_signature: bool,
    /// Do all the work in the temporary directory, and leave the output path alone.
    pub dry_run: bool,
    /// Threads, progress and cancellation.
    pub work: Work,
}

impl Default for ShrinkOptions {
    fn default() -> Self {
        Self {
            level: Level::default(),
            for_gpus: Vec::new(),
            keep: Vec::new(),
            drop: Vec::new(),
            ptx: Ptx::default(),
            exclude: Vec::new(),
            minimize: Minimize::default(),
            rocm: None,
            cuda: None,
            sycl: None,
            threshold: SYCL_THRESHOLD,
            strip_debug: false,
            strip: false,
            trim: false,
            delete_files: false,
            wrap_code_objects: false,
            drop_signature: false,
            dry_run: false,
            work: Work::default(),
        }
    }
}

impl ShrinkOptions {
    /// The same, with the options that `for_gpus` and `strip` imply. Each command begins with this.
    pub(crate) fn completed(&self) -> Result<Self> {
        let mut options = self.clone();
        options.strip_debug |= self.strip;
        if !self.for_gpus.is_empty() {
            selection::check_alone(&self.keep, &self.drop, self.ptx)?;
            options.keep.clone_from(&self.for_gpus);
            options.delete_files = true;
        }
        Ok(options)
    }

    /// `targets` are those of all the code in the input that can be removed.
    pub(crate) fn selection(&self, targets: &BTreeSet<Target>) -> Result<Selection> {
        if self.for_gpus.is_empty() {
            return Selection::new(&self.keep, &self.drop, self.ptx, targets);
        }
        Ok(Selection::exact(&self.for_gpus, targets))
    }

    /// The flags that an image records, which say what it has lost. There are none without `for_gpus`.
    pub(crate) fn recorded_flags(&self) -> Option<String> {
        let gpus = BTreeSet::from_iter(self.for_gpus.iter().map(Gpu::to_string));
        if gpus.is_empty() {
            return None;
        }
        let mut flags = vec![format!("--for {}", Vec::from_iter(gpus).join(","))];
        let switches = [
            ("--trim", self.trim),
            ("--strip", self.strip),
            ("--strip-debug", self.strip_debug && !self.strip),
            ("--wrap-code-objects", self.wrap_code_objects),
        ];
        flags.extend(switches.into_iter().filter(|&(_, is_given)| is_given).map(|(flag, _)| flag.into()));
        flags.extend(self.rocm.map(|version| format!("--rocm {version}")));
        flags.extend(self.cuda.map(|version| format!("--cuda {version}")));
        flags.extend(self.sycl.map(|version| format!("--sycl {version}")));
        Some(flags.join(" "))
    }
}
