//! What each choice costs, in the terms of a package's users.

use super::choice::{Choice, Choices};
use crate::device::cuda::known_gpus;
use crate::device::selection::Selection;
use kernpress_format::target::{Fit, Target};
use std::collections::BTreeSet;

/// The best-known products of each GPU, and the year of the first.
const PRODUCTS: [(&str, u32, &str); 36] = [
    ("sm_50", 2014, "GTX 750"),
    ("sm_52", 2014, "GTX 900"),
    ("sm_60", 2016, "P100"),
    ("sm_61", 2016, "GTX 10"),
    ("sm_70", 2017, "V100"),
    ("sm_72", 2018, "Jetson Xavier"),
    ("sm_75", 2018, "T4 or RTX 20"),
    ("sm_80", 2020, "A100"),
    ("sm_86", 2020, "A10 or RTX 30"),
    ("sm_87", 2022, "Jetson Orin"),
    ("sm_89", 2022, "L4, L40 or RTX 40"),
    ("sm_90", 2022, "H100 or H200"),
    ("sm_100", 2024, "B200"),
    ("sm_103", 2025, "B300"),
    ("sm_110", 2025, "Jetson Thor"),
    ("sm_120", 2025, "RTX 50"),
    ("sm_121", 2025, "DGX Spark"),
    ("gfx803", 2015, "RX 400 or RX 500"),
    ("gfx900", 2017, "Vega or MI25"),
    ("gfx906", 2018, "MI50 or Radeon VII"),
    ("gfx1010", 2019, "RX 5700"),
    ("gfx1012", 2019, "RX 5500"),
    ("gfx908", 2020, "MI100"),
    ("gfx1030", 2020, "RX 6800 or RX 6900"),
    ("gfx1031", 2021, "RX 6700"),
    ("gfx1032", 2021, "RX 6600"),
    ("gfx90a", 2021, "MI210 or MI250"),
    ("gfx1100", 2022, "RX 7900"),
    ("gfx1101", 2023, "RX 7700 or RX 7800"),
    ("gfx1102", 2023, "RX 7600"),
    ("gfx942", 2023, "MI300"),
    ("gfx1150", 2024, "Ryzen AI 300"),
    ("gfx1151", 2025, "Ryzen AI Max"),
    ("gfx950", 2025, "MI350"),
    ("gfx1200", 2025, "RX 9060"),
    ("gfx1201", 2025, "RX 9070"),
];

/// Sorts the older GPU first. One that is not listed is taken to be new.
pub fn age(gpu: &str) -> (u32, u32) {
    let position = PRODUCTS.iter().position(|(name, ..)| *name == gpu);
    position.map_or((u32::MAX, 0), |at| (PRODUCTS[at].1, at as u32))
}

fn products(gpu: &str) -> &str {
    PRODUCTS.iter().find(|(name, ..)| *name == gpu).map_or(gpu, |(.., products)| products)
}

/// What the input is like, as far as that decides a cost.
pub struct Setting<'a> {
    /// The targets of each kind of container, and of each loose file.
    pub containers: BTreeSet<&'a [Target]>,
    /// Whether a shrink with no flag compresses bundles for a runtime that may be older than 6.2.
    pub raises_rocm: bool,
}

/// How well the worst container that had code for `gpu` serves it afterwards.
fn worst_fit(gpu: &Target, selection: &Selection, setting: &Setting) -> Option<Fit> {
    let own =
        setting.containers.iter().filter(|targets| targets.iter().any(|target| target.fit(gpu).is_some()));
    let best = |targets: &&[Target]| {
        selection.apply(targets.to_vec()).iter().filter_map(|target| target.fit(gpu)).max()
    };
    own.map(best).min().flatten()
}

/// `selection` is what the `choices` keep.
pub fn describe(choices: &Choices, selection: &Selection, setting: &Setting) -> String {
    let mut costs = Vec::<String>::new();
    for choice in choices.iter().filter(|choice| !choice.is_overruled(choices)) {
        costs.push(match choice {
            Choice::Best => "a slower shrink".into(),
            Choice::StripDebug => "no source lines in a GPU debugger or profiler".into(),
            Choice::NewestPtx => "no GPU that ran only the older PTX".into(),
            Choice::NoPtx => "no future GPUs, nor any that ran only the PTX".into(),
            Choice::Rocm6 => "no ROCm before 6.2".into(),
            Choice::Rocm7 => "no ROCm before 7.0".into(),
            Choice::Sycl => "no SYCL runtime before 2025.3.2".into(),
            Choice::Cuda12 => "no drivers before R550".into(),
            Choice::Cuda13 => "no drivers before that of CUDA 13.4; untried on a GPU".into(),
            Choice::Wrap => "no ROCm before 6.2, and no loader but hipModuleLoad".into(),
            Choice::Drop { gpu, .. } => {
                let own = Target::split(gpu).unwrap_or_default();
                match worst_fit(&own, selection, setting) {
                    Some(Fit::Native) => format!("nothing on {}, whose code others need", products(gpu)),
                    Some(Fit::Generic) => format!("less tuned code on {}", products(gpu)),
                    Some(Fit::Portable) if own.is_nvidia() => {
                        format!("a slow first start on {}, from PTX", products(gpu))
                    }
                    _ => format!("no {}", products(gpu)),
                }
            }
        });
    }
    // A GPU with no code of its own may have relied on what goes.
    let is_named = |gpu: &Target| selection.drops(gpu);
    let is_lost = |gpu: &Target| {
        let mut all = setting.containers.iter().flat_map(|targets| targets.iter());
        all.any(|code| selection.drops(code) && code.fit(gpu).is_some())
            && worst_fit(gpu, selection, setting).is_none()
    };
    let lost = known_gpus().filter(|gpu| !is_named(gpu) && is_lost(gpu));
    costs.extend(lost.map(|gpu| format!("no {}", products(&gpu.processor))));
    let names_rocm =
        [Choice::Rocm6, Choice::Rocm7, Choice::Wrap].iter().any(|choice| choices.contains(choice));
    if setting.raises_rocm && !names_rocm {
        costs.push("no ROCm before 6.2".into());
    }
    if costs.is_empty() { "nothing".into() } else { costs.join("; ") }
}
