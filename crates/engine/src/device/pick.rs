//! Which of a container's images the runtime picks for a GPU.

use kernpress_format::target::{Fit, Target};
use std::collections::BTreeSet;

/// The features in which two AMD GPUs with one processor may differ.
const FEATURES: [&str; 2] = ["sramecc", "xnack"];

/// The targets whose image the runtime may pick on `gpu`.
///
/// That is the closest code: the GPU's own, or else that of the nearest older GPU, or else PTX or SPIR-V. There are
/// several where the runtime's choice is not known, as between `sm_90` and `sm_90a`, or where the closest code may not run.
pub fn candidates<'a>(targets: impl IntoIterator<Item = &'a Target>, gpu: &Target) -> Vec<&'a Target> {
    let loadable = targets.into_iter().filter(|target| !target.is_lto());
    let fitting = loadable.filter_map(|target| Some((target.fit(gpu)?, target)));
    let (doubtful, sure): (Vec<_>, Vec<_>) = fitting.partition(|(fit, _)| *fit == Fit::Possible);
    let mut picked = closest(&sure, gpu);
    if sure.iter().all(|(fit, _)| *fit != Fit::Native) {
        picked.extend(closest(&doubtful, gpu));
    }
    picked
}

/// The targets whose LTO-IR nvJitLink may link for `gpu`. It takes the closest, as for PTX, whatever cubins there are.
/// It takes `lto_90a` only when it is asked for `sm_90a`, so the closest without an `a` counts too.
pub fn lto_candidates<'a>(targets: impl IntoIterator<Item = &'a Target>, gpu: &Target) -> Vec<&'a Target> {
    let fitting = targets.into_iter().filter(|target| target.is_lto() && target.fit(gpu).is_some());
    let mut fitting = Vec::from_iter(fitting.map(|target| (Fit::Portable, target)));
    let mut picked = BTreeSet::from_iter(closest(&fitting, gpu));
    fitting.retain(|(_, target)| target.nvidia_suffix() != "a");
    picked.extend(closest(&fitting, gpu));
    picked.into_iter().collect()
}

fn closest<'a>(fitting: &[(Fit, &'a Target)], gpu: &Target) -> Vec<&'a Target> {
    // Jetson Thor's own code may have its earlier, lower number.
    let rank = |(fit, target): &(Fit, &Target)| {
        (*fit, target.nvidia_gpu() == gpu.nvidia_gpu(), target.compute_capability())
    };
    let best = fitting.iter().map(rank).max();
    fitting.iter().filter(|item| Some(rank(item)) == best).map(|&(_, target)| target).collect()
}

/// The features that any of `targets` sets on or off.
pub fn named_features<'a>(targets: impl IntoIterator<Item = &'a Target>) -> BTreeSet<&'static str> {
    let names = targets.into_iter().flat_map(|target| target.features.keys());
    names.filter_map(|name| FEATURES.into_iter().find(|known| known == name)).collect()
}

/// The GPUs that the name `gpu` stands for: one for each setting of those `features` that it leaves open.
/// An NVIDIA GPU has just one, without a suffix such as the `a` of `sm_90a`.
pub fn variants(gpu: &Target, features: &BTreeSet<&str>) -> Vec<Target> {
    if let Some(number) = gpu.compute_capability() {
        return vec![nvidia(number)];
    }
    let mut variants = vec![gpu.clone()];
    for &feature in features.iter().filter(|&&feature| !gpu.features.contains_key(feature)) {
        let with = |mut variant: Target, on: bool| {
            variant.features.insert(feature.into(), on);
            variant
        };
        variants =
            variants.into_iter().flat_map(|open| [with(open.clone(), false), with(open, true)]).collect();
    }
    variants
}

/// The NVIDIA GPU with this compute capability.
pub fn nvidia(number: u16) -> Target {
    Target { processor: format!("sm_{number}"), ..Target::default() }
}
