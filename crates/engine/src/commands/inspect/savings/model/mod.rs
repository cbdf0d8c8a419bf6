//! Sums an input's images by what would become of them, so that any set of flags can be priced without another pass.

mod forecast;
mod verdicts;

use super::choice::{self, Choice, Choices};
use super::trial::{Sample, Trial};
use crate::base::error::Result;
use crate::base::sample::spread;
use crate::base::work::Work;
use crate::commands::inspect::rows::Prices;
use crate::device::container::{Container, Image, Packing};
use crate::device::file_name;
use crate::device::floor::Runtime;
use crate::device::hip::Wrapping;
use crate::device::policy::Policy;
use crate::device::selection::Selection;
use crate::host::signs::Signs;
use crate::host::{Host, pins};
use crate::package::format::Storage;
use crate::package::listing::Entry;
use crate::package::open::Node;
use crate::package::scan::{Leaf, Scanned};
use crate::plan::options::ShrinkOptions;
use crate::plan::runtimes::{codes, policy, present_packings};
use crate::plan::settings::Settings;
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use verdicts::Outlook;

/// An input with at most this much installed is shrunk for each row. That takes a moment, and counts whole pages.
const SMALL: u64 = 2 << 20;
/// One plain byte in this many is sampled, in at most so many samples of a file's class.
const SAMPLED_SHARE: f64 = 24.0;
/// So many bytes more are, as small images cost little and vary much.
const FIRST_CREDIT: f64 = 5e5;
const MAX_SAMPLES: usize = 24;
/// A class that has one byte in this many of the input in one file gets samples of its own, whatever they cost.
const LARGE_SHARE: f64 = 50.0;
const OWN_SAMPLES: usize = 4;
/// Code that is in frames of its own gains little, and its shrink is quick.
const MAX_PACKED_SAMPLES: usize = 6;

/// The floors that are priced. Each vendor has its own, so one policy can hold one of each.
const TIERS: usize = 3;

fn tier_choices() -> [Choices; TIERS] {
    [
        [].into(),
        [Choice::Rocm6, Choice::Sycl, Choice::Cuda12].into(),
        [Choice::Rocm7, Choice::Sycl, Choice::Cuda13].into(),
    ]
}

/// The tier that some `choices` put one vendor's code in.
fn tier(runtime: Runtime, choices: &Choices) -> usize {
    let flags = match runtime {
        Runtime::Cuda => [Choice::Cuda12, Choice::Cuda13],
        Runtime::Sycl => [Choice::Sycl, Choice::Sycl],
        Runtime::Rocm => [Choice::Rocm6, Choice::Rocm7],
    };
    flags.iter().rposition(|flag| choices.contains(flag)).map_or(0, |at| at + 1)
}

/// Whether `--delete-files` takes a table.
fn is_deleted(table: &Entry, selection: &Selection) -> bool {
    let gpus = file_name::gpus(&table.name);
    !gpus.is_empty() && gpus.iter().all(|named| selection.rules_out(named))
}

#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    pub download: u64,
    pub installed: Option<u64>,
}

/// Images that are likely to gain alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    /// A loose kernel has none.
    runtime: Option<Runtime>,
    from: Packing,
    is_ptx: bool,
    /// What it becomes in each tier.
    to: [Option<Packing>; TIERS],
}

/// The images of one class and target, in containers that have these `neighbours`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    neighbours: Vec<Target>,
    target: Option<Target>,
    class: Class,
}

#[derive(Debug, Clone, Copy, Default)]
struct Total {
    stored: f64,
    /// The same without the padding, which no sample has.
    images: f64,
    download: f64,
}

struct File {
    /// Its path in the input.
    name: PathBuf,
    len: u64,
    stored: u64,
    is_loose: bool,
    is_signed: bool,
    has_appended_bytes: bool,
    /// It gets shorter only by multiples of this.
    page: u64,
    groups: BTreeMap<Group, Total>,
    trials: BTreeMap<Class, Trial>,
    outlooks: BTreeSet<Outlook>,
}

impl File {
    /// Whether `--delete-files` takes it.
    fn is_deleted_by(&self, selection: &Selection) -> bool {
        let goes = |group: &Group| {
            group.target.as_ref().is_some_and(|target| !selection.is_borrowed(target))
                && selection.leaves_nothing(&group.neighbours)
        };
        self.is_loose && !self.groups.is_empty() && self.groups.keys().all(goes)
    }
}

/// What can be drawn as a sample: an image, or a bundle.
struct Unit {
    container: usize,
    images: Vec<usize>,
    stored: u64,
    plain: usize,
}

pub struct Model {
    pub work: Work,
    pub before: Sizes,
    /// The size of all files once installed.
    len: u64,
    tiers: Vec<Settings>,
    files: Vec<File>,
    tables: Vec<Entry>,
    targets: BTreeSet<Target>,
    combines: bool,
    plain_len: u64,
    /// All samples, for the files that have none of their own, and the plain bytes that may yet be sampled.
    trials: BTreeMap<Class, Trial>,
    credits: BTreeMap<Class, f64>,
}

/// For each container, whether a shrink leaves it whatever its flags.
fn fixed(host: &Host) -> Result<Vec<bool>> {
    if host.loose_kernel().is_some() {
        return Ok(vec![false]);
    }
    let containers = host.containers.iter().zip(pins::of_all(host)?);
    Ok(containers.map(|(container, pin)| pin.is_some() || !container.place().family.can_shrink()).collect())
}

/// Each container's images now, and in each tier. Only those that are not `fixed` can change.
fn outlooks(host: &Host, policies: &[Policy], fixed: &[bool]) -> BTreeSet<Outlook> {
    let present = |index: usize| present_packings(&*host.containers[index]);
    let in_tier = |policy: &Policy| {
        codes(host, policy, &|index| {
            let container = &*host.containers[index];
            let new = packings(container, &container.images(), policy);
            let pairs = new.into_iter().zip(present(index));
            pairs.map(|(new, present)| new.filter(|_| !fixed[index]).unwrap_or(present)).collect()
        })
    };
    let mut tiers = Vec::from_iter(policies.iter().map(in_tier));
    let is_kernel = host.loose_kernel().is_some();
    let mut outlooks = BTreeSet::new();
    for (index, own) in codes(host, &policies[0], &present).into_iter().enumerate() {
        let container = &host.containers[index];
        let is_hollow = container.as_fatbin().is_some_and(|fatbin| fatbin.is_hollow(policies[0].work));
        for (runtime, before) in own {
            outlooks.insert(Outlook {
                runtime,
                before,
                after: std::array::from_fn(|tier| tiers[tier][index].remove(&runtime).unwrap_or_default()),
                can_be_pruned: !fixed[index] && !is_kernel,
                is_embedded: container.place().is_embedded(),
                is_hollow,
                is_bare_kernel: is_kernel && host.bundles().next().is_none(),
            });
        }
    }
    outlooks
}

/// For each image, what it becomes under `policy`. A bare code object is taken to be wrapped.
fn packings(container: &dyn Container, images: &[Image], policy: &Policy) -> Vec<Option<Packing>> {
    if let ([Image { target: Some(target), .. }], None) =
        (images, container.place().family.vendor().runtime())
        && let Some(wrapping) = Wrapping::new(container.stored(), target)
    {
        let version = policy.rocm.for_wrapping().version_for(None, wrapping.shape());
        return vec![version.is_ok().then_some(Packing::Bundle)];
    }
    container.new_packings(policy)
}

impl Model {
    /// Unless it `combines` choices, it can price only one at a time, and GPUs.
    pub fn new(input: &Node, combines: bool, work: &Work) -> Result<Self> {
        let download = input.len();
        // The installed size of a stream shows only at its end.
        let mut len = download;
        if let Node::Package(package) = input
            && package.properties().compression.is_none()
        {
            len = package.list(work)?.entries.iter().map(|entry| entry.len).sum();
        }
        let tiers = tier_choices().map(|choices| {
            Ok(Settings {
                options: ShrinkOptions { work: work.clone(), ..choice::options(&choices)? },
                ..Settings::default()
            })
        });
        Ok(Self {
            work: work.clone(),
            before: Sizes { download, installed: None },
            len,
            tiers: tiers.into_iter().collect::<Result<_>>()?,
            files: Vec::new(),
            tables: Vec::new(),
            targets: BTreeSet::new(),
            combines,
            plain_len: 0,
            trials: BTreeMap::new(),
            credits: BTreeMap::new(),
        })
    }

    pub fn add_package(&mut self, &Scanned { package, listing, .. }: &Scanned) {
        let properties = package.properties();
        if package.path != PathBuf::new() {
            return;
        }
        if properties.storage == Storage::File && !properties.has_layers {
            self.len = listing.entries.iter().map(|entry| entry.len).sum();
            self.before.installed = Some(self.len);
        }
        self.tables = listing.files().filter(|file| file_name::is_table(&file.name)).cloned().collect();
    }

    pub fn is_small(&self) -> bool {
        self.len.max(self.plain_len) <= SMALL
    }

    pub fn has_signed_code(&self) -> bool {
        self.files.iter().any(|file| file.is_signed && !file.groups.is_empty())
    }

    pub fn selection(&self, options: &ShrinkOptions) -> Result<Selection> {
        Selection::new(&[], &options.drop, options.ptx, &self.targets)
    }

    /// Takes in one file, whose rows have these `prices`.
    pub fn add(&mut self, leaf: &Leaf, prices: &Prices, is_signed: bool) -> Result<()> {
        let host = leaf.host;
        let signs = Signs::read(host, &self.work)?;
        let jobs = Vec::from_iter(
            self.tiers.iter().map(|job| Settings { is_member: leaf.name != "", ..job.clone() }),
        );
        let policies = Vec::from_iter(jobs.iter().map(|job| policy(host, &signs, job)));
        let fixed = fixed(host)?;
        let (len, stored) = (host.data.len() as u64, leaf.stored);
        let mut file = File {
            name: leaf.name.into(),
            len,
            stored,
            is_loose: host.is_bare(),
            is_signed: is_signed || leaf.around.is_signed || host.is_signed(),
            has_appended_bytes: host.appended_len > 0,
            page: host.page_size(),
            groups: BTreeMap::new(),
            trials: BTreeMap::new(),
            outlooks: outlooks(host, &policies, &fixed),
        };
        let mut units = BTreeMap::<Class, Vec<Unit>>::new();
        for (index, container) in host.containers.iter().enumerate().filter(|&(index, _)| !fixed[index]) {
            let images = container.images();
            let holders = container.holders();
            let tiers = Vec::from_iter(policies.iter().map(|policy| packings(&**container, &images, policy)));
            let neighbours = Vec::from_iter(BTreeSet::from_iter(container.targets()));
            let runtime = container.place().family.vendor().runtime();
            let is_bundle = runtime == Some(Runtime::Rocm);
            // A compressed bundle's padding is in its frame too.
            let shares: usize = images.iter().map(|image| image.stored_share).sum();
            let spread = if is_bundle { container.stored().len() as f64 / shares.max(1) as f64 } else { 1.0 };
            for (at, image) in images.iter().enumerate().filter(|(_, image)| image.stored_share > 0) {
                let is_ptx = image.target.as_ref().is_some_and(Target::is_ptx);
                let from = holders[at].0;
                let class = Class { runtime, from, is_ptx, to: std::array::from_fn(|tier| tiers[tier][at]) };
                let bytes = image.stored_share as f64;
                let total = file.groups.entry(Group {
                    neighbours: neighbours.clone(),
                    target: image.target.clone(),
                    class,
                });
                let total = total.or_default();
                // A plain bundle's padding takes next to nothing once deflated.
                let dense = if from == Packing::Plain { bytes } else { bytes * spread };
                total.stored += bytes * spread;
                total.download += prices.get(&image.label()).map_or(bytes * spread, |price| dense * price);
                total.images += dense;

                let own = units.entry(class).or_default();
                if own.last().is_none_or(|unit| !is_bundle || unit.container != index) {
                    own.push(Unit { container: index, images: Vec::new(), stored: 0, plain: 0 });
                }
                own.last_mut().into_iter().for_each(|unit| {
                    unit.images.push(at);
                    unit.stored += image.stored_share as u64;
                    unit.plain += image.len;
                });
            }
        }
        self.targets.extend(host.removable_targets());
        self.plain_len += host.weights().iter().sum::<usize>() as u64;
        for (class, units) in units {
            self.sample(host, class, &units, &mut file)?;
        }
        self.files.push(file);
        Ok(())
    }

    /// Draws as many of a file's `units` as its size has earned. A larger one is likelier to be drawn.
    fn sample(&mut self, host: &Host, class: Class, units: &[Unit], file: &mut File) -> Result<()> {
        let sizes = Vec::from_iter(units.iter().map(|unit| unit.stored));
        let total = sizes.iter().sum::<u64>() as f64;
        let cost: f64 = units.iter().map(|unit| unit.plain as f64 * unit.stored as f64 / total).sum();
        let credit = self.credits.entry(class).or_insert(FIRST_CREDIT);
        *credit += units.iter().map(|unit| unit.plain as f64).sum::<f64>() / SAMPLED_SHARE;
        let most = if class.from == Packing::Zstd { MAX_PACKED_SAMPLES } else { MAX_SAMPLES };
        let is_large = total * LARGE_SHARE >= self.len as f64;
        let least = if is_large { OWN_SAMPLES } else { usize::from(!self.trials.contains_key(&class)) };
        let count = ((*credit / cost) as usize).clamp(least, most);
        let picks = spread(&sizes, count);
        *credit = (*credit - picks.iter().map(|&at| units[at].plain as f64).sum::<f64>())
            .min(cost.max(FIRST_CREDIT));

        let work = self.work.uncounted();
        let run = |at: usize| {
            let unit = &units[picks[at]];
            let container = &*host.containers[unit.container];
            let joins = |other: &&Unit| other.container == unit.container;
            let neighbours = units.iter().filter(joins).flat_map(|other| other.images.clone()).collect();
            let mut packings = BTreeSet::from(class.to);
            packings.extend(class.runtime.is_none().then_some(None));
            let by_default = class.to[0].filter(|_| class.runtime.is_some());
            let at_best = if self.combines { packings.clone() } else { [by_default].into() };
            let outcomes = Sample {
                container,
                images: unit.images.clone(),
                neighbours,
                from: class.from,
                packings,
                at_best,
            }
            .run(&work);
            host.release(container.stored());
            outcomes
        };
        let weights = Vec::from_iter(picks.iter().map(|&at| 3 * units[at].plain));
        let mut own = Trial::default();
        self.work.in_order(&weights, run, |at, outcomes| {
            // A pick stands for an equal share of the bytes, or for itself if it is more than that.
            own.add(&outcomes, (total / count as f64 / sizes[picks[at]] as f64).max(1.0));
            Ok(())
        })?;
        if !picks.is_empty() {
            self.trials.entry(class).or_default().add(&own, 1.0);
        }
        if picks.len() >= OWN_SAMPLES.min(units.len()) || count >= OWN_SAMPLES {
            file.trials.insert(class, own);
        }
        Ok(())
    }
}
