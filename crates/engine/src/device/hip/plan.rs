//! Which of a bundle's entries stay, and whether it may be compressed. Nothing is decoded for this.

use super::bundle::Bundle;
use super::encode::widest_read;
use super::rocm::{Obstacle, Readers, Shape};
use crate::device::decision::{Decision, Fate, ImageOutline, Request};
use crate::device::image::{Packing, Storage};
use kernpress_format::ccob::Version;

/// What a bundle's plan depends on, besides the targets of its entries.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outline {
    /// The header version, if it is compressed.
    version: Option<Version>,
    /// The shape that it would have with no entries, and what each entry adds to that.
    empty: Shape,
    entries: Vec<Shape>,
}

impl Outline {
    pub fn of(bundle: &Bundle) -> Self {
        let entries = bundle.table.entries.iter().map(Shape::of_entry).collect();
        Self { version: bundle.version(), empty: Shape::new([], bundle.plain_len()), entries }
    }
}

#[derive(Debug, Clone)]
pub struct Plan {
    /// For each entry, whether it stays.
    pub(super) kept: Vec<bool>,
    pub(super) strip_debug: bool,
    /// The header version, or `None` for a plain bundle. A bundle of about 4 GiB or more needs a newer one, and only
    /// stripping shows the new length.
    version: Option<Version>,
    version_if_huge: Option<Version>,
    /// Why the bundle is to be plain, unless that was asked for.
    pub obstacle: Option<Obstacle>,
}

impl Plan {
    pub fn new(
        images: &[ImageOutline],
        bundle: &Outline,
        request: Request,
        readers: &Readers,
    ) -> (Decision, Self) {
        let Request { expands, strip_debug, .. } = request;
        let kept = request.kept(images);
        let old_shape = bundle.entries.iter().copied().fold(bundle.empty, Shape::join);
        let kept_entries = bundle.entries.iter().zip(&kept).filter(|(_, is_kept)| **is_kept);
        let shape = kept_entries.map(|(&entry, _)| entry).fold(bundle.empty, Shape::join);
        let version_for = |shape| readers.version_for(bundle.version, shape).ok().filter(|_| !expands);

        let is_unreadable = |version| {
            old_shape.needs(version).is_none_or(|needed| Some(needed) > readers.oldest())
                || version_for(old_shape).is_none()
        };
        let needs_older_form = bundle
            .version
            .is_some_and(|version| expands || (readers.requested.is_some() && is_unreadable(version)));

        let version = version_for(shape);
        let stays_plain = bundle.version.is_none() && version.is_none();
        let is_idle = (stays_plain || readers.keeps_form) && !strip_debug && !kept.contains(&false);
        let fate = match version {
            _ if is_idle || stays_plain => Fate::Kept,
            Some(version) => {
                Fate::Rewritten(Storage { packing: Packing::Bundle, minimum: shape.needs(version) })
            }
            None => Fate::Rewritten(Storage::PLAIN),
        };
        let fates = kept.iter().map(|&is_kept| if is_kept { fate } else { Fate::Dropped }).collect();
        let plan = Self {
            kept,
            strip_debug,
            version: version_for(shape.with_size(false)),
            version_if_huge: version_for(shape.with_size(true)),
            obstacle: readers.version_for(None, shape).err().filter(|_| version.is_none() && !expands),
        };
        (Decision { fates, needs_older_form, is_idle }, plan)
    }

    /// The header version for the new bundle of `plain_len` bytes, unless it is to be plain.
    pub(super) fn version(&self, plain_len: usize) -> Option<Version> {
        if widest_read(plain_len) == Version::V3 { self.version_if_huge } else { self.version }
    }
}
