//! Which of a fat binary's images stay, and the entries that they get. Nothing is decoded for this.

use super::driver::{Driver, Form};
use super::fatbin::{Fatbin, IMAGE_PADDING, compiler_needed, packing, storage};
use super::trim::Trim;
use crate::device::decision::{Decision, Fate, ImageOutline, Request};
use crate::device::image::Packing;
use crate::device::release::Release;
use kernpress_format::fatbin::MAX_IMAGE;
use std::collections::BTreeSet;

/// An image above this plain size is too costly to try as a sample.
const LARGE: usize = 4 << 20;
/// Code must lose one byte in this many to be worth compressing again.
pub const WORTHWHILE: usize = 200;

/// Images that are likely to gain alike from being compressed again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    pub from: Packing,
    pub to: Packing,
    pub is_ptx: bool,
    pub is_large: bool,
}

/// What a fat binary's plan depends on, besides the targets of its images.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outline(Vec<Traits>);

/// The same of one image.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Traits {
    packing: Packing,
    is_ptx: bool,
    is_opaque: bool,
    pub is_large: bool,
    compiler_needed: Option<Release>,
    /// Only images with the same value can share a concatenated entry.
    joins: Option<(u64, bool)>,
    /// The most that it takes in such an entry. It is 0 if all of the fat binary would fit in one.
    padded_len: u64,
}

impl Outline {
    pub fn of(fatbin: &Fatbin) -> Self {
        let mut images = Vec::from_iter(fatbin.all_images().map(|(entry, image)| Traits {
            packing: packing(entry),
            is_ptx: image.is_ptx(),
            is_opaque: image.is_opaque(),
            is_large: image.range.len() > LARGE,
            compiler_needed: compiler_needed(image),
            joins: image.class(),
            padded_len: (image.range.len() + IMAGE_PADDING) as u64,
        }));
        // Without their lengths, most fat binaries of a library have the same outline and are planned only once.
        if images.iter().map(|image| image.padded_len).sum::<u64>() < MAX_IMAGE {
            images.iter_mut().for_each(|image| image.padded_len = 0);
        }
        Self(images)
    }
}

/// One image that stays.
#[derive(Debug, Clone, Copy)]
pub(super) struct Item {
    /// Its position among the images of the fat binary.
    pub index: usize,
    pub image: Traits,
    /// The newest form that it may have.
    limit: Form,
    /// Whether it is not to get a better form, even where that is smaller.
    keeps_form: bool,
    must_be_plain: bool,
    /// Whether a sample has shown that its class gains nothing.
    is_not_worth_trying: bool,
    /// Whether the report is to say what a newer driver would save on it.
    pub reports_missed_saving: bool,
    /// Whether it is to lose cuRAND's tables.
    pub has_unread_tables: bool,
}

impl Item {
    /// Whether the two may share a concatenated entry.
    fn joins(&self, other: &Self) -> bool {
        let both_may = self.limit == Form::Concatenated && other.limit == Form::Concatenated;
        both_may && self.image.joins.is_some() && self.image.joins == other.image.joins
    }

    /// Whether its present entry could stay in the result.
    pub fn has_usable_entry(&self) -> bool {
        self.image.is_opaque || (self.image.packing != Packing::Joined && !self.needs_older_form())
    }

    /// Whether its present entry is known to be the one to keep, unless its content changes.
    pub fn keeps_entry(&self) -> bool {
        self.has_usable_entry() && (self.keeps_form || self.is_not_worth_trying)
    }

    fn needs_older_form(&self) -> bool {
        let present = self.image.packing;
        Form::of(present) > self.limit || (self.must_be_plain && present != Packing::Plain)
    }

    /// The best packing for a new entry of its own.
    pub fn packing(&self) -> Packing {
        match self.limit {
            _ if self.must_be_plain => Packing::Plain,
            Form::Basic => Packing::Lz4,
            Form::Zstd | Form::Concatenated => Packing::Zstd,
        }
    }

    /// Only an image that is free to keep its entry or to change it has one.
    fn class(&self) -> Option<Class> {
        let Traits { packing, is_ptx, is_large, .. } = self.image;
        let is_free = !self.keeps_form && self.has_usable_entry();
        is_free.then_some(Class { from: packing, to: self.packing(), is_ptx, is_large })
    }
}

#[derive(Debug, Clone)]
pub struct Plan {
    /// The items of each new entry. Several are concatenated.
    pub(super) entries: Vec<Vec<Item>>,
    /// Whether the fat binary must change: it loses an image, or has one in too new a form.
    pub(super) is_required: bool,
    pub(super) strip_debug: bool,
    pub(super) is_trimmed: bool,
}

impl Plan {
    /// `trims` has one for each image.
    pub fn new(
        images: &[ImageOutline],
        trims: &[Trim],
        fatbin: &Outline,
        request: Request,
        driver: &Driver,
        not_worth_trying: &BTreeSet<Class>,
    ) -> (Decision, Self) {
        let mut items = kept_items(images, trims, fatbin, request, driver);
        for item in &mut items {
            item.is_not_worth_trying = item.class().is_some_and(|class| not_worth_trying.contains(&class));
        }
        let needs_older_form = items.iter().any(Item::needs_older_form);
        let is_required = needs_older_form || items.len() < images.len();
        let entries = entries(items);

        let is_copied = |entry: &Vec<Item>| matches!(entry[..], [item] if item.keeps_entry() && !item.reports_missed_saving);
        let is_trimmed = trims.iter().any(|&trim| trim != Trim::default());
        let is_idle = !is_required
            && !request.strip_debug
            && !is_trimmed
            && (driver.keeps_form || entries.iter().all(is_copied));
        let mut fates = vec![Fate::Dropped; images.len()];
        for entry in &entries {
            for item in entry {
                let packing = if entry.len() > 1 { Packing::Joined } else { item.packing() };
                let is_kept = is_idle || (entry.len() == 1 && item.keeps_entry());
                fates[item.index] = if is_kept {
                    Fate::Kept
                } else {
                    Fate::Rewritten(storage(packing, item.image.compiler_needed))
                };
            }
        }
        (
            Decision { fates, needs_older_form, is_idle },
            Self { entries, is_required, strip_debug: request.strip_debug, is_trimmed },
        )
    }

    /// The images that get a new entry of their own only if that is smaller, each with its class.
    pub fn optional_images(&self) -> impl Iterator<Item = (usize, Class)> {
        let alone = self.entries.iter().filter(|entry| entry.len() == 1);
        alone.filter_map(|entry| Some((entry[0].index, entry[0].class()?)))
    }

    /// Whether a sample has ruled out one of its images.
    pub fn skips_an_image(&self) -> bool {
        self.entries.iter().flatten().any(|item| item.is_not_worth_trying)
    }
}

fn kept_items(
    images: &[ImageOutline],
    trims: &[Trim],
    fatbin: &Outline,
    request: Request,
    driver: &Driver,
) -> Vec<Item> {
    let kept = request.kept(images);
    let indices = || (0..images.len()).filter(|&index| kept[index] && trims[index].removal.is_none());
    let targets = BTreeSet::from_iter(indices().filter_map(|index| images[index].target.clone()));
    let limits = driver.limits(&Vec::from_iter(targets));

    let mut items = Vec::new();
    for index in indices() {
        let image = fatbin.0[index];
        let present = Form::of(image.packing);
        let must_be_plain = request.expands && !driver.keeps_form && !image.is_opaque;
        let mut limit = if must_be_plain { Form::Basic } else { present };
        let mut keeps_form = true;
        // LTO-IR, and an image for no known GPU, stay as they are.
        if let Some(target) = images[index].target.as_ref().filter(|_| !image.is_opaque) {
            // An older form would only make it larger, as the named driver cannot run it in any.
            let is_out_of_reach = present > Form::Basic && driver.is_out_of_reach(target);
            if !driver.keeps_form && !is_out_of_reach && !request.expands {
                // An image loses its present form only if the named driver cannot read that.
                let is_readable = driver.requested.is_none() || present.needs() <= driver.requested;
                limit = if is_readable { limits[target].max(present) } else { limits[target] };
                keeps_form = false;
            }
        }
        items.push(Item {
            index,
            image,
            limit,
            keeps_form,
            must_be_plain,
            is_not_worth_trying: false,
            reports_missed_saving: limit == Form::Basic && driver.requested.is_none() && !keeps_form,
            has_unread_tables: trims[index].table_bytes > 0,
        });
    }
    items
}

/// Puts the `items` in order, and gathers those that share an entry.
fn entries(mut items: Vec<Item>) -> Vec<Vec<Item>> {
    // As nvcc does, PTX goes first and the newer cubins last, so that each kind forms one run.
    if items.iter().any(|item| item.limit == Form::Concatenated && !item.image.is_opaque) {
        let is_newer = |item: &Item| item.image.joins.is_some_and(|(_, is_newer)| is_newer);
        items.sort_by_key(|item| (!item.image.is_ptx, is_newer(item)));
    }
    let mut entries = Vec::new();
    for run in items.chunk_by(Item::joins) {
        if run.iter().map(|item| item.image.padded_len).sum::<u64>() < MAX_IMAGE {
            entries.push(run.to_vec());
        } else {
            entries.extend(run.iter().map(|&item| vec![item]));
        }
    }
    entries
}
