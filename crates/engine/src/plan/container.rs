//! The plan for one container, which its own vendor makes and executes.

use super::runtimes::Runtimes;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::codec::{self, Level};
use crate::device::container::Container;
use crate::device::cuda::trim::{self, Trim};
use crate::device::decision::{Decision, Fate, ImageOutline, Request, Stored};
use crate::device::image::Packing;
use crate::device::{cuda, hip, offload_binary, sycl};
use crate::report::reason::Reason;
use kernpress_format::target::Target;
use std::collections::BTreeSet;

/// All that a container's plan depends on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outline {
    pub images: Vec<ImageOutline>,
    /// What `--trim` can do to each image. It is empty until that has been looked into.
    pub trims: Vec<Trim>,
    vendor: VendorOutline,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum VendorOutline {
    Bundle(hip::Outline),
    Fatbin(cuda::Outline),
    Sycl(sycl::Outline),
    OffloadBinary {
        is_loose: bool,
    },
    /// No vendor stores it again.
    None,
}

impl Outline {
    pub fn of(container: &Container) -> Self {
        let vendor = match container {
            _ if !container.place().is_free() => VendorOutline::None,
            Container::Bundle(bundle) => VendorOutline::Bundle(hip::Outline::of(bundle)),
            Container::Fatbin(fatbin) => VendorOutline::Fatbin(cuda::Outline::of(fatbin)),
            Container::Sycl(image) => VendorOutline::Sycl(sycl::Outline::of(image)),
            Container::OffloadBinary(binary) => VendorOutline::OffloadBinary { is_loose: binary.is_loose() },
            Container::Kernel(_) | Container::PackedCubin(_) | Container::CompressedFile(_) => {
                VendorOutline::None
            }
        };
        Self {
            images: container.images().into_iter().map(ImageOutline::from).collect(),
            trims: Vec::new(),
            vendor,
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.images.iter().filter_map(|image| image.target.as_ref())
    }

    pub fn is_compressed(&self) -> bool {
        self.images.iter().any(|image| image.storage.packing != Packing::Plain)
    }
}

#[derive(Debug, Clone)]
pub struct ContainerPlan {
    pub decision: Decision,
    /// Why its code stays uncompressed.
    pub obstacle: Option<Reason>,
    /// Whether it keeps its address and its bytes, whatever the decision was.
    pub is_pinned: bool,
    /// What `--trim` does to each image. One that it removes is among the decision's dropped ones.
    trims: Vec<Trim>,
    vendor: VendorPlan,
}

#[derive(Debug, Clone)]
enum VendorPlan {
    Bundle(hip::Plan),
    Fatbin(cuda::Plan),
    Sycl(sycl::Plan),
    None,
}

impl ContainerPlan {
    pub fn new(
        outline: &Outline,
        request: Request,
        runtimes: &Runtimes,
        not_worth_trying: &BTreeSet<cuda::Class>,
    ) -> Self {
        let images = &outline.images[..];
        let mut obstacle = None;
        let possible = if request.trim { &outline.trims[..] } else { &[] };
        let targets = Vec::from_iter(images.iter().map(|image| image.target.as_ref()));
        let trims = trim::chosen(possible, &targets, request.selection);
        let (decision, vendor) = match &outline.vendor {
            VendorOutline::Bundle(bundle) => {
                let (decision, plan) = hip::Plan::new(images, bundle, request, &runtimes.rocm);
                obstacle = plan.obstacle.map(Reason::Hip);
                (decision, VendorPlan::Bundle(plan))
            }
            VendorOutline::Fatbin(fatbin) => {
                let (decision, plan) =
                    cuda::Plan::new(images, &trims, fatbin, request, &runtimes.cuda, not_worth_trying);
                (decision, VendorPlan::Fatbin(plan))
            }
            VendorOutline::Sycl(image) => {
                let (decision, plan) = sycl::Plan::new(images, image, request, &runtimes.sycl);
                obstacle = plan.obstacle.map(Reason::Sycl);
                (decision, VendorPlan::Sycl(plan))
            }
            VendorOutline::OffloadBinary { is_loose } => {
                (offload_binary::decide(images, *is_loose, request.selection), VendorPlan::None)
            }
            VendorOutline::None => {
                let fate = |trim: &Trim| if trim.removal.is_some() { Fate::Dropped } else { Fate::Kept };
                let fates = Vec::from_iter(trims.iter().map(fate));
                let is_idle = !fates.contains(&Fate::Dropped);
                (Decision { fates, needs_older_form: false, is_idle }, VendorPlan::None)
            }
        };
        Self { decision, obstacle, is_pinned: false, trims, vendor }
    }

    /// The plan for a loose kernel, whose file is written whole and not by its vendor.
    pub fn of_kernel(decision: Decision) -> Self {
        Self { decision, obstacle: None, is_pinned: false, trims: Vec::new(), vendor: VendorPlan::None }
    }

    pub fn is_copied(&self) -> bool {
        self.is_pinned || self.decision.is_idle
    }

    /// What becomes of the image at `position`.
    pub fn fate(&self, position: usize) -> Fate {
        if self.is_pinned { Fate::Kept } else { self.decision.fates[position] }
    }

    /// One for each image, or none if the container is copied.
    pub fn trims(&self) -> &[Trim] {
        if self.is_copied() { &[] } else { &self.trims }
    }

    pub fn is_trimmed(&self) -> bool {
        self.trims().iter().any(|&trim| trim != Trim::default())
    }

    pub fn fatbin(&self) -> Option<&cuda::Plan> {
        if let VendorPlan::Fatbin(plan) = &self.vendor { Some(plan) } else { None }
    }

    /// `container` must have the outline that the plan was made from.
    pub fn store<'a>(&self, container: &Container<'a>, level: Level, work: &Work) -> Result<Stored<'a>> {
        match (&self.vendor, container) {
            _ if self.is_copied() => {
                work.progress.advance(container.plain_len());
                Ok(Stored::unchanged(container.stored()))
            }
            (VendorPlan::Bundle(plan), Container::Bundle(bundle)) => hip::store(bundle, plan, level, work),
            (VendorPlan::Fatbin(plan), Container::Fatbin(fatbin)) => cuda::store(fatbin, plan, level, work),
            (VendorPlan::Sycl(plan), Container::Sycl(image)) => plan.store(image, level, work),
            (_, Container::OffloadBinary(binary)) => {
                work.progress.advance(container.plain_len());
                Ok(binary.pruned(&self.decision.fates))
            }
            _ => Ok(Stored::unchanged(container.stored())),
        }
    }
}

/// About the memory that [`ContainerPlan::store`] takes. A fatbin reserves the tables of its entries one by one.
pub fn memory_to_store(container: &Container, level: Level) -> usize {
    let len = container.plain_len();
    if let Container::Bundle(_) = container { len + codec::table_memory(len, level) } else { len }
}
