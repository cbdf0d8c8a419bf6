//! Which GPUs an input's verdicts list, and the verdict of each over all containers.

use super::change::{Change, Effect, runtime_of, sycl_device};
use super::status::{Status, Verdict};
use crate::device::cuda::known_gpus;
use crate::device::gpu::Gpu;
use crate::device::runtime::{Floor, Runtime};
use crate::device::{amd_target, intel, pick, products};
use kernpress_format::target::{Fit, Target};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A compute capability that no cubin will run on for a long time.
const FUTURE_CAPABILITY: u16 = 299;

/// What has become of every container of an input.
#[derive(Debug, Default)]
pub struct Changes {
    files: Vec<String>,
    /// Most containers have the same targets, so each change is judged once. It has the indices of its files.
    distinct: BTreeMap<Change, Vec<usize>>,
}

impl Changes {
    /// Adds the containers of the file at `path`.
    pub fn add(&mut self, path: &Path, changes: impl IntoIterator<Item = Change>) {
        for change in changes {
            self.distinct.entry(change).or_default().push(self.files.len());
        }
        self.files.push(path.to_string_lossy().into());
    }

    /// The verdicts of the GPUs that had code and of those in `keep`, by vendor and number.
    pub fn verdicts(&self, keep: &[Gpu]) -> Vec<Verdict> {
        let index = Index::new(self.distinct.iter().map(|(change, files)| (change, &files[..])));
        let kept = BTreeSet::from_iter(keep.iter().map(|gpu| match gpu.0.compute_capability() {
            Some(number) => pick::nvidia(number),
            None => gpu.0.clone(),
        }));
        let mut judged = BTreeMap::new();
        for processor in index.gpus().into_iter().chain(kept.iter().map(without_features)) {
            let kept = Vec::from_iter(kept.iter().filter(|gpu| gpu.processor == processor.processor));
            judged.extend(index.judge_processor(&processor, &kept));
        }
        let future = pick::nvidia(FUTURE_CAPABILITY);
        let mut judged = Vec::from_iter(judged);
        judged.sort_by_key(|(gpu, _)| (runtime_of(gpu), gpu.sort_key()));

        // NVIDIA's profiler embeds a few kB for GPUs as old as the K40. To list those as unchanged would suggest
        // that the libraries around it run on them.
        let vendors = judged.iter().filter(|(_, own)| own.has_main_code).map(|(gpu, _)| runtime_of(gpu));
        let vendors = BTreeSet::from_iter(vendors);
        judged.retain(|(gpu, own)| {
            own.has_main_code
                || own.effect.is_harmful()
                || kept.contains(gpu)
                || !vendors.contains(&runtime_of(gpu))
        });

        let mut verdicts = Vec::new();
        for (gpu, Judged { effect, files, .. }) in judged {
            let mut verdict = Verdict {
                gpu: gpu.to_string(),
                products: products::of(&gpu.processor),
                status: effect.status,
                runtime: runtime_of(&gpu),
                minimum_before: effect.before,
                minimum_after: effect.after,
                raised_to: effect.raised_to,
                files: files.into_iter().map(|file| self.files[file].clone()).collect(),
            };
            if gpu == future && !kept.contains(&future) {
                if effect.status == Status::Unchanged {
                    continue;
                }
                // Their drivers are yet to be written too.
                let gpu = Verdict::FUTURE.into();
                verdict =
                    Verdict { gpu, minimum_before: None, minimum_after: None, raised_to: None, ..verdict };
            }
            verdicts.push(verdict);
        }
        verdicts
    }
}

/// The minimum versions of one file. It lists the file's own targets, and another NVIDIA GPU if anything changes for it.
pub fn floors(changes: &BTreeSet<Change>) -> Vec<Floor> {
    let index = Index::new(changes.iter().map(|change| (change, &[][..])));
    let own = index.targets.iter().map(|&target| target.nvidia_gpu().map_or(target.clone(), pick::nvidia));
    let own = BTreeSet::from_iter(own);
    let mut gpus = Vec::from_iter(&own | &known_gpus().map(pick::nvidia).collect());
    gpus.sort_by_key(|gpu| (runtime_of(gpu), gpu.sort_key()));
    let mut floors = Vec::new();
    for gpu in gpus {
        let Some(Judged { effect: Effect { status, before, after, .. }, .. }) = index.judge(&gpu) else {
            continue;
        };
        let runtime = runtime_of(&gpu);
        let dropped = status == Status::Lost;
        if own.contains(&gpu) || dropped || before != after {
            let gpu = (gpu != sycl_device()).then(|| gpu.to_string());
            floors.push(Floor { runtime, gpu, before, after, dropped });
        }
    }
    floors
}

fn is_for_several(target: &Target) -> bool {
    target.is_generic()
        || target.is_spirv()
        || intel::is_generic_ir(target)
        || !intel::members(target).is_empty()
}

fn without_features(target: &Target) -> Target {
    Target { processor: target.processor.clone(), ..Target::default() }
}

/// The effect of all changes on one GPU, and the files in which it is harmed.
#[derive(Debug, Clone, Default)]
struct Judged {
    effect: Effect,
    files: BTreeSet<usize>,
    /// Whether it had code outside data sections. Empty images are none.
    has_main_code: bool,
}

impl Judged {
    fn join(mut self, other: Self) -> Self {
        self.files.extend(other.files);
        let has_main_code = self.has_main_code || other.has_main_code;
        Self { effect: self.effect.join(other.effect), has_main_code, ..self }
    }
}

/// A change, and the indices of the files that have it.
type Listed<'a> = (&'a Change, &'a [usize]);

/// Finds the changes that can concern a GPU, so that an input with very many targets still takes linear time.
#[derive(Default)]
struct Index<'a> {
    targets: BTreeSet<&'a Target>,
    nvidia: Vec<Listed<'a>>,
    /// The other changes that have code for each processor.
    by_processor: BTreeMap<&'a str, Vec<Listed<'a>>>,
    /// The changes with generic code or SPIR-V, which run on several of AMD's or Intel's processors.
    portable: Vec<Listed<'a>>,
}

impl<'a> Index<'a> {
    fn new(changes: impl Iterator<Item = Listed<'a>>) -> Self {
        let mut index = Self::default();
        for listed @ (change, _) in changes {
            let targets = || change.before.iter().map(|code| &code.target);
            index.targets.extend(targets());
            if change.runtime == Runtime::Cuda {
                index.nvidia.push(listed);
                continue;
            }
            for processor in BTreeSet::from_iter(targets().map(|target| target.processor.as_str())) {
                index.by_processor.entry(processor).or_default().push(listed);
            }
            if targets().any(is_for_several) {
                index.portable.push(listed);
            }
        }
        index
    }

    /// The processors that the code may run on. A generic target stands for the known GPUs that it covers.
    fn gpus(&self) -> BTreeSet<Target> {
        let mut gpus = BTreeSet::from_iter(known_gpus().chain([FUTURE_CAPABILITY]).map(pick::nvidia));
        for &target in &self.targets {
            if let Some(number) = target.nvidia_gpu() {
                gpus.insert(pick::nvidia(number));
                continue;
            }
            let mut covered = intel::members(target);
            if target.is_generic() {
                let known = amd_target::processors().filter_map(Target::split);
                covered.extend(known.filter(|gpu| target.fit(gpu) == Some(Fit::Generic)));
            }
            if covered.is_empty() {
                covered.push(without_features(target));
            }
            gpus.extend(covered);
        }
        gpus
    }

    fn concerning(&self, gpu: &Target) -> impl Iterator<Item = &Listed<'a>> {
        let own = self.by_processor.get(gpu.processor.as_str()).into_iter().flatten();
        let shared = if gpu.is_nvidia() {
            &self.nvidia[..]
        } else if gpu.is_intel() || Target::from_name(&gpu.processor).is_some() {
            &self.portable[..]
        } else {
            &[]
        };
        own.chain(shared)
    }

    /// It is `None` if nothing had code for `gpu`.
    fn judge(&self, gpu: &Target) -> Option<Judged> {
        let judge = |&(change, files): &Listed| {
            let effect = change.effect_on(gpu)?;
            let files = if effect.is_harmful() { files.iter().copied().collect() } else { BTreeSet::new() };
            Some(Judged { effect, files, has_main_code: !change.is_embedded && !change.is_hollow })
        };
        self.concerning(gpu).filter_map(judge).reduce(Judged::join)
    }

    /// Judges each variant of a processor, such as `gfx90a:xnack-`. They go under the `kept` names that cover them,
    /// or else under the processor's name if all of them fare alike.
    fn judge_processor(&self, processor: &Target, kept: &[&Target]) -> Vec<(Target, Judged)> {
        let codes = self.concerning(processor).flat_map(|(change, _)| &change.before);
        let targets = codes.map(|code| &code.target).filter(|target| target.fit(processor).is_some());
        let features = pick::named_features(targets.chain(kept.iter().copied()));
        let mut variants = pick::variants(processor, &features);
        let variant_count = variants.len();

        let mut judged = Vec::new();
        for &name in kept {
            let covered = pick::variants(name, &features);
            variants.retain(|variant| !covered.contains(variant));
            let all = covered.iter().filter_map(|variant| self.judge(variant)).reduce(Judged::join);
            judged.push((name.clone(), all.unwrap_or_default()));
        }
        let rest = variants.into_iter().filter_map(|variant| self.judge(&variant).map(|own| (variant, own)));
        let rest = Vec::from_iter(rest);
        if rest.len() == variant_count && rest.iter().all(|(_, own)| own.effect == rest[0].1.effect) {
            let all = rest.into_iter().map(|(_, own)| own).reduce(Judged::join);
            judged.extend(all.map(|all| (processor.clone(), all)));
        } else {
            judged.extend(rest);
        }
        judged
    }
}
