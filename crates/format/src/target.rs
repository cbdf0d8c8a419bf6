//! GPU names, the targets in entry IDs, and which target can serve which GPU.

use crate::intel;
use alloc::{collections::BTreeMap, string::String};
use core::{fmt, ops::Range};

/// The processor name of portable SPIR-V, which the HIP runtime compiles for any GPU.
const SPIRV: &str = "amdgcnspirv";

/// A processor whose code runs on several of AMD's GPUs.
struct Generic {
    name: &'static str,
    /// The GPUs that it runs on. `?` stands for any character.
    gpus: &'static [&'static str],
}

/// From <https://llvm.org/docs/AMDGPUUsage.html#generic-processor-versioning>.
const GENERICS: &[Generic] = &[
    Generic { name: "gfx9-generic", gpus: &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"] },
    Generic { name: "gfx9-4-generic", gpus: &["gfx94?", "gfx95?"] },
    Generic { name: "gfx10-1-generic", gpus: &["gfx101?"] },
    Generic { name: "gfx10-3-generic", gpus: &["gfx103?"] },
    Generic { name: "gfx11-generic", gpus: &["gfx110?", "gfx115?"] },
    Generic { name: "gfx11-7-generic", gpus: &["gfx117?"] },
    Generic { name: "gfx12-generic", gpus: &["gfx120?"] },
    Generic { name: "gfx12-5-generic", gpus: &["gfx125?"] },
    Generic { name: "gfx13-generic", gpus: &["gfx131?"] },
];

/// Ends the name of a stepping that is a processor of its own, as in `gfx1250-strict`.
const STRICT: &str = "-strict";

/// The numbers that a GPU's name may have. They leave room for later GPUs, and still catch a typing error.
const AMD_GENERATIONS: Range<u8> = 6..20;
const CAPABILITIES: Range<u16> = 20..300;

/// What PyTorch's and CMake's lists add to a GPU's name, to say which code is built for it.
const NVIDIA_ENDINGS: [&str; 3] = ["+ptx", "-real", "-virtual"];

/// The compute capabilities of the Tegra GPUs that share no cubins with any other GPU.
const TEGRA: [u16; 5] = [32, 53, 62, 72, THOR];
/// Jetson Orin's compute capability. It runs the cubins of `sm_80` and `sm_86` from CUDA 13.2, and the reports
/// on earlier drivers conflict. nvJitLink also takes Orin's cubins for later GPUs, which NVIDIA's manual rules out.
pub const ORIN: u16 = 87;
/// Jetson Thor's compute capability since CUDA 13, and the one that it had before.
const THOR: u16 = 110;
const THOR_IN_CUDA_12: u16 = 101;

/// A processor with the features that are pinned on or off, such as `gfx90a:xnack-`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// The processor, such as `gfx90a` or `gfx11-generic`.
    pub processor: String,
    /// Each named feature, and whether it is on.
    pub features: BTreeMap<String, bool>,
}

/// How well code serves a GPU. Later variants are better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// The code may run: it is for an unknown generic processor of the GPU's generation, or it is a cubin that
    /// Jetson Orin would share with another GPU, or it is for another revision of an Intel GPU. Pruning keeps such code, and a lookup never returns it.
    Possible,
    /// The code is SPIR-V, PTX or LTO-IR.
    Portable,
    /// The code is for a generic processor that covers the GPU, or for an older one of its family.
    Generic,
    /// The code is for this processor.
    Native,
}

impl Target {
    /// Splits `processor:feature+:feature-`, or returns `None` if a feature is malformed, or both on and off.
    pub fn split(text: &str) -> Option<Self> {
        let mut parts = text.split(':');
        let mut target = Self { processor: parts.next()?.into(), features: BTreeMap::new() };
        for part in parts {
            let name = part.strip_suffix(['+', '-'])?;
            let on = part.ends_with('+');
            let earlier = target.features.insert(name.into(), on);
            if name.is_empty() || earlier == Some(!on) {
                return None;
            }
        }
        Some(target)
    }

    /// Parses a GPU name as a person types it: `GFX90A`, `gfx90a:xnack-`, `sm_86`, `8.6` or `86-real`.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.trim_ascii().to_ascii_lowercase();
        let name = NVIDIA_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name);
        if let Some(model) = nvidia_model(name) {
            let gpu = Self::split(&["sm_", &model].concat())?;
            return if gpu.is_nvidia() && gpu.features.is_empty() { Some(gpu) } else { None };
        }
        let gpu = Self::split(name)?;
        let is_amd = gpu.processor == SPIRV || amd_generation(&gpu.processor).is_some();
        let has_known_features = gpu.features.keys().all(|name| name == "xnack" || name == "sramecc");
        if is_amd && has_known_features { Some(gpu) } else { None }
    }

    /// Whether this is one of NVIDIA's.
    pub fn is_nvidia(&self) -> bool {
        Capability::of(&self.processor).is_some()
    }

    /// Whether this is NVIDIA's PTX, such as `compute_86`.
    #[doc(hidden)]
    pub fn is_ptx(&self) -> bool {
        self.processor.starts_with("compute_")
    }

    /// Whether this is NVIDIA's LTO-IR, such as `lto_86`, which only a linker reads.
    #[doc(hidden)]
    pub fn is_lto(&self) -> bool {
        self.processor.starts_with("lto_")
    }

    /// Whether this is NVIDIA's machine code, such as `sm_86`.
    #[doc(hidden)]
    pub fn is_cubin(&self) -> bool {
        self.processor.starts_with("sm_")
    }

    /// Whether this is one of Intel's GPUs or families, or the SPIR-V for all of them.
    #[doc(hidden)]
    pub fn is_intel(&self) -> bool {
        intel::is_intel(&self.processor)
    }

    /// The `a` of `sm_90a` or the `f` of `compute_100f`, which bind code to one GPU or family. Else nothing.
    #[doc(hidden)]
    pub fn nvidia_suffix(&self) -> &str {
        Capability::of(&self.processor).map_or("", |capability| capability.suffix)
    }

    /// 86 for `sm_86` and `compute_86`, and 90 for `sm_90a`.
    pub fn compute_capability(&self) -> Option<u16> {
        Capability::of(&self.processor).map(|capability| capability.number)
    }

    /// The compute capability, with Jetson Thor's under its present number.
    pub fn nvidia_gpu(&self) -> Option<u16> {
        self.compute_capability().map(renamed)
    }

    /// A key that sorts GPUs by number: `gfx942` before `gfx1030`, and `sm_90` before `sm_100`.
    pub fn sort_key(&self) -> impl Ord + use<> {
        (self.compute_capability(), amd_generation(&self.processor).unwrap_or(u8::MAX), self.clone())
    }

    /// Whether this is SPIR-V for any AMD GPU.
    pub fn is_spirv(&self) -> bool {
        self.processor == SPIRV
    }

    /// Whether this is one of AMD's generic processors, such as `gfx11-generic`.
    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// The AMD GPU target that an entry ID names. Host entries and other vendors' have none.
    ///
    /// LLVM releases differ in how many fields of the triple they write, so the target is found by
    /// its own spelling and not by its position.
    pub fn of_entry(id: &str) -> Option<Self> {
        let (kind, rest) = id.split_once('-')?;
        if kind == "host" {
            return None;
        }
        match rest.find("-gfx") {
            Some(dash) => Self::split(without_stray_dash(&rest[dash + 1..])),
            None if rest.starts_with("spirv") => Self::split(SPIRV),
            None => None,
        }
    }

    /// How well code built for `self` serves `gpu`. A feature that either leaves out matches both
    /// of its settings.
    pub fn fit(&self, gpu: &Self) -> Option<Fit> {
        if self.features.iter().any(|(name, on)| gpu.features.get(name) == Some(&!on)) {
            return None;
        }
        if self.processor == gpu.processor {
            return Some(Fit::Native);
        }
        if self.is_nvidia() {
            return nvidia_fit(&self.processor, gpu.compute_capability()?);
        }
        if self.processor == SPIRV {
            let is_amd = amd_generation(&gpu.processor).is_some();
            return is_amd.then_some(Fit::Portable);
        }
        if self.is_generic() {
            return generic_fit(&self.processor, &gpu.processor);
        }
        intel::fit(&self.processor, &gpu.processor)
    }
}

/// How well the code of a generic processor serves `gpu`.
fn generic_fit(code: &str, gpu: &str) -> Option<Fit> {
    match GENERICS.iter().find(|generic| generic.name == code) {
        Some(generic) if generic.gpus.iter().any(|pattern| matches(pattern, gpu)) => Some(Fit::Generic),
        None if amd_generation(code) == amd_generation(gpu) => Some(Fit::Possible),
        _ => None,
    }
}

/// How well NVIDIA code serves the GPU of compute capability `wanted`.
///
/// PTX and LTO-IR run on every later GPU, cubins and `f` code on later ones of their major version, and `a` code
/// on none. See <https://docs.nvidia.com/cuda/cuda-c-programming-guide/#binary-compatibility>.
fn nvidia_fit(code: &str, wanted: u16) -> Option<Fit> {
    let Capability { number: own, suffix } = Capability::of(code)?;
    let is_portable = !code.starts_with("sm_");
    if renamed(own) == renamed(wanted) {
        return Some(if is_portable { Fit::Portable } else { Fit::Native });
    }
    if own > wanted || suffix == "a" {
        return None;
    }
    if is_portable && suffix.is_empty() {
        return Some(Fit::Portable);
    }
    let is_tegra = |number: u16| TEGRA.contains(&renamed(number));
    let major = |number: u16| number / 10;
    if major(own) != major(wanted) || is_tegra(own) || is_tegra(wanted) {
        return None;
    }
    if own == ORIN || wanted == ORIN {
        return Some(Fit::Possible);
    }
    Some(if is_portable { Fit::Portable } else { Fit::Generic })
}

fn renamed(capability: u16) -> u16 {
    if capability == THOR_IN_CUDA_12 { THOR } else { capability }
}

/// LLVM 19 appends a dash to a processor that it does not know, after any features.
pub(crate) fn without_stray_dash(target: &str) -> &str {
    let Some(rest) = target.strip_suffix('-') else { return target };
    // In `gfx90a:xnack-` the dash is the feature's sign.
    let is_sign = rest.contains(':') && !rest.ends_with(['+', '-']);
    if is_sign { target } else { rest }
}

/// How close code is to a GPU. The fields are compared in order, and greater is closer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    fit: Fit,
    /// Whether the code pins no feature that the GPU's name leaves open, and so is sure to run.
    is_sure: bool,
    /// For NVIDIA's code, how new it is. For AMD's, how many features it pins.
    specificity: usize,
}

impl Rank {
    /// Returns `None` unless `code` is known to be for `gpu`.
    fn of(code: &Target, gpu: &Target) -> Option<Self> {
        let fit = code.fit(gpu)?;
        if fit == Fit::Possible || code.is_lto() {
            return None;
        }
        let is_sure = code.features.keys().all(|name| gpu.features.contains_key(name));
        let specificity = match Capability::of(&code.processor) {
            // `sm_90a` comes after `sm_90`, and before the next number.
            Some(Capability { number, suffix }) => 2 * usize::from(number) + usize::from(!suffix.is_empty()),
            None => code.features.len(),
        };
        Some(Self { fit, is_sure, specificity })
    }
}

#[derive(Debug)]
struct Candidate<T> {
    rank: Rank,
    target: Target,
    item: T,
}

/// Picks, of the code that is offered, what serves one GPU best.
#[derive(Debug)]
pub struct Choice<T> {
    gpu: Target,
    best: Option<Candidate<T>>,
    /// A target as close as the best, which differs from it in a feature that the GPU's name leaves open.
    rival: Option<Target>,
}

impl<T> Choice<T> {
    /// Starts with nothing offered.
    pub fn new(gpu: Target) -> Self {
        Self { gpu, best: None, rival: None }
    }

    /// Considers `item`, which is code for `target`. Of equals, the first is kept.
    pub fn offer(&mut self, target: Target, item: T) {
        let Some(rank) = Rank::of(&target, &self.gpu) else { return };
        match &self.best {
            Some(best) if best.rank > rank => {}
            Some(best) if best.rank == rank => {
                if !rank.is_sure && best.target != target {
                    self.rival = Some(target);
                }
            }
            _ => {
                self.best = Some(Candidate { rank, target, item });
                self.rival = None;
            }
        }
    }

    /// The best item. The error holds two targets between which the GPU's name does not decide.
    pub fn best(self) -> Result<Option<T>, [Target; 2]> {
        let Some(best) = self.best else { return Ok(None) };
        match self.rival {
            Some(rival) => Err([best.target, rival]),
            None => Ok(Some(best.item)),
        }
    }
}

/// The parts of an NVIDIA processor's name, such as `sm_86` or `compute_90a`.
struct Capability<'a> {
    /// Ten times the major version, plus the minor one.
    number: u16,
    /// `a` for one architecture alone, `f` for one family, or nothing.
    suffix: &'a str,
}

impl<'a> Capability<'a> {
    fn of(processor: &'a str) -> Option<Self> {
        let model = ["sm_", "compute_", "lto_"].iter().find_map(|prefix| processor.strip_prefix(prefix))?;
        let digits = model.strip_suffix(['a', 'f']).unwrap_or(model);
        let suffix = &model[digits.len()..];
        let number = digits.parse().ok()?;
        if CAPABILITIES.contains(&number) { Some(Self { number, suffix }) } else { None }
    }
}

/// `86` for each way to type that GPU: `sm_86`, `compute_86`, `sm86`, `8.6` and `86`.
fn nvidia_model(name: &str) -> Option<String> {
    if let Some(model) = ["sm_", "compute_", "sm"].iter().find_map(|prefix| name.strip_prefix(prefix)) {
        return Some(model.into());
    }
    if !name.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    Some(name.replacen('.', "", 1))
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, &on) in &self.features {
            write!(f, ":{name}{}", if on { '+' } else { '-' })?;
        }
        Ok(())
    }
}

/// Whether `name` fits `pattern`, in which `?` stands for any character.
fn matches(pattern: &str, name: &str) -> bool {
    pattern.len() == name.len() && pattern.bytes().zip(name.bytes()).all(|(p, n)| p == b'?' || p == n)
}

/// 9 for `gfx90a` and `gfx9-4-generic`, 11 for `gfx1100`, and `None` for any other shape of name.
fn amd_generation(processor: &str) -> Option<u8> {
    let model = processor.strip_suffix(STRICT).unwrap_or(processor).strip_prefix("gfx")?;
    let major = match model.strip_suffix("-generic") {
        Some(family) => family.split('-').next()?,
        // The last two digits are the minor version and the stepping.
        None if model.bytes().all(|c| c.is_ascii_hexdigit()) => &model[..model.len().checked_sub(2)?],
        None => return None,
    };
    major.parse().ok().filter(|major| AMD_GENERATIONS.contains(major))
}
