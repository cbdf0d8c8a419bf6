//! GPU names as users type them.

use crate::base::error::{Error, ErrorKind, Result, fail};
use kernpress_format::target::Target;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

/// The names that PyTorch's `TORCH_CUDA_ARCH_LIST` takes for a generation, each with its GPUs.
const GENERATIONS: [(&str, &[&str]); 8] = [
    ("maxwell", &["5.0", "5.2"]),
    ("pascal", &["6.0", "6.1"]),
    ("volta", &["7.0"]),
    ("turing", &["7.5"]),
    ("ampere", &["8.0", "8.6"]),
    ("ada", &["8.9"]),
    ("hopper", &["9.0"]),
    ("blackwell", &["10.0", "10.3", "12.0", "12.1"]),
];

/// A GPU, such as `gfx1100`, `gfx90a:xnack-`, `sm_86`, `8.6` or `86-real`. Letter case does not matter.
#[derive(Debug, Clone, Eq)]
pub struct Gpu(pub(crate) Target, Spelling);

/// Which of an NVIDIA GPU's code a name stands for in a compiler's flags. That matters only for dropping.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Spelling {
    /// `sm_86`, `8.6` or `86-real`.
    Cubins,
    /// `compute_86` or `86-virtual`.
    Ptx,
    /// `8.6+PTX`, or CMake's bare `86`.
    Both,
}

impl Spelling {
    fn of(name: &str) -> Self {
        let name = name.trim_ascii().to_ascii_lowercase();
        let is_bare_number = name.trim_end_matches(['a', 'f']).bytes().all(|byte| byte.is_ascii_digit());
        if name.ends_with("+ptx") || is_bare_number {
            Self::Both
        } else if name.starts_with("compute_") || name.ends_with("-virtual") {
            Self::Ptx
        } else {
            Self::Cubins
        }
    }
}

/// Two spellings of one GPU are the same GPU.
impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// Whose GPUs a target is for. SYCL's images name no target.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Maker {
    Amd,
    Nvidia,
}

impl Maker {
    pub fn of(target: &Target) -> Self {
        if target.is_nvidia() { Self::Nvidia } else { Self::Amd }
    }
}

impl Gpu {
    /// Parses one or more names that are separated by commas, semicolons or white space. That takes in
    /// CMake's and PyTorch's lists, such as `80-real;90-virtual` and `Ampere 9.0+PTX`.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let names = text.split(|c: char| c == ',' || c == ';' || c.is_whitespace());
        let mut gpus = Vec::new();
        for name in names.filter(|name| !name.is_empty()) {
            let (stem, ending) = name.split_at(name.find('+').unwrap_or(name.len()));
            match GENERATIONS.iter().find(|(generation, _)| generation.eq_ignore_ascii_case(stem)) {
                Some((_, models)) => {
                    for model in *models {
                        gpus.push(format!("{model}{ending}").parse()?);
                    }
                }
                None => gpus.push(name.parse()?),
            }
        }
        if gpus.is_empty() {
            return Err(Error::new(ErrorKind::Request, "the list of GPUs is empty"));
        }
        Ok(gpus)
    }

    /// Whether code for `target` is what a compiler builds for this name.
    pub(crate) fn names(&self, target: &Target) -> bool {
        let Self(own, spelling) = self;
        if !own.is_nvidia() {
            let has_features = own.features.iter().all(|(name, on)| target.features.get(name) == Some(on));
            return own.processor == target.processor && has_features;
        }
        let is_its_code = match spelling {
            Spelling::Cubins => !target.is_ptx(),
            Spelling::Ptx => target.is_ptx(),
            Spelling::Both => true,
        };
        let has_suffix = own.nvidia_suffix().is_empty() || own.nvidia_suffix() == target.nvidia_suffix();
        is_its_code && has_suffix && own.nvidia_gpu() == target.nvidia_gpu()
    }

    /// The name of the code that it `names`.
    pub(crate) fn code_name(&self) -> String {
        match self.1 {
            Spelling::Ptx => self.to_string().replace("sm_", "compute_"),
            Spelling::Cubins | Spelling::Both => self.to_string(),
        }
    }

    pub(crate) fn runs(&self, target: &Target) -> bool {
        target.fit(&self.0).is_some()
    }
}

impl FromStr for Gpu {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self> {
        let refuse = || {
            Error::new(
                ErrorKind::Request,
                format_args!("{name:?} is not a GPU name such as gfx1100, gfx90a:xnack-, sm_86 or 8.6"),
            )
        };
        Target::from_name(name).map(|target| Self(target, Spelling::of(name))).ok_or_else(refuse)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Refuses a GPU on which none of `targets` runs, and lists what there is.
pub fn check_has_code(targets: &BTreeSet<Target>, gpu: &Gpu) -> Result<()> {
    if targets.iter().any(|target| gpu.runs(target)) {
        return Ok(());
    }
    let mut targets = Vec::from_iter(targets);
    targets.sort_by_key(|target| target.sort_key());
    let names = Vec::from_iter(targets.into_iter().map(Target::to_string));
    let names = if names.is_empty() { "no code for a named GPU".into() } else { names.join(", ") };
    fail!(Request, "nothing here runs on {gpu}; the file has {names}");
}

/// Refuses a GPU to keep on which none of `targets` runs. With no targets, nothing would be pruned.
pub fn check_kept(targets: &BTreeSet<Target>, keep: &[Gpu]) -> Result<()> {
    if targets.is_empty() {
        return Ok(());
    }
    keep.iter().try_for_each(|gpu| check_has_code(targets, gpu))
}
