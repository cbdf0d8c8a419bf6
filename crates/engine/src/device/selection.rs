//! Which images stay: the one rule that a shrink follows and its check applies.

use crate::base::error::{Error, ErrorKind, Result, fail};
use crate::device::file_name::{Named, is_shared_with};
use crate::device::gpu::{Gpu, Maker};
use crate::device::{intel, pick};
use kernpress_format::target::{Fit, Target};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::str::FromStr;

/// How much of a fatbin's PTX stays. The driver compiles PTX for the GPUs that have no cubin.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ptx {
    /// All that runs on a GPU which is kept.
    #[default]
    All,
    /// The newest in each fatbin, and any that a GPU which is named to be kept has no cubin for.
    Newest,
    /// None, but for what a GPU that is named to be kept has no cubin for.
    None,
}

impl FromStr for Ptx {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "all" => Ok(Self::All),
            "newest" => Ok(Self::Newest),
            "none" => Ok(Self::None),
            _ => Err(Error::new(ErrorKind::Request, format_args!("{name:?} is not all, newest or none"))),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub keep: Vec<Gpu>,
    pub drop: Vec<Gpu>,
    pub ptx: Ptx,
    /// The GPUs that must not lose code to `drop`: those in `keep`, or else the others that the input names.
    spared: Vec<Target>,
    /// The input's targets that `drop` names. In an exact selection, these are all of AMD's.
    dropped: Vec<Target>,
    /// Whether no code stays but what the runtime picks for the GPUs in `keep`, whoever its maker is.
    is_exact: bool,
}

impl Selection {
    /// `targets` are those of all the code in the input that can be removed. They matter only if something is dropped.
    pub fn new(keep: &[Gpu], drop: &[Gpu], ptx: Ptx, targets: &BTreeSet<Target>) -> Result<Self> {
        let mut selection = Self { keep: keep.into(), drop: drop.into(), ptx, ..Self::default() };
        if let Some(gpu) = keep.iter().find(|gpu| selection.drops(&gpu.0)) {
            fail!(Request, "{gpu} is both to be kept and to be dropped");
        }
        let is_spared = |target: &&Target| {
            !target.is_ptx() && !selection.drops(target) && selection.kept_gpus(target).next().is_none()
        };
        let spared = targets.iter().filter(is_spared).chain(keep.iter().map(|gpu| &gpu.0));
        selection.spared = spared.cloned().collect();
        selection.dropped = targets.iter().filter(|target| selection.drops(target)).cloned().collect();
        if !drop.is_empty() && !targets.is_empty() && targets.iter().all(|target| selection.drops(target)) {
            fail!(Request, "--drop names every GPU that it has code for");
        }
        Ok(selection)
    }

    /// What `--for` keeps. `targets` are as in `new`, and matter only for the files that can be deleted.
    pub fn exact(gpus: &[Gpu], targets: &BTreeSet<Target>) -> Self {
        Self {
            keep: gpus.into(),
            ptx: Ptx::None,
            spared: gpus.iter().map(|gpu| gpu.0.clone()).collect(),
            dropped: targets.iter().filter(|target| Maker::of(target) == Maker::Amd).cloned().collect(),
            is_exact: true,
            ..Self::default()
        }
    }

    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    pub fn with_all_ptx(&self) -> Self {
        Self { ptx: Ptx::All, ..self.clone() }
    }

    pub fn keeps_all(&self) -> bool {
        !self.names_gpus() && self.ptx == Ptx::All
    }

    pub fn names_gpus(&self) -> bool {
        !self.keep.is_empty() || !self.drop.is_empty()
    }

    /// Whether `drop` names code for `target`. That for one of Intel's families goes only with all of its GPUs.
    pub fn drops(&self, target: &Target) -> bool {
        let is_named = |target: &Target| self.drop.iter().any(|gpu| gpu.names(target));
        match &intel::members(target)[..] {
            [] => is_named(target),
            members => members.iter().all(is_named),
        }
    }

    /// The GPUs in `keep` from the maker of `target`. A maker with none there keeps all of its code.
    fn kept_gpus(&self, target: &Target) -> impl Iterator<Item = &Gpu> {
        let maker = Maker::of(target);
        self.keep.iter().filter(move |gpu| Maker::of(&gpu.0) == maker)
    }

    /// Whether `keep` and `drop` leave nothing of a file with code for these `targets`.
    pub fn leaves_nothing(&self, targets: &[Target]) -> bool {
        !targets.is_empty()
            && self.by_gpu(targets.iter().cloned()).is_empty()
            && self.picked_by_kept_gpus(targets).is_empty()
    }

    /// Whether a container with these `targets` loses an image.
    pub fn prunes(&self, targets: &[Target]) -> bool {
        let kept = self.apply(targets.iter().cloned());
        targets.iter().any(|target| !kept.has(Some(target)))
    }

    /// The code that the runtime picks for the GPUs in `keep`. No flag takes that away.
    fn picked_by_kept_gpus(&self, targets: &[Target]) -> Vec<Target> {
        let features = pick::named_features(targets);
        let gpus = self.keep.iter().flat_map(|gpu| pick::variants(&gpu.0, &features));
        let mut picked = Vec::new();
        for gpu in gpus {
            let mut own = pick::candidates(targets, &gpu);
            if own.is_empty() {
                // A library that opens another processor's files on this GPU may load its bundles there too.
                own.extend(targets.iter().filter(|target| is_shared_with(target, &gpu)));
            }
            own.extend(pick::lto_candidates(targets, &gpu));
            // Intel's driver builds from the SPIR-V even beside a binary, as when that is too old for it.
            own.extend(targets.iter().filter(|target| intel::is_generic_ir(target) && gpu.is_intel()));
            picked.extend(own.into_iter().cloned());
        }
        picked
    }

    /// Whether a library may open a loose kernel for `target` on another GPU that stays.
    pub fn is_borrowed(&self, target: &Target) -> bool {
        self.spared.iter().any(|gpu| is_shared_with(target, gpu))
    }

    /// Whether no GPU that stays would open a file that is named for these AMD GPUs.
    pub fn rules_out(&self, named: &Named) -> bool {
        let is_amd = |gpu: &&Gpu| Maker::of(&gpu.0) == Maker::Amd;
        let mut kept = self.keep.iter().filter(is_amd).peekable();
        if kept.peek().is_some() {
            return !kept.any(|gpu| named.covers(&gpu.0));
        }
        let is_dropped = match named {
            _ if self.is_exact => self.dropped.iter().any(|target| named.covers(target)),
            Named::One(target) => self.drops(target),
            Named::Family(_) => self.dropped.iter().any(|target| named.covers(target)),
        };
        let mut spared = self.spared.iter().filter(|gpu| gpu.processor.starts_with("gfx"));
        is_dropped && !spared.any(|gpu| named.covers(gpu))
    }

    /// `native` does not find Intel's GPUs, so all of their code stays.
    fn may_be_native(&self, target: &Target) -> bool {
        target.is_intel() && self.keep.iter().any(Gpu::is_found)
    }

    fn by_gpu(&self, targets: impl IntoIterator<Item = Target>) -> BTreeSet<Target> {
        let mut kept = BTreeSet::from_iter(targets);
        kept.retain(|target| {
            let mut gpus = self.kept_gpus(target).peekable();
            (gpus.peek().is_none() && !self.is_exact)
                || gpus.any(|gpu| gpu.runs(target))
                || self.may_be_native(target)
        });
        if !self.drop.is_empty() {
            self.remove_dropped(&mut kept);
        }
        kept
    }

    /// Those of one container's `targets` whose images stay. Images with no known target always do.
    pub fn apply(&self, targets: impl IntoIterator<Item = Target>) -> Kept {
        let targets = Vec::from_iter(targets);
        let picked = self.picked_by_kept_gpus(&targets);
        let mut kept = self.by_gpu(targets);
        if self.is_exact {
            // A caller that asks for all PTX has a library that picks for itself, and so may pick any LTO-IR too.
            let is_portable = |target: &Target| target.is_ptx() || target.is_lto();
            kept.retain(|target| (is_portable(target) && self.ptx == Ptx::All) || self.may_be_native(target));
        }
        match self.ptx {
            Ptx::All => {}
            Ptx::Newest => {
                let newest = newest_ptx(&kept);
                kept.retain(|target| !target.is_ptx() || Some(target) == newest.as_ref());
            }
            Ptx::None => kept.retain(|target| !target.is_ptx()),
        }
        kept.extend(picked);
        Kept(kept)
    }

    /// The same for code that is still to be linked, target by target. All objects must agree on each target, so what
    /// else one of them has does not count.
    pub fn apply_to_each(&self, targets: impl IntoIterator<Item = Target>) -> Kept {
        Kept(
            targets.into_iter().filter(|target| !self.leaves_nothing(std::slice::from_ref(target))).collect(),
        )
    }

    /// Code for a dropped GPU stays where a spared one has nothing else that is as good. So `sm_80`'s cubin
    /// stays in a fatbin that has none for `sm_86`, if other fatbins do.
    fn remove_dropped(&self, targets: &mut BTreeSet<Target>) {
        let mut dropped = Vec::from_iter(targets.extract_if(.., |target| self.drops(target)));
        // The best code comes first, so that what stays of it can stand in for the rest.
        dropped.sort_by_key(|target| (target.is_ptx(), Reverse(target.compute_capability())));
        for target in dropped {
            let is_needed = |gpu: &Target| {
                if target.is_lto() {
                    return pick::lto_candidates(targets.iter().chain([&target]), gpu).contains(&&target);
                }
                let stands_in = |other: &Target| {
                    let is_compiled_late = other.is_ptx() || intel::is_generic_ir(other);
                    other.fit(gpu) > Some(Fit::Possible)
                        && !other.is_lto()
                        && (target.is_ptx() || !is_compiled_late)
                };
                target.fit(gpu).is_some() && !targets.iter().any(stands_in)
            };
            if self.spared.iter().any(is_needed) {
                targets.insert(target);
            }
        }
    }
}

/// Refuses the flags that would choose code beside `--for`.
pub fn check_alone(keep: &[Gpu], drop: &[Gpu], ptx: Ptx) -> Result<()> {
    if !keep.is_empty() || !drop.is_empty() || ptx != Ptx::All {
        fail!(Request, "--for decides which code stays, so it does not go with --keep, --drop or --ptx");
    }
    Ok(())
}

/// PTX with a suffix runs on no later GPU, so any plain PTX goes before it.
fn newest_ptx(targets: &BTreeSet<Target>) -> Option<Target> {
    let rank = |target: &&Target| (target.nvidia_suffix().is_empty(), target.compute_capability());
    targets.iter().filter(|target| target.is_ptx()).max_by_key(rank).cloned()
}

/// The targets that stay in one container.
#[derive(Debug)]
pub struct Kept(BTreeSet<Target>);

impl Kept {
    pub fn all(targets: impl IntoIterator<Item = Target>) -> Self {
        Self(targets.into_iter().collect())
    }

    pub fn has(&self, target: Option<&Target>) -> bool {
        target.is_none_or(|target| self.0.contains(target))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Target> {
        self.0.iter()
    }
}
