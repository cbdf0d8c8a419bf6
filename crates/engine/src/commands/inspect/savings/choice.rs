//! The things that a packager can choose, and the flags that say so.

use crate::base::error::Result;
use crate::codec::Level;
use crate::device::gpu::Gpu;
use crate::device::selection::Ptx;
use crate::plan::options::ShrinkOptions;
use std::collections::BTreeSet;

/// In the order of what they cost the package's users, the cheapest first, where they do the same to each GPU.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice {
    /// Where code is signed, every other choice needs this one.
    DropSignature,
    /// For the GPUs that the user has named already.
    DeleteFiles,
    Best,
    StripDebug,
    Strip,
    Trim,
    NewestPtx,
    Rocm6,
    Sycl,
    Cuda12,
    Wrap,
    Rocm7,
    NoPtx,
    Cuda13,
    /// The oldest GPU comes first.
    Drop {
        age: (u32, u32),
        gpu: String,
        deletes: bool,
    },
}

pub type Choices = BTreeSet<Choice>;

impl Choice {
    /// All but the GPUs.
    pub const GENERAL: [Self; 14] = [
        Self::DropSignature,
        Self::DeleteFiles,
        Self::Best,
        Self::StripDebug,
        Self::Strip,
        Self::Trim,
        Self::NewestPtx,
        Self::Rocm6,
        Self::Sycl,
        Self::Cuda12,
        Self::Wrap,
        Self::Rocm7,
        Self::NoPtx,
        Self::Cuda13,
    ];

    /// Whether one of `all` gives the same flag a value that goes further.
    pub fn is_overruled(&self, all: &Choices) -> bool {
        match self {
            Self::StripDebug => all.contains(&Self::Strip),
            Self::NewestPtx => all.contains(&Self::NoPtx),
            Self::Rocm6 => all.contains(&Self::Rocm7),
            Self::Cuda12 => all.contains(&Self::Cuda13),
            _ => false,
        }
    }

    /// Whether `options` go at least as far.
    pub fn is_part_of(&self, options: &ShrinkOptions) -> bool {
        let value = self.flag().1.unwrap_or_default();
        let is_exact = !options.for_gpus.is_empty();
        match self {
            Self::NewestPtx | Self::NoPtx | Self::Drop { .. } if is_exact => true,
            Self::DropSignature => options.drop_signature,
            Self::DeleteFiles => options.delete_files || is_exact,
            Self::Best => options.level >= Level::BEST,
            Self::StripDebug => options.strip_debug || options.strip,
            Self::Strip => options.strip,
            Self::Trim => options.trim,
            Self::Wrap => options.wrap_code_objects,
            Self::NewestPtx => options.ptx != Ptx::All,
            Self::NoPtx => options.ptx == Ptx::None,
            Self::Rocm6 | Self::Rocm7 => options.rocm >= value.parse().ok(),
            Self::Sycl => options.sycl >= value.parse().ok(),
            Self::Cuda12 | Self::Cuda13 => options.cuda >= value.parse().ok(),
            Self::Drop { .. } => {
                value.parse::<Gpu>().is_ok_and(|gpu| options.drop.iter().any(|own| own.names(&gpu.0)))
            }
        }
    }

    /// Its flag, and the value of that.
    fn flag(&self) -> (&'static str, Option<&str>) {
        match self {
            Self::DropSignature => ("--drop-signature", None),
            Self::DeleteFiles => ("--delete-files", None),
            Self::Best => ("--best", None),
            Self::StripDebug => ("--strip-debug", None),
            Self::Strip => ("--strip", None),
            Self::Trim => ("--trim", None),
            Self::Wrap => ("--wrap-code-objects", None),
            Self::NewestPtx => ("--ptx", Some("newest")),
            Self::NoPtx => ("--ptx", Some("none")),
            Self::Rocm6 => ("--rocm", Some("6.2")),
            Self::Rocm7 => ("--rocm", Some("7.0")),
            Self::Sycl => ("--sycl", Some("2025.3")),
            Self::Cuda12 => ("--cuda", Some("12.4")),
            Self::Cuda13 => ("--cuda", Some("13.4")),
            Self::Drop { gpu, .. } => ("--drop", Some(gpu)),
        }
    }
}

/// The arguments of `shrink`.
pub fn flags(choices: &Choices) -> Vec<String> {
    let mut flags = Vec::<String>::new();
    for choice in choices.iter().filter(|choice| !choice.is_overruled(choices)) {
        let (flag, value) = choice.flag();
        match (&mut flags[..], value) {
            ([.., last_flag, list], Some(gpu)) if last_flag == flag => *list += &format!(",{gpu}"),
            _ => flags.extend([flag].into_iter().chain(value).map(String::from)),
        }
    }
    if deletes(choices) && !choices.contains(&Choice::DeleteFiles) {
        flags.push("--delete-files".into());
    }
    flags
}

fn deletes(choices: &Choices) -> bool {
    choices.iter().any(|choice| matches!(choice, Choice::Drop { deletes: true, .. }))
}

/// The `given` options, with the flags of the `choices` added.
pub fn options(given: &ShrinkOptions, choices: &Choices) -> Result<ShrinkOptions> {
    let mut options = given.clone();
    options.delete_files |= deletes(choices);
    for choice in choices.iter().filter(|choice| !choice.is_part_of(given)) {
        let value = choice.flag().1.unwrap_or_default();
        match choice {
            Choice::DropSignature => options.drop_signature = true,
            Choice::DeleteFiles => options.delete_files = true,
            Choice::Best => options.level = Level::BEST,
            Choice::StripDebug => options.strip_debug = true,
            Choice::Strip => options.strip = true,
            Choice::Trim => options.trim = true,
            Choice::Wrap => options.wrap_code_objects = true,
            Choice::NewestPtx | Choice::NoPtx => options.ptx = value.parse::<Ptx>()?,
            Choice::Rocm6 | Choice::Rocm7 => options.rocm = Some(value.parse()?),
            Choice::Sycl => options.sycl = Some(value.parse()?),
            Choice::Cuda12 | Choice::Cuda13 => options.cuda = Some(value.parse()?),
            Choice::Drop { .. } => options.drop.push(value.parse::<Gpu>()?),
        }
    }
    Ok(options)
}
