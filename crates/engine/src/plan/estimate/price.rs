//! Prices the plans for a file after the file itself is gone.
//!
//! While a file is at hand, its sizes are summed for each image of each group, and some of its code is sampled. Any plan
//! then says what becomes of each of those sums. Only the compression ratios are estimates.

use super::measure::{Amount, Experiment, Measurement, Measurements, Recipe};
use crate::base::error::Result;
use crate::codec::{Compression, Level, deflated_share};
use crate::device::decision::Fate;
use crate::device::image::Packing;
use crate::device::place::Mobility;
use crate::device::runtime::Runtime;
use crate::host::Host;
use crate::plan::decide::{Limits, Plan, draft};
use crate::plan::description::Description;
use crate::plan::options::ShrinkOptions;
use crate::plan::sample::{Unit, draw};
use crate::plan::settings::Settings;
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};

/// One plain byte in this many is sampled, in at most so many samples of a file's class.
const SAMPLED_SHARE: f64 = 24.0;
const MAX_SAMPLES: usize = 48;
/// So many bytes more are, as small images cost little and vary much.
const FIRST_CREDIT: f64 = 4e6;
/// A class that has one byte in this many of the input in one file gets samples of its own, whatever they cost.
const LARGE_SHARE: f64 = 50.0;
const OWN_SAMPLES: usize = 4;
/// Code that is in frames of its own gains little, and its shrink is quick.
const MAX_PACKED_SAMPLES: usize = 6;

/// What is left of cuRAND's tables in LZ4, and in zstd or deflate.
const TABLES_IN_LZ4: f64 = 0.72;
const TABLES_IN_ZSTD: f64 = 0.52;

/// Images that are likely to gain alike.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    /// A bare kernel has none.
    runtime: Option<Runtime>,
    /// Whether its package is compressed with something other than deflate.
    has_outer_codec: bool,
    from: Packing,
    is_ptx: bool,
    /// The packing that each of the sampled settings would give it, if any.
    to: Vec<Option<Packing>>,
}

/// The images at one position in all containers of a group.
#[derive(Debug, Clone, Default)]
struct Total {
    /// There is none if no plan that was sampled for has the image.
    class: Option<Class>,
    size: Amount,
    /// The installed size without the padding, which no sample has.
    unpadded: f64,
    /// The part of the installed size that lies before a pinned container or among data. What that loses turns into zeros.
    before_pin: f64,
    count: usize,
}

/// How a file lies in its package.
#[derive(Debug, Clone, Copy)]
pub struct Packaged<'a> {
    /// The bytes that it takes there.
    pub download: u64,
    /// What an installed byte takes there, by the label of its image. It is empty if nothing is compressed.
    pub shares: &'a BTreeMap<String, f64>,
    /// The compression of the stream that it is part of.
    pub compression: Option<&'a Compression>,
}

/// What is kept of a file in order to price its plans.
#[derive(Debug)]
pub struct Sampled {
    pub description: Description,
    pub size: Amount,
    /// The file gets shorter only by multiples of this.
    page_size: f64,
    /// For each group, one for each image.
    totals: Vec<Vec<Total>>,
    /// The classes of which the file has had enough samples of its own.
    measurements: BTreeMap<Class, Measurements>,
}

impl Sampled {
    /// Corrects the estimate of what its containers take in the package.
    pub fn set_device_download(&mut self, download: f64) {
        let estimate: f64 = self.totals.iter().flatten().map(|total| total.size.download).sum();
        self.totals
            .iter_mut()
            .flatten()
            .for_each(|total| total.size.download *= download / estimate.max(1.0));
    }
}

/// What executing a plan would give.
#[derive(Debug, Clone, Copy)]
pub struct Price {
    pub size: Amount,
    /// The part of the download that is newly compressed code, whose price does not depend on the package's old level.
    pub newly_compressed: f64,
    /// Whether a flag calls for the change, whatever it saves.
    pub is_required: bool,
}

/// Samples the files of one input, and prices their plans.
#[derive(Debug, Default)]
pub struct Estimator {
    /// About the size of all of the input once installed.
    input_len: u64,
    /// Whether `--best` is measured with every packing, and not only with that of the first settings.
    combines_best: bool,
    /// All samples, for the files that have none of their own.
    measurements: BTreeMap<Class, Measurements>,
    /// The plain bytes of each class that may yet be sampled.
    credits: BTreeMap<Class, f64>,
}

impl Estimator {
    pub fn new(input_len: u64, combines_best: bool) -> Self {
        Self { input_len, combines_best, ..Self::default() }
    }

    /// Samples a file for each packing that one of the `settings` would give its code. Later plans must have the
    /// level of the first settings, or the best.
    pub fn sample(
        &mut self,
        host: &Host,
        description: Description,
        settings: &[Settings],
        packaged: Packaged,
    ) -> Result<Sampled> {
        let outer = packaged.compression.filter(|own| !matches!(own, Compression::Gzip { .. }));
        let plans = Vec::from_iter(settings.iter().map(|own| draft(&description, own, &Limits::default())));
        let mut totals = empty_totals(&description, &plans, outer.is_some());
        let mut units = BTreeMap::<Class, Vec<Unit>>::new();
        let is_before_pin = before_pins(host, &description);
        let prices = prices_by_packing(host, packaged.shares);
        for (index, container) in host.containers.iter().enumerate() {
            let group = description.group_of[index];
            let images = container.images();
            let is_bundle = container.has_one_frame();
            let shares: usize = images.iter().map(|image| image.stored_share).sum();
            let with_padding =
                if is_bundle { container.stored().len() as f64 / shares.max(1) as f64 } else { 1.0 };
            for (position, image) in images.iter().enumerate().filter(|(_, image)| image.stored_share > 0) {
                let total = &mut totals[group][position];
                let installed = image.stored_share as f64 * with_padding;
                // A compressed bundle's padding is in its frame. A plain one's takes next to nothing in a package.
                let unpadded = if image.storage.packing == Packing::Plain {
                    image.stored_share as f64
                } else {
                    installed
                };
                total.size += Amount {
                    installed,
                    download: prices
                        .get(&(image.label(), image.storage.packing))
                        .map_or(installed, |own| own * unpadded),
                };
                total.unpadded += unpadded;
                total.count += 1;
                if is_before_pin[index] || container.place().is_embedded() {
                    total.before_pin += installed;
                }

                let Some(class) = &total.class else { continue };
                let own = units.entry(class.clone()).or_default();
                if !is_bundle || own.last().is_none_or(|unit| !std::ptr::eq(unit.container, container)) {
                    own.push(Unit { container, images: Vec::new(), stored_len: 0, plain_len: 0 });
                }
                if let Some(unit) = own.last_mut() {
                    unit.images.push(position);
                    unit.stored_len += image.stored_share;
                    unit.plain_len += image.len;
                }
            }
        }
        let mut measurements = BTreeMap::new();
        for (class, units) in units {
            if let Some(own) = self.sample_class(host, &class, &units, outer, &settings[0].options)? {
                measurements.insert(class, own);
            }
        }
        let size = Amount { installed: host.data.len() as f64, download: packaged.download as f64 };
        Ok(Sampled { description, size, page_size: host.page_size() as f64, totals, measurements })
    }

    /// Draws as many of a file's `units` as its size has earned. Returns what they show, if they speak for the file.
    fn sample_class(
        &mut self,
        host: &Host,
        class: &Class,
        units: &[Unit],
        outer: Option<&Compression>,
        options: &ShrinkOptions,
    ) -> Result<Option<Measurements>> {
        let stored_len: f64 = units.iter().map(|unit| unit.stored_len as f64).sum();
        // The plain size that a sample has on average.
        let cost: f64 =
            units.iter().map(|unit| unit.plain_len as f64 * unit.stored_len as f64 / stored_len).sum();
        let credit = self.credits.entry(class.clone()).or_insert(FIRST_CREDIT);
        *credit += units.iter().map(|unit| unit.plain_len as f64).sum::<f64>() / SAMPLED_SHARE;
        let most = if class.from == Packing::Zstd { MAX_PACKED_SAMPLES } else { MAX_SAMPLES };
        let is_large = stored_len * LARGE_SHARE >= self.input_len as f64;
        let least = if is_large { OWN_SAMPLES } else { usize::from(!self.measurements.contains_key(class)) };
        let count = ((*credit / cost) as usize).clamp(least, most);

        let mut packings = BTreeSet::from_iter(class.to.iter().copied());
        // Pruning may leave an image with none to be concatenated with.
        if packings.contains(&Some(Packing::Joined)) {
            packings.insert(Some(Packing::Zstd));
        }
        let mut at_best = if self.combines_best { packings.clone() } else { [class.to[0]].into() };
        at_best.retain(|_| options.level < Level::BEST);
        let samples = draw(host, units, count, &options.work, |unit, work| {
            let neighbours = units.iter().filter(|other| std::ptr::eq(other.container, unit.container));
            let neighbours = neighbours.flat_map(|other| other.images.clone()).collect();
            let (from, level) = (class.from, options.level);
            Experiment { unit, neighbours, from, packings: &packings, at_best: &at_best, level, outer, work }
                .run()
        })?;

        let mut own = Measurements::default();
        for (unit, measurements) in &samples {
            *credit -= unit.plain_len as f64;
            // A sample stands for an equal share of the bytes, or for itself if it is more than that.
            own.add(measurements, (stored_len / count as f64 / unit.stored_len as f64).max(1.0));
        }
        *credit = credit.min(cost.max(FIRST_CREDIT));
        if !samples.is_empty() {
            self.measurements.entry(class.clone()).or_default().add(&own, 1.0);
        }
        Ok((samples.len() >= OWN_SAMPLES.min(units.len()) || count >= OWN_SAMPLES).then_some(own))
    }

    /// The price of the `plan` for a file under these `options`. It is `None` if the file would be left as it is.
    pub fn price(&self, file: &Sampled, plan: &Plan, options: &ShrinkOptions) -> Option<Price> {
        let mut size = file.size;
        let mut is_required = plan.is_required;
        let mut newly_compressed = 0.0;
        for ((group, own), totals) in file.description.groups.iter().zip(&plan.groups).zip(&file.totals) {
            if own.is_copied() {
                continue;
            }
            let is_in_frame = |fate: &Fate| new_packing(*fate) == Some(Packing::Bundle);
            let has_one_frame = own.decision.fates.iter().any(is_in_frame);
            for (position, (image, total)) in group.outline.images.iter().zip(totals).enumerate() {
                let fate = own.fate(position);
                let measurements = total
                    .class
                    .as_ref()
                    .and_then(|class| file.measurements.get(class).or(self.measurements.get(class)));
                let (packing, staying) = match (fate, measurements, &image.target) {
                    // What its neighbours in one frame have in common with a dropped image stays.
                    (Fate::Dropped, Some(measurements), Some(target)) if has_one_frame => {
                        (Some(Packing::Bundle), measurements.shared_part(target))
                    }
                    (Fate::Dropped, ..) => (None, 0.0),
                    _ => (new_packing(fate), 1.0),
                };
                let recipe =
                    Recipe { packing, is_best: options.level >= Level::BEST, strips: options.strip_debug };
                let mut new = total.size;
                if let Some(measurement) = measurements.and_then(|all| all.by_recipe.get(&recipe)) {
                    is_required |= measurement.is_stripped;
                    new = total.after(measurement, packing);
                }
                let gets_lz4 = |position: usize| new_packing(own.fate(position)) == Some(Packing::Lz4);
                if gets_lz4(position) && position.checked_sub(1).is_some_and(gets_lz4) {
                    new.download *= measurements.map_or(1.0, Measurements::follower_share);
                }
                if let Some(trim) = own.trims().get(position) {
                    new =
                        total.without_tables(new, trim.table_bytes, packing.unwrap_or(image.storage.packing));
                }
                if new != total.size && total.is_priced_afresh(packing) {
                    newly_compressed += new.download * staying;
                }
                let growth = new * staying - total.size;
                let movable = 1.0 - total.before_pin / total.size.installed.max(1.0);
                size += Amount { installed: growth.installed * movable, ..growth };
            }
        }
        // The rest of the last page is zeros, which take no room in a package.
        let saved_pages = ((file.size.installed - size.installed) / file.page_size).floor();
        size.installed = file.size.installed - saved_pages * file.page_size;
        if file.size.download == file.size.installed {
            size.download = size.installed;
        }
        (is_required || size.installed < file.size.installed).then_some(Price {
            size,
            newly_compressed,
            is_required,
        })
    }
}

impl Total {
    /// Whether what the package made of the old bytes says nothing about those with this `packing`.
    fn is_priced_afresh(&self, packing: Option<Packing>) -> bool {
        self.class.as_ref().is_some_and(|class| match packing {
            Some(Packing::Zstd | Packing::Joined | Packing::Bundle) => class.from <= Packing::Lz4,
            Some(Packing::Lz4) => class.from == Packing::Plain && class.has_outer_codec,
            Some(Packing::Plain) | None => false,
        })
    }

    /// What becomes of its `size` with this `packing`, if each image loses so many bytes of tables.
    fn without_tables(&self, size: Amount, table_bytes: usize, packing: Packing) -> Amount {
        let bytes = (table_bytes * self.count) as f64;
        let installed_share = match packing {
            Packing::Plain => 0.0,
            Packing::Lz4 => TABLES_IN_LZ4,
            Packing::Zstd => TABLES_IN_ZSTD,
            // One frame holds the tables of all its cubins once.
            Packing::Joined | Packing::Bundle => return size,
        };
        Amount {
            installed: (size.installed - bytes * installed_share).max(0.0),
            download: (size.download - bytes * TABLES_IN_ZSTD).max(0.0),
        }
    }

    /// Its size if it fares as the samples did.
    fn after(&self, &Measurement { before, after, .. }: &Measurement, packing: Option<Packing>) -> Amount {
        if after.installed == before.installed {
            return self.size;
        }
        let mut new = Amount { installed: self.unpadded, ..self.size }.scaled(before, after);
        if self.is_priced_afresh(packing) {
            new.download = new.installed * after.download / after.installed.max(1.0);
        }
        new
    }
}

/// Splits the price of each label among its packings. A linked file may have a GPU's cubins both plain and in LZ4, which
/// a package compresses far less.
fn prices_by_packing(host: &Host, prices: &BTreeMap<String, f64>) -> BTreeMap<(String, Packing), f64> {
    let mut parts = BTreeMap::<&String, BTreeMap<Packing, Vec<&[u8]>>>::new();
    for container in &host.containers {
        for (image, holder) in container.images().into_iter().zip(container.holders()) {
            if let Some((label, _)) = prices.get_key_value(&image.label()) {
                let part = &holder[..holder.len().min(image.stored_share)];
                parts.entry(label).or_default().entry(image.storage.packing).or_default().push(part);
            }
        }
    }
    let mut split = BTreeMap::new();
    for (label, packings) in parts {
        let len = |parts: &Vec<&[u8]>| parts.iter().map(|part| part.len() as f64).sum::<f64>();
        let share = |parts: &Vec<&[u8]>| if packings.len() > 1 { deflated_share(parts) } else { 1.0 };
        let shares = Vec::from_iter(packings.values().map(share));
        let deflated: f64 = packings.values().zip(&shares).map(|(parts, share)| len(parts) * share).sum();
        let scale = prices[label] * packings.values().map(len).sum::<f64>() / deflated.max(1.0);
        split.extend(
            packings.keys().zip(shares).map(|(&packing, share)| ((label.clone(), packing), share * scale)),
        );
    }
    split
}

/// For each container, whether a pinned one follows it in its section.
fn before_pins(host: &Host, file: &Description) -> Vec<bool> {
    let mut before = vec![false; host.containers.len()];
    for index in (1..before.len()).rev() {
        let follows_in_section = host.containers[index].place().index > 0;
        before[index - 1] =
            follows_in_section && (before[index] || file.groups[file.group_of[index]].is_pinned());
    }
    before
}

fn new_packing(fate: Fate) -> Option<Packing> {
    if let Fate::Rewritten(storage) = fate { Some(storage.packing) } else { None }
}

/// For each group, a total for each image, with the class that the `plans` put it in.
fn empty_totals(file: &Description, plans: &[Plan], has_outer_codec: bool) -> Vec<Vec<Total>> {
    let mut all = Vec::new();
    for (index, group) in file.groups.iter().enumerate() {
        let may_change = group.mobility == Mobility::Free || file.loose_kernel.is_some();
        let mut totals = Vec::new();
        for (position, image) in group.outline.images.iter().enumerate() {
            let fates = Vec::from_iter(plans.iter().map(|plan| plan.groups[index].fate(position)));
            let class = Class {
                runtime: group.family.runtime(),
                has_outer_codec,
                from: image.storage.packing,
                is_ptx: image.target.as_ref().is_some_and(Target::is_ptx),
                to: fates.iter().copied().map(new_packing).collect(),
            };
            let class = (may_change && fates[0] != Fate::Dropped).then_some(class);
            totals.push(Total { class, ..Total::default() });
        }
        all.push(totals);
    }
    all
}
