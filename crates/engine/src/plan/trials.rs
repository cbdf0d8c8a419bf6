//! Finds out from a sample which CUDA images have nothing to give, so that no time is spent on them.
//!
//! nvcc compresses all of a build alike, so a few images speak for the others of their class. A large
//! image is too costly to try, and the small ones speak for it only if they are a fair part of the class.

use super::container::ContainerPlan;
use super::sample::{Sample, Unit, draw};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::codec::{self, Level};
use crate::device::container::Reader;
use crate::device::cuda::{Class, WORTHWHILE};
use crate::host::Host;
use std::collections::{BTreeMap, BTreeSet};

/// The small images of a class speak for the large ones if they have one stored byte in this many.
const SMALL_SHARE: usize = 4;
/// A class with fewer plain bytes in a file is not sampled there. Trying all of it takes little longer.
const MIN_SAMPLED: usize = 16 << 20;
/// A sample has one in this many of a class's images, within these bounds.
const SAMPLED_SHARE: usize = 32;
const MIN_IMAGES: usize = 6;
const MAX_IMAGES: usize = 24;

/// The images of one class that were tried, and the bytes that they took before and after.
#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    images: usize,
    before: usize,
    after: usize,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.images += other.images;
        self.before += other.before;
        self.after += other.after;
    }
}

/// What the small images of each class have shown.
#[derive(Debug, Clone, Default)]
pub struct Trials(BTreeMap<Class, Tally>);

impl Trials {
    /// Makes one sample of two.
    pub fn add(&mut self, other: &Self) {
        for (&class, &tally) in &other.0 {
            self.0.entry(class).or_default().add(tally);
        }
    }
}

/// The images of one file that are compressed again only if they get smaller.
pub struct Candidates<'a> {
    host: &'a Host<'a>,
    classes: BTreeMap<Class, Vec<Unit<'a>>>,
    level: Level,
    /// Whether the sizes that count are those in a zip file.
    is_deflated: bool,
}

impl<'a> Candidates<'a> {
    /// `plans` has one for each container.
    pub fn new(host: &'a Host<'a>, plans: &[&ContainerPlan], level: Level, is_deflated: bool) -> Self {
        let mut classes = BTreeMap::<Class, Vec<Unit>>::new();
        for (container, plan) in host.containers.iter().zip(plans) {
            let Some(plan) = plan.fatbin().filter(|_| !plan.decision.is_idle) else { continue };
            let (images, holders) = (container.images(), container.holders());
            for (position, class) in plan.optional_images() {
                classes.entry(class).or_default().push(Unit {
                    container,
                    images: vec![position],
                    stored_len: holders[position].len(),
                    plain_len: images[position].len,
                });
            }
        }
        Self { host, classes, level, is_deflated }
    }

    /// Tries one image of each class, as this file's part of the sample of a package.
    pub fn try_one_of_each(&self, work: &Work) -> Result<Trials> {
        self.run(|_, _| 1, work)
    }

    /// Samples each class of which the file has much, and goes by the sample of its `package` for the others.
    /// `own` has the file's samples, of which earlier shrinks of it may have taken some.
    pub fn not_worth_trying(
        &self,
        own: &mut Trials,
        package: &Trials,
        work: &Work,
    ) -> Result<BTreeSet<Class>> {
        let count = |class: Class, units: &[Unit]| {
            let plain_len: usize = units.iter().map(|unit| unit.plain_len).sum();
            if own.0.contains_key(&class) || plain_len < MIN_SAMPLED || units.len() < 2 * MIN_IMAGES {
                return 0;
            }
            (units.len() / SAMPLED_SHARE).clamp(MIN_IMAGES, MAX_IMAGES)
        };
        let new = self.run(count, work)?;
        own.add(&new);
        let mut tallies = own.0.clone();
        for (&class, &tally) in package.0.iter().filter(|(_, tally)| tally.images >= MIN_IMAGES) {
            tallies.entry(class).or_insert(tally);
        }
        let stored_len =
            |class| self.classes.get(&class).into_iter().flatten().map(|unit| unit.stored_len).sum::<usize>();
        let mut classes = BTreeSet::new();
        for (small, Tally { before, after, .. }) in tallies {
            if (before - after) * WORTHWHILE >= before {
                continue;
            }
            classes.insert(small);
            let large = Class { is_large: true, ..small };
            if stored_len(small) * SMALL_SHARE >= stored_len(small) + stored_len(large) {
                classes.insert(large);
            }
        }
        Ok(classes)
    }

    /// `count` says how many of a class's images to try.
    fn run(&self, count: impl Fn(Class, &[Unit]) -> usize, work: &Work) -> Result<Trials> {
        let size = |bytes: &[u8]| if self.is_deflated { codec::deflated_len(bytes) } else { bytes.len() };
        let mut trials = Trials::default();
        for (&class, units) in self.classes.iter().filter(|(class, _)| !class.is_large) {
            let measure = |unit: &Unit, work: &Work| {
                let position = unit.images[0];
                let before = size(unit.container.holders()[position]);
                let reader = Reader::new(unit.container, false, work);
                let after =
                    size(&Sample::whole(&[&reader.get(position)?]).packed(class.to, self.level, work)?);
                Ok(Tally { images: 1, before, after: after.min(before) })
            };
            for (_, tally) in draw(self.host, units, count(class, units), work, measure)? {
                trials.0.entry(class).or_default().add(tally);
            }
        }
        Ok(trials)
    }
}
