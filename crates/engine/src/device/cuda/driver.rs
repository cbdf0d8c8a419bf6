//! CUDA releases: what the driver of each can read, and which one a file needs on each GPU.

use crate::device::decision::ImageOutline;
use crate::device::image::Packing;
use crate::device::pick;
use crate::device::release::{self, Release};
use kernpress_format::target::Target;
use std::collections::BTreeMap;

/// A CUDA release, such as 12.4. A patch number is accepted and ignored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cuda(pub(crate) Release);

release::as_text!(Cuda, "a CUDA version such as 12.4", |_, release| {
    (release.major < 100).then_some(Cuda(release.without_patch()))
});

/// NVIDIA's GPUs by compute capability, each with the first release that drives it.
/// Those before CUDA 11 set no bound that matters.
const GPUS: [(u16, Option<Release>); 24] = [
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
    (88, Some(Release::new(13, 0))),
    (89, Some(Release::new(11, 8))),
    (90, Some(Release::new(11, 8))),
    (100, Some(Release::new(12, 8))),
    (103, Some(Release::new(12, 9))),
    (107, Some(Release::new(13, 4))),
    (110, Some(Release::new(12, 8))),
    (120, Some(Release::new(12, 8))),
    (121, Some(Release::new(12, 9))),
];

/// The last release that drives the GPUs below each compute capability: Kepler's, and that of Maxwell, Pascal and Volta.
const LAST_DRIVERS: [(u16, Release); 2] = [(50, Release::new(11, 4)), (75, Release::new(13, 0))];

/// PTX 7 came with CUDA 11, PTX 8 with CUDA 12, and PTX 9 with CUDA 13.
pub const PTX_TO_CUDA: u16 = 4;

/// The first release on which Jetson Orin is known to run the cubins of `sm_80` and `sm_86`.
pub const ORIN_SHARES_CUBINS: Release = Release::new(13, 2);

/// The compute capabilities of NVIDIA's GPUs, in order.
pub fn known_gpus() -> impl Iterator<Item = u16> {
    GPUS.iter().map(|&(number, _)| number)
}

/// A GPU that is not listed is taken to be as old as the one before it.
pub fn first_driver(gpu: u16) -> Option<Release> {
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
    pub fn of(packing: Packing) -> Self {
        match packing {
            Packing::Plain | Packing::Lz4 => Self::Basic,
            Packing::Zstd => Self::Zstd,
            Packing::Joined | Packing::Bundle => Self::Concatenated,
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

/// The release that a fat binary with these `images` needs beyond `requested`, on some GPU that `requested` could drive.
pub fn needs_beyond(images: &[ImageOutline], requested: Release) -> Option<Release> {
    let is_drivable = |image: &&ImageOutline| {
        let gpu = image.target.as_ref().and_then(Target::compute_capability);
        gpu.is_some_and(|gpu| first_driver(gpu) <= Some(requested))
    };
    let needs = images.iter().filter(is_drivable).filter_map(|image| Form::of(image.storage.packing).needs());
    needs.max().filter(|&needed| needed > requested)
}

/// The drivers that must load the result.
#[derive(Debug, Clone, Copy)]
pub struct Driver {
    pub requested: Option<Release>,
    /// Whether every image is to keep its present form.
    pub keeps_form: bool,
    /// The first driver of the major release that built the file.
    pub toolkit: Option<Release>,
}

impl Driver {
    /// The newest form that every driver reads on which the result must run on `gpu`.
    ///
    /// The file's other images allow nothing. The driver loads each fat binary on first use, so one that it cannot
    /// read does not keep it from running the rest.
    fn newest_form(&self, gpu: u16) -> Form {
        // Only a flag allows concatenated entries, as no driver is known to have loaded one.
        let implied = first_driver(gpu).max(self.requested.or(self.toolkit)).min(Form::Zstd.needs());
        Form::newest_for(implied.max(self.requested))
    }

    /// Whether the named release is too old for zstd, and for the GPU of `target` too.
    pub fn is_out_of_reach(&self, target: &Target) -> bool {
        let first = target.compute_capability().and_then(first_driver);
        self.requested.is_some() && self.requested < Form::Zstd.needs() && first >= Form::Zstd.needs()
    }

    /// The newest form that the images of each of a fat binary's `targets` may be given.
    ///
    /// An image is bound by its own GPU, and by every other that has nothing closer in this fat binary.
    pub fn limits(&self, targets: &[Target]) -> BTreeMap<Target, Form> {
        let own_limit = |target: &Target| {
            let Some(gpu) = target.compute_capability() else { return Form::Basic };
            // A GPU that newer drivers have dropped would be lost with a form that only they read.
            let last = LAST_DRIVERS.iter().find(|&&(below, _)| gpu < below);
            self.newest_form(gpu)
                .min(last.map_or(Form::Concatenated, |&(_, last)| Form::newest_for(Some(last))))
        };
        let mut limits =
            BTreeMap::from_iter(targets.iter().map(|target| (target.clone(), own_limit(target))));
        let loosest = limits.values().copied().max().unwrap_or(Form::Basic);
        for gpu in known_gpus().filter(|&gpu| self.newest_form(gpu) < loosest) {
            for target in pick::candidates(targets, &pick::nvidia(gpu)) {
                limits.insert(target.clone(), limits[target].min(self.newest_form(gpu)));
            }
        }
        limits
    }
}
