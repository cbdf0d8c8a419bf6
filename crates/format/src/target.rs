//! GPU names, the targets in entry IDs, and which target can serve which GPU.

use crate::{Error, Result};
use alloc::{collections::BTreeMap, format, string::String};
use core::fmt;

/// The processor name of portable SPIR-V, which the HIP runtime compiles for any GPU.
const SPIRV: &str = "amdgcnspirv";

/// The generic processors, each with the GPUs that it runs on. `?` stands for any character.
/// From <https://llvm.org/docs/AMDGPUUsage.html#generic-processor-versioning>.
const GENERICS: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx94?", "gfx95?"]),
    ("gfx10-1-generic", &["gfx101?"]),
    ("gfx10-3-generic", &["gfx103?"]),
    ("gfx11-generic", &["gfx110?", "gfx115?"]),
    ("gfx12-generic", &["gfx120?"]),
    ("gfx12-5-generic", &["gfx125?"]),
];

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
    /// The code is for a generic processor of the GPU's generation that is not known here.
    Possible,
    /// The code is SPIR-V.
    Portable,
    /// The code is for a generic processor that covers the GPU.
    Generic,
    /// The code is for this processor.
    Native,
}

impl Target {
    /// Splits `processor:feature+:feature-`, or returns `None` for a malformed feature.
    pub fn split(text: &str) -> Option<Self> {
        let mut parts = text.split(':');
        let mut target = Self { processor: parts.next()?.into(), features: BTreeMap::new() };
        for part in parts {
            let name = part.strip_suffix(['+', '-']).filter(|name| !name.is_empty())?;
            let on = part.ends_with('+');
            if target.features.insert(name.into(), on) == Some(!on) {
                return None;
            }
        }
        Some(target)
    }

    /// Parses a GPU name as a person types it, in any letter case.
    pub fn parse_gpu(name: &str) -> Result<Self> {
        Self::split(&name.trim().to_ascii_lowercase())
            .filter(|gpu| gpu.processor == SPIRV || generation(&gpu.processor).is_some())
            .filter(|gpu| gpu.features.keys().all(|name| name == "xnack" || name == "sramecc"))
            .ok_or_else(|| {
                Error::Unsupported(format!(
                    "{name:?} is not a GPU name; names look like gfx1100 or gfx90a:xnack-"
                ))
            })
    }

    /// The AMD GPU target that an entry ID names. Host entries and other vendors' have none.
    ///
    /// LLVM releases differ in how many fields of the triple they write, so the target is found by
    /// its own spelling and not by its position.
    pub fn of_entry(id: &str) -> Option<Self> {
        let (kind, rest) = id.split_once('-')?;
        match rest.find("-gfx") {
            _ if kind == "host" => None,
            Some(at) => {
                // LLVM 19 appends a dash to a processor that it does not know.
                let text = &rest[at + 1..];
                Self::split(if text.contains(':') { text } else { text.trim_end_matches('-') })
            }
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
        if self.processor == SPIRV {
            return Some(Fit::Portable);
        }
        match GENERICS.iter().find(|(name, _)| *name == self.processor) {
            Some((_, members)) => {
                members.iter().any(|member| matches(member, &gpu.processor)).then_some(Fit::Generic)
            }
            None => (self.processor.ends_with("-generic")
                && generation(&self.processor) == generation(&gpu.processor))
            .then_some(Fit::Possible),
        }
    }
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

fn matches(pattern: &str, name: &str) -> bool {
    pattern.len() == name.len() && pattern.bytes().zip(name.bytes()).all(|(p, n)| p == b'?' || p == n)
}

/// 9 for `gfx90a` and `gfx9-4-generic`, 11 for `gfx1100`, and `None` for any other shape of name.
fn generation(processor: &str) -> Option<u8> {
    let model = processor.strip_prefix("gfx")?;
    let major = match model.strip_suffix("-generic") {
        Some(family) => family.split('-').next()?,
        None if model.bytes().all(|c| c.is_ascii_hexdigit()) => &model[..model.len().checked_sub(2)?],
        None => return None,
    };
    major.parse().ok().filter(|major| (6..20).contains(major))
}
