//! The GPUs that a wheel has code of its own for, and all the GPUs on which an installer takes the part for each.

use super::variants::{self, Variant};
use crate::base::error::{Result, fail};
use crate::base::work::Work;
use crate::device::container::Container;
use crate::device::cuda::known_gpus;
use crate::device::gpu::{Gpu, Maker};
use crate::device::{amd_target, pick};
use crate::host::skipped::Skipped;
use crate::package::open::Node;
use kernpress_format::intel;
use kernpress_format::target::{Fit, Target};
use std::collections::{BTreeMap, BTreeSet};

/// From Blackwell on, a generation may still get new GPUs, and those take the part of the one before them.
const FIRST_OPEN_GENERATION: u16 = 10;

/// One GPU with machine code of its own, or the GPUs that share AMD's generic code.
#[derive(Debug)]
pub struct Architecture {
    /// Such as `sm90`, `gfx942`, `gfx11generic` or `intel_pvc`.
    name: String,
    pub maker: Maker,
    /// For NVIDIA's, the major version. A GPU may take the part of any earlier one with the same.
    pub generation: Option<u16>,
    values: Vec<String>,
    /// The GPUs that take its part, if each architecture has one.
    gpus: Vec<Target>,
}

/// Some architectures of one maker, by their positions.
pub type Group = BTreeSet<usize>;

/// All of a wheel's. NVIDIA's come first, and each maker's are in order.
#[derive(Debug)]
pub struct Architectures {
    pub all: Vec<Architecture>,
    /// The targets of the code that can be removed, PTX among it.
    targets: BTreeSet<Target>,
    /// The files that may have more.
    pub skipped: Vec<Skipped>,
}

impl Architectures {
    pub fn of(wheel: &Node, work: &Work) -> Result<Self> {
        let mut targets = BTreeSet::new();
        let skipped = wheel.for_each(work, &mut |leaf| {
            for container in leaf.host.removable() {
                let own = container.targets();
                let is_new = own.iter().any(|target| !targets.contains(target));
                // nvcc's linker adds an empty cubin for its default GPU, even if nothing is built for that.
                if is_new && !matches!(container, Container::Fatbin(fatbin) if fatbin.is_hollow(work)) {
                    targets.extend(own);
                }
            }
            Ok(())
        })?;
        let all = [nvidia, amd, intel].iter().flat_map(|of_maker| of_maker(&targets)).collect();
        Ok(Self { all, targets, skipped })
    }

    /// The position of the architecture whose part a GPU takes.
    pub fn find(&self, gpu: &Gpu) -> Option<usize> {
        let processor = gpu.0.compute_capability().map_or(gpu.0.clone(), pick::nvidia).processor;
        self.all.iter().position(|own| own.gpus.iter().any(|target| target.processor == processor))
    }

    /// The same for a GPU that the user has named.
    pub fn position(&self, gpu: &Gpu) -> Result<usize> {
        match self.find(gpu) {
            Some(position) => Ok(position),
            None => {
                let names = Vec::from_iter(self.all.iter().map(|own| own.name.as_str())).join(", ");
                fail!(Request, "{gpu} can have no part, as the wheel has machine code only for {names}")
            }
        }
    }

    /// The architecture whose part is installed for the one at `position`, if only the `offered` ones have parts.
    pub fn stand_in(&self, position: usize, offered: &Group) -> Option<usize> {
        if self.all[position].maker == Maker::Intel {
            let taken = variants::taken_by_intel(&self.all[position].gpus[0]);
            let position_of = |gpu: &Target| self.all.iter().position(|own| own.gpus[0] == *gpu);
            return taken.iter().filter_map(position_of).find(|own| offered.contains(own));
        }
        let generation = self.all[position].generation;
        let nearest = *offered.range(..=position).next_back()?;
        let is_taken =
            nearest == position || (generation.is_some() && self.all[nearest].generation == generation);
        is_taken.then_some(nearest)
    }

    /// Every GPU on which an installer takes the part for this `group`.
    pub fn gpus(&self, group: &Group) -> Vec<Gpu> {
        self.members(group).flat_map(|own| own.gpus.iter().cloned().map(Gpu::from_target)).collect()
    }

    /// Whether a GPU exists, and has any code in the wheel.
    pub fn runs_on(&self, gpu: &Gpu) -> bool {
        let is_real = |number: u16| {
            known_gpus().any(|known| known == number)
                || self.targets.iter().any(|target| target.compute_capability() == Some(number))
        };
        gpu.0.compute_capability().is_none_or(is_real) && self.targets.iter().any(|target| gpu.runs(target))
    }

    pub fn has_several_makers(&self) -> bool {
        self.targets.iter().any(|target| self.targets.first().map(Maker::of) != Some(Maker::of(target)))
    }

    /// Whether a GPU is the one that the architecture at `position` is built for, and not another that takes its part.
    pub fn is_own(&self, position: usize, gpu: &Gpu) -> bool {
        let first = &self.all[position].gpus[0];
        if first.is_intel() {
            gpu.0 == *first
        } else {
            gpu.0.compute_capability() == first.compute_capability()
        }
    }

    pub fn members(&self, group: &Group) -> impl Iterator<Item = &Architecture> {
        group.iter().map(|&position| &self.all[position])
    }

    pub fn maker(&self, group: &Group) -> Maker {
        self.members(group).next().expect("no group is empty").maker
    }

    /// Such as `sm90`, `sm80_86`, `gfx90a_942` or `intel_bmgg21`.
    pub fn label(&self, group: &Group) -> String {
        let prefix = prefix(self.maker(group));
        let numbers = Vec::from_iter(self.members(group).map(|own| &own.name[prefix.len()..]));
        format!("{prefix}{}", numbers.join("_"))
    }

    /// The group that has this `label`.
    pub fn parse_label(&self, label: &str) -> Option<Group> {
        let prefix = Maker::ALL.map(prefix).into_iter().find(|own| label.starts_with(own))?;
        let position = |number| self.all.iter().position(|own| own.name == format!("{prefix}{number}"));
        label[prefix.len()..].split('_').map(position).collect()
    }

    /// The variant for a `group`, on any driver.
    pub fn variant(&self, group: &Group) -> Variant {
        let gpu_values = self.members(group).flat_map(|own| own.values.clone()).collect();
        Variant { label: self.label(group), maker: self.maker(group), gpu_values, oldest_driver: None }
    }
}

/// Whether a label has the form that `split` gives it. A release may have others, such as `cpu` and `null`.
pub fn names_gpus(label: &str) -> bool {
    let numbers = [Maker::Nvidia, Maker::Amd].map(|maker| label.strip_prefix(prefix(maker)));
    let is_number = |rest: &str| rest.starts_with(|first: char| first.is_ascii_digit());
    let is_intel_gpu = |rest: &str| {
        is_number(rest) || intel::gpus().any(|gpu| rest.split('_').next() == Some(&in_label(&gpu)))
    };
    numbers.into_iter().flatten().any(is_number)
        || label.strip_prefix(prefix(Maker::Intel)).is_some_and(is_intel_gpu)
}

/// An Intel GPU's name, as a label may have it.
fn in_label(gpu: &Target) -> String {
    gpu.processor.replace(['-', '.'], "")
}

fn prefix(maker: Maker) -> &'static str {
    match maker {
        Maker::Nvidia => "sm",
        Maker::Amd => "gfx",
        Maker::Intel => "intel_",
    }
}

fn nvidia(targets: &BTreeSet<Target>) -> Vec<Architecture> {
    let cubins = targets.iter().filter(|target| target.is_cubin());
    let own = BTreeSet::from_iter(cubins.filter_map(Target::compute_capability));
    let open = own.iter().filter(|&number| number / 10 >= FIRST_OPEN_GENERATION);
    // Jetson Thor's former number is no future GPU's.
    let future = open
        .flat_map(|&number| number..number / 10 * 10 + 10)
        .filter(|&number| pick::nvidia(number).nvidia_gpu() == Some(number));
    let mut takers = BTreeMap::<u16, Vec<Target>>::new();
    for gpu in BTreeSet::from_iter(known_gpus().chain(future).chain(own.iter().copied())) {
        if let Some(taken) = variants::taken_by_nvidia(gpu).rev().find(|number| own.contains(number)) {
            takers.entry(taken).or_default().push(pick::nvidia(gpu));
        }
    }
    let architecture = |(number, gpus): (u16, Vec<Target>)| Architecture {
        name: format!("sm{number}"),
        maker: Maker::Nvidia,
        generation: Some(number / 10),
        values: vec![variants::nvidia_value(number)],
        gpus,
    };
    takers.into_iter().map(architecture).collect()
}

fn amd(targets: &BTreeSet<Target>) -> Vec<Architecture> {
    let named = targets.iter().filter_map(|target| Target::from_name(&target.processor));
    let mut own = Vec::from_iter(named.filter(|target| target.processor.starts_with("gfx")));
    // Generic code is only for the GPUs that have none of their own.
    own.sort_by_key(|target| (target.is_generic(), target.sort_key()));
    let known = amd_target::processors().filter_map(Target::from_name).chain(own.iter().cloned());
    let mut free =
        BTreeSet::from_iter(known.filter(|gpu| gpu.processor.starts_with("gfx") && !gpu.is_generic()));
    let mut all = Vec::new();
    for target in &own {
        let value = |gpu: &Target| variants::amd_value(&gpu.processor).to_string();
        let served = free.iter().filter(|gpu| target.fit(gpu) >= Some(Fit::Generic));
        let values = BTreeSet::from_iter(served.map(value));
        let gpus = Vec::from_iter(free.extract_if(.., |gpu| values.contains(&value(gpu))));
        if !gpus.is_empty() {
            let name = value(target).replace('-', "");
            let values = values.into_iter().collect();
            all.push(Architecture { name, maker: Maker::Amd, generation: None, values, gpus });
        }
    }
    all
}

fn intel(targets: &BTreeSet<Target>) -> Vec<Architecture> {
    // A family's code goes into the part of its first GPU, which the others take if they have none of their own.
    let first_gpu = |target: &Target| {
        intel::members(&target.processor).first().map_or(target.clone(), |gpu| intel::target(gpu))
    };
    let versions = targets.iter().filter_map(|target| intel::version(&first_gpu(target).processor));
    let own = Vec::from_iter(BTreeSet::from_iter(versions).into_iter().map(intel::of_version));
    let architecture = |first: &Target| {
        let takes_it = |gpu: &Target| !own.contains(gpu) && variants::taken_by_intel(gpu).contains(first);
        Architecture {
            name: format!("{}{}", prefix(Maker::Intel), in_label(first)),
            maker: Maker::Intel,
            generation: None,
            values: Vec::from_iter(variants::intel_value(first)),
            gpus: [first.clone()].into_iter().chain(intel::gpus().filter(takes_it)).collect(),
        }
    };
    own.iter().map(architecture).collect()
}
