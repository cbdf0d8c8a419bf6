//! Which of a fat binary's images stay, and the forms that each may take. Nothing is decoded for this.

use super::driver::Form;
use super::{Fatbin, IMAGE_PADDING, target};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::codec::{self, Level};
use crate::device::container::Container;
use crate::device::policy::Policy;
use kernpress_format::fatbin::{Codec, Entry, Image, MAX_IMAGE};

/// One image that stays.
pub struct Item<'a> {
    pub entry: &'a Entry<'a>,
    /// The position of that entry in its fat binary.
    pub position: usize,
    pub image: &'a Image<'a>,
    /// The newest form that it may have.
    pub limit: Form,
    /// Whether its entry is to be copied, if that holds it alone.
    pub keeps_entry: bool,
    pub must_be_plain: bool,
}

impl Item<'_> {
    /// Whether the two may share a concatenated entry.
    pub fn joins(&self, other: &Self) -> bool {
        let both_may = self.limit == Form::Concatenated && other.limit == Form::Concatenated;
        both_may && self.image.class().is_some() && self.image.class() == other.image.class()
    }

    /// Whether its present entry could stay in the result.
    pub fn has_usable_entry(&self) -> bool {
        self.image.is_opaque() || (!self.entry.is_concatenated && !self.needs_older_form())
    }

    pub fn needs_older_form(&self) -> bool {
        Form::of(self.entry) > self.limit || (self.must_be_plain && self.entry.codec != Codec::Stored)
    }

    /// The best codec that its limit allows.
    pub fn codec(&self) -> Codec {
        if self.limit >= Form::Zstd { Codec::Zstd } else { Codec::Lz4 }
    }

    /// Compresses `content` with that codec, if it can take that much.
    pub fn compress(&self, content: &[u8], level: Level, work: &Work) -> Result<Option<Vec<u8>>> {
        let level = level.for_small_images();
        if self.codec() == Codec::Lz4 {
            return Ok(codec::lz4(content, level));
        }
        codec::compress_images(content, &[0], level, &work.uncounted()).map(Some)
    }
}

pub struct Plan<'a> {
    pub items: Vec<Item<'a>>,
    /// Whether the fat binary must change: it loses an image, or has one in too new a form.
    pub is_required: bool,
}

impl<'a> Plan<'a> {
    pub fn new(fatbin: &'a Fatbin, policy: &Policy) -> Self {
        let mut items = kept_items(fatbin, policy);
        let is_pruned = items.len() < fatbin.all_images().count();
        let is_required = is_pruned || items.iter().any(Item::needs_older_form);
        // As nvcc does, PTX goes first and the newer cubins last, so that each class forms one run.
        if items.iter().any(|item| item.limit == Form::Concatenated && !item.image.is_opaque()) {
            let is_newer = |item: &Item| item.image.class().is_some_and(|(_, is_newer)| is_newer);
            items.sort_by_key(|item| (!item.image.is_ptx(), is_newer(item)));
        }
        Self { items, is_required }
    }

    /// The items of each new entry. Several are concatenated.
    pub fn runs(&self) -> Vec<&[Item<'a>]> {
        let mut runs = Vec::new();
        for run in self.items.chunk_by(Item::joins) {
            let most_plain_len: usize = run.iter().map(|item| item.image.range.len() + IMAGE_PADDING).sum();
            if (most_plain_len as u64) < MAX_IMAGE {
                runs.push(run);
            } else {
                runs.extend(run.chunks(1));
            }
        }
        runs
    }
}

fn kept_items<'a>(fatbin: &'a Fatbin, policy: &Policy) -> Vec<Item<'a>> {
    let driver = &policy.cuda;
    let kept = policy.selection.apply(fatbin.targets());
    let limits = driver.limits(&Vec::from_iter(kept.iter().cloned()));

    let mut items = Vec::new();
    for (position, entry) in fatbin.entries.iter().enumerate() {
        let present = Form::of(entry);
        for image in &entry.images {
            let mut item =
                Item { entry, position, image, limit: present, keeps_entry: true, must_be_plain: false };
            // An image for no known GPU stays as it is.
            if let Some(target) = target(image) {
                let Some(&limit) = limits.get(&target) else { continue };
                // An older form would only make it larger, as the named driver cannot run it in any.
                let is_out_of_reach = present > Form::Basic && driver.is_out_of_reach(&target);
                if !driver.frozen && !is_out_of_reach && !policy.expands {
                    // An image loses its present form only if the named driver cannot read that.
                    let is_readable = driver.requested.is_none() || present.needs() <= driver.requested;
                    item.limit = if is_readable { limit.max(present) } else { limit };
                    item.keeps_entry = false;
                }
            }
            if policy.expands && !driver.frozen && !image.is_opaque() {
                item.limit = Form::Basic;
                item.must_be_plain = true;
            }
            items.push(item);
        }
    }
    items
}
