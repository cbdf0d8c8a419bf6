//! CUDA releases: what the driver of each can read, and which one a file needs on each GPU.

use super::Fatbin;
use super::toolkit::PTX_TO_CUDA;
use crate::device::floor::{Device, Floors, Support};
use crate::device::release::{self, Release};
use kernpress_format::fatbin::{Codec, Entry};
use kernpress_format::target::{Choice, Target};
use std::collections::{BTreeMap, BTreeSet};

/// A CUDA release, such as 12.4. A patch number is accepted and ignored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cuda(pub(crate) Release);

release::as_text!(Cuda, "a CUDA version such as 12.4", |_, release| {
    (release.major < 100).then_some(Cuda(release.without_patch()))
});

/// NVIDIA's GPUs by compute capability, each with the first release that drives it.
/// Those before CUDA 11 set no bound that matters.
const GPUS: [(u16, Option<Release>); 22] = [
    (30, None),
    (35, None),
    (37, None),
    (50, None),
    (52, None),
    (53, None),
    (60, None),
    (61, None),
    (62, None),
    (70, None),
    (72, None),
    (75, None),
    (80, Some(Release::new(11, 0))),
    (86, Some(Release::new(11, 1))),
    (87, Some(Release::new(11, 4))),
    (89, Some(Release::new(11, 8))),
    (90, Some(Release::new(11, 8))),
    (100, Some(Release::new(12, 8))),
    (103, Some(Release::new(12, 9))),
    (110, Some(Release::new(12, 8))),
    (120, Some(Release::new(12, 8))),
    (121, Some(Release::new(12, 9))),
];

/// NVIDIA's GPUs, oldest first.
pub fn known_gpus() -> impl Iterator<Item = Target> {
    GPUS.iter().filter_map(|(number, _)| Target::split(&format!("sm_{number}")))
}

/// A GPU that is not listed is taken to be as old as the one before it.
fn first_driver(gpu: u16) -> Option<Release> {
    let &(_, first) = GPUS.iter().rev().find(|&&(listed, _)| listed <= gpu)?;
    first
}

/// The first driver that compiles a version of PTX. Those before CUDA 11 set no bound that matters.
/// See the release notes in <https://docs.nvidia.com/cuda/parallel-thread-execution/>.
pub fn first_compiler(ptx_version: [u16; 2]) -> Option<Release> {
    match ptx_version {
        // CUDA 12.6 brought no new version.
        [8, minor @ 6..=8] => Some(Release::new(12, minor + 1)),
        [major @ 7..100, minor] => Some(Release::new(major + PTX_TO_CUDA, minor)),
        _ => None,
    }
}

/// How an image is stored, as far as that decides which drivers read it. Later ones need newer drivers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// Stored, or LZ4.
    Basic,
    Zstd,
    Concatenated,
}

impl Form {
    pub fn of(entry: &Entry) -> Self {
        match entry.codec {
            _ if entry.is_concatenated => Self::Concatenated,
            Codec::Zstd => Self::Zstd,
            Codec::Stored | Codec::Lz4 => Self::Basic,
        }
    }

    /// The oldest release that reads it, if not every one does. nvJitLink reads concatenated entries
    /// from 13.2, but nvcc writes them only from 13.4, and no older driver is known to take them.
    pub fn needs(self) -> Option<Release> {
        match self {
            Self::Basic => None,
            Self::Zstd => Some(Release::new(12, 4)),
            Self::Concatenated => Some(Release::new(13, 4)),
        }
    }

    fn newest_for(release: Option<Release>) -> Self {
        let mut newer = [Self::Concatenated, Self::Zstd].into_iter();
        newer.find(|form| form.needs() <= release).unwrap_or(Self::Basic)
    }
}

/// The newest form of each target's images in one fat binary.
pub type Contents = BTreeMap<Target, Form>;

/// The first driver that compiles each target's PTX in one fat binary.
pub type Compilers = BTreeMap<Target, Option<Release>>;

/// Each GPU of `gpus` that a fat binary serves, with the target whose code the driver picks for it.
fn picks<'a>(contents: &'a Contents, gpus: &BTreeSet<u16>) -> Vec<(u16, &'a Target)> {
    let mut picks = Vec::new();
    for &gpu in gpus {
        let mut choice = Choice::new(Target { processor: format!("sm_{gpu}"), ..Target::default() });
        contents.keys().for_each(|target| choice.offer(target.clone(), target));
        if let Ok(Some(target)) = choice.best() {
            picks.push((gpu, target));
        }
    }
    picks
}

/// What a file needs of the driver as it is now.
#[derive(Debug, Default)]
pub struct Needs {
    /// The GPUs that its code names.
    pub named: BTreeSet<u16>,
    /// For each GPU that it serves, the newest form that the driver reads there.
    by_gpu: BTreeMap<u16, Form>,
    /// For each GPU that has only PTX in some fat binary, the first driver that compiles all of that.
    compiler: BTreeMap<u16, Option<Release>>,
    /// For each target of its images, the newest form that any of them has.
    by_target: Contents,
    /// For each GPU, how many fat binaries serve it.
    served: BTreeMap<u16, usize>,
    /// The first driver of the major release that built it.
    pub toolkit: Option<Release>,
}

impl Needs {
    pub fn new<'a>(fatbins: impl Iterator<Item = &'a Fatbin<'a>>, toolkit: Option<Release>) -> Self {
        // Most fat binaries of a file have the same targets.
        let mut distinct = BTreeMap::<(Contents, Compilers), usize>::new();
        for fatbin in fatbins {
            *distinct.entry((fatbin.contents(), fatbin.compilers())).or_default() += 1;
        }
        let mut needs = Self { toolkit: toolkit.map(Release::first_of_major), ..Self::default() };
        let targets = distinct.keys().flat_map(|(contents, _)| contents.keys());
        needs.named = targets.filter_map(Target::compute_capability).collect();
        let gpus = needs.named.iter().copied().chain(GPUS.map(|(gpu, _)| gpu)).collect();
        for ((contents, compilers), count) in &distinct {
            for (gpu, target) in picks(contents, &gpus) {
                raise(needs.by_gpu.entry(gpu).or_insert(Form::Basic), contents[target]);
                *needs.served.entry(gpu).or_default() += count;
                if let Some(&compiler) = compilers.get(target) {
                    raise(needs.compiler.entry(gpu).or_default(), compiler);
                }
            }
            for (target, &form) in contents {
                raise(needs.by_target.entry(target.clone()).or_insert(form), form);
            }
        }
        needs
    }

    /// The oldest driver that loads the file on `gpu`. On that one, the kernels that have a cubin run
    /// even if the PTX of others is too new, so it is this floor that a new form must not raise.
    fn loading_floor(&self, gpu: u16) -> Option<Release> {
        let form = self.by_gpu.get(&gpu).and_then(|form| form.needs());
        form.max(first_driver(gpu)).max(self.toolkit)
    }

    pub fn floors(&self) -> Floors {
        let support = |(&gpu, &containers)| {
            let floor = self.loading_floor(gpu).max(self.compiler.get(&gpu).copied().flatten());
            (Device::Nvidia(gpu), Support { floor, containers })
        };
        self.served.iter().map(support).collect()
    }

    /// The release that it needs beyond `requested`, on some GPU that `requested` could drive.
    pub fn beyond(&self, requested: Release) -> Option<Release> {
        let drivable = self.by_gpu.iter().filter(|(gpu, _)| first_driver(**gpu) <= Some(requested));
        drivable.filter_map(|(_, form)| form.needs()).max().filter(|&needed| needed > requested)
    }
}

fn raise<T: Ord + Copy>(value: &mut T, other: T) {
    *value = other.max(*value);
}

/// The drivers that must load the result.
#[derive(Debug)]
pub struct Driver {
    pub requested: Option<Release>,
    /// Whether every image is to keep its present form.
    pub frozen: bool,
    pub before: Needs,
}

impl Driver {
    /// The oldest driver that the result must suit on `gpu`.
    fn oldest(&self, gpu: u16) -> Option<Release> {
        match self.requested {
            Some(_) => self.requested.max(first_driver(gpu)),
            None => self.before.loading_floor(gpu),
        }
    }

    /// Whether the named release is too old for zstd, and for the GPU of `target` too.
    pub fn is_out_of_reach(&self, target: &Target) -> bool {
        let first = target.compute_capability().and_then(first_driver);
        self.requested.is_some() && self.requested < Form::Zstd.needs() && first >= Form::Zstd.needs()
    }

    /// The newest form that each target of a fat binary may have.
    ///
    /// An image is bound by its own GPU, and by every other that has nothing closer in this fat binary.
    pub fn limits(&self, contents: &Contents) -> Contents {
        let limit = |gpu: u16| Form::newest_for(self.oldest(gpu));
        let mut limits = Contents::new();
        for target in contents.keys() {
            let mut own = target.compute_capability().map_or(Form::Basic, limit);
            if self.requested.is_none() {
                raise(&mut own, self.before.by_target.get(target).copied().unwrap_or(Form::Basic));
            }
            limits.insert(target.clone(), own);
        }
        // A named release binds a later GPU no more tightly than an image's own.
        if self.requested.is_none() {
            for (gpu, target) in picks(contents, &self.before.by_gpu.keys().copied().collect()) {
                limits.insert(target.clone(), limits[target].min(limit(gpu)).max(contents[target]));
            }
        }
        limits
    }
}
