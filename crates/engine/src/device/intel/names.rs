//! The names that `ocloc` and the SYCL compiler take for Intel's GPUs.

use kernpress_format::intel;
use kernpress_format::target::Target;
use std::ops::Range;

/// As in `-fsycl-targets=intel_gpu_bmg_g21`.
const SYCL_PREFIX: &str = "intel_gpu_";
/// The first numbers of an IP version. They leave room for later GPUs, and still catch a typing error.
const ARCHITECTURES: Range<u16> = 8..100;

/// Other names for the same GPUs.
const ALIASES: [(&str, &str); 18] = [
    ("tgl", "tgllp"),
    ("rpl-s", "adl-s"),
    ("rpl-p", "adl-p"),
    ("dg2-g10", "acm-g10"),
    ("ats-m150", "acm-g10"),
    ("dg2-g11", "acm-g11"),
    ("ats-m75", "acm-g11"),
    ("dg2-g12", "acm-g12"),
    ("mtl-s", "mtl-u"),
    ("mtl-m", "mtl-u"),
    ("arl-u", "mtl-u"),
    ("arl-s", "mtl-u"),
    ("mtl-p", "mtl-h"),
    ("lnl", "lnl-m"),
    ("nvl-hx", "nvl-s"),
    ("nvl-ul", "nvl-s"),
    ("nvl-h", "nvl-u"),
    ("pvc-xt", "pvc"),
];

/// A GPU or a family, as a person types it: `pvc`, `bmg`, `20.1.0` or `intel_gpu_bmg_g21`.
pub fn parse_name(name: &str) -> Option<Target> {
    let name = name.trim_ascii().to_ascii_lowercase();
    let name = name.strip_prefix(SYCL_PREFIX).unwrap_or(&name);
    if let Some(version) = intel::parse_version(&name.replace('_', ".")) {
        return ARCHITECTURES.contains(&version[0]).then(|| intel::of_version(version));
    }
    let name = name.replace('_', "-");
    let alias = ALIASES.iter().find(|(alias, _)| *alias == name);
    Some(intel::target(alias.map_or(&name, |(_, own)| own))).filter(Target::is_intel)
}

/// The GPUs of a family such as `bmg`. Any other target has none.
pub fn members(target: &Target) -> Vec<Target> {
    intel::members(&target.processor).iter().map(|name| intel::target(name)).collect()
}

pub fn is_generic_ir(target: &Target) -> bool {
    target.processor == intel::GENERIC_IR
}
