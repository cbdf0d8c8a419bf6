//! GPU names as users type them.

use crate::base::error::{Error, ErrorKind, Result, fail};
use crate::device::{intel, machine, products};
use kernpress_format::target::{Fit, Target};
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

/// It stands for every GPU of this machine.
const NATIVE: &str = "native";
const LTO_PREFIX: &str = "lto_";
/// No product's name is longer.
const MOST_WORDS: usize = 8;

/// A GPU, such as `gfx1100`, `gfx90a:xnack-`, `sm_86`, `8.6`, `86-real`, `pvc` or `RTX 4090`. Letter case does not matter.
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
    /// `lto_86`. The other spellings but `Ptx` stand for LTO-IR too.
    Lto,
    /// It was found by `native`, and stands for cubins.
    Found,
    /// It is one of the Intel GPUs that a family's name stands for.
    InFamily,
}

impl Spelling {
    fn of(name: &str) -> Self {
        let name = name.trim_ascii().to_ascii_lowercase();
        let is_bare_number = name.trim_end_matches(['a', 'f']).bytes().all(|byte| byte.is_ascii_digit());
        if name.ends_with("+ptx") || is_bare_number {
            Self::Both
        } else if name.starts_with("compute_") || name.ends_with("-virtual") {
            Self::Ptx
        } else if name.starts_with(LTO_PREFIX) {
            Self::Lto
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

/// Whose GPUs a target is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Maker {
    Amd,
    Nvidia,
    Intel,
}

impl Maker {
    pub const ALL: [Self; 3] = [Self::Nvidia, Self::Amd, Self::Intel];

    pub fn of(target: &Target) -> Self {
        if target.is_nvidia() {
            Self::Nvidia
        } else if target.is_intel() {
            Self::Intel
        } else {
            Self::Amd
        }
    }
}

impl Gpu {
    /// Parses one or more names that are separated by commas, semicolons or white space. That takes in
    /// CMake's and PyTorch's lists, such as `80-real;90-virtual` and `Ampere 9.0+PTX`.
    ///
    /// A product's name may have several words. One of Intel's families, such as `bmg`, stands for each of its GPUs.
    /// `native` stands for every NVIDIA and AMD GPU of this machine, of which NVIDIA's driver lists only those in
    /// `CUDA_VISIBLE_DEVICES`, if that is set.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let mut gpus = Vec::new();
        for part in text.split([',', ';']) {
            let mut words = &Vec::from_iter(part.split_whitespace())[..];
            while !words.is_empty() {
                let (own, count) = Self::parse_first(words)?;
                gpus.extend(own);
                words = &words[count..];
            }
        }
        if gpus.is_empty() {
            return Err(Error::new(ErrorKind::Request, "the list of GPUs is empty"));
        }
        Ok(gpus)
    }

    /// The GPUs of the longest name that the `words` begin with, and how many words that has.
    fn parse_first(words: &[&str]) -> Result<(Vec<Self>, usize)> {
        let words = &words[..words.len().min(MOST_WORDS)];
        if words[0].eq_ignore_ascii_case(NATIVE) {
            return Ok((machine::gpus()?.into_iter().map(|gpu| Self(gpu, Spelling::Found)).collect(), 1));
        }
        for count in (1..=words.len()).rev() {
            if let Some(gpu) = Self::of_product(&words[..count].join(" ")) {
                return Ok((vec![gpu], count));
            }
        }
        let (stem, ending) = words[0].split_at(words[0].find('+').unwrap_or(words[0].len()));
        if let Some((_, models)) = GENERATIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(stem)) {
            let gpus = models.iter().map(|model| format!("{model}{ending}").parse());
            return Ok((gpus.collect::<Result<_>>()?, 1));
        }
        let family = intel::parse_name(words[0]).map(|name| intel::members(&name)).unwrap_or_default();
        if !family.is_empty() {
            return Ok((family.into_iter().map(|gpu| Self(gpu, Spelling::InFamily)).collect(), 1));
        }
        // An unknown name goes on up to the next that is known.
        let is_known = |word: &&str| word.parse::<Self>().is_ok() || intel::parse_name(word).is_some();
        let count =
            if is_known(&words[0]) { 1 } else { words.iter().position(is_known).unwrap_or(words.len()) };
        Ok((vec![words[..count].join(" ").parse()?], count))
    }

    pub(crate) fn from_target(target: Target) -> Self {
        Self(target, Spelling::Cubins)
    }

    fn of_product(name: &str) -> Option<Self> {
        products::find(name).and_then(parse_target).map(Self::from_target)
    }

    /// Whether `native` has stood for it.
    pub(crate) fn is_found(&self) -> bool {
        self.1 == Spelling::Found
    }

    /// The GPUs that were named with it as one family, or else itself. It is enough that one of those has code.
    pub(crate) fn named_together(&self) -> Vec<Self> {
        match kernpress_format::intel::family_of(&self.0.processor).and_then(intel::parse_name) {
            Some(family) if self.1 == Spelling::InFamily => {
                intel::members(&family).into_iter().map(Self::from_target).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// Whether it has code in `target` that `--drop` can take, alone or with the rest of its family.
    pub(crate) fn has_own(&self, target: &Target) -> bool {
        self.names(target) || (target.is_intel() && target.fit(&self.0) == Some(Fit::Generic))
    }

    /// Whether code for `target` is what a compiler builds for this name.
    pub(crate) fn names(&self, target: &Target) -> bool {
        let Self(own, spelling) = self;
        if !own.is_nvidia() {
            let has_features = own.features.iter().all(|(name, on)| target.features.get(name) == Some(on));
            return own.processor == target.processor && has_features;
        }
        let is_its_code = match spelling {
            Spelling::Cubins | Spelling::Found | Spelling::InFamily => !target.is_ptx(),
            Spelling::Ptx => target.is_ptx(),
            Spelling::Lto => target.is_lto(),
            Spelling::Both => true,
        };
        let has_suffix = own.nvidia_suffix().is_empty() || own.nvidia_suffix() == target.nvidia_suffix();
        is_its_code && has_suffix && own.nvidia_gpu() == target.nvidia_gpu()
    }

    /// The name of the code that it `names`.
    pub(crate) fn code_name(&self) -> String {
        match self.1 {
            Spelling::Ptx => self.to_string().replace("sm_", "compute_"),
            Spelling::Lto => self.to_string().replace("sm_", LTO_PREFIX),
            Spelling::Cubins | Spelling::Both | Spelling::Found | Spelling::InFamily => self.to_string(),
        }
    }

    pub(crate) fn runs(&self, target: &Target) -> bool {
        target.fit(&self.0).is_some()
    }
}

fn parse_target(name: &str) -> Option<Target> {
    let name = name.to_ascii_lowercase().replacen(LTO_PREFIX, "sm_", 1);
    Target::from_name(&name).or_else(|| intel::parse_name(&name))
}

impl FromStr for Gpu {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self> {
        let target = parse_target(name);
        if let Some(members @ [_, ..]) = target.as_ref().map(intel::members).as_deref() {
            let members = Vec::from_iter(members.iter().map(Target::to_string)).join(", ");
            fail!(Request, "{name:?} stands for several GPUs, where one is expected: {members}");
        }
        let gpu = target.map(|target| Self(target, Spelling::of(name)));
        if let Some(gpu) = gpu.or_else(|| Self::of_product(name)) {
            return Ok(gpu);
        }
        let closest =
            Vec::from_iter(products::closest(name).iter().map(|(own, gpu)| format!("{own} ({gpu})")));
        let advice = match &closest[..] {
            [] => ", nor a product such as L4 or MI300X".into(),
            _ => format!("; the closest products are {}", closest.join(", ")),
        };
        fail!(Request, "{name:?} is not a GPU name such as gfx1100, gfx90a:xnack-, sm_86, 8.6 or pvc{advice}")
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
    // A machine may have an integrated GPU of another maker beside the one that the input is for.
    let is_found = |gpu: &&Gpu| gpu.is_found();
    let runs_here = keep.iter().filter(is_found).any(|gpu| targets.iter().any(|target| gpu.runs(target)));
    let has_code =
        |gpu: &Gpu| gpu.named_together().iter().any(|own| targets.iter().any(|target| own.runs(target)));
    let mut doubtful = keep.iter().filter(|gpu| !(has_code(gpu) || (runs_here && is_found(gpu))));
    doubtful.try_for_each(|gpu| check_has_code(targets, gpu))
}
