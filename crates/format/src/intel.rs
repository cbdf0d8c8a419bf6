//! Intel's GPUs, and which of them run the code that `ocloc` builds for each name.
//!
//! The facts are those of `third_party/aot_config_headers/platforms.h` and
//! `shared/source/device_binary_format/device_binary_format_ar.cpp` in <https://github.com/intel/compute-runtime>.

use crate::target::{Fit, Target};
use alloc::{format, string::String};

/// The SPIR-V in an archive, which the driver compiles for any GPU that has no binary there.
pub const GENERIC_IR: &str = "generic_ir";

/// An IP version, such as 20.1.0: the architecture, the release and the revision.
pub type Version = [u16; 3];

/// Each GPU's name in `ocloc`, and the IP version of the revision that is sold.
const GPUS: [(&str, Version); 24] = [
    ("tgllp", [12, 0, 0]),
    ("rkl", [12, 1, 0]),
    ("adl-s", [12, 2, 0]),
    ("adl-p", [12, 3, 0]),
    ("adl-n", [12, 4, 0]),
    ("dg1", [12, 10, 0]),
    ("acm-g10", [12, 55, 8]),
    ("acm-g11", [12, 56, 5]),
    ("acm-g12", [12, 57, 0]),
    ("pvc", [12, 60, 7]),
    ("pvc-vg", [12, 61, 7]),
    ("mtl-u", [12, 70, 4]),
    ("mtl-h", [12, 71, 4]),
    ("arl-h", [12, 74, 4]),
    ("bmg-g21", [20, 1, 0]),
    ("bmg-g31", [20, 2, 0]),
    ("lnl-m", [20, 4, 4]),
    ("ptl-h", [30, 0, 4]),
    ("ptl-u", [30, 1, 0]),
    ("wcl", [30, 3, 1]),
    ("nvl-s", [30, 4, 4]),
    ("nvl-u", [30, 5, 4]),
    ("nvl-p", [35, 10, 4]),
    ("cri", [35, 11, 0]),
];

/// The names whose code runs on several GPUs. That code has the IP version of the first.
const FAMILIES: [(&str, &[&str]); 4] = [
    ("dg2", &["acm-g10", "acm-g11", "acm-g12"]),
    ("mtl", &["mtl-u", "mtl-h"]),
    ("bmg", &["bmg-g21", "bmg-g31", "lnl-m"]),
    ("ptl", &["ptl-h", "ptl-u", "wcl", "nvl-s", "nvl-u"]),
];

/// The target with this name.
pub fn target(name: &str) -> Target {
    Target { processor: name.into(), ..Target::default() }
}

/// The GPUs that have a name, the oldest first.
pub fn gpus() -> impl Iterator<Item = Target> {
    GPUS.iter().map(|(name, _)| target(name))
}

/// The GPU with an IP version. One that `ocloc` has no name for goes by its numbers.
pub fn of_version(version: Version) -> Target {
    match GPUS.iter().find(|(_, own)| *own == version) {
        Some((name, _)) => target(name),
        None => target(&dotted(version)),
    }
}

/// Such as `20.1.0`.
pub fn dotted([architecture, release, revision]: Version) -> String {
    format!("{architecture}.{release}.{revision}")
}

/// Reads three numbers with dots between them.
pub fn parse_version(text: &str) -> Option<Version> {
    let mut numbers = text.split('.').map(|number| number.parse().ok());
    let version = [numbers.next()??, numbers.next()??, numbers.next()??];
    numbers.next().is_none().then_some(version)
}

/// The IP version of the GPU with this name. A family has none.
pub fn version(name: &str) -> Option<Version> {
    GPUS.iter().find(|(own, _)| *own == name).map(|&(_, version)| version).or_else(|| parse_version(name))
}

/// The GPUs of the family with this name. Any other name has none.
pub fn members(name: &str) -> &'static [&'static str] {
    FAMILIES.iter().find(|(own, _)| *own == name).map_or(&[], |&(_, members)| members)
}

/// The name of the family that a GPU is in.
pub fn family_of(gpu: &str) -> Option<&'static str> {
    FAMILIES.iter().find(|(_, members)| members.contains(&gpu)).map(|&(family, _)| family)
}

pub(crate) fn is_intel(name: &str) -> bool {
    name == GENERIC_IR || !members(name).is_empty() || version(name).is_some()
}

/// How well the member of an archive that is named for `code` serves another `gpu`.
pub(crate) fn fit(code: &str, gpu: &str) -> Option<Fit> {
    let wanted = version(gpu)?;
    if code == GENERIC_IR {
        return Some(Fit::Portable);
    }
    if members(code).contains(&gpu) {
        return Some(Fit::Generic);
    }
    // The driver also tries a member whose name begins with the GPU's first two numbers. It then runs that code if the
    // binary allows it, or else compiles any SPIR-V that the binary has.
    let [architecture, release, _] = version(code)?;
    let begins_alike = release == wanted[1] || (release >= 10 && release / 10 == wanted[1]);
    (architecture == wanted[0] && begins_alike).then_some(Fit::Possible)
}
