//! Stores a sample of code in each way that a shrink might, and sums what becomes of it.
//!
//! A sample is compressed whole at the default level. What `--best` and concatenating make of that is found on windows
//! of it, as those cost ten times as much.

use crate::base::error::Result;
use crate::base::work::Work;
use crate::codec::{self, Level, deflated_share};
use crate::device::container::{Container, Packing, Reader, share};
use kernpress_format::ccob;
use kernpress_format::target::Target;
use std::collections::{BTreeMap, BTreeSet};

/// As much as is taken of one image for a window, and of all that share a frame.
const WINDOW: usize = 256 << 10;
const SHARED_WINDOW: usize = 1 << 20;
/// A window of a larger image comes from this many places in it.
const PLACES: usize = 4;
/// As much as is tried of an image that is in a frame of its own already. It is seldom beaten by much.
const HEAD: usize = 512 << 10;

/// More than this is deflated only in part.
const MOST_DEFLATED: usize = 32 << 20;

/// A bundle for more processors than any real one has is not tried without each.
const MOST_PROCESSORS: usize = 64;

/// One way to store code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe {
    /// Without one, only what loses its debug information is stored anew.
    pub packing: Option<Packing>,
    pub best: bool,
    pub strip: bool,
}

/// Bytes as they are installed, and once deflated.
#[derive(Debug, Clone, Copy, Default)]
pub struct Amount {
    pub stored: f64,
    pub deflated: f64,
}

impl Amount {
    pub fn add(&mut self, other: Self, weight: f64) {
        self.stored += weight * other.stored;
        self.deflated += weight * other.deflated;
    }

    fn dense(len: usize) -> Self {
        Self { stored: len as f64, deflated: len as f64 }
    }

    fn of(bytes: &[&[u8]]) -> Self {
        let stored = bytes.iter().map(|part| part.len() as f64).sum();
        let deflated = match bytes {
            [whole] if whole.len() <= MOST_DEFLATED => codec::deflated_len(whole) as f64,
            _ => stored * deflated_share(bytes),
        };
        Self { stored, deflated: deflated.min(stored) }
    }
}

/// What the samples took before, and after one recipe.
#[derive(Debug, Clone, Copy, Default)]
pub struct Outcome {
    pub before: Amount,
    pub after: Amount,
    /// Whether any lost debug information.
    pub is_stripped: bool,
}

/// What some samples have shown.
#[derive(Debug, Default)]
pub struct Trial {
    pub outcomes: BTreeMap<Recipe, Outcome>,
    /// For each processor in a bundle, its share of the frame by its plain size, and what the frame loses without it.
    drops: BTreeMap<String, [f64; 2]>,
}

impl Trial {
    pub fn add(&mut self, other: &Self, weight: f64) {
        for (recipe, outcome) in &other.outcomes {
            let sum = self.outcomes.entry(*recipe).or_default();
            sum.before.add(outcome.before, weight);
            sum.after.add(outcome.after, weight);
            sum.is_stripped |= outcome.is_stripped;
        }
        for (processor, [share, lost]) in &other.drops {
            let sum = self.drops.entry(processor.clone()).or_default();
            *sum = [sum[0] + weight * share, sum[1] + weight * lost];
        }
    }

    /// How much of a target's share of its frame stays once it is dropped. Sister GPUs have nearly the same code.
    pub fn shared_part(&self, target: &Target) -> f64 {
        self.drops.get(&target.processor).map_or(0.0, |[share, lost]| 1.0 - lost / share.max(1.0))
    }
}

/// One image, or all those of a bundle.
pub struct Sample<'a> {
    pub container: &'a dyn Container,
    pub images: Vec<usize>,
    /// The images that it would be concatenated with, itself among them.
    pub neighbours: Vec<usize>,
    pub from: Packing,
    /// Each packing that it gets under some floor.
    pub packings: BTreeSet<Option<Packing>>,
    /// Those that are tried at the best level too. The others are taken to gain nothing from it.
    pub at_best: BTreeSet<Option<Packing>>,
}

/// Code that is ready to compress, with the offsets of its images.
#[derive(Default)]
struct Frame {
    plain: Vec<u8>,
    starts: Vec<usize>,
}

impl Frame {
    /// Takes at most `len` bytes of `image`.
    fn push(&mut self, image: &[u8], len: usize) {
        self.starts.push(self.plain.len());
        if image.len() <= len {
            return self.plain.extend(image);
        }
        for part in image.chunks(image.len().div_ceil(PLACES)) {
            let taken = part.len().min(len / PLACES);
            self.plain.extend(&part[(part.len() - taken) / 2..][..taken]);
        }
    }

    fn of(images: &[&[u8]], len: usize) -> Self {
        let total: usize = images.iter().map(|image| image.len()).sum();
        let mut frame = Self::default();
        for image in images {
            frame.push(image, share(image.len(), total, len.min(total)));
        }
        frame
    }

    fn images(&self) -> Vec<&[u8]> {
        let ends = self.starts.iter().skip(1).copied().chain([self.plain.len()]);
        self.starts.iter().zip(ends).map(|(&start, end)| &self.plain[start..end]).collect()
    }

    fn packed(&self, packing: Packing, level: Level, work: &Work) -> Result<Vec<u8>> {
        let Self { plain, starts } = self;
        let packed = match packing {
            Packing::Plain => None,
            Packing::Lz4 => codec::lz4(plain, level.for_small_images()),
            Packing::Zstd => Some(codec::compress_images(plain, starts, level.for_small_images(), work)?),
            Packing::Joined => Some(codec::compress_images(plain, starts, level.for_concatenated(), work)?),
            Packing::Bundle => codec::compress(plain, starts, level, ccob::MAGIC, work)?,
        };
        Ok(packed.unwrap_or_else(|| plain.clone()))
    }

    fn amount(&self, packing: Packing, level: Level, work: &Work) -> Result<Amount> {
        let packed = self.packed(packing, level, work)?;
        Ok(if packing <= Packing::Lz4 { Amount::of(&[&packed]) } else { Amount::dense(packed.len()) })
    }
}

fn scaled(amount: Amount, to: Amount, from: Amount) -> Amount {
    Amount {
        stored: amount.stored * to.stored / from.stored.max(1.0),
        deflated: amount.deflated * to.deflated / from.deflated.max(1.0),
    }
}

impl Sample<'_> {
    pub fn run(&self, work: &Work) -> Result<Trial> {
        let reader = Reader::new(self.container, false, work);
        let images = self.images.iter().map(|&at| reader.get(at)).collect::<Result<Vec<_>>>()?;
        let code = Vec::from_iter(images.iter().map(|image| &**image));
        let stripped = Vec::from_iter(code.iter().map(|image| self.container.without_debug(image)));
        let is_stripped = stripped.iter().any(Option::is_some);

        let (_, holder) = self.container.holders()[self.images[0]];
        let before = match self.from {
            Packing::Plain => Amount::of(&code),
            Packing::Joined => Amount::dense(self.container.images()[self.images[0]].stored_share),
            Packing::Lz4 => Amount::of(&[holder]),
            Packing::Zstd | Packing::Bundle => Amount::dense(holder.len()),
        };
        let mut whole = Frame::of(&code, usize::MAX);
        // What the frame spends on the part that is tried.
        let mut spent = before.stored;
        if self.from == Packing::Zstd && whole.plain.len() > HEAD {
            let head = codec::unzstd_head(holder, whole.plain.len(), HEAD)?;
            spent = head.compressed_len as f64;
            whole.plain = head.plain;
        }
        let mut outcomes = BTreeMap::new();
        let mut known = Known::default();
        for &packing in &self.packings {
            let mut plain_after = [before; 2];
            if let Some(packing) = packing {
                let base = known.base(packing, &whole, work)?;
                let base = scaled(
                    base,
                    before,
                    Amount { stored: spent, deflated: spent * before.deflated / before.stored.max(1.0) },
                );
                for (after, factor) in
                    plain_after.iter_mut().zip(known.factors(self, packing, &code, &reader, work)?)
                {
                    let new = scaled(base, factor.0, factor.1);
                    if new.stored < before.stored {
                        *after = new;
                    }
                }
            }
            let mut stripped_after = plain_after;
            if is_stripped {
                let cut = Vec::from_iter(
                    code.iter().zip(&stripped).map(|(old, new)| new.as_deref().unwrap_or(old)),
                );
                let packing = packing.unwrap_or(self.from);
                let base = Frame::of(&cut, usize::MAX).amount(alone(packing), Level::default(), work)?;
                stripped_after = known
                    .factors(self, packing, &code, &reader, work)?
                    .map(|(to, from)| scaled(base, to, from));
            }
            for (strip, afters) in [(false, plain_after), (true, stripped_after)] {
                for (best, after) in [false, true].into_iter().zip(afters) {
                    outcomes.insert(
                        Recipe { packing, best, strip },
                        Outcome { before, after, is_stripped: strip && is_stripped },
                    );
                }
            }
        }
        let in_frame = outcomes.get(&Recipe { packing: Some(Packing::Bundle), best: false, strip: false });
        let drops = in_frame.map(|outcome| self.drops(&code, outcome.after.stored, work)).transpose()?;
        Ok(Trial { outcomes, drops: drops.unwrap_or_default() })
    }

    /// Compresses windows of a bundle's `code` without each processor in turn. The whole frame has `len` bytes.
    fn drops(&self, code: &[&[u8]], len: f64, work: &Work) -> Result<BTreeMap<String, [f64; 2]>> {
        let images = self.container.images();
        let processors = Vec::from_iter(
            self.images.iter().map(|&at| images[at].target.as_ref().map(|target| &target.processor)),
        );
        let distinct = BTreeSet::from_iter(processors.iter().copied().flatten());
        let mut drops = BTreeMap::new();
        if !(2..=MOST_PROCESSORS).contains(&distinct.len()) {
            return Ok(drops);
        }
        let all = Frame::of(code, SHARED_WINDOW);
        let windows = all.images();
        let whole = all.amount(Packing::Bundle, Level::default(), work)?.stored;
        for processor in distinct {
            let others = windows.iter().zip(&processors).filter(|(_, own)| **own != Some(processor));
            let rest = Frame::of(&Vec::from_iter(others.map(|(window, _)| *window)), usize::MAX);
            let share = 1.0 - rest.plain.len() as f64 / all.plain.len().max(1) as f64;
            let lost = 1.0 - rest.amount(Packing::Bundle, Level::default(), work)?.stored / whole;
            drops.insert(processor.clone(), [share * len, lost.max(0.0) * len]);
        }
        Ok(drops)
    }
}

/// The packing that an image is measured in before it is concatenated.
fn alone(packing: Packing) -> Packing {
    if packing == Packing::Joined { Packing::Zstd } else { packing }
}

/// A window's size after a step, and before it.
type Factor = (Amount, Amount);

/// What has been measured of one sample, for the recipes that share it.
#[derive(Default)]
struct Known {
    bases: BTreeMap<Packing, Amount>,
    factors: BTreeMap<Packing, [Factor; 2]>,
}

impl Known {
    /// All of the code by itself, at the default level.
    fn base(&mut self, packing: Packing, whole: &Frame, work: &Work) -> Result<Amount> {
        let packing = alone(packing);
        if let Some(&known) = self.bases.get(&packing) {
            return Ok(known);
        }
        let base = whole.amount(packing, Level::default(), work)?;
        self.bases.insert(packing, base);
        Ok(base)
    }

    /// What `packing` makes of the base, at the default level and at the best.
    fn factors(
        &mut self,
        sample: &Sample,
        packing: Packing,
        code: &[&[u8]],
        reader: &Reader,
        work: &Work,
    ) -> Result<[Factor; 2]> {
        if let Some(&known) = self.factors.get(&packing) {
            return Ok(known);
        }
        let is_joined = packing == Packing::Joined;
        let tries_best = sample.at_best.contains(&Some(packing));
        if !is_joined && !tries_best {
            return Ok([(Amount::dense(1), Amount::dense(1)); 2]);
        }
        let frame = if is_joined {
            let images = sample.neighbours.iter().map(|&at| reader.get(at)).collect::<Result<Vec<_>>>()?;
            Frame::of(&Vec::from_iter(images.iter().map(|image| &**image)), SHARED_WINDOW)
        } else {
            Frame::of(code, if packing == Packing::Bundle { SHARED_WINDOW } else { WINDOW })
        };
        let usual = frame.amount(packing, Level::default(), work)?;
        let best = if tries_best { frame.amount(packing, Level::BEST, work)? } else { usual };
        let mut base = usual;
        if is_joined {
            base = Amount::default();
            for window in frame.images() {
                base.add(
                    Frame::of(&[window], usize::MAX).amount(Packing::Zstd, Level::default(), work)?,
                    1.0,
                );
            }
        }
        let factors = [(usual, base), (best, base)];
        self.factors.insert(packing, factors);
        Ok(factors)
    }
}
