//! What has become of one container, and what that means for one GPU.

use super::status::Status;
use crate::device::cuda::{ORIN_SHARES_CUBINS, first_driver};
use crate::device::release::Release;
use crate::device::runtime::Runtime;
use crate::device::{file_name, hip, pick};
use kernpress_format::target::{Fit, ORIN, Target};
use std::collections::BTreeSet;
use std::path::Path;

/// Most of SYCL's images name no GPU. This target stands for every device that runs those.
pub fn sycl_device() -> Target {
    Target { processor: "sycl".into(), ..Target::default() }
}

/// The runtime that loads code for `target`.
pub fn runtime_of(target: &Target) -> Runtime {
    if target.is_nvidia() {
        Runtime::Cuda
    } else if target.is_intel() || *target == sycl_device() {
        Runtime::Sycl
    } else {
        Runtime::Rocm
    }
}

/// The GPUs that a table is named for. A family such as `gfx11xx` goes under that name.
pub fn table_targets(path: &Path) -> Vec<Target> {
    file_name::gpus(path).iter().filter_map(|named| Target::split(&named.to_string())).collect()
}

/// One image, as far as it decides where a file runs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Code {
    pub target: Target,
    /// The oldest driver or runtime that loads it, if not every one does.
    pub minimum: Option<Release>,
}

/// The images of one vendor in one container, before and after. LTO-IR has one of its own, as no other code stands in
/// for it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub runtime: Runtime,
    pub before: Vec<Code>,
    pub after: Vec<Code>,
    /// Whether the container lies in a data section.
    pub is_embedded: bool,
    /// Whether its images hold no code and no data, so that no GPU misses them.
    pub is_hollow: bool,
}

/// What one or more changes mean for one GPU.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Effect {
    pub status: Status,
    pub before: Option<Release>,
    pub after: Option<Release>,
    pub raised_to: Option<Release>,
}

impl Effect {
    pub fn join(self, other: Self) -> Self {
        let status = self.status.max(other.status);
        let unless_lost = |release: Option<Release>| release.filter(|_| status != Status::Lost);
        Self {
            status,
            before: self.before.max(other.before),
            after: unless_lost(self.after.max(other.after)),
            raised_to: unless_lost(self.raised_to.max(other.raised_to)),
        }
    }

    /// Whether the GPU's users are worse off.
    pub fn is_harmful(self) -> bool {
        self.status != Status::Unchanged || self.raised_to.is_some()
    }
}

/// The images that the runtime may pick for one GPU in one container.
struct Picked<'a> {
    targets: Vec<&'a Target>,
    /// Whether all of them are code that may not run on the GPU.
    is_doubtful: bool,
    minimum: Option<Release>,
}

impl<'a> Picked<'a> {
    fn new(images: &'a [Code], gpu: &Target) -> Option<Self> {
        let all = || images.iter().map(|code| &code.target);
        let mut targets = [pick::candidates(all(), gpu), pick::lto_candidates(all(), gpu)].concat();
        if gpu.is_nvidia() && !is_orin(gpu) {
            // Orin's cubins are kept for other GPUs in case they run there, but no driver is known to pick them.
            targets.retain(|target| target.fit(gpu) != Some(Fit::Possible));
        }
        if targets.is_empty() {
            return None;
        }
        let is_doubtful = targets.iter().all(|target| target.fit(gpu) == Some(Fit::Possible));
        let picked = images.iter().filter(|code| targets.contains(&&code.target));
        let mut minimum = picked.filter_map(|code| code.minimum).max();
        minimum = minimum.max(gpu.compute_capability().and_then(first_driver));
        if is_doubtful && is_orin(gpu) {
            minimum = minimum.max(Some(ORIN_SHARES_CUBINS));
        }
        if targets.iter().all(|target| target.is_generic() || target.is_spirv()) {
            minimum = minimum.max(Some(hip::FALLBACKS));
        }
        Some(Self { targets, is_doubtful, minimum })
    }
}

fn is_orin(gpu: &Target) -> bool {
    gpu.compute_capability() == Some(ORIN)
}

impl Change {
    /// The change of a file with code or tables for these `targets` that is deleted.
    pub fn of_deleted_file(targets: &[Target]) -> BTreeSet<Self> {
        let change = |target: &Target| {
            let before = vec![Code { target: target.clone(), minimum: None }];
            Self {
                runtime: runtime_of(target),
                before,
                after: Vec::new(),
                is_embedded: false,
                is_hollow: false,
            }
        };
        targets.iter().map(change).collect()
    }

    /// It is `None` if the container never had code for `gpu`.
    pub(super) fn effect_on(&self, gpu: &Target) -> Option<Effect> {
        let effect = self.effect_of_images(gpu)?;
        // The driver still reads an empty cubin that stays, so its minimum version counts.
        if self.is_hollow && effect.status != Status::Unchanged {
            return None;
        }
        Some(effect)
    }

    fn effect_of_images(&self, gpu: &Target) -> Option<Effect> {
        let before = Picked::new(&self.before, gpu)?;
        let lost = Effect { status: Status::Lost, before: before.minimum, ..Effect::default() };
        let Some(after) = Picked::new(&self.after, gpu) else { return Some(lost) };
        let mut gone = Vec::from_iter(before.targets.iter().filter(|target| !after.targets.contains(target)));
        if after.is_doubtful && !before.is_doubtful {
            if !is_orin(gpu) {
                return Some(lost);
            }
            // Orin picks the cubin on a driver that is new enough, and its minimum now says so.
            gone.retain(|target| !target.is_ptx());
        }
        // Kernels that use the instructions of one GPU or family are empty stubs in all other code.
        if gone.iter().any(|target| !target.nvidia_suffix().is_empty()) {
            return Some(lost);
        }
        Some(Effect {
            status: if gone.is_empty() { Status::Unchanged } else { Status::Fallback },
            before: before.minimum,
            after: after.minimum,
            raised_to: after.minimum.filter(|_| after.minimum > before.minimum),
        })
    }
}
