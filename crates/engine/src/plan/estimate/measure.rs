//! Stores one sample of code in each way that a plan might ask for, and sums what becomes of it.
//!
//! A sample is compressed whole at the usual level. What `--best` and concatenating make of that is found on windows
//! of it, as those cost ten times as much.

use crate::base::error::Result;
use crate::base::work::Work;
use crate::codec::{self, Compression, Level, deflated_share};
use crate::device::container::Reader;
use crate::device::image::{Packing, share};
use crate::plan::sample::{Sample, Unit};
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, Mul, Sub};

/// As much as is taken of one image for a window, and of all that share a frame.
const WINDOW: usize = 256 << 10;
const SHARED_WINDOW: usize = 1 << 20;
/// As much as is tried of an image that is in a frame of its own already. It is seldom beaten by much.
const HEAD: usize = 512 << 10;
/// More than this is deflated only in part.
const MOST_DEFLATED: usize = 32 << 20;
/// How far back a match of deflate reaches.
const DEFLATE_REACH: usize = 32 << 10;
/// A bundle for more processors than any real one has is not tried without each.
const MOST_PROCESSORS: usize = 64;

/// The size of some bytes once installed, and in their package.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Amount {
    pub installed: f64,
    pub download: f64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.installed += other.installed;
        self.download += other.download;
    }
}

impl Sub for Amount {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { installed: self.installed - other.installed, download: self.download - other.download }
    }
}

impl Mul<f64> for Amount {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self { installed: self.installed * factor, download: self.download * factor }
    }
}

impl Amount {
    /// Bytes that no package compresses further.
    pub fn dense(len: usize) -> Self {
        Self { installed: len as f64, download: len as f64 }
    }

    /// What it becomes if it changes as much as `from` did in becoming `to`.
    pub fn scaled(self, from: Self, to: Self) -> Self {
        Self {
            installed: self.installed * to.installed / from.installed.max(1.0),
            download: self.download * to.download / from.download.max(1.0),
        }
    }
}

/// One way to store code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe {
    /// Without one, only what loses its debug information is stored again.
    pub packing: Option<Packing>,
    pub is_best: bool,
    pub strips: bool,
}

/// What the samples took before, and after one recipe.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measurement {
    pub before: Amount,
    pub after: Amount,
    /// Whether any lost debug information.
    pub is_stripped: bool,
}

/// The bytes of a bundle's frame that go with one processor.
#[derive(Debug, Clone, Copy, Default)]
struct FrameShare {
    by_plain_size: f64,
    /// What the frame loses without the processor.
    lost: f64,
}

/// What some images take in a zip file: each by itself, and each after the image that lies before it.
#[derive(Debug, Clone, Copy, Default)]
struct Deflated {
    alone: f64,
    following: f64,
}

impl Deflated {
    fn of(previous: &[u8], image: &[u8]) -> Self {
        let previous = &previous[previous.len().saturating_sub(DEFLATE_REACH)..];
        let both = codec::deflated_len(&[previous, image].concat());
        let following = both.saturating_sub(codec::deflated_len(previous));
        Self { alone: codec::deflated_len(image) as f64, following: following as f64 }
    }

    /// Images that are too long for deflate to find their like in the one before.
    fn out_of_reach(amount: Amount) -> Self {
        Self { alone: amount.download, following: amount.download }
    }

    fn add(&mut self, other: Self, weight: f64) {
        self.alone += weight * other.alone;
        self.following += weight * other.following;
    }

    fn ratio(self) -> f64 {
        self.following.max(1.0) / self.alone.max(1.0)
    }
}

/// What some samples have shown.
#[derive(Debug, Default)]
pub struct Measurements {
    pub by_recipe: BTreeMap<Recipe, Measurement>,
    by_processor: BTreeMap<String, FrameShare>,
    /// Plain images that follow another in their fatbin, as they are and in LZ4.
    plain_followers: Deflated,
    lz4_followers: Deflated,
}

impl Measurements {
    pub fn add(&mut self, other: &Self, weight: f64) {
        for (recipe, own) in &other.by_recipe {
            let sum = self.by_recipe.entry(*recipe).or_default();
            sum.before += own.before * weight;
            sum.after += own.after * weight;
            sum.is_stripped |= own.is_stripped;
        }
        for (processor, own) in &other.by_processor {
            let sum = self.by_processor.entry(processor.clone()).or_default();
            sum.by_plain_size += weight * own.by_plain_size;
            sum.lost += weight * own.lost;
        }
        self.plain_followers.add(other.plain_followers, weight);
        self.lz4_followers.add(other.lz4_followers, weight);
    }

    /// The factor for the download of an image that gets LZ4, as the one before it does. LZ4 can bring a sister GPU's
    /// near copy within deflate's reach.
    pub fn follower_share(&self) -> f64 {
        self.lz4_followers.ratio() / self.plain_followers.ratio()
    }

    /// How much of a target's share of its frame stays once it is dropped. Sister GPUs have nearly the same code.
    pub fn shared_part(&self, target: &Target) -> f64 {
        self.by_processor
            .get(&target.processor)
            .map_or(0.0, |own| 1.0 - own.lost / own.by_plain_size.max(1.0))
    }
}

/// The ways in which one sample is to be stored.
pub struct Experiment<'a> {
    pub unit: &'a Unit<'a>,
    /// The images that it would be concatenated with, itself among them.
    pub neighbours: Vec<usize>,
    pub from: Packing,
    pub packings: &'a BTreeSet<Option<Packing>>,
    /// Those that are tried at the best level too. The others are taken to gain nothing from it.
    pub at_best: &'a BTreeSet<Option<Packing>>,
    pub level: Level,
    /// The compression of the package, if that is not deflate.
    pub outer: Option<&'a Compression>,
    pub work: &'a Work,
}

/// The sizes of a window: compressed as the whole sample is, and with its real packing at each level.
#[derive(Debug, Clone, Copy)]
struct Window {
    base: Amount,
    usual: Amount,
    best: Amount,
}

impl Experiment<'_> {
    pub fn run(&self) -> Result<Measurements> {
        let Self { unit: Unit { container, images, .. }, from, .. } = *self;
        let reader = Reader::new(container, false, self.work);
        let decoded = images.iter().map(|&position| reader.get(position)).collect::<Result<Vec<_>>>()?;
        let code = Vec::from_iter(decoded.iter().map(|image| &**image));
        let stripped = Vec::from_iter(code.iter().map(|image| container.without_debug(image)));
        let is_stripped = stripped.iter().any(Option::is_some);
        let stripped =
            Vec::from_iter(code.iter().zip(&stripped).map(|(old, new)| new.as_deref().unwrap_or(old)));

        let holder = container.holders()[images[0]];
        let all_shares: usize = container.images().iter().map(|image| image.stored_share).sum();
        let before = match from {
            Packing::Plain => self.size_of(&code, from)?,
            Packing::Lz4 | Packing::Zstd => self.size_of(&[holder], from)?,
            Packing::Joined => Amount::dense(self.unit.stored_len),
            Packing::Bundle => Amount::dense(share(self.unit.stored_len, all_shares, holder.len())),
        };
        let is_pruned_frame = from == Packing::Bundle && self.unit.stored_len < all_shares;
        let mut tried = Sample::whole(&code);
        let mut tried_before = before;
        if from == Packing::Zstd && tried.plain.len() > HEAD {
            let head = codec::unzstd_head(holder, tried.plain.len(), HEAD)?;
            tried_before = Amount::dense(head.compressed_len);
            tried.plain = head.plain.into();
        }

        let mut measurements = Measurements::default();
        let mut bases = BTreeMap::new();
        for &packing in self.packings {
            let new_packing = packing.unwrap_or(from);
            // An image is measured by itself before it is concatenated.
            let alone = if new_packing == Packing::Joined { Packing::Zstd } else { new_packing };
            let (mut base, mut stripped_base) = (None, None);
            if packing.is_some() {
                let tried_after = match bases.get(&alone) {
                    Some(&known) => known,
                    None => self.amount(&tried, alone, self.level)?,
                };
                bases.insert(alone, tried_after);
                base = Some(before.scaled(tried_before, tried_after));
            }
            if is_stripped {
                stripped_base = Some(self.amount(&Sample::whole(&stripped), alone, self.level)?);
            }
            let window =
                if base.or(stripped_base).is_some() { self.window(packing, &code, &reader)? } else { None };
            let may_stay = new_packing >= from && !is_pruned_frame;
            for is_best in [false, true] {
                let at_level = |amount: Amount| match window {
                    Some(Window { base, usual, best }) => {
                        amount.scaled(base, if is_best { best } else { usual })
                    }
                    None => amount,
                };
                let after = base.map(at_level).filter(|new| !may_stay || new.installed < before.installed);
                let unstripped = Measurement { before, after: after.unwrap_or(before), is_stripped: false };
                let after = stripped_base.map_or(unstripped.after, at_level);
                let by_recipe = &mut measurements.by_recipe;
                by_recipe.insert(Recipe { packing, is_best, strips: false }, unstripped);
                by_recipe.insert(
                    Recipe { packing, is_best, strips: true },
                    Measurement { before, after, is_stripped },
                );
            }
        }
        let in_frame = Recipe { packing: Some(Packing::Bundle), is_best: false, strips: false };
        if let Some(frame) = measurements.by_recipe.get(&in_frame) {
            measurements.by_processor = self.frame_shares(&code, frame.after.installed)?;
        }
        if let Some(&lz4) = bases.get(&Packing::Lz4)
            && from == Packing::Plain
            && self.outer.is_none()
            && let Some(previous) = images[0].checked_sub(1)
        {
            measurements.plain_followers = Deflated::out_of_reach(before);
            measurements.lz4_followers = Deflated::out_of_reach(lz4);
            if lz4.installed < DEFLATE_REACH as f64 {
                let previous = reader.get(previous)?;
                let [previous, image] = [&*previous, code[0]].map(|own| Sample::whole(&[own]));
                measurements.plain_followers = Deflated::of(&previous.plain, &image.plain);
                measurements.lz4_followers = Deflated::of(
                    &previous.packed(Packing::Lz4, self.level, self.work)?,
                    &image.packed(Packing::Lz4, self.level, self.work)?,
                );
            }
        }
        Ok(measurements)
    }

    fn amount(&self, sample: &Sample, packing: Packing, level: Level) -> Result<Amount> {
        self.size_of(&[&sample.packed(packing, level, self.work)?], packing)
    }

    /// Plain code is always deflated. What a long window makes of it depends on its neighbours, and only ratios are
    /// taken from its size.
    fn size_of(&self, parts: &[&[u8]], packing: Packing) -> Result<Amount> {
        let len = parts.iter().map(|part| part.len()).sum();
        let download = match (parts, self.outer) {
            _ if packing > Packing::Lz4 => return Ok(Amount::dense(len)),
            ([whole], Some(outer)) if packing == Packing::Lz4 => {
                let window = Sample::windows(&[whole], WINDOW).plain;
                share(outer.compressed_len(&window, self.level)?, window.len(), len) as f64
            }
            ([whole], _) if len <= MOST_DEFLATED => codec::deflated_len(whole) as f64,
            _ => len as f64 * deflated_share(parts),
        };
        Ok(Amount { installed: len as f64, download: download.min(len as f64) })
    }

    /// It is `None` if neither concatenating nor the best level is to be tried.
    fn window(&self, packing: Option<Packing>, code: &[&[u8]], reader: &Reader) -> Result<Option<Window>> {
        let tries_best = self.at_best.contains(&packing);
        let packing = packing.unwrap_or(self.from);
        let neighbours;
        let sample = match packing {
            Packing::Joined => {
                neighbours = self.neighbours.iter().map(|&at| reader.get(at)).collect::<Result<Vec<_>>>()?;
                Sample::windows(&Vec::from_iter(neighbours.iter().map(|image| &**image)), SHARED_WINDOW)
            }
            _ if !tries_best || packing == Packing::Plain => return Ok(None),
            Packing::Bundle => Sample::windows(code, SHARED_WINDOW),
            _ => Sample::windows(code, WINDOW),
        };
        let usual = self.amount(&sample, packing, self.level)?;
        let best = if tries_best { self.amount(&sample, packing, Level::BEST)? } else { usual };
        if packing != Packing::Joined {
            return Ok(Some(Window { base: usual, usual, best }));
        }
        let mut base = Amount::default();
        for image in sample.images() {
            base += self.amount(&Sample::whole(&[image]), Packing::Zstd, self.level)?;
        }
        Ok(Some(Window { base, usual, best }))
    }

    /// Compresses windows of a bundle's `code` without each processor in turn. The whole frame has `len` bytes.
    fn frame_shares(&self, code: &[&[u8]], len: f64) -> Result<BTreeMap<String, FrameShare>> {
        let images = self.unit.container.images();
        let processor = |&position: &usize| images[position].target.as_ref().map(|target| &target.processor);
        let processors = Vec::from_iter(self.unit.images.iter().map(processor));
        let distinct = BTreeSet::from_iter(processors.iter().copied().flatten());
        let mut shares = BTreeMap::new();
        if !(2..=MOST_PROCESSORS).contains(&distinct.len()) {
            return Ok(shares);
        }
        let all = Sample::windows(code, SHARED_WINDOW);
        let whole = self.amount(&all, Packing::Bundle, self.level)?.installed;
        for processor in distinct {
            let others =
                all.images().into_iter().zip(&processors).filter(|(_, own)| **own != Some(processor));
            let rest = Sample::whole(&Vec::from_iter(others.map(|(window, _)| window)));
            let by_plain_size = len * (1.0 - rest.plain.len() as f64 / all.plain.len().max(1) as f64);
            let lost = len * (1.0 - self.amount(&rest, Packing::Bundle, self.level)?.installed / whole);
            shares.insert(processor.clone(), FrameShare { by_plain_size, lost: lost.max(0.0) });
        }
        Ok(shares)
    }
}
